"""Events and groups as a person reads them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from novelstream.cli.terminal import brief, console, counted, printable, say, show_table

if TYPE_CHECKING:
    from novelstream.detector import Detector
    from novelstream.verdicts import Group, NovelClass

SHOWN = 4  # reasons, columns and examples in one alert


def _is_log(to: Console) -> bool:
    """Such a file has no styles or width, and Rich would take a third of a run of many alerts."""
    return to.stderr and not to.is_terminal


def _say(line: str = "", style: str | None = None, to: Console = console) -> None:
    if not _is_log(to):
        say(line, style, to)
    else:
        print(printable(line), file=to.file)


def show_event(event: Any, model: Path | None = None, to: Console = console) -> None:
    """Print an event. With `model`, a new group's alert ends with the command that names it."""
    if event.kind == "novel_class":
        _say(to=to)
        _say(f"New class at row {event.row:,}: group {event.group}", "bold yellow", to)
        for line in vars(event).get("summary", ()):  # in an application's terms
            _say(f"  {line}", to=to)
        _describe(event, event.group, len(event.rows), min(event.rows), model, to)
    elif event.kind == "recurring_class":
        absence = counted(event.absent_for, "row")
        _say(f"Class {event.label} is back at row {event.row:,}, after {absence}", "cyan", to)
    elif event.kind.startswith("incident"):
        _show_incident(event, to)
    else:
        since = "" if vars(event).get("since") is None else f", since {event.since}"
        kind = event.kind.capitalize().replace("_", " ")
        _say(f"{kind} at row {event.row:,}{since}: {event.text}", "cyan", to)


def _show_incident(incident: Any, to: Console) -> None:
    colour = {"info": "", "warning": "yellow", "critical": "bold red"}[incident.severity]
    if incident.kind == "incident":
        where = f"{incident.severity}, row {incident.row:,}"
        _say(f"Incident {incident.id}, {where}: {incident.text}", colour, to)
    elif incident.kind == "incident_updated":
        _say(f"Incident {incident.id} goes on, {incident.severity}: {incident.text}", colour, to)
    elif incident.last_row > incident.first_row:  # otherwise its opening line said everything
        end = f"row {incident.last_row:,}" if incident.end is None else incident.end
        _say(f"Incident {incident.id} ended at {end}", to=to)


def show_group(group: "Group", model: Path | None = None, to: Console = console) -> None:
    """Print an open group."""
    _say(f"Group {group.id}, last seen at row {group.last_row:,}", "bold yellow", to)
    _describe(group, group.id, group.size, group.first_row, model, to)


def describe_model(detector: "Detector") -> str:
    """One line of counts."""
    return (
        f"The model has {counted(len(detector.classes), 'class')}, "
        f"{counted(len(detector.groups), 'open group')} and "
        f"{counted(len(detector.pending), 'label request')}."
    )


def show_rows(
    numbers: Sequence[int], rows: Sequence[dict[str, Any]], columns: Sequence[str], to: Console
) -> None:
    """Print rows by number, in the first few of `columns` that they have."""
    present = {name: None for row in rows for name in row}
    shown = ([name for name in dict.fromkeys(columns) if name in present] or list(present))[:SHOWN]
    lines = ([number, *map(row.get, shown)] for number, row in zip(numbers, rows, strict=False))
    if not _is_log(to):
        show_table(["row", *shown], lines, to)
        return
    table = [["row", *map(printable, shown)], *([*map(brief, line)] for line in lines)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        _say("  " + "  ".join(map(str.ljust, cells, widths)).rstrip(), to=to)


def _describe(
    group: "Group | NovelClass", number: int, size: int, first: int, model: Path | None, to: Console
) -> None:
    since = f"row {first:,}" + ("" if group.since is None else f" ({group.since})")
    _say(
        f"  {counted(size, 'row')} since {since}; nearest known class: {group.nearest_class}", to=to
    )
    for reason in group.reasons[:SHOWN]:
        _say(f"  - {reason.text}", to=to)
    if group.examples:
        show_rows(group.example_rows[:SHOWN], group.examples, group.columns, to)
    if model:
        _say(f"  To name it: novelstream name {shlex.quote(str(model))} {number} LABEL", "bold", to)
    _say(to=to)
