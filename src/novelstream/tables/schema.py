"""The columns of the warm-up, and how any later table is matched to them."""

import struct
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise, starmap
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from novelstream.arrays import Floats
from novelstream.errors import InputError
from novelstream.io.names import folded
from novelstream.io.records import as_json, flattened, parents
from novelstream.storage.state import Stored, fresh
from novelstream.tables import vectors
from novelstream.tables.columns import EMPTY, MODELLED, Column, infer_columns
from novelstream.tables.rows import Rows
from novelstream.tables.tables import Records, Table, as_frame, flat_frame, recognise
from novelstream.tables.values import plain, to_measurement, to_number

WIDE = 512  # columns; a table wider than this that is mostly zeros is treated as counts of tokens
MOST_COLUMNS = 100_000  # named ones; a sparse matrix may be any width


class Schema(Stored, tag="tables.schema"):
    """Infers the kinds of a table's columns, then reads tables by them.

    Attributes:
        columns: Name, kind and reason for each column; empty for a wide sparse matrix.
        number_names: The columns of `Rows.numbers`, or of `Rows.sparse` if `is_sparse`.
        width: How many columns an array must have.
        vector_parts: Where each vector column is in `Rows.vectors`.
    """

    columns: list[Column]
    number_names: list[str]
    width: int
    is_sparse: bool
    vector_widths: dict[str, int] = fresh(dict)
    items_as_json: bool = False  # objects inside lists are spelled as a file has them
    transient = (
        "_places",
        "_spellings",
        "_numbers_of",
        "_packer",
        "_other_names",
        "_whole",
        "_sequences",
        "vector_parts",
    )

    def __init__(self, table: Table, columns: Mapping[str, str] | None = None) -> None:
        table = recognise(table)
        self.columns, self.vector_widths, self.items_as_json = [], {}, True
        if isinstance(table, csr_array) and table.shape[1] > WIDE:
            self.width, self.is_sparse = int(table.shape[1]), True
        else:
            frame = as_frame(table, [str(name) for name in columns or ()])
            if frame.width > MOST_COLUMNS:
                raise InputError(f"the table has over {MOST_COLUMNS:,} columns; make it sparse")
            self.columns = infer_columns(frame, columns)
            if frame.is_empty() or not any(column.kind in MODELLED for column in self.columns):
                raise InputError("the table has no rows, or no column that can be modelled")
            self.width, self.is_sparse = frame.width, False
            self.vector_widths = {n: vectors.width_of(frame[n]) for n in self.names_of("vector")}
        self.number_names = self.names_of("number")
        self.restore()
        if len(self.number_names) > WIDE:
            numbers = self.read(table).numbers
            self.is_sparse = bool(np.count_nonzero(numbers) < 0.15 * numbers.size)

    def restore(self) -> None:
        names = self.number_names
        self._places = {name: place for place, name in enumerate(names)}
        self._other_names = [c.name for c in self.columns if c.kind not in ("number", EMPTY)]
        bounds = pairwise(accumulate(self.vector_widths.values(), initial=0))
        self.vector_parts = dict(zip(self.vector_widths, starmap(slice, bounds), strict=True))
        self._sequences = self.names_of("sequence") if self.items_as_json else []
        self._whole = frozenset(self._other_names)
        known = [*names, *self._other_names]
        clashes = Counter(map(folded, known))
        self._spellings = {folded(name): name for name in known if clashes[folded(name)] == 1}
        self._spellings |= {name: name for name in known}
        self._packer = struct.Struct(f"{len(names)}d")
        self._numbers_of: Callable[[Any], Any] = (
            itemgetter(*names) if len(names) > 1 else lambda row: [row[name] for name in names]
        )

    def names_of(self, *kinds: str) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]

    def read(self, table: Table) -> Rows:
        """A copy of the table's cells. Columns match by name, or by position for an array."""
        table = recognise(table)
        if isinstance(table, csr_array | np.ndarray):
            if table.shape[1] != self.width and (self.columns or isinstance(table, np.ndarray)):
                raise InputError(
                    f"the array has {table.shape[1]} columns, but the warm-up had {self.width}"
                )
            if not self.columns:
                return _sparse_rows(table, self.width)
            rows = self._read_array(table if isinstance(table, np.ndarray) else table.toarray())
        elif not self.columns:
            return _sparse_rows(_numbered_cells(table), self.width)
        else:
            rows = self._read_records(table) if isinstance(table, list) else self._read_frame(table)
        return self._packed(rows)

    def read_one(self, row: Any) -> Rows:
        """Like `read`, for one mapping or 1-D array."""
        if type(row) is dict and self.columns:
            return self._packed(self._read_records([row]))
        if isinstance(row, np.ndarray) and row.ndim == 1:
            return self.read(row[None])
        if hasattr(row, "to_dict") and not hasattr(row, "columns"):  # a pandas row
            row = row.to_dict()
        rows = self.read([row] if isinstance(row, Mapping | list | tuple) else row)
        if len(rows) != 1:
            raise InputError(f"expected one row, not {len(rows)}")
        return rows

    def to_records(self, rows: Rows) -> list[dict[str, Any]]:
        """The rows as mappings. A sparse row lists only what is not zero, and none its vectors."""
        records = []
        for place in range(len(rows)):
            if rows.sparse is None:
                cells = zip(self.number_names, rows.numbers[place].tolist(), strict=True)
            else:
                row = rows.sparse[[place]]
                cells = zip(map(self.sparse_name, row.indices), row.data.tolist(), strict=True)
            record = {name: _tidy(value) for name, value in cells}
            record |= {name: values[place] for name, values in rows.others.items()}
            ordered = {c.name: record[c.name] for c in self.columns if c.name in record}
            records.append((ordered or record) | ((rows.extras and rows.extras[place]) or {}))
        return records

    def sparse_name(self, place: int) -> str:
        return self.number_names[place] if self.columns else str(place)

    def _match(self, name: Any) -> str | None:
        """The warm-up's column of that name, forgiving padding and letter case."""
        return self._spellings.get(name) or self._spellings.get(folded(str(name)))

    def _is_new(self, name: str) -> bool:
        """Not a column of the warm-up, nor a field of an object that was kept whole."""
        return not self._match(name) and self._whole.isdisjoint(parents(name))

    def _packed(self, rows: Rows) -> Rows:
        if self.vector_widths:
            widths = self.vector_widths.items()
            rows.vectors = np.hstack([vectors.to_matrix(rows.others.pop(n), w) for n, w in widths])
        for name in self._sequences:
            rows.others[name] = [_as_tokens(cell) for cell in rows.others[name]]
        if self.is_sparse:
            rows.sparse = _sparse_rows(rows.numbers, len(self.number_names)).sparse
            rows.numbers = np.empty((len(rows), 0))
        return rows

    def _read_array(self, array: np.ndarray) -> Rows:
        if array.dtype.kind in "biuf" and len(self.number_names) == self.width:
            return Rows(np.array(array, np.float64, order="C"), {})
        frame = as_frame(array)
        frame.columns = [column.name for column in self.columns]
        return self._read_frame(frame)

    def _read_frame(self, frame: pl.DataFrame) -> Rows:
        if not self._other_names and frame.columns == self.number_names:
            array = frame.to_numpy(order="c")  # quicker than a look at each column's type
            if array.shape == frame.shape and array.dtype.kind in "biuf":
                return Rows(np.array(array, np.float64, order="C"), {})
        frame = flat_frame(frame, self._whole)
        names = frame.columns
        found = {match: name for name in names if (match := self._match(name))}
        found |= {name: name for name in names if name in found}
        if not found and len(frame):
            expected = ", ".join(repr(column.name) for column in self.columns[:3])
            raise InputError(f"the table has none of the warm-up's columns, such as {expected}")
        present = [name for name in self.number_names if name in found]
        numbers = np.full((len(frame), len(self.number_names)), np.nan)
        if present:
            part = _to_numbers(frame[[found[name] for name in present]])
            if len(present) == len(self.number_names):
                numbers = part
            else:
                numbers[:, [self._places[name] for name in present]] = part
        others: dict[str, Any] = {}
        for name in self._other_names:
            if name not in found:
                others[name] = [None] * len(frame)
            else:
                series = frame[found[name]]
                others[name] = series if name in self.vector_widths else _to_cells(series)
        new = {name: _to_cells(frame[name]) for name in names if self._is_new(name)}
        extras = [
            {name: cell for name, cell in zip(new, cells, strict=True) if cell is not None} or None
            for cells in zip(*new.values(), strict=True)
        ]
        return Rows(numbers, others, extras or None)

    def _read_records(self, records: Records) -> Rows:
        rows = Rows(np.empty((len(records), len(self.number_names))), {})
        for name in self._other_names:
            cells = [record.get(name) for record in records]
            rows.others[name] = cells if name in self.vector_widths else list(map(plain, cells))
        size, usual_keys = self._packer.size, len(self.number_names) + len(self._other_names)
        for place, record in enumerate(records):
            try:  # the usual row: exactly the warm-up's keys, with a number wherever one belongs
                if len(record) == usual_keys and type(record) is dict:
                    self._packer.pack_into(
                        rows.numbers.data, place * size, *self._numbers_of(record)
                    )
                    if not rows.others or all(name in record for name in self._other_names):
                        continue
            except (KeyError, struct.error, OverflowError):
                pass
            self._read_unusual(record, rows, place)
        return rows

    def _read_unusual(self, record: Mapping[Any, Any], rows: Rows, place: int) -> None:
        numbers, new = [np.nan] * len(self.number_names), {}
        record = dict(flattened(record, self._whole))
        for key, cell in record.items():
            name = self._match(key)
            if name is None:
                if self._is_new(key) and (value := plain(cell)) is not None:
                    new[key] = value
            elif name != key and name in record:
                continue  # the exact spelling wins
            elif name in self._places:
                numbers[self._places[name]] = to_measurement(cell)
            else:
                rows.others[name][place] = cell if name in self.vector_widths else plain(cell)
        rows.numbers[place] = numbers
        if new:
            rows.extras = rows.extras or [None] * len(rows)
            rows.extras[place] = new


