"""What `traffic` and `syscalls` share: learning a baseline, detecting, and marking classes."""

import shlex
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from novelstream.applications.folders import files_under
from novelstream.cli import common
from novelstream.cli.terminal import counted, progress, say
from novelstream.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from novelstream.io.readers import Reader
    from novelstream.runtime.files.feed import Inputs

Model = Annotated[Path, Option("--model", metavar="MODEL", help="A model from `baseline`.")]
Verdicts = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Also write a verdict for every row here."),
]


def files_of(source: Path) -> list[Path]:
    """What an input stands for, so that no output replaces any of it."""
    return files_under(source) if source.is_dir() else [source]


def write_features(
    reader: "Reader", output: Path, noun: str, extend: Callable[[Any], "pl.DataFrame"] | None = None
) -> None:
    from novelstream.io.writers import open_table

    frame, rows = reader.take(1), 0  # a wrong input is refused before it can cost an old output
    with open_table(output) as writer, progress(reader.name, f"{noun}s") as update:
        for batch in chain([frame], reader):
            writer.write(extend(batch) if extend else batch)
            rows += len(batch)
            update(rows, reader.fraction)
    for remark in reader.take_remarks():
        say(remark, "yellow")
    say(f"Wrote {counted(rows, noun)}.")


def baseline(command: str, inputs: "Inputs", model: Path, settings: dict[str, Any]) -> None:
    from novelstream.applications.zero_day import mark
    from novelstream.cli.classifying import make_model

    make_model(
        inputs, model, settings, None, lambda fitted: mark(fitted, fitted.classes[0], "benign")
    )
    say(f"Saved. Next: novelstream {command} detect INPUT --model {shlex.quote(str(model))}")


def detect(
    inputs: "Inputs",
    model: Path,
    notify: list[str] | None,
    read_only: bool,
    suits: Callable[[list[str]], object],
    **files: Path | None,
) -> None:
    """`suits` tells by a model's columns whether it is for this kind of input."""
    if not model.exists():
        raise InputError(f"{model}: no such model file; make it with baseline")

    from novelstream.applications.zero_day import explain
    from novelstream.cli.classifying import classify
    from novelstream.cli.job import Job
    from novelstream.detector import Detector

    job = Job(inputs, model, notify, read_only, **files)
    with job.started(Detector):
        if not suits([each.name for each in job.stream.model.columns]):
            raise InputError(f"{model}: is for another kind of input; make one with baseline")
        job.stream.explain = explain
        classify(job)


def mark(
    model: common.ModelPath,
    label: Annotated[str, Argument(metavar="LABEL", help="A class that the model knows.")],
    side: Annotated[str, Argument(metavar="SIDE", help="benign or hostile.")],
) -> None:
    """Mark a class benign or hostile.

    Alerts then say which side a new group resembles.
    """
    from novelstream.cli.feedback import send

    send(model, "mark", label=label.strip(), side=side.lower())
