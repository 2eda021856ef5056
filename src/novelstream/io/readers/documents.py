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
from novelstream.io.readers.source import line_error
from novelstream.io.records import as_json, flattened

_GAP = re.compile(r"[\s,]*")
_BATCH = 10_000  # records
# A page of an API's answer has a sign of a next one, or nothing but remarks beside its records.
_PAGING = re.compile(
    r"(?i)(^|[.@_])(next_?(page\w*|token|cursor|link|url|offset)?|cursor|continuation\w*|scroll_id"
    r"|has_?(more|next\w*)|pag(ing|ination)|(per|total)_?pages?|page_?(size|info))($|\.)"
)
_REMARK = re.compile(
    r"(?i)(.*\.)?(page|offset|limit|start|count|total(_?(count|results|size))?|prev(ious)?|status|ok"
    r"|success|took|timed_out|max_score|total\.\w+)|_?(meta(data)?|links|shards)\..*"
)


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
        with suppress(InputError, UnicodeError):
            return _is_page(next(_values(first.decode())))
        return False
    return sample.complete or None  # a lone line that holds records, unless another follows


def read_document(opened: Opened) -> Iterator[pl.DataFrame]:
    text = opened.whole("give one object on each line, as `jq -c '.[]'` does").decode("utf-8-sig")
    values = list(_values(text))
    records = [each for value in values for each in (value if type(value) is list else [value])]
    if records and (name := _longest_list(records[0])):
        is_lone = len(values) == 1 and values[0] is records[0]
        if _is_page(records[0]) or (is_lone and len(dict(flattened(records[0]))[name]) > 1):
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


def _longest_list(value: Any) -> str | None:
    """The name of an object's longest array of objects."""
    cells = flattened(value) if type(value) is dict else ()
    sizes = {name: len(cell) for name, cell in cells if _is_records(cell)}
    return max(sizes, key=sizes.__getitem__, default=None)


def _is_records(cell: Any) -> bool:
    return type(cell) is list and len(cell) > 0 and all(type(each) is dict for each in cell)


def _is_page(value: Any) -> bool:
    """Unlike an order with its items, which is one row."""
    if not (records := _longest_list(value)):
        return False
    others = [name for name, _ in flattened(value) if name != records]
    return any(map(_PAGING.search, others)) or all(map(_REMARK.fullmatch, others))


def _records_in(pages: list[Any], name: str) -> Iterator[Any]:
    for number, page in enumerate(pages, 1):
        records = dict(flattened(page)).get(name) if type(page) is dict else None
        if type(records) is not list:  # as an error in place of an answer has none
            raise InputError(f"page {number:,} has no array {name!r}, unlike the first")
        yield from records
