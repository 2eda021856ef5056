"""Zeek's logs, which declare their own fields and types."""

import re
from collections.abc import Iterator

import polars as pl

from novelstream.io.names import tidy_names
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.delimited import Table
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import TextBlock, count, line_error

_NUMBERS = {
    "count": pl.Int64,
    "int": pl.Int64,
    "port": pl.Int64,
    "double": pl.Float64,
    "interval": pl.Float64,
}
_ESCAPE = re.compile(rb"\\\\|\\x(0[89acd]|(?!7f)[2-9a-f][0-9a-f])")
_DIRECTIVE = re.compile(rb"^#(\w+)[\t -~]?(.*)\n", re.MULTILINE)


def read_zeek(opened: Opened) -> Iterator[pl.DataFrame]:
    settings = {
        "separator": "\t",
        "set_separator": ",",
        "empty_field": "(empty)",
        "unset_field": "-",
    }
    for line, data in opened.blocks():
        pieces = _DIRECTIVE.split(data) if b"#" in data else [data]
        # Logs joined end to end bring a new header in the middle.
        for place in range(0, len(pieces), 3):
            if place:
                settings[pieces[place - 2].decode()] = pieces[place - 1].decode().rstrip(" ")
                line += 1
            if pieces[place].strip():
                yield from _rows(TextBlock(line, pieces[place]), settings, opened)
            line += count(pieces[place], "\n")


def _rows(block: TextBlock, settings: dict[str, str], opened: Opened) -> Iterator[pl.DataFrame]:
    if len((separator := _unescaped(settings["separator"])).encode()) != 1:
        raise line_error(block.line, f"its #separator {separator!r} is not one character")
    names = tidy_names(settings.get("fields", "").split(separator))
    types = settings.get("types", "").split(separator)
    if "fields" not in settings or len(names) != len(types):
        raise line_error(block.line, "no matching #fields and #types lines come before this row")
    table = Table(names, separator, Typer())
    whole = table.parse(block.data, quote=None)
    lines = enumerate(block.data.decode().split("\n"), block.line) if whole is None else ()
    runs = opened.rows(lines, lambda line: table.fitted(line.split(separator)))
    for frame in map(table.gather, runs) if whole is None else [whole]:
        yield pl.DataFrame(
            [_typed(cells, kind, settings) for cells, kind in zip(frame, types, strict=True)]
        )


def _typed(cells: pl.Series, kind: str, settings: dict[str, str]) -> pl.Series:
    unset, empty = settings["unset_field"], settings["empty_field"]
    if "[" in kind:
        items = cells.replace(unset, None).str.split(settings["set_separator"])
        if cells.str.contains("\\", literal=True).any():
            items = pl.Series(
                cells.name, [_unescaped_items(each) for each in items.to_list()], items.dtype
            )
        return items.list.filter(pl.element() != empty)
    cells = cells.replace({unset: None, empty: None})
    if kind == "time":
        microseconds = (cells.cast(pl.Float64, strict=False) * 1e6).round()
        microseconds = microseconds.set(~microseconds.is_between(0, 2.5e17), None)
        return microseconds.cast(pl.Int64).cast(pl.Datetime("us"))
    if kind in _NUMBERS:
        return cells.cast(_NUMBERS[kind], strict=False)
    if kind == "bool":
        return cells == "T"
    escaped = cells.filter(cells.str.contains("\\", literal=True)).unique().to_list()
    return cells.replace(escaped, list(map(_unescaped, escaped))) if escaped else cells


def _unescaped_items(items: list[str] | None) -> list[str] | None:
    return items and list(map(_unescaped, items))


def _unescaped(text: str) -> str:
    """As in Zeek's JSON, bytes that are not printable text stay in the form `\\xNN`."""
    raw = _ESCAPE.sub(lambda found: bytes.fromhex((found[1] or b"5c").decode()), text.encode())
    return raw.decode(errors="backslashreplace")
