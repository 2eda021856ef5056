"""`novelstream syscalls`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from novelstream.cli import common, zero_day

if TYPE_CHECKING:
    from novelstream.runtime.files.feed import Inputs

app = typer.Typer(no_args_is_help=True, help="Find new behaviour in system-call logs.")

Log = Annotated[
    Path,
    Argument(
        metavar="LOG",
        help="strace, auditd or sysdig text, or lines of call numbers; a folder of such files; "
        "or - for standard input.",
    ),
]
Logs = Annotated[
    list[Path], Argument(metavar="LOG...", help="Logs, folders or patterns; - is standard input.")
]


@app.command()
def features(
    log: Log,
    output: common.Output = Path("-"),
    window: Annotated[int, Option(metavar="CALLS", help="The most calls in one row.")] = 500,
) -> None:
    """Write each thread's calls in rows, with their n-gram counts."""
    common.protect(zero_day.files_of(log), [output])

    import json

    import polars as pl

    from novelstream.applications.syscalls import CallReader, count_ngrams

    def with_ngrams(rows: pl.DataFrame) -> pl.DataFrame:
        counts = [json.dumps(count_ngrams(calls)) for calls in rows["calls"]]
        return rows.with_columns(pl.Series("ngrams", counts, pl.String))

    zero_day.write_features(CallReader(log, window=window), output, "row", with_ngrams)


@app.command()
def baseline(
    logs: Logs,
    output: common.ModelOutput,
    false_alarm_rate: common.FalseAlarmRate = 0.01,
    seed: common.Seed = 0,
    force: common.Force = False,
) -> None:
    """Make a model from a log of normal activity."""
    common.refuse_existing(output, force)

    from novelstream.applications.syscalls import call_settings

    settings = call_settings() | {"false_alarm_rate": false_alarm_rate, "seed": seed}
    zero_day.baseline("syscalls", _calls_of(logs), output, settings)


@app.command()
def detect(
    logs: Logs,
    model: zero_day.Model,
    output: zero_day.Verdicts = None,
    events: common.Events = None,
    read_only: common.ReadOnly = False,
    follow: common.Follow = False,
    notify: common.Notify = None,
) -> None:
    """Report new kinds of behaviour in a log.

    An alert says which programs, when, and the calls that set them apart.
    """
    inputs = _calls_of(logs, follow)
    files = {"verdicts": output, "events": events}
    zero_day.detect(inputs, model, notify, read_only, lambda names: "calls" in names, **files)


def _calls_of(logs: list[Path], follow: bool = False) -> "Inputs":
    import polars as pl

    from novelstream.applications.syscalls import CallReader
    from novelstream.runtime.files.feed import Inputs

    def in_folder(rows: pl.DataFrame, name: Path) -> pl.DataFrame:
        thread = pl.lit(f"{name} ") + pl.col("thread").replace("main", "")
        return rows.with_columns(thread=thread.str.strip_chars_end())

    return Inputs(logs, follow, CallReader, in_folder=in_folder)


app.command()(zero_day.mark)
