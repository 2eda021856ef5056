"""Work out from its first lines how a CSV or TSV file is laid out."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from novelstream.errors import InputError
from novelstream.io.readers.source import line_error
from novelstream.io.stamps import STAMP
from novelstream.io.words import MISSING_WORDS

SAMPLE_RECORDS = 100
NUMBER = re.compile(r"[+-]?(\d[\d.,]*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


class Dialect(NamedTuple):
    separator: str
    header: list[str]  # as written; all blank for a file without one
    fields: int  # on a line, counting empty ones at its end
    lines_above: int  # the header and whatever precedes it
    keyed: bool  # rows begin with a number or a date, so "Total" there is no row
    first_row: list[str]
    number_columns: int


class SplitRow(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        unnamed_index = len(self.cells) > 1 and not self.cells[0] and bool(self.cells[1])
        return sum(map(bool, self.cells)) + unnamed_index

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if NUMBER.fullmatch(cell)]


def find_layout(start: str, complete: bool) -> Dialect | None:
    """None while the lines so far could all be a title, unless the sample is `complete`."""
    lines = [f"{line}\n" for line in start.split("\n", 10 * SAMPLE_RECORDS)[:-1]]
    if re.fullmatch(r'"?sep=."?\s*', lines[0] if lines else ""):  # a hint for Excel
        lines[0] = "\n"
    separator, records, top = split_records(lines)
    if top is None:
        if complete:
            raise InputError("has no header and no rows")
        return None
    fields = _usual_width(records)
    rows = records[records.index(top) + 1 :]
    if not complete and not (rows and (fields > 1 or rows[0].numbers or len(rows) > 3)):
        return None
    if _is_data(top):
        header, lines_above, rows = [""] * len(top.cells), top.first_line - 1, [top, *rows]
    else:
        header, lines_above = top.cells, top.last_line
        if rows and not "".join(rows[0].cells).strip("-="):  # a rule under the header
            lines_above, rows = rows[0].last_line, rows[1:]
        _refuse_second_header(rows)
    used = max(len(_trimmed(record.cells)) for record in (top, *rows))
    header = header[:used]
    keyed = bool(rows) and rows[0].cells[0][:1].isdigit()
    fields, first_row = max(fields, len(header)), rows[0].cells if rows else []
    numbers = median_high([len(row.numbers) for row in rows] or [0])
    return Dialect(separator, header, fields, lines_above, keyed, first_row, numbers)


def split_records(lines: list[str]) -> tuple[str, list[SplitRow], SplitRow | None]:
    """The likeliest separator, the records that it gives, and the one in the place of a header."""
    samples = {separator: sample_records(lines, separator) for separator in ",\t;|"}
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    records = samples[separator]
    top = records[_header_place(records, _usual_width(records))] if records else None
    return separator, records, top


def sample_records(lines: list[str], separator: str) -> list[SplitRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records: list[SplitRow] = []
    done = 0
    with suppress(csv.Error):  # the parser will say what is wrong
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                records.append(SplitRow(done + 1, reader.line_num, cells))
            done = reader.line_num
            if len(records) == SAMPLE_RECORDS:
                break
    return records


def _usual_width(records: list[SplitRow]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width] * min(width, 3), width), default=0)


def _regularity(records: list[SplitRow]) -> tuple[int, int]:
    width = _usual_width(records)
    return (width > 1) * sum(len(record.cells) == width for record in records), width


def _header_place(records: list[SplitRow], fields: int) -> int:
    """The first record that is nearly as full as the table's rows, and is not a title."""
    fullest = max(record.filled for record in records if len(record.cells) == fields)
    for place, (record, following) in enumerate(pairwise([*records, records[-1]])):
        is_comment = record.cells[0].startswith("#")
        apart = following.first_line > record.last_line + 1 or is_comment
        if record.filled < 0.8 * fullest or (apart and len(record.cells) != fields):
            continue
        if is_comment and records[-1].numbers and not following.numbers:  # as wide as the table
            continue
        # If this is a row already, a header with blank or missing names is just above it.
        above = records[place - 1]
        touching = place > 0 and above.last_line + 1 == record.first_line and above.filled > 1
        return place - (touching and bool(record.numbers) and not above.numbers)
    return 0


def _is_data(record: SplitRow) -> bool:
    """Mostly numbers, and not rising as column positions, years or wavelengths do; or dated."""
    numbers = [float(cell) for cell in record.numbers if re.fullmatch(r"-?\d*\.?\d+", cell)]
    rising = all(left < right for left, right in pairwise(numbers))
    names = rising and (len(numbers) > 4 or numbers == list(range(len(numbers))))
    is_stamped = bool(re.fullmatch(STAMP, record.cells[0]))
    return is_stamped or (2 * len(record.numbers) > len(record.cells) and not names)


def _refuse_second_header(rows: list[SplitRow]) -> None:
    if len(rows) < 3 or rows[0].numbers:
        return
    columns = zip(*(row.cells for row in rows), strict=False)
    words = [
        first
        for first, *rest in columns
        if first.lower() not in MISSING_WORDS and all(map(NUMBER.fullmatch, rest))
    ]
    words = [word for word in words if "inf" not in word.lower()]
    if len(words) > 1 or (words and "" in rows[0].cells):
        cause = f"looks like a second header row ({words[0]!r} above numbers); keep only one"
        raise line_error(rows[0].first_line, cause)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]
