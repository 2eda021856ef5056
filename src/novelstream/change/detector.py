"""`ChangeDetector`: when, where and how a table's distribution changes."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from novelstream.arrays import Floats
from novelstream.change.case import Case, Finder
from novelstream.change.confidence import ConfidenceDetector
from novelstream.change.describe import Change
from novelstream.change.histogram import HistogramDetector
from novelstream.change.published import PublishedFinder
from novelstream.change.scanner import Scanner
from novelstream.change.screen import STRIDE
from novelstream.change.segment import FIRST_LENGTH, Cells, Segment
from novelstream.change.series import FIRST_LOOK, MOST_COLUMNS, SeriesWatch
from novelstream.change.signals import Signals
from novelstream.change.watch import Follower
from novelstream.errors import InputError, check_choice
from novelstream.storage.model_file import Model
from novelstream.storage.state import fresh
from novelstream.tables.columns import KINDS, Column
from novelstream.tables.network import layout_of
from novelstream.tables.rows import Rows
from novelstream.tables.schema import WIDE, Schema
from novelstream.tables.tables import Table, as_frame, recognise
from novelstream.tables.values import plain

METHODS = ("scan", "histogram", "histogram-published", "confidence")
WARM_UP = 128  # rows from which the kinds of the columns are inferred
HISTORY = 1000  # changes
SAME_CHANGE = 8  # rows after one finder's alarm, within which a change of the other's repeats it
_SLICE = 8192  # rows read at a time, so that they stay in the processor's cache
_PLAIN = frozenset({float, int, bool, str, type(None)})


class ChangeDetector(Model, tag="change.change-detector"):
    """Says when the distribution of a table's rows changes, in which columns, and how.

    It needs no labels and no `fit`: the first rows are the baseline, and each alarm starts a new
    one. It takes the same tables as `Detector`.

    Args:
        false_alarm_interval: Rows between false alarms, on average, while nothing changes.
        columns: Kinds for columns whose inferred kind is wrong; "context" leaves one unwatched.
        method: "scan", or a published one: "histogram", "histogram-published", "confidence".

    Attributes:
        rows: How many rows it has processed.
        notes: Storable values of the caller's own, saved with the model.

    Example:
        >>> import numpy as np
        >>> rows = np.random.default_rng(0).normal(size=(2000, 5))
        >>> rows[1200:, 3] += 2
        >>> [(change.at, change.columns) for change in ChangeDetector().process(rows)]
        [(1200, ['3'])]
    """

    false_alarm_interval: float
    method: str
    rows: int
    notes: dict[str, Any]
    _kinds: dict[str, str]
    _early: list[Any] | csr_array
    _follower: "_Reviewer | None"
    _held: list[Any] = fresh(list)  # counted in `rows`, and not yet followed
    transient = ("_early_watch",)

    def __init__(
        self,
        false_alarm_interval: float = 100_000,
        columns: Mapping[str, str] | None = None,
        method: str = "scan",
    ) -> None:
        check_interval(false_alarm_interval)
        check_choice("method", method, METHODS)
        self.false_alarm_interval, self.method = float(false_alarm_interval), method
        self._kinds = {str(name): kind for name, kind in (columns or {}).items()}
        for name, kind in self._kinds.items():
            check_choice(f"kind of column {name!r}:", kind, KINDS)
        self.rows = 0
        self.notes = {}
        self._early, self._held = [], []
        self._follower = None
        self.restore()

    def restore(self) -> None:
        self._early_watch: _EarlyWatch | None = None

    @property
    def columns(self) -> list[Column]:
        """How each column was read; empty during the first 128 rows."""
        return list(self._follower.schema.columns) if self._follower else []

    @property
    def history(self) -> list[Change]:
        """The last 1,000 changes, each described again 64 rows after its alarm.

        With those rows, `columns` and `differences` are surer. `row` and `at` stay as they were.
        """
        return list(self._follower.history) if self._follower else self._early_changes(self._early)

    @property
    def is_settled(self) -> bool:
        """Whether the last change in `history` has been described again."""
        return not (self._follower and self._follower.pending)

    def process(self, table: Table) -> list[Change]:
        """Take the next rows, numbered on from the last call. Returns the alarms among them."""
        if self._follower is None:
            return self._warm_up(recognise(table))
        follower, held = self._follower, self._held
        if not _is_plain_row(table) or follower.schema.is_sparse:
            return self._follow(follower, _read(follower.schema, table))
        # Nothing can ring between two looks, and rows are cheaper to take together.
        held.append(table[0].copy())
        self.rows += 1
        return self._follow(follower, ()) if len(held) >= follower.rows_until_look else []

    def _warm_up(self, table: Table) -> list[Change]:
        """Hold rows back until there are enough to infer the columns' kinds."""
        count, wanted = (
            len(table) if isinstance(table, list) else table.shape[0],
            WARM_UP - self.rows,
        )
        if not count:
            return []
        early = table[:wanted]
        if self.rows or count < wanted or not _is_numeric(table):
            early = _join(self._early, early)
        seen = self._early_changes(early)
        news = [change for change in seen if change.row >= self.rows]
        if count < wanted:
            self._early, self.rows = early, self.rows + count
            return news
        follower = self._start(self._infer(early))
        parts = chain([follower.schema.read(early)], _read(follower.schema, table[wanted:]))
        follower.history.extend(seen)
        follower.series_alarm = seen[-1] if seen else None
        self._follower, self._early, self.rows = follower, [], 0  # nothing after this can fail
        self.restore()
        return news + self._follow(follower, parts)

    def _early_changes(self, early: Any) -> list[Change]:
        if self.method != "scan" or isinstance(early, csr_array) or len(early) < FIRST_LOOK:
            return []
        if not self._early_watch or self._early_watch.rows != self.rows:  # as after a failed call
            self._early_watch = _EarlyWatch(early, self._kinds, self.false_alarm_interval)
        return self._early_watch.catch_up(early)

    def _infer(self, early: Table) -> Schema:
        """A measurement that has only risen so far is a trend, if its values are not whole."""
        schema = Schema(early, self._kinds)
        if layout := layout_of([each.name for each in schema.columns]):  # a change of hosts counts
            self._kinds = dict.fromkeys((layout.client, layout.server), "address") | self._kinds
            schema = Schema(early, self._kinds)
        trends = [each.name for each in schema.columns if "like a counter" in each.note]
        if trends and self.method == "scan":
            numbers = Schema(early, self._kinds | dict.fromkeys(trends, "number"))
            values = numbers.read(early).numbers.T
            columns = dict(zip(numbers.number_names, values, strict=True))
            if trends := [name for name in trends if np.nansum(columns[name] % 1)]:
                return Schema(early, self._kinds | dict.fromkeys(trends, "number"))
        return schema

    def _follow(self, follower: "_Reviewer", parts: Iterable[Rows]) -> list[Change]:
        changes, held, self._held = [], self._held, []
        if held:
            changes = follower.read(self.rows - len(held), follower.schema.read(held))
        for rows in parts:
            changes += follower.read(self.rows, rows)
            self.rows += len(rows)
        return changes

    def _start(self, schema: Schema) -> "_Reviewer":
        signals = Signals.of(schema)
        segment, interval = Segment(len(signals.sources)), self.false_alarm_interval
        finder: Finder = Scanner(segment, interval)
        if self.method == "confidence":
            if [source.kind for source in signals.sources] != ["number"]:
                raise InputError("the confidence method takes one column of numbers from 0 to 1")
            finder = PublishedFinder(segment, ConfidenceDetector())
        elif self.method != "scan":
            rule = "corrected" if self.method == "histogram" else "published"
            finder = PublishedFinder(segment, HistogramDetector(interval, rule))
        return _Reviewer(schema, signals, finder)


