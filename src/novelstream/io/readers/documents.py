"""JSON that is not one object a line: an array, an answer that wraps one, or indented objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from novelstream.errors import InputError
from novelstream.io.readers.json_lines import read_json_lines
from novelstream.io.readers.opened import Opened, Sample
from novelstream.io.readers.pages import are_pages, by_columns, longest_array
from novelstream.io.readers.source import line_error
from novelstream.io.records import as_json, flattened

_GAP = re.compile(r"[\s,]*")
_BATCH = 10_000  # records


def is_document(sample: Sample) -> bool | None:
    first, _, rest = sample.lines.lstrip().partition(b"\n")
    if re.match(rb'\[\s*(\{|\]\s*$|$|\[\s*("|-?[\d.]+\s*,))', sample.first_line):
        return True
    if not first.startswith(b"{"):
        return False
    if not first.rstrip().endswith(b"}") and re.match(rb'\{\s*(".*)?$', first):
        return True
    if not re.search(rb'":\s*\[\s*\{', first):
        return False
    if rest.strip():
        values: list[Any] = []
        with suppress(InputError):  # the sample may end in mid-line
            values.extend(_values(sample.lines.decode(errors="replace")))
        with suppress(InputError):
            if values and are_pages(values) is not False:
                return sample.complete or None
        return False
    return sample.complete or None  # a lone line that holds records, unless another follows


def read_document(opened: Opened) -> Iterator[pl.DataFrame]:
    text = opened.whole("give one object on each line, as `jq -c '.[]'` does").decode("utf-8-sig")
    values = list(_values(text))
    records = [each for value in values for each in (value if type(value) is list else [value])]
    if records and (name := _array_of_rows(records, records[0] is values[0], opened)):
        what = "one JSON object" if len(records) == 1 else f"{len(records):,} pages of JSON"
        opened.remarks.append(f"is {what}; its rows were taken from {name!r}")
        records = list(_records_in(records, name))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"item {number:,} is not a JSON object")
    # From here on it is JSON Lines, whose reader settles the types.
    opened.chunks = (
        b"".join(map(_line, records[start : start + _BATCH]))
        for start in range(0, len(records), _BATCH)
    )
    return read_json_lines(opened)


def _line(record: Any) -> bytes:
    return f"{as_json(record)}\n".encode(errors="backslashreplace")


def _values(text: str) -> Iterator[Any]:
    decoder, place = json.JSONDecoder(), 0
    while (place := _GAP.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            raise line_error(error.lineno, f"is not valid JSON ({error.msg})") from None
        except (RecursionError, ValueError):
            raise InputError("holds JSON that is nested too deep, or an endless number") from None
        yield value


def _array_of_rows(objects: list[Any], is_bare: bool, opened: Opened) -> str | None:
    """The name of the array that holds the rows, unless the objects are the rows themselves."""
    name, records = longest_array(objects[0])
    if not records:
        return None
    # A model's columns settle it, so that a day with one order is read like any other.
    if (holds_rows := by_columns(objects[0], opened.typer.is_declared)) is None:
        holds_rows = are_pages(objects)
        if len(objects) == 1:
            holds_rows = holds_rows is not False or (is_bare and len(records) > 1)
    if holds_rows is None:
        raise InputError(
            f"its objects may be rows, or pages whose rows are in {name!r}. For pages, pass it "
            f"through `jq -c '.{name}[]'`; for rows, give each a key of its own, such as an id"
        )
    return name if holds_rows else None


def _records_in(pages: list[Any], name: str) -> Iterator[Any]:
    for number, page in enumerate(pages, 1):
        records = dict(flattened(page)).get(name) if type(page) is dict else None
        if type(records) is not list:  # as an error in place of an answer has none
            raise InputError(f"page {number:,} has no array {name!r}, unlike the first")
        yield from records
