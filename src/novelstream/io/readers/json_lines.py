"""JSON Lines. Keys may come and go; nested objects become columns named `outer.inner`."""

import json
import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from novelstream.errors import InputError
from novelstream.io.names import literal
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.delimited import MAX_COLUMNS
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import TextBlock
from novelstream.io.records import MAX_DEPTH, as_json, parents, unnested
from novelstream.search.compiling import kernel

_SPARE_CELLS = 20_000
_LEARNED_FROM = 1 << 15  # bytes that Python reads before Polars is first tried
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")  # Polars lets half a pair through
_DOTTED_KEY = re.compile(r'"([^".]*\.[^"]*)":')
_QUOTE, _COLON, _SPACE, _NULL, _OBJECT, _LIST, _LINE_END = b'": n{[\n'
_STRETCH = 224  # bytes that are counted in eight bits, so that many are at once


def read_json_lines(opened: Opened) -> Iterator[pl.DataFrame]:
    """Python reads a block with anything new in it, and Polars those that are like the last."""
    types: dict[str, pl.DataType] = {}
    flat: set[str] = set()  # keys that have a dot of their own, as Zeek's do
    for block in _small_first(opened.blocks()):
        schema = _nested(types, flat, opened.typer.census.whole)
        if (frame := _read_familiar(block.data, schema, len(types))) is not None:
            yield frame
            continue
        for frame in _read_any(block, opened):
            yield frame
            if len(types) > 2 * frame.width:  # mostly keys that have gone
                types, flat = {}, set()
            types |= frame.schema
        if dotted := {name for name in types.keys() - flat if "." in name}:
            flat |= dotted.intersection(_DOTTED_KEY.findall(block.data.decode()))


