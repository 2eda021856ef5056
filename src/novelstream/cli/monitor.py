"""`novelstream monitor`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from novelstream.cli import common
from novelstream.cli.terminal import counted, listed, say
from novelstream.errors import InputError


def monitor(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT]...", help="Files, folders or patterns; - is stdin."),
    ] = None,
    follow: common.Follow = False,
    notify: common.Notify = None,
    encoding: common.Encoding = None,
    warm_up: Annotated[
        int | None, Option(min=1, metavar="N", help="Learn from the first N rows; judge the rest.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Each row's score and alarm; - is stdout."),
    ] = None,
    events: common.Events = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="A page of incidents, with plots.")
    ] = None,
    model: common.Model = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="nearest (the default), chi-square or clusters.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="The time column.")] = None,
    source: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that names the source. Repeat for each."),
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="COLUMN", help="In a long table, what names the metric.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeat for each.")
    ] = None,
    prometheus: Annotated[
        str | None, Option(metavar="URL", help="Ask this server, in place of reading an INPUT.")
    ] = None,
    query: Annotated[
        list[str] | None, Option(metavar="PROMQL", help="What to ask it. Repeat for each.")
    ] = None,
    step: Annotated[int, Option(min=1, metavar="SECONDS", help="Between its values.")] = 60,
    history: Annotated[
        float, Option(min=0, max=8760, metavar="HOURS", help="Of its past, to warm up on.")
    ] = 168,
) -> None:
    """Watch machine metrics from any number of sources, and report incidents.

    INPUT is a wide or long table, or a saved Prometheus range query. The time, source and metric
    columns are found by themselves; the options are for when that goes wrong.
    """
    given = {"method": method, "time": time, "source": source, "metric": metric, "ignore": ignore}
    settings = {name: value for name, value in given.items() if value}
    if bool(sources) == bool(prometheus) or bool(prometheus) != bool(query):
        raise InputError("give either an INPUT, or --prometheus URL with a --query")
    if prometheus and warm_up:
        raise InputError("a server's warm-up is set by --history, not by --warm-up")
    if not (model and model.exists()):
        if not (warm_up or prometheus):
            raise InputError("give --warm-up N to learn from the first N rows, or a saved --model")
    elif settings and not warm_up:
        raise InputError(f"--{next(iter(settings))} is set when a model is made")
    # On a terminal, a line for every row would bury the incidents.
    if not (output or sys.stdout.isatty() or str(events) == "-"):
        output = Path("-")

    from novelstream.applications.metrics import Monitor
    from novelstream.cli.incidents import Incidents
    from novelstream.cli.job import Job
    from novelstream.runtime.files.feed import Inputs
    from novelstream.runtime.prometheus import Server

    files: dict[str, Any] = {"verdicts": output, "events": events, "report": report}
    server = Server(prometheus, query or (), step) if prometheus else None
    paths = [Path(server.name.partition("//")[2])] if server else sources or []
    job = Job(Inputs(paths, follow, encoding=encoding), model, notify, **files)
    if server:
        started, title = job.polling(Monitor, settings, server, 3600 * history), server.name
    else:
        started = job.started(Monitor, settings, warm_up, dict.fromkeys(source or (), "category"))
        title = listed(paths)
    with started as fitted:
        if fitted:
            rows = counted(len(fitted[0]), "row")
            say(f"Warmed up on {rows}. Read as {job.stream.model.summary()}.")
        incidents = Incidents(job.stream.model, report, title)
        status = job.run(incidents)
        incidents.summarise(job.counts, model)
    raise typer.Exit(status)
