"""How results look in a notebook. Users' text is escaped here, and nowhere else."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import Any

from novelstream.wording import counted, spelled

MOST_LINES = 10
_MOST_COLUMNS = 12
_LONGEST = 300  # characters of a cell
_CELL = "text-align: left; white-space: pre-wrap; vertical-align: top; padding: 2px 8px"


class Html(str):
    """Markup that is ready to show."""


def card(title: str, *parts: str) -> str:
    """A heading over tables and sentences."""
    shown = (part if isinstance(part, Html) else f"<p>{escape(part)}</p>" for part in parts if part)
    return f"<div><p><strong>{escape(title)}</strong></p>{''.join(shown)}</div>"


def bullets(phrases: Sequence[str]) -> Html:
    items = "".join(f"<li>{escape(phrase)}</li>" for phrase in phrases[:MOST_LINES])
    return Html(f"<ul>{items}</ul>{_rest(len(phrases) - MOST_LINES)}" if phrases else "")


def table(
    records: Iterable[Mapping[str, Any]], first: Sequence[str] = (), count: int | None = None
) -> Html:
    """The first few of `count` records, or else all. The columns named in `first` lead."""
    lines = list(records if count is None else islice(records, MOST_LINES))
    present = dict.fromkeys(name for record in lines for name in record)
    names = list(dict.fromkeys([*filter(present.__contains__, first), *present]))
    shown, left_out = names[:_MOST_COLUMNS], len(names) - _MOST_COLUMNS
    rows = [_line("th", shown), *(_line("td", map(record.get, shown)) for record in lines)]
    notes = _rest((count or 0) - len(lines), "row") + _rest(left_out, "column")
    return Html(f"<table>{''.join(rows)}</table>{notes}" if lines else "")


def _line(tag: str, values: Iterable[Any]) -> str:
    cells = (f'<{tag} style="{_CELL}">{escape(_text(value))}</{tag}>' for value in values)
    return f"<tr>{''.join(cells)}</tr>"


def _text(value: Any) -> str:
    text = "" if value is None else spelled(value) if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _rest(count: int, noun: str = "other") -> str:
    return f"<p><small>{counted(count, noun)} not shown</small></p>" if count > 0 else ""
