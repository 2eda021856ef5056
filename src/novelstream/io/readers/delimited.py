"""CSV and TSV. Polars parses regular blocks; the `csv` module does the rest, and finds faults."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from novelstream.errors import InputError
from novelstream.io.names import folded, tidy_names
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.layout import NUMBER, Dialect, find_layout
from novelstream.io.readers.marks import ThousandsMark
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import LINE_BYTES, TextBlock, count
from novelstream.io.words import MISSING_WORDS, TRUTHS
from novelstream.wording import counted, listed

MAX_COLUMNS = 100_000
_TOTAL = r"(?i)^(grand |sub)?totals?:?$"
_EMPTY_ROW = re.compile(rb'(?m)^[ "]*+[,;|\t][ ",;|\t]*+$')
_SWALLOWED = 20  # lines as wide as the header, which are rows and no quoted text
_NOT_NAMES = {*MISSING_WORDS, *TRUTHS, "inf", "infinity"}
Cells = list[str | None]
Record = tuple[int, Cells | InputError]  # with the number of its line


def read_delimited(opened: Opened) -> Iterator[pl.DataFrame]:
    blocks, typer = opened.blocks(), opened.typer
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LINE_BYTES))
    start, layout = b"", None
    while layout is None:
        block = next(blocks, None)
        start += block.data if block else b""
        layout = find_layout(start.decode(), complete=block is None or len(start) > 1 << 20)
    if len(layout.header) > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS:,} columns; give such data as LIBSVM")
    mark = ThousandsMark(opened, layout.separator, TextBlock(1, start).after(layout.lines_above))
    table = Table(tidy_names(layout.header), layout.separator, typer, layout.fields)
    yield table.empty()
    headers = _Headers(layout)
    unfinished = None  # a record whose quotes are still open
    for block in chain([TextBlock(1, start).after(layout.lines_above)], blocks, [None]):
        is_last = block is None
        if unfinished:
            block = TextBlock(unfinished.line, unfinished.data + (block.data if block else b""))
        if not block:
            return
        mark.observe(block)
        records = _Records(block, layout, is_last)
        frame = table.parse(block.data)
        if frame is None or len(frame) < count(block.data, "\n"):
            opened.note_empty_rows(len(_EMPTY_ROW.findall(block.data)))
        if frame is not None and not headers.may_be_in(frame):
            yield _without_totals(frame) if layout.keyed else frame
        else:
            remaining = iter(records)
            while True:
                for rows in opened.rows(headers.rows_until_next(remaining), table.fitted):
                    frame = table.gather(rows)
                    yield _without_totals(frame) if layout.keyed else frame
                if not (header := headers.latest):
                    break
                spare = layout.fields - len(layout.header)
                table = Table(tidy_names(header), layout.separator, typer, len(header) + spare)
        unfinished = records.unfinished


class Table:
    """Makes frames of the lines under one header. Cells are trimmed, and null if then empty."""

    def __init__(self, names: list[str], separator: str, typer: Typer, fields: int = 0) -> None:
        self.names = names
        self._separator = separator
        self._typer = typer
        self._spare = [f" {place}" for place in range(len(names), fields)]  # after a last separator

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))

    def parse(self, data: bytes, quote: str | None = '"') -> pl.DataFrame | None:
        """None unless every line is plainly one row with the right number of fields."""
        quoted = quote is not None and quote.encode() in data
        if quoted and not _plainly_quoted(data, self._separator):
            return None
        names = self.names + self._spare
        guess = self._typer.schema(names)
        text: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
        decimal_comma = self._typer.thousands == "."
        if decimal_comma and (b"." in data or self._separator == ","):
            guess = text
        # With a first line of our own, Polars cannot mistake the data for a compressed file.
        headed = self._separator.join(["x"] * len(names)).encode() + b"\n" + data
        for schema in [guess] if guess == text else [guess, text]:
            try:
                frame = pl.read_csv(
                    headed,
                    has_header=False,
                    skip_lines=1,
                    separator=self._separator,
                    quote_char=quote if quoted else None,
                    schema=schema,
                    decimal_comma=decimal_comma and self._separator != ",",
                )
            except pl.exceptions.PolarsError:
                continue
            return self._checked(frame, data, quoted)
        return None

    def _checked(self, frame: pl.DataFrame, data: bytes, quoted: bool) -> pl.DataFrame | None:
        if quoted and len(frame) != count(data, "\n"):
            return None
        if frame[:, -1].has_nulls():  # Polars fills up short lines without a word
            characters = np.frombuffer(data, np.uint8)
            separators = characters == ord(self._separator)
            if quoted:
                separators &= ~np.logical_xor.accumulate(characters == ord('"'))
            blank = (characters[1:] == 10) & (characters[:-1] == 10)
            lines = len(frame) - np.count_nonzero(blank) - data.startswith(b"\n")
            if np.count_nonzero(separators) != lines * (frame.width - 1):
                return None
        frame = _trimmed(frame)
        if any(frame[name].count() for name in self._spare):
            return None
        return _without_empty_rows(frame.drop(self._spare))

    def fitted(self, cells: Cells | InputError) -> Cells:
        """One cell for each name."""
        if isinstance(cells, InputError):
            raise cells
        width = len(self.names)
        if len(cells) == width:
            return cells
        if any(cell and cell.strip() for cell in cells[width if len(cells) > width else 0 :]):
            raise InputError(f"has {counted(len(cells), 'field')}, but the header has {width:,}")
        return [*cells, *[None] * width][:width]

    def gather(self, rows: Iterable[Cells]) -> pl.DataFrame:
        frame = pl.DataFrame(list(rows), schema=self.empty().schema, orient="row")
        return _without_empty_rows(_trimmed(frame))


class _Records:
    """The CSV records of a block. A last one that may yet be closed is left in `unfinished`."""

    def __init__(self, block: TextBlock, layout: Dialect, is_last: bool) -> None:
        self._block, self._layout, self._is_last = block, layout, is_last
        self.unfinished: TextBlock | None = None

    def __iter__(self) -> Iterator[Record]:
        lines, separator = (
            io.StringIO(self._block.data.decode()).readlines(),
            self._layout.separator,
        )
        done = 0
        while done < len(lines):
            start, rest = done, (lines[place] for place in range(done, len(lines)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    yield self._block.line + done, list(cells)
                    done = start + reader.line_num
            except csv.Error as error:
                line = self._block.line + done
                if (is_open := "end of data" in str(error)) and self._may_close(lines[done:]):
                    self.unfinished = self._block.after(line - 1)
                    return
                if separator == "\t":  # many quote nothing, and a text may begin with a quotation
                    yield line, list(lines[done].split("\t"))
                elif is_open:
                    yield line, InputError("a quote opens and is never closed")
                else:
                    yield line, InputError(f"a quote is out of place ({error})")
                done += 1

    def _may_close(self, lines: list[str]) -> bool:
        """Not if the lines after it are rows: a follower would wait on them for ever."""
        separator, fields = self._layout.separator, self._layout.fields
        rows = [line for line in lines[1 : _SWALLOWED + 1] if line.count(separator) == fields - 1]
        has_swallowed = fields > 1 and len(rows) == _SWALLOWED
        return not (self._is_last or has_swallowed or sum(map(len, lines)) > LINE_BYTES)


def _plainly_quoted(data: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole fields. Polars drops or mistakes any others."""
    characters = np.frombuffer(data, np.uint8)  # [-1] is a line end, as if before the start
    quotes = np.flatnonzero(characters == ord('"'))
    outside = np.concatenate([characters[quotes[::2] - 1], characters[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}\n"'.encode())).all())


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(isinstance(dtype, pl.String) for dtype in frame.dtypes):
        return frame
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if all(column.has_nulls() for column in frame):
        return frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    return frame


def _without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    first = frame[:, 0]
    if first.dtype != pl.String or not (totals := first.str.contains(_TOTAL)).any():
        return frame
    return frame.filter(~totals.fill_null(False))


class _Headers:
    """Files joined end to end bring their headers, with the same columns or not, in any order."""

    def __init__(self, layout: Dialect) -> None:
        self._spellings = {folded(name): name for name in layout.header if name}
        self._least = max(2, len(self._spellings) // 2 + 1)
        self._first, self._has_numbers = layout.header, layout.number_columns > 1
        self.latest: list[str] | None = None
        # In a table of rankings, say, the values are the names too.
        self._exact_only = layout.first_row != self._first and self._resembles(layout.first_row)

    def may_be_in(self, frame: pl.DataFrame) -> bool:
        if frame.width < 2 or any(dtype != pl.String for dtype in frame.dtypes):
            return False
        names = list(self._spellings)
        found = pl.sum_horizontal(pl.all().str.to_lowercase().is_in(names))
        is_header = found >= min(self._least, len(names) or 2)
        if self._has_numbers:
            is_header |= pl.all_horizontal(pl.all().str.contains(r"^\pL").fill_null(True))
        return bool(frame.select(is_header.any()).item())

    def rows_until_next(self, records: Iterator[Record]) -> Iterator[Record]:
        """Stops after a header, which is then `latest`."""
        self.latest = None
        for line, cells in records:
            written = [] if isinstance(cells, InputError) else [(c or "").strip() for c in cells]
            is_same = len(written) > 1 and written[: len(self._first)] == self._first
            if (is_same and self._spellings) or (not self._exact_only and self._resembles(written)):
                while not written[-1]:
                    written.pop()
                self.latest = [self._spellings.get(folded(name), name) for name in written]
                return
            if self._is_foreign(written):
                cause = f"looks like another table's header ({listed(written)})"
                cells = InputError(f"{cause}; save each table in a file of its own")
            yield line, cells

    def _is_foreign(self, cells: list[str]) -> bool:
        """Nothing but different names, in a table of numbers. An index may be unnamed."""
        if not self._has_numbers or len(cells) < 2 or not cells[1][:1].isalpha():
            return False
        names = [cell.lower() for cell in cells[not cells[0] : len(self._first)]]
        are_names = all(name[:1].isalpha() and name not in _NOT_NAMES for name in names)
        return are_names and len(set(names)) == len(names) > 1

    def _resembles(self, cells: list[str]) -> bool:
        shared = self._spellings.keys() & map(str.casefold, cells)
        return len(shared) >= self._least and not all(map(NUMBER.fullmatch, shared))