def check_interval(interval: object) -> None:
    """Refuse a `false_alarm_interval` that is no number of rows."""
    if not (isinstance(interval, Real) and 10 <= float(interval) < math.inf):
        raise InputError(f"false_alarm_interval is a number of rows, at least 10, not {interval!r}")


class _EarlyWatch:
    """Finds breaks in the warm-up, whose columns are read as its first few rows suggest."""

    def __init__(self, early: Any, kinds: dict[str, str], interval: float) -> None:
        self.rows, self._changes, self._watch = 0, list[Change](), None
        # The whole warm-up may yet have columns, and it is checked in its turn.
        with suppress(InputError):
            self._schema = schema = Schema(early[:FIRST_LOOK], kinds)
            if len(schema.number_names) <= MOST_COLUMNS and not schema.is_sparse:
                self._watch = SeriesWatch(schema.number_names, interval)

    def catch_up(self, early: Any) -> list[Change]:
        """All the breaks in the warm-up so far."""
        if self._watch and self.rows < len(early):
            rows, clocks = self._schema.read(early[self.rows :]), self._schema.names_of("time")
            times = rows.others[clocks[0]] if clocks else None
            self._changes += self._watch.take(rows.numbers, times)
        self.rows = len(early)
        return list(self._changes)


class _Reviewer(Follower, tag="change.reviewer"):
    """Takes a second look at each change, once the next baseline has its first rows.

    Beside the scanner it watches series, and lets whichever rings first report a change.
    """

    schema: Schema
    history: deque[Change]
    pending: Case | None
    series: SeriesWatch | None = None
    series_alarm: Change | None = None  # the latest of each finder
    scanner_alarm: Change | None = None

    def __init__(self, schema: Schema, signals: Signals, finder: Finder) -> None:
        super().__init__(signals, finder, schema)
        self.schema = schema
        self.history = deque(maxlen=HISTORY)
        self.pending = None

    @property
    def rows_until_look(self) -> int:
        """How many more rows it takes before anything can ring."""
        if not self.series:
            return 1
        wait = STRIDE - self.finder.segment.length % STRIDE
        return min(wait, self.series.due - self.series.length) if self.series.names else wait

    def take(self, first_row: int, values: Floats, cells: Cells, rows: Rows) -> list[Change]:
        changes, start = [], 0
        for found in self._watch_series(first_row, values, rows):
            stop = found.row + 1 - first_row
            changes += self._scan(first_row, values, cells, rows, slice(start, stop))
            # Those of the warm-up were reported as it went by.
            if found.row >= WARM_UP and not _repeats(found, self.scanner_alarm):
                self.history.append(found)
                self.pending, self.series_alarm = None, found
                changes.append(found)
            start = stop
        return changes + self._scan(first_row, values, cells, rows, slice(start, None))

    def _watch_series(self, first_row: int, values: Floats, rows: Rows) -> list[Change]:
        if not isinstance(self.finder, Scanner) or self.schema.is_sparse:
            return []
        if self.series is None:
            interval = self.finder.false_alarm_interval
            self.series = SeriesWatch(self.schema.number_names, interval, first_row)
        return self.series.take(values, rows.others[self.clock] if self.clock else None)

    def _scan(
        self, first_row: int, values: Floats, cells: Cells, rows: Rows, part: slice
    ) -> list[Change]:
        if part != slice(0, None):
            values, rows = values[part], rows[part]
            cells = {name: column[part] for name, column in cells.items()}
        changes = super().take(first_row + part.start, values, cells, rows)
        return [change for change in changes if not _repeats(change, self.series_alarm)]

    def _describe(self, case: Case, row: int) -> Change:
        # Rows of the warm-up are examined only when it ends.
        change = replace(super()._describe(case, row), row=max(row, WARM_UP - 1))
        if not _repeats(change, self.series_alarm):
            self.history.append(change)
            self.pending = case if isinstance(self.finder, Scanner) else None
            self.scanner_alarm = change
        return change

    def _appended(self) -> None:
        if self.pending and self.finder.segment.length == FIRST_LENGTH:
            case, self.pending, first = self.pending, None, self.history[-1]
            if case.extend(self.finder.segment):
                second = super()._describe(case, first.row)
                self.history[-1] = replace(second, at=first.at)