def _as_tokens(cell: Any) -> Any:
    if type(cell) is list and cell and type(cell[0]) in (dict, list, bool):
        return list(map(as_json, cell))
    return cell


def _tidy(number: float) -> float | int | None:
    if number != number:
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _to_cells(series: pl.Series) -> list[Any]:
    cells = series.to_list()
    is_plain = series.dtype == pl.String or series.dtype.is_integer()
    return cells if is_plain else [plain(cell) for cell in cells]


def _to_numbers(frame: pl.DataFrame) -> Floats:
    kinds: set[Any] = set(map(type, frame.dtypes))  # far quicker to compare than the dtypes
    if not all(kind.is_integer() or kind.is_float() for kind in kinds):
        frame = pl.DataFrame(
            series
            if series.dtype.is_numeric() or series.dtype == pl.Boolean
            else pl.Series(series.name, [to_measurement(cell) for cell in series], pl.Float64)
            for series in frame
        ).cast(pl.Float64)
    return np.array(frame.to_numpy(order="c"), np.float64, order="C")


def _sparse_rows(matrix: csr_array | np.ndarray, width: int) -> Rows:
    """Columns past the warm-up's are kept: a vocabulary may grow."""
    if isinstance(matrix, np.ndarray) and matrix.dtype.kind not in "biuf":
        matrix = np.vectorize(to_number, otypes=[float])(matrix)
    if isinstance(matrix, np.ndarray):  # SciPy takes ten times as long to find the cells
        rows, columns = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
        matrix = csr_array((matrix[rows, columns].astype(float), (rows, columns)), matrix.shape)
    sparse = csr_array(matrix, dtype=np.float64, copy=True)
    sparse.sum_duplicates()
    sparse.data[np.isnan(sparse.data)] = 0
    sparse.eliminate_zeros()
    sparse.resize(sparse.shape[0], max(width, np.iinfo(np.int32).max))
    return Rows(np.empty((sparse.shape[0], 0)), {}, sparse=sparse)


def _numbered_cells(table: pl.DataFrame | Records) -> csr_array:
    records = table.to_dicts() if isinstance(table, pl.DataFrame) else table
    keys = [str(key) for record in records for key in record]
    if strange := [key for key in keys if not (key.isdecimal() and len(key) < 10)]:
        raise InputError(f"the warm-up was sparse, so keys are column numbers, not {strange[0]!r}")
    values = [to_number(value) for record in records for value in record.values()]
    starts = np.cumsum([0, *map(len, records)])
    return csr_array((values, np.array(keys, np.int64), starts), shape=(len(records), 10**9))
