"""JSON Lines. Keys may come and go; nested objects become columns named `outer.inner`."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from novelstream.errors import InputError
from novelstream.io.names import literal
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.delimited import MAX_COLUMNS
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import TextBlock, count
from novelstream.io.records import MAX_DEPTH, as_json

_SPARE_CELLS = 20_000


def read_json_lines(opened: Opened) -> Iterator[pl.DataFrame]:
    """Python reads a block with anything new in it, and Polars those that are like the last."""
    schema: dict[str, pl.DataType] = {}
    for block in opened.blocks():
        if (frame := _read_familiar(block.data, schema)) is not None:
            yield frame
            continue
        for frame in _read_any(block, opened):
            yield frame
            if len(schema) > 2 * frame.width:  # mostly keys that have gone
                schema = {}
            schema |= frame.schema


def _read_familiar(data: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    """None unless every line is a flat object, with keys and types from `schema` alone."""
    lines = count(data, "\n")
    if not schema or b"[" in data or count(data, "{") != lines:
        return None
    if lines * len(schema) > len(data) or any(odd in data for odd in (b'" :', b"{}", b"\\ud")):
        return None
    try:
        frame = pl.read_ndjson(b" " + data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # Polars passes over an unknown key without a word.
    values, keys = sum(column.count() for column in frame), data.count(b'":')
    if values != keys and values + data.count(b'":null') + data.count(b'": null') != keys:
        return None
    return frame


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
