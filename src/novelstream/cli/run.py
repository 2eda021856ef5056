"""`novelstream run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from novelstream.cli import common
from novelstream.errors import InputError

_FIT_OPTIONS = ("method", "false_alarm_rate", "label_budget", "seed", "column", "text_encoder")


def run(
    context: typer.Context,
    sources: common.Sources,
    model: common.Model = None,
    follow: common.Follow = False,
    notify: common.Notify = None,
    encoding: common.Encoding = None,
    warm_up: Annotated[
        int | None, Option(min=1, metavar="N", help="Fit on the first N rows, and judge the rest.")
    ] = None,
    label: common.LabelColumn = None,
    label_delay: Annotated[
        int, Option(min=0, metavar="ROWS", help="Teach the labels in --label this many rows late.")
    ] = 1000,
    output: common.Output = Path("-"),
    events: common.Events = None,
    requests: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows whose labels are wanted here.")
    ] = None,
    revisions: Annotated[
        Path | None, Option(metavar="FILE", help="Write changes to earlier verdicts here.")
    ] = None,
    read_only: common.ReadOnly = False,
    method: common.Method = "exemplar",
    false_alarm_rate: common.FalseAlarmRate = 0.01,
    label_budget: common.LabelBudget = 0.01,
    seed: common.Seed = 0,
    column: common.ColumnKinds = None,
    text_encoder: common.TextEncoder = None,
) -> None:
    """Judge a stream, one verdict a row, and announce new classes.

    With --model, the model is saved every few seconds and at the end. Run again, it judges only
    the rows that are new, though their files have been rotated, and adds to its outputs.
    """
    if not warm_up:
        if not model:
            raise InputError("give --model MODEL, or --warm-up N to fit on the first N rows")
        if not model.exists():
            raise InputError(f"{model}: no such model file; make it with fit, or add --warm-up N")
        common.refuse_options(context, _FIT_OPTIONS)
    # On a terminal, a line for every row would bury the alerts.
    piped = "-" in map(str, (events, requests, revisions))
    unasked = not common.is_given(context, "output") and (sys.stdout.isatty() or piped)
    verdicts = None if unasked else output

    from novelstream.cli.classifying import classify, describe_fit
    from novelstream.cli.job import Job
    from novelstream.detector import Detector
    from novelstream.runtime.files.feed import Inputs

    settings = common.detector_settings(method, false_alarm_rate, label_budget, seed, column)
    settings["text_encoder"] = text_encoder
    files = {"verdicts": verdicts, "events": events, "requests": requests, "revisions": revisions}
    job = Job(Inputs(sources, follow, encoding=encoding), model, notify, read_only, **files)
    labels = {"label": label, "label_delay": label_delay}
    with job.started(Detector, settings, warm_up, settings["columns"], **labels) as fitted:
        if fitted:
            describe_fit(job.stream.detector, *fitted)
        classify(job, label)