def _repeats(change: Change, earlier: Change | None) -> bool:
    """Whether it had begun when the other finder rang, and is led by a column named then."""
    if earlier is None or change.at > earlier.row + SAME_CHANGE:
        return False
    return change.columns[0] in earlier.columns


def _join(early: list[Any] | csr_array, table: Table) -> list[Any] | csr_array:
    """The warm-up so far, in a form that does not depend on how its rows were split."""
    is_wide = isinstance(table, csr_array) and table.shape[1] > WIDE
    if isinstance(early, csr_array) or (is_wide and not early):
        if not isinstance(table, csr_array | np.ndarray):
            raise InputError("the first rows were a sparse matrix, so give these as one too")
        parts = [
            csr_array(part, dtype=np.float64, copy=True)
            for part in (early, table)
            if not isinstance(part, list)
        ]
        for part in parts:
            part.resize(part.shape[0], max(each.shape[1] for each in parts))
        return vstack(parts, "csr")
    if early and isinstance(table, csr_array | np.ndarray):
        if table.shape[1] != len(early[0]):
            raise InputError(
                f"the array has {table.shape[1]} columns, but the first had {len(early[0])}"
            )
        table = as_frame(table).rename(
            dict(zip(map(str, range(table.shape[1])), early[0], strict=True))
        )
    records = table if isinstance(table, list) else as_frame(table).to_dicts()
    return early + [{str(name): plain(cell) for name, cell in row.items()} for row in records]


def _is_plain_row(table: Any) -> bool:
    """Whether it is one mapping, which a model file could hold as it is."""
    is_one = type(table) is list and len(table) == 1 and type(table[0]) is dict
    return is_one and _PLAIN.issuperset(map(type, table[0].values()))


def _is_numeric(table: Table) -> bool:
    if isinstance(table, pl.DataFrame):
        return all(dtype.is_float() or dtype.is_integer() for dtype in table.dtypes)
    return isinstance(table, np.ndarray) and table.dtype.kind in "iuf"


def _read(schema: Schema, table: Table) -> Iterable[Rows]:
    """The table as `Rows`. Numbers come lazily: if their first row can be read, so can the rest."""
    if type(table) is list:
        is_one = len(table) == 1 and type(table[0]) is dict
        return [schema.read_one(table[0]) if is_one else schema.read(table)]
    if not _is_numeric(table := recognise(table)) or len(table) <= _SLICE:
        return [schema.read(table)]
    first = schema.read(table[:1])
    is_ready = isinstance(table, np.ndarray) and table.dtype == float and table.flags.c_contiguous
    if is_ready and first.numbers.shape[1] == table.shape[1]:
        return [Rows(table, {})]  # nothing keeps these rows, so they need no copy
    return (schema.read(table[start : start + _SLICE]) for start in range(0, len(table), _SLICE))
