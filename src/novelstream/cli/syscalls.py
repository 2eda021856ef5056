"""`novelstream syscalls`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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


def _calls_of(logs: list[Path], follow: bool) -> "Inputs":
    import polars as pl

    from novelstream.applications.syscalls import CallReader
    from novelstream.runtime.files.feed import Inputs

    def in_folder(rows: pl.DataFrame, name: Path) -> pl.DataFrame:
        thread = pl.lit(f"{name} ") + pl.col("thread").replace("main", "")
        return rows.with_columns(thread=thread.str.strip_chars_end())

    return Inputs(logs, follow, CallReader, in_folder=in_folder)


def _settings() -> dict[str, Any]:
    from novelstream.applications.syscalls import call_settings

    return call_settings()


zero_day.add_commands(
    app, "syscalls", "a log", Logs, _calls_of, lambda names: "calls" in names, _settings
)
