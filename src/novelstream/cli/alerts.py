"""Events and groups as a person reads them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from novelstream.cli.terminal import console, counted, say, show_table

if TYPE_CHECKING:
    from novelstream.detector import Detector
    from novelstream.verdicts import Group, NovelClass

SHOWN = 4  # reasons, columns and examples in one alert


def show_event(event: Any, model: Path | None = None, to: Console = console) -> None:
    """Print an event. With `model`, a new group's alert ends with the command that names it."""
    if event.kind == "novel_class":
        say(to=to)
        say(f"New class at row {event.row:,}: group {event.group}", "bold yellow", to)
        for line in vars(event).get("summary", ()):  # in an application's terms
            say(f"  {line}", to=to)
        _describe(event, event.group, len(event.rows), min(event.rows), model, to)
    elif event.kind == "recurring_class":
        absence = counted(event.absent_for, "row")
        say(f"Class {event.label} is back at row {event.row:,}, after {absence}", "cyan", to)
    elif event.kind.startswith("incident"):
        _show_incident(event, to)
    else:
        since = "" if vars(event).get("since") is None else f", since {event.since}"
        kind = event.kind.capitalize().replace("_", " ")
        say(f"{kind} at row {event.row:,}{since}: {event.text}", "cyan", to)


def _show_incident(incident: Any, to: Console) -> None:
    colour = {"info": "", "warning": "yellow", "critical": "bold red"}[incident.severity]
    if incident.kind == "incident":
        where = f"{incident.severity}, row {incident.row:,}"
        say(f"Incident {incident.id}, {where}: {incident.text}", colour, to)
    elif incident.kind == "incident_updated":
        say(f"Incident {incident.id} goes on, {incident.severity}: {incident.text}", colour, to)
    elif incident.last_row > incident.first_row:  # otherwise its opening line said everything
        end = f"row {incident.last_row:,}" if incident.end is None else incident.end
        say(f"Incident {incident.id} ended at {end}", to=to)


def show_group(group: "Group", model: Path | None = None, to: Console = console) -> None:
    """Print an open group."""
    say(f"Group {group.id}, last seen at row {group.last_row:,}", "bold yellow", to)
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
    show_table(["row", *shown], lines, to)


def _describe(
    group: "Group | NovelClass", number: int, size: int, first: int, model: Path | None, to: Console
) -> None:
    since = f"row {first:,}" + ("" if group.since is None else f" ({group.since})")
    say(
        f"  {counted(size, 'row')} since {since}; nearest known class: {group.nearest_class}", to=to
    )
    for reason in group.reasons[:SHOWN]:
        say(f"  - {reason.text}", to=to)
    if group.examples:
        show_rows(group.example_rows[:SHOWN], group.examples, group.columns, to)
    if model:
        say(f"  To name it: novelstream name {shlex.quote(str(model))} {number} LABEL", "bold", to)
    say(to=to)
