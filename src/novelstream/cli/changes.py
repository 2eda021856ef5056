"""`novelstream changes`."""

from pathlib import Path
from typing import Annotated

import typer

from novelstream.cli import common
from novelstream.cli.terminal import counted, say
from novelstream.errors import InputError, require


def changes(
    context: typer.Context,
    sources: common.Sources,
    output: common.Output = Path("-"),
    events: common.Events = None,
    model: common.Model = None,
    follow: common.Follow = False,
    notify: common.Notify = None,
    encoding: common.Encoding = None,
    false_alarm_interval: Annotated[
        float, typer.Option(metavar="ROWS", help="Rows between false alarms, on average.")
    ] = 100_000,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="scan, histogram, histogram-published or confidence."),
    ] = "scan",
    column: common.ColumnKinds = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the changed columns to a .png, .svg or .pdf."),
    ] = None,
) -> None:
    """Find where a stream's distribution changes, in which columns, and how.

    One line a change: row (when the alarm rang), at (where the change began), since (its time),
    columns, how and text. To leave a column unwatched: --column NAME=context.
    """
    if plot:  # now, and not after a long stream
        require("matplotlib", "plot")
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{plot}: a plot's name must end in .png, .svg or .pdf")

    from novelstream.change.detector import WARM_UP, ChangeDetector
    from novelstream.cli.change_list import ChangeList
    from novelstream.cli.job import Job
    from novelstream.runtime.files.feed import Inputs
    from novelstream.runtime.files.sinks import FileSink
    from novelstream.tables.columns import summarise

    kinds = common.column_kinds(column)
    settings = {"false_alarm_interval": false_alarm_interval, "columns": kinds, "method": method}
    job = Job(
        Inputs(sources, follow, encoding=encoding),
        model,
        notify,
        changes=output,
        events=events,
        plot=plot,
    )
    with job.started(ChangeDetector, settings, WARM_UP, kinds) as fitted:
        detector = job.stream.model
        if not fitted and (detector.method, detector.false_alarm_interval) != (
            method,
            false_alarm_interval,
        ):
            common.refuse_options(context, ("method", "false_alarm_interval"))
        for line in summarise(detector.columns).splitlines() if fitted else ():
            say(line)
        found = ChangeList(detector, plot, fitted and fitted[0])
        status = job.run(found, FileSink(job.outputs, output, found.take_settled))
    rows = job.counts["rows"] + (len(fitted[0]) if fitted else 0)
    say(f"{counted(found.count, 'change')} in {counted(rows, 'row')}.", "bold")
    found.draw()
    raise typer.Exit(status)
