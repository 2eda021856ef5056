"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import polars as pl

from novelstream.errors import InputError
from novelstream.io.names import tidy_names
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.delimited import Cells, Table
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import TextBlock, line_error
from novelstream.io.readers.sparse import DENSE_WIDTH, FRAME_CELLS, INDICES, VALUES, to_matrix

MAX_ATTRIBUTES = 5_000_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)", re.IGNORECASE)
_VALUE = rf"""\s*+({_QUOTED}|(?!['"])[^,%{{}}]*+)\s*+(,|(?:%.*)?$)"""
_CELL, _PAIR = re.compile(_VALUE), re.compile(rf"\s*+(\d{{1,9}})\s{_VALUE}", re.ASCII)
_WEIGHT = re.compile(r"(?<=[^\s,])[\s,]++\{\s*[\d.]+\s*\}$")
# To Weka, a comma is one more kind of space. An unclosed quote counts, so the row will not fit.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|['"]|[^\s,%]+""")
_QUOTED_MARK = "\0?"  # stands for '?' until the bare ones, which are missing, have gone
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    number: bool
    omitted: str | None  # what a sparse row means by leaving it out


def read_arff(opened: Opened) -> Iterator[pl.DataFrame]:
    blocks = opened.blocks()
    attributes, first = _header(blocks, opened.typer)
    table = Table([attribute.name for attribute in attributes], ",", Typer())
    sparse = _SparseRows(attributes)

    def parse(line: str) -> Any:
        line = _WEIGHT.sub("", line)
        return sparse.pairs(line) if line[0] == "{" else table.fitted(_row(line, len(attributes)))

    for block in chain([first], blocks):
        plain = not any(mark in block.data for mark in (b"'", b'"', b"%", b"{"))
        if plain and block.data and (frame := table.parse(block.data)) is not None:
            yield _typed(frame, attributes)
            continue
        lines = ((number, line) for number, line in block.numbered() if line[0] != "%")
        for run in opened.rows(lines, parse):
            for kind, rows in groupby(run, type):
                if kind is dict:
                    yield from sparse.frames(rows)
                else:
                    yield _typed(table.gather(rows), attributes)


def _header(blocks: Iterator[TextBlock], typer: Typer) -> tuple[list[_Attribute], TextBlock]:
    """The attributes, and the start of the data."""
    declared: list[_Attribute] = []
    for block in blocks:
        for number, line in block.numbered():
            if line[:5].lower() == "@data" and declared:
                names = tidy_names(attribute.name for attribute in declared)
                return [
                    _Attribute(name, each.number and not typer.is_text(name), each.omitted)
                    for name, each in zip(names, declared, strict=True)
                ], block.after(number)
            if line[0] != "%" and line[:9].lower() != "@relation":
                try:
                    declared.append(_attribute(line))
                except InputError as error:
                    raise line_error(number, str(error)) from None
            if len(declared) > MAX_ATTRIBUTES:
                raise line_error(number, f"more than {MAX_ATTRIBUTES:,} attributes")
    raise InputError("the ARFF header has no @data line")


def _attribute(line: str) -> _Attribute:
    if not (match := _ATTRIBUTE.match(line)):
        raise InputError("expected @attribute NAME TYPE, or @data")
    name, kind = _unquoted(match[1]), match[2]
    if kind.startswith("{"):
        listed = kind[1:].rpartition("}")[0]
        choices = _cells(listed) if "," in listed else _tokens(listed) or [""]
        return _Attribute(name, choices == ["0", "1"], choices[0])
    if kind.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, True, "0")
    if kind.lower().startswith(("string", "date")):
        return _Attribute(name, False, None)
    raise InputError(f"attributes of type {kind[:20]!r} are not supported")


def _fields(pattern: re.Pattern[str], line: str) -> Iterator[re.Match[str]]:
    place = 0
    while match := pattern.match(line, place):
        yield match
        if match.groups()[-1] != ",":
            return
        place = match.end()
    raise InputError(f"cannot read the value at {line[place:][:20]!r}")


def _cells(line: str) -> Cells:
    return [_unquoted(match[1]) for match in _fields(_CELL, line)]


def _tokens(line: str) -> Cells:
    return [_unquoted(token) for token in _TOKEN.findall(line) if token[0] != "%"]


def _row(line: str, width: int) -> Cells:
    """Values apart by commas or spaces. Some writers leave spaces unquoted between commas."""
    tokens = _tokens(line)
    return tokens if len(tokens) == width and not re.search(r",\s*,", line) else _cells(line)


def _unquoted(value: str) -> str:
    if value[1:-1] == "?" and value[0] in "'\"":
        return _QUOTED_MARK
    if not value.startswith(("'", '"')):
        return value.strip()
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def _typed(frame: pl.DataFrame, attributes: list[_Attribute]) -> pl.DataFrame:
    columns = [
        cells.cast(pl.Float64, strict=False)
        if attribute.number
        else cells.replace({"?": None, _QUOTED_MARK: "?"})
        for cells, attribute in zip(frame, attributes, strict=True)
    ]
    return pl.DataFrame(columns)


class _SparseRows:
    """Rows such as `{3 0.5, 17 tcp}`. Numbers stay sparse when there are too many to spread."""

    def __init__(self, attributes: list[_Attribute]) -> None:
        self._attributes = attributes
        self._others = {place: each for place, each in enumerate(attributes) if not each.number}
        self._wide = len(attributes) > DENSE_WIDTH

    def frames(self, rows: Iterator[dict[int, str]]) -> Iterator[pl.DataFrame]:
        width = len(self._others) + (0 if self._wide else len(self._attributes))
        while part := list(islice(rows, FRAME_CELLS // max(width, 1) + 1)):
            yield self._frame(part)

    def pairs(self, line: str) -> dict[int, str]:
        inside, closed, _ = line[1:].rpartition("}")
        if not closed:
            raise InputError("a brace opens and is never closed")
        matches = _fields(_PAIR, inside) if inside.strip() else ()
        pairs = {int(match[1]): _unquoted(match[2]) for match in matches}
        if max(pairs, default=0) >= len(self._attributes):
            raise InputError(f"index {max(pairs)} is beyond the last attribute")
        return pairs

    def _frame(self, rows: list[dict[int, str]]) -> pl.DataFrame:
        columns = {
            place: pl.Series(name, [row.pop(place, omitted) for row in rows], pl.String)
            for place, (name, _, omitted) in self._others.items()
        }
        columns = {place: cells.replace("?", None) for place, cells in columns.items()}
        values = pl.Series(VALUES, [list(row.values()) for row in rows], pl.List(pl.String))
        values = values.cast(pl.List(pl.Float64), strict=False)
        indices = pl.Series(INDICES, [list(row) for row in rows], pl.List(pl.Int64))
        packed = pl.DataFrame([indices, values])
        if self._wide:
            return packed.hstack(list(columns.values()))
        dense = to_matrix(packed, len(self._attributes)).toarray(order="F")
        spread = [
            pl.Series(name, dense[:, place], nan_to_null=True) if number else columns[place]
            for place, (name, number, _) in enumerate(self._attributes)
        ]
        return pl.DataFrame(spread)
