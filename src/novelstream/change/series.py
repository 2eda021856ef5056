"""Changes in columns that have a cycle or a trend, which the scanner is deaf to."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl

from novelstream.arrays import Floats, Integers
from novelstream.change import cycles, trends
from novelstream.change.describe import Change, Difference, compare, summarise
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored, within
from novelstream.tables.times import DAY, Clock

MOST_COLUMNS = 64
CAPACITY, DROPPED = 8192, 2048  # rows remembered, and how many of them go when that is full
LARGEST = 1e100  # anything beyond is no measurement
FIRST_LOOK = 12  # rows
SURVEY = 64  # rows between two decisions on whether a column is a series; `WINDOW` if it was none
WINDOW = 256  # rows since a break, at most, that lines are fitted to
STRIDE, LONG_STRIDE = 2, 16  # rows between two looks: the latter at long windows of old series
WIDE_STRIDE = 8  # the same for many young series, in which only a sudden break counts
# A young series has no past to show how it wanders, so a break in it need only be plain to see.
YOUNG = 512  # rows
YOUNG_VISIBLE = 2.8  # the evidence for that over the logarithm of its rows, for one column
WIDTH_COST = 1.1  # its growth with the logarithm of the width: its tail is long
FEW_COLUMNS = 3  # among more, some column always wanders into a plain break
VISIBLE = 14.0  # the same evidence later on
CLEARER = 2.0  # times better than a smooth curve that the lines must then fit
CLEARER_EACH = 0.1  # in a young series that is 1, and this more for each alarm so far
SUDDEN = 15.0  # the evidence of suddenness that is needed later, beyond log(interval * columns)
DEPENDENT = 2.6  # standard errors of the ranks' autocorrelation, which independent rows lack
UNEXPLAINED = 0.1  # the most variance that the lines may leave, unless the break is sudden
PROVEN = 100  # rows; in fewer that is less, since two lines fit any short wandering series
SMOOTH_RANKS = 0.92  # the ranks' autocorrelation below which an old series is left to the scanner
SUBDAILY = 6 * 3600  # seconds; rows nearer in time may have a daily cycle that is yet to show
# Steps that keep coming are how a stream behaves. So an alarm within this many patiences of the
# last doubles the patience.
HASTY, LONGEST_PATIENCE = 16, 4096
LONGEST_WAIT = 1 << 16  # rows between two searches for a cycle that is not there
LIVELY, SMOOTH = 0.25, 0.7  # the persistence at which a column may have a cycle, or a trend

# Rows of `SeriesWatch.columns`.
_PERIOD, _BRIEF_BAR, _LONG_BAR, _WEEKLY_BAR = range(4)  # a `Cycle`
_IS_SMOOTH, _START, _QUIET_UNTIL, _NEXT_SEARCH, _WAY, _FIELDS = range(4, 10)
# `_NEXT_SEARCH` is minus the row from which a search is allowed, or positive when one is due.


class Bars(NamedTuple):
    visible: float  # for a young series
    sudden: float
    is_strict: bool  # whether a young series' break must be sudden too


class SeriesWatch(Stored, tag="change.series-watch"):
    """Follows the first number columns of a table. Rows are counted as in the stream.

    Attributes:
        values: The latest rows, column by column, with gaps filled by the value before.
        seen, due: Their length at the last look, and at the next.
        first: The row with which they begin.
        times: The latest cells of the time column.
        day: Rows in a day, if times show that there are several; else 0.
        patience: Rows after `last_alarm` in which no change is taken to begin.
        columns: For each: how it is watched, and `_START`, the row of its last change.
    """

    names: Annotated[list[str], "series"]
    interval: float
    values: Annotated[Floats, "series", None]
    length: int
    seen: int
    due: int
    first: int
    times: list[Any]
    columns: Annotated[Floats, _FIELDS, "series"]
    width: int
    day: float
    last_alarm: int
    patience: int
    alarms: int = 0

    def __init__(self, names: list[str], interval: float, first: int = 0) -> None:
        self.names, self.width, self.interval = names[:MOST_COLUMNS], len(names), interval
        self.values, self.length, self.first = np.zeros((len(self.names), YOUNG)), 0, first
        self.times, self.columns = [], np.zeros((_FIELDS, len(self.names)))
        self.day, self.last_alarm, self.patience, self.seen, self.due = 0.0, 0, 0, 0, 0
        self.columns[_IS_SMOOTH], self.columns[_START] = 1, first

    def invariants(self) -> dict[str, bool]:
        periods = self.columns[_PERIOD]
        return {
            "length": within([self.length, self.seen], self.values.shape[1]),
            "columns": within(periods[periods != 0], CAPACITY, cycles.SHORTEST_PERIOD - 1),
        }

    def take(self, values: Floats, times: list[Any] | None) -> list[Change]:
        """The changes among the next rows, whose first columns are those of `names`."""
        changes: list[Change] = []
        position, before = 0, len(self.times)
        self.times += times or ()
        if before < FIRST_LOOK <= len(self.times):
            self.day = _rows_in_day(self.times[:FIRST_LOOK])
        while position < len(values) and self.names:
            count = min(self.values.shape[1] - self.length, len(values) - position)
            stop, block = self.length + count, values[position : position + count]
            self.values[:, self.length : stop] = block[:, : len(self.names)].T
            position, self.length = position + count, stop
            while self.due <= stop:
                changes += self._advance(before + position - stop)
            if stop == self.values.shape[1]:
                self._make_room()
        del self.times[: -2 * cycles.LONGEST_WINDOW]
        return changes

    def _advance(self, clock: int) -> list[Change]:
        """Go on to a look that finds something. `clock` is the first row's place in `times`."""
        windows, arguments = np.zeros(len(self.names), np.int64), (self.first, self.columns)
        self.seen, is_found = _advance(
            self.values, self.seen, self.length, *arguments, *self._bars(), windows
        )
        change = is_found and self._look(windows, clock + self.seen)
        self.due = _next_look(self.seen, *arguments)
        return [change] if change else []

    def _bars(self) -> Bars:
        visible = YOUNG_VISIBLE * (1 + WIDTH_COST * math.log(self.width))
        is_strict = self.day > 0 or self.width > FEW_COLUMNS
        return Bars(visible, SUDDEN + math.log(self.interval * self.width), is_strict)

    def _make_room(self) -> None:
        if self.length < CAPACITY:
            self.values = np.hstack([self.values, np.zeros_like(self.values)])
        else:
            for series in self.values:  # moves in place, unlike 2-D
                series[:-DROPPED] = series[DROPPED:]
            self.length, self.first = self.length - DROPPED, self.first + DROPPED
            self.seen, self.due = self.seen - DROPPED, self.due - DROPPED

    def _look(self, windows: Integers, clock: int) -> Change | None:
        """Describe what rang, and search for cycles. `clock` is the next row's place in `times`."""
        row, found = self.first + self.seen, []
        for place in np.flatnonzero(windows).tolist():
            state, values = self.columns[:, place], self.values[place, : self.seen]
            name, window = self.names[place], int(windows[place])
            if state[_PERIOD]:
                window, difference = _leave_cycle(name, values, state[_PERIOD], window)
                state[_QUIET_UNTIL] = row + state[_PERIOD] + cycles.windows_of(state[_PERIOD])[1]
            else:
                recent, state[_START] = _since_start(values, row, state), row - window
                slack = CLEARER if row > YOUNG else 1 + CLEARER_EACH * self.alarms
                if trends.is_curve(recent, len(recent) - window, slack):
                    continue
                difference = _leave_trend(name, recent, window)
            if state[_PERIOD] or not self._may_be_daily(state, difference, row):
                found.append((window, difference))
        for place in np.flatnonzero(self.columns[_NEXT_SEARCH] > 0).tolist():
            self._search(self.columns[:, place], self.values[place, : self.seen], row)
        found = [each for each in found if row - each[0] >= self.last_alarm + self.patience]
        if not found:
            return None
        self.alarms += 1
        if row > YOUNG or self.width > FEW_COLUMNS:
            is_hasty = row - self.last_alarm < HASTY * self.patience
            self.patience = min(max(self.patience * 2 if is_hasty else 0, SURVEY), LONGEST_PATIENCE)
            self.last_alarm = row
        window, differences = found[0][0], [difference for _, difference in found]
        since = self.times[clock - window] if window <= clock <= len(self.times) else None
        columns, text = [each.column for each in differences], summarise(differences)
        return Change("change", row - 1, row - window, columns, differences, text, since)

    def _may_be_daily(self, state: Floats, difference: Difference, row: int) -> bool:
        """Until a daily cycle could show, a bend may be part of one, and so may a repeated step."""
        way = np.sign(difference.after - difference.before)
        is_news = difference.how == "level" and way != state[_WAY]
        state[_WAY] = way if is_news else state[_WAY]
        return not is_news and row < min((cycles.FEWEST_CYCLES + 1) * self.day, CAPACITY)

    def _search(self, state: Floats, values: Floats, row: int) -> None:
        """A cycle that a change has just hidden is kept."""
        values = values[np.isfinite(values)]
        cycle = cycles.find_cycle(values) if len(values) >= SURVEY else None
        is_hidden = state[_QUIET_UNTIL] > max(row - len(values), YOUNG)
        if cycle or not is_hidden:
            state[:_IS_SMOOTH] = cycle or 0
        wait = min(row // 4, DROPPED)
        if not state[_PERIOD] and (row > CAPACITY or self.width > FEW_COLUMNS):
            wait = min(row if row > CAPACITY else row // 2, LONGEST_WAIT)
        state[_NEXT_SEARCH] = -(row + wait)


@kernel
def _advance(
    values: Floats,
    seen: int,
    length: int,
    first: int,
    columns: Floats,
    visible: float,
    sudden: float,
    is_strict: bool,
    windows: Integers,
) -> tuple[int, bool]:
    """Look on from `seen`, until a column rings or is due a search for its cycle.

    Fills gaps in `values`, and sets `windows` as `_ringing` gives them.
    """
    bars, is_found = Bars(visible, sudden, is_strict), False
    while not is_found:
        until = _next_look(seen, first, columns)
        if until > length:
            break
        row = first + until
        for place in range(len(values)):
            series, state = values[place, :until], columns[:, place]
            _fill_gaps(series, seen)
            is_idle = row > YOUNG and not (state[_IS_SMOOTH] or state[_PERIOD])
            if row % (WINDOW if is_idle else SURVEY) == 0:
                is_found |= _survey(series, row, state, bars)
            if state[_IS_SMOOTH] or state[_PERIOD]:
                windows[place] = _ringing(series, row, state, bars)
                is_found |= windows[place] > 0
        seen = until
    return seen, is_found


@kernel
def _next_look(seen: int, first: int, columns: Floats) -> int:
    stride = LONG_STRIDE if columns[_IS_SMOOTH].any() else SURVEY
    if first + seen < YOUNG and stride < SURVEY:
        stride = STRIDE if columns.shape[1] <= FEW_COLUMNS else WIDE_STRIDE
    stride = STRIDE if columns[_PERIOD].any() else stride
    return seen + stride - (first + seen) % stride


@kernel
def _fill_gaps(values: Floats, start: int) -> None:
    """From `start`, replace what is missing or absurd by the value before."""
    news, present = values[start:], 0
    for place in range(len(news)):  # this loop vectorises, and the next cannot
        present += abs(news[place]) < LARGEST
    for place in range(start, len(values) if present < len(news) else 0):
        if not abs(values[place]) < LARGEST:
            values[place] = values[place - 1] if place else np.nan


@kernel
def _survey(values: Floats, row: int, state: Floats, bars: Bars) -> bool:
    """Decide whether a column is smooth. Says whether to search it for a cycle now."""
    persistence = trends.persistence(values[-(2 * SURVEY) :])
    state[_IS_SMOOTH] = persistence > SMOOTH or row < (2 * SURVEY if bars.is_strict else YOUNG)
    is_lively = persistence > LIVELY and trends.persistence(values[-WINDOW:]) > LIVELY
    if -state[_NEXT_SEARCH] <= row and (is_lively or state[_PERIOD]):
        state[_NEXT_SEARCH] = row
    return state[_NEXT_SEARCH] > 0


@kernel(inline="always")
def _since_start(values: Floats, row: int, state: Floats) -> Floats:
    return values[-min(row - int(state[_START]), WINDOW) :]


@kernel
def _ringing(values: Floats, row: int, state: Floats, bars: Bars) -> int:
    """How many of a column's last rows show a change, or 0."""
    period = state[_PERIOD]
    if period:
        brief, long = cycles.windows_of(period)
        if row < state[_QUIET_UNTIL]:
            return 0
        if cycles.excess(values, period, brief, 1) > state[_BRIEF_BAR]:
            return brief
        if row % (STRIDE * max(long // LONG_STRIDE, 1)):
            return 0
        rings = cycles.excess(values, period, long, 1) > state[_LONG_BAR]
        if row > state[_QUIET_UNTIL] + cycles.WEEK * period:  # else last week had the old level
            rings |= cycles.excess(values, period, long, cycles.WEEK) > state[_WEEKLY_BAR]
        return long * rings
    recent = _since_start(values, row, state)
    stride = LONG_STRIDE if row > YOUNG else STRIDE * (1 + (len(recent) > SURVEY))
    if not state[_IS_SMOOTH] or row % stride or len(recent) < FIRST_LOOK or np.isnan(recent[0]):
        return 0
    found, is_old = trends.best_break(recent), row > YOUNG
    if found.visible < (VISIBLE if is_old else bars.visible * math.log(row)) or _counts(recent):
        return 0
    if (is_old or bars.is_strict) and found.sudden < bars.sudden:
        return 0
    # Where noise grows with the level, every surge looks sudden, except in logarithms.
    if is_old and recent.min() > 0 and trends.best_break(np.log(recent)).sudden < bars.sudden:
        return 0
    if found.sudden < SUDDEN and found.unexplained > UNEXPLAINED * min(row / PROVEN, 1):
        return 0
    least = SMOOTH_RANKS if is_old else DEPENDENT / min(len(values), WINDOW) ** 0.5
    return len(recent) - found.split if trends.rank_memory(values[-WINDOW:]) > least else 0


@kernel
def _counts(values: Floats) -> bool:
    """Whole numbers that never fall, as a counter's."""
    return bool((np.diff(values) >= 0).all() and (values == np.floor(values)).all())


def _rows_in_day(cells: list[Any]) -> float:
    clock = Clock(
        times := pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    )
    step = float(np.median(np.diff(clock.read(times))))
    return DAY / step if clock.is_dated and 0 < step < SUBDAILY else 0.0


def _leave_cycle(name: str, values: Floats, period: float, window: int) -> tuple[int, Difference]:
    """How many rows ago the change began, and what it is."""
    count = 2 * window + cycles.BRIEF
    usual = cycles.expected(values, period, count)
    gaps = np.nan_to_num(values[-count:] - usual)[::-1]
    lengths: Integers = np.arange(1, count)
    sums = np.cumsum(gaps - gaps.mean())[:-1] * np.sign(gaps[:window].mean())
    window = int(np.argmax(sums / np.sqrt(lengths * (count - lengths)))) + 1
    before, after = float(usual[-window:].mean()), float(values[-window:].mean())
    return window, compare(
        name, "level", f"mean for its point in a cycle of {period:,.0f} rows", before, after
    )


def _leave_trend(name: str, values: Floats, window: int) -> Difference:
    """A step, if the lines start farther apart than their slopes go on to take them."""
    head, tail = values[:-window], values[-window:]
    (old, old_slope), (new, new_slope) = map(trends.line_through, (head, tail))
    ending, start = old + old_slope * len(head) / 2, new - new_slope * window / 2
    if abs(start - ending) > abs(new_slope - old_slope) * window / 2:
        return compare(name, "level", "mean", float(head[-window:].mean()), new)
    return compare(name, "trend", "slope per row", old_slope, new_slope)
