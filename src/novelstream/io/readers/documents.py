"""JSON that is not one object a line: an array, an answer that wraps one, or indented objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from novelstream.errors import InputError
from novelstream.io.readers.json_lines import read_json_lines
from novelstream.io.readers.opened import Opened, Sample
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
    if rest.strip() or not re.search(rb'":\s*\[\s*\{', first):
        return False
    return sample.complete or None  # a lone line that holds records, unless another follows


def read_document(opened: Opened) -> Iterator[pl.DataFrame]:
    text = opened.whole("give one object on each line, as `jq -c '.[]'` does").decode("utf-8-sig")
    values = list(_values(text))
    if len(values) == 1 and isinstance(values[0], dict):
        lists = {name: cell for name, cell in flattened(values[0]) if _is_records(cell)}
        if lists:
            name = max(lists, key=lambda name: len(lists[name]))
            opened.remarks.append(f"is one JSON object; its rows were taken from {name!r}")
            values = lists[name]
    records = [each for value in values for each in (value if type(value) is list else [value])]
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


def _is_records(cell: Any) -> bool:
    return type(cell) is list and len(cell) > 1 and all(type(each) is dict for each in cell)
