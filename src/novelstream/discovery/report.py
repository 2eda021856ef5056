"""A discovery as one HTML file."""

import shlex
from os import PathLike

import numpy as np

from novelstream.discovery.result import Discovered
from novelstream.plotting.figures import ALERT
from novelstream.plotting.report import Link, Report
from novelstream.verdicts import Group
from novelstream.wording import counted

_PLOTTED = 30  # groups; the smaller ones get no plot
_STRETCHES = 60  # of the table, in a plot
_COLUMNS = 6  # of an example
_LONGEST = 400  # characters of a cell


def write_report(
    found: Discovered, path: str | PathLike[str], name: str, model: str | None
) -> None:
    page = Report(
        f"What is new in {name or 'the table'}", "Kinds of rows that the known sample lacks"
    )
    grouped = sum(group.size for group in found.groups)
    page.facts({"Rows": len(found), "New groups": len(found.groups), "Rows in them": grouped})
    if not found.groups:
        page.text(
            "Nothing is new: rows of every kind arrive as the known sample leads one to expect."
        )
    else:
        lines = (
            [
                Link(str(each.id), f"group-{each.id}"),
                each.size,
                _onset(each),
                str(each.nearest_class),
            ]
            + [reason.text for reason in each.reasons[:1]]
            for each in found.groups
        )
        page.table(["Group", "Rows", "Since", "Nearest known class", "Most telling"], lines)
    for place, group in enumerate(found.groups):
        page.heading(f"Group {group.id}", f"group-{group.id}")
        page.text(
            f"{counted(group.size, 'row')}, from {_onset(group)} to row {group.last_row:,}. "
            f"The nearest known class is {group.nearest_class}."
        )
        page.table(["What sets it apart"], ([reason.text] for reason in group.reasons))
        _show_examples(page, found, group)
        if place < _PLOTTED:
            _draw_course(page, found, group)
        page.text("To name it:")
        page.command(
            f"novelstream name {shlex.quote(model)} {group.id} LABEL"
            if model
            else f'found.detector.name({group.id}, "LABEL")'
        )
    page.heading("Columns")
    for line in found.detector.summary().splitlines():
        page.text(line)
    page.save(path)


def _onset(group: Group) -> str:
    return f"row {group.first_row:,}" + ("" if group.since is None else f" ({group.since})")


def _show_examples(page: Report, found: Discovered, group: Group) -> None:
    """The columns that say who, when and what come first, and then the telling ones."""
    plain = ("id", "time", "address", "context", "text", "log", "sequence")
    first = [column.name for column in found.detector.columns if column.kind in plain]
    present = dict.fromkeys(name for example in group.examples for name in example)
    names = [name for name in dict.fromkeys([*first, *group.columns, *present]) if name in present]
    names = names[: max(_COLUMNS, len(first) + 2)]
    lines = (
        [row, *(_cut(example.get(name)) for name in names)]
        for row, example in zip(group.example_rows, group.examples, strict=True)
    )
    page.table(["Row", *names], lines, "Typical rows")


def _cut(cell: object) -> object:
    return f"{cell[:_LONGEST]}…" if isinstance(cell, str) and len(cell) > _LONGEST else cell


def _draw_course(page: Report, found: Discovered, group: Group) -> None:
    edges = np.unique(np.linspace(0, len(found), _STRETCHES + 1).round())
    shares = np.histogram(group.rows, edges)[0] / np.diff(edges)
    times = found.verdicts.time
    span = "" if times is None else f", which runs from {times[0]} to {times[-1]}"
    with page.figure(f"Its share of the rows, over the table{span}.", height=1.4) as (axis,):
        axis.stairs(100 * shares, edges, fill=True, color=ALERT)
        axis.set(xlabel="row", ylabel="%", xlim=(0, len(found)))
        axis.xaxis.set_major_formatter("{x:,.0f}")