def _small_first(blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    for first in islice(blocks, 1):
        start = first.data[: first.data.find(b"\n", _LEARNED_FROM) + 1]
        parts = TextBlock(first.line, start), first.after(first.line + start.count(b"\n") - 1)
        yield from (part for part in parts if part.data)
    yield from blocks


def _nested(types: dict[str, pl.DataType], flat: set[str], whole: Container[str]) -> dict[str, Any]:
    """The schema of the records that columns of these types came from."""
    schema: dict[str, Any] = {}
    for name, dtype in types.items():
        if "." not in name or name in flat:
            schema.setdefault(name, dtype)
        elif not any(parent in whole for parent in parents(name)):
            *path, last = name.split(".", MAX_DEPTH)
            fields = schema
            for key in path:
                if type(fields.get(key)) is not dict:
                    fields[key] = {}
                fields = fields[key]
            fields.setdefault(last, dtype)
    return _as_structs(schema)


def _as_structs(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: pl.Struct(_as_structs(v)) if type(v) is dict else v for k, v in fields.items()}


def _read_familiar(data: bytes, schema: dict[str, Any], width: int) -> pl.DataFrame | None:
    """None unless the frame has all that the lines hold: Polars drops the rest without a word."""
    if not schema or (b"\\" in data and _SURROGATE.search(data)):
        return None
    lines, *written = _count_written(np.frombuffer(data, np.uint8))
    if lines * width > len(data) or not data.startswith(b"{"):
        return None
    try:
        frame = pl.read_ndjson(data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != lines or [*_count_read(frame)] != written:
        return None
    frame = unnested(frame)
    has_gaps = all(column.has_nulls() for column in frame)
    if has_gaps and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return None
    return frame


def _count_read(frame: pl.DataFrame) -> tuple[int, int, int]:
    """The keys with a value, those with an object, and those with a list of plain values."""
    counts = np.array([len(frame) * frame.width - sum(frame.null_count().row(0)), 0, 0])
    for place, dtype in enumerate(frame.dtypes):
        if type(dtype) is pl.Struct:
            column = frame.to_series(place)
            counts += np.add(_count_read(column.struct.unnest()), (0, column.count(), 0))
        elif type(dtype) is pl.List:
            column = frame.to_series(place)
            items = column.explode(empty_as_null=False, keep_nulls=False)
            is_nested = dtype.inner == pl.String and items.str.contains(r"^[\[{]").any()
            counts[2] += 0 if is_nested or items.has_nulls() else column.count()
    return tuple(counts)


@kernel
def _count_written(data: NDArray[np.uint8]) -> tuple[int, int, int, int]:
    """The lines, then as `_count_read`. Odd spacing, or text that looks like a key, counts over."""
    lines = values = objects = lists = 0
    for start in range(2, len(data) - 2, _STRETCH):
        part = data[start - 2 : start + _STRETCH + 2]
        ends, keys, braces, brackets = np.uint8(0), np.uint8(0), np.uint8(0), np.uint8(0)
        for place in range(len(part) - 4):
            earlier, before = part[place], part[place + 1]
            after, last = part[place + 3], part[place + 4]
            first = last if after == _SPACE else after
            is_spaced = (before <= _SPACE) & ((earlier == _QUOTE) | (earlier <= _SPACE))
            is_key = (part[place + 2] == _COLON) & ((before == _QUOTE) | is_spaced)
            ends = np.uint8(ends + (last == _LINE_END))
            keys = np.uint8(keys + (is_key & (first != _NULL)))
            braces = np.uint8(braces + (is_key & (first == _OBJECT)))
            brackets = np.uint8(brackets + (is_key & ((first == _LIST) | (first <= _SPACE))))
        lines, values = lines + int(ends), values + int(keys)
        objects, lists = objects + int(braces), lists + int(brackets)
    return lines, values, objects, lists


def _read_any(block: TextBlock, opened: Opened) -> Iterator[pl.DataFrame]:
    for run in opened.rows(block.numbered(), lambda line: _row(line, opened.typer)):
        rows: list[dict[str, Any]] = []
        names: dict[str, Any] = {}
        values = 0
        for row in run:
            if not row:
                opened.note_empty_rows(1)
                continue
            rows.append(row)
            names.update(row)
            values += len(row)
            # Rows that each bring new keys would make a vast frame of nulls.
            if len(rows) * len(names) > 4 * values + _SPARE_CELLS:
                yield _frame(rows, names)
                rows, names, values = [], {}, 0
        yield _frame(rows, names)


def _row(line: str, typer: Typer) -> dict[str, Any]:
    try:
        row = json.loads(line)
        if not isinstance(row, dict):
            raise ValueError("it is not an object")
        if "\\u" in line:
            json.dumps(row, ensure_ascii=False).encode()  # refuses half a surrogate pair
        row = typer.flatten(row) if line.count("{") > 1 else row
    except (RecursionError, InputError):
        raise InputError(f"is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"expected one JSON object on each line ({cause})") from None
    if len(row) > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS:,} keys")
    return row


def _frame(rows: list[dict[str, Any]], names: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame([_column(literal(name), [row.get(name) for row in rows]) for name in names])


def _column(name: str, values: list[Any]) -> pl.Series:
    """Numbers, booleans or lists where all are; otherwise text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        items = {kind for value in values if value for kind in map(type, value)} - {type(None)}
        if float in items and items <= {int, float}:
            return pl.Series(name, values, pl.List(pl.Float64), strict=False)
        tokens = [value and [as_json(token) for token in value] for value in values]
        return pl.Series(name, tokens, pl.List(pl.String))
    for allowed, dtype in (
        (set(), pl.Null),
        ({bool}, pl.Boolean),
        ({int}, pl.Int64),
        ({int, float}, pl.Float64),
        ({str}, pl.String),
    ):
        if kinds <= allowed:
            try:
                return pl.Series(name, values, dtype)
            except (TypeError, OverflowError):  # an integer beyond 64 bits stays exact as text
                break
    return pl.Series(name, [as_json(value) for value in values], pl.String)
