"""`novelstream inspect`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from novelstream.cli.alerts import describe_model, show_group, show_rows
from novelstream.cli.common import ModelPath, protect
from novelstream.cli.terminal import counted, listed, results, say, show, show_table
from novelstream.errors import InputError

if TYPE_CHECKING:
    from novelstream.detector import Detector


SHOWN_ROWS = SHOWN_QUESTIONS = 5


def inspect(
    model: ModelPath,
    requests: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the rows whose labels are wanted, with a blank label column for `teach`.",
        ),
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Say why this row got its verdict.")
    ] = None,
) -> None:
    """Show a model's classes, open groups, other questions and strangest lone rows."""
    protect([model], [requests])
    if requests and requests.is_file():
        raise InputError(f"{requests}: exists already and may hold answers; choose another name")

    from novelstream.detector import Detector
    from novelstream.service.mail import up_to_date
    from novelstream.storage.lock import Inbox

    detector = Detector.load(current := up_to_date(model))
    if requests:
        _write_requests(detector, requests)
        say(f"Wrote {counted(len(detector.pending), 'request')}. Fill in labels, then:", "bold")
        say(f"  novelstream teach {shlex.join([str(model), str(requests)])}")
        return
    if row is not None:
        _explain(detector, row)
        return
    show(f"{model}: method {detector.method}, {counted(detector.rows, 'row')} judged", "bold")
    show(describe_model(detector))
    if waiting := Inbox(current).waiting():
        show(f"Feedback that the next run will apply: {counted(len(waiting), 'message')}.")
    show()
    show("Classes", "bold")
    show(f"  {listed(detector.classes, 500)}")
    show()
    show("Columns", "bold")
    for line in detector.summary().splitlines():
        show(f"  {line}")
    show()
    for group in detector.groups:
        show_group(group, model, results)
    _show_questions(detector, model)
    if strangest := detector.strangest(SHOWN_ROWS):
        show("Strangest lone rows", "bold")
        _show_rows(detector, strangest)


def _show_questions(detector: "Detector", model: Path) -> None:
    """Those that were not shown as announced groups."""
    announced, name = {group.id for group in detector.groups}, shlex.quote(str(model))
    if not (questions := [each for each in detector.questions if each.group not in announced]):
        return
    show(f"Questions, most valuable first ({len(questions):,})", "bold")
    for each in questions[:SHOWN_QUESTIONS]:
        if each.group < 0:
            show(f"  Row {each.example_rows[0]}: {each.why}")
        else:
            show(f"  Group {each.group}, of {counted(each.size, 'row')}: {each.why}")
        columns = detector.group(each.group).columns if each.group >= 0 else []
        _show_rows(detector, each.example_rows[:SHOWN_ROWS], columns)
    if any(each.group >= 0 for each in questions[:SHOWN_QUESTIONS]):
        show(f"  To name a group: novelstream name {name} GROUP LABEL")
    if pending := detector.pending:
        command = f"novelstream inspect {name} --requests FILE.csv"
        show(f"  To answer {counted(len(pending), 'label request')}: {command}")
    show()


def _explain(detector: "Detector", row: int) -> None:
    said = detector.explain(row)
    scores = f"novelty {said.novelty:.3g}, confidence {said.confidence:.0%}"
    show(f"Row {row:,} was {said.status}, nearest to {said.label} ({scores})", "bold")
    for reason in said.reasons:
        show(f"  - {reason.text}")
    if said.neighbours:
        show("Nearest labelled rows", "bold")
        show_table(["row", "label", "distance"], said.neighbours, results)


def _show_rows(detector: "Detector", numbers: list[int], first: Sequence[str] = ()) -> None:
    rows = [row or {} for row in detector.recall(numbers)]
    keys = [column.name for column in detector.columns if column.kind in ("id", "time")]
    show_rows(numbers, rows, list(dict.fromkeys([*keys, *first, *rows[0]])), results)


def _write_requests(detector: "Detector", target: Path) -> None:
    from novelstream.io.writers import write_table
    from novelstream.runtime.wire import Output, request_table

    asked = Output(
        detector.rows, requests=detector.pending, recall=detector.recall
    ).request_records()
    names = dict.fromkeys(name for request in asked for name in request["values"] or ())
    write_table(target, request_table(asked, list(names)))
