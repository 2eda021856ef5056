"""The facade: reads tables, gives each series a slot, and turns alarms into incidents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from novelstream.applications.metrics.base import EMPTY, LEARNING, OK, STATUSES
from novelstream.applications.metrics.gauges import LARGEST
from novelstream.applications.metrics.incidents import Incident
from novelstream.applications.metrics.judging import Excursion, Judge, Turn
from novelstream.applications.metrics.layout import Batch, Layout
from novelstream.applications.metrics.roster import Roster
from novelstream.applications.metrics.silence import CAME_BACK, FELL_SILENT, Notice
from novelstream.applications.metrics.tracker import Place, Tracker
from novelstream.arrays import Floats, Integers, Mask
from novelstream.errors import InputError, NotFittedError, check_choice
from novelstream.storage.model_file import Model
from novelstream.storage.state import Learned
from novelstream.tables.columns import Column
from novelstream.tables.tables import Table, as_frame
from novelstream.tables.times import zone_offsets
from novelstream.tables.values import plain
from novelstream.verdicts import Tabular
from novelstream.wording import counted, duration, listed, spelled

METHODS = ("nearest", "chi-square", "clusters")
MOST_BYTES = 1 << 30  # of state, unless `max_series` says otherwise
_CHUNK = 1 << 20  # values worked on at once


@dataclass(frozen=True)
class Scores(Tabular):
    """One entry per row in each array, and the events of the call as a whole."""

    row: Integers
    score: Floats  # higher is stranger; 0 for a row that was not judged
    alarm: Mask
    codes: NDArray[np.int8]  # `status`, as places in STATUSES
    batch: Batch  # the table as it was read
    events: list[Any]  # each an `Incident`, or else `MissingColumns`

    def __len__(self) -> int:
        return len(self.row)

    def __repr__(self) -> str:
        news = f"{counted(int(self.alarm.sum()), 'alarm')}, {counted(len(self.events), 'event')}"
        return f"<Scores of {counted(len(self), 'row')}: {news}>"

    @property
    def echo(self) -> dict[str, pl.Series]:
        """The table's time, source and metric, where it has them."""
        return self.batch.echo

    @property
    def status(self) -> NDArray[np.str_]:
        """ "ok" or "late" if the row was judged; else "learning", "repeat" or "empty"."""
        return np.array(STATUSES)[self.codes]

    def to_polars(self) -> pl.DataFrame:
        columns = {"row": self.row, "score": self.score, "alarm": self.alarm}
        return pl.DataFrame(
            columns | {"status": pl.Series(STATUSES).gather(self.codes)} | self.echo
        )


class Monitor(Model, tag="metrics.monitor"):
    """Scores rows of metrics from any number of sources, and merges alarms into incidents.

    Args:
        method: "nearest", "chi-square" or "clusters".
        time: The time column. This and the next two are inferred from the warm-up if None.
        source: The column or columns that name a source; `[]` if all rows are of one.
        metric: In a long table, the column that names the metric.
        ignore: Columns that are none of these and no measurement.
        max_series: Past this many, the series silent longest are forgotten. By default, as many
            as fit in 1 GiB.

    Attributes:
        rows: How many rows were processed after the warm-up.
        forgotten: How many series were dropped to stay within `max_series`.
        notes: Yours, for plain values that should be saved with the model.
    """

    method: str
    max_series: Any
    time: str | None
    source: list[str] | None
    metric: str | None
    ignore: list[str]
    rows: int
    forgotten: int
    notes: dict[str, Any]
    _roster: Roster | None
    _tracker: Tracker
    _judge: Learned[Judge]
    _heard: Learned[int]

    def __init__(
        self,
        method: str = "nearest",
        *,
        time: str | None = None,
        source: str | Sequence[str] | None = None,
        metric: str | None = None,
        ignore: Sequence[str] = (),
        max_series: int | None = None,
    ) -> None:
        check_choice("method", method, METHODS)
        if max_series is not None and max_series < 1:
            raise InputError(f"max_series must be at least 1, not {max_series}")
        self.method, self.max_series = method, max_series
        sources = None if source is None else [source] if isinstance(source, str) else list(source)
        self.time, self.source, self.metric, self.ignore = time, sources, metric, list(ignore)
        self._roster, self._tracker = None, Tracker()
        self.rows = self.forgotten = 0
        self.notes = {}

    def invariants(self) -> dict[str, bool]:
        slots = len(self._judge.countdown.rows)
        return {
            "_roster": len(self._seated.last_heard) <= slots,
            "_judge": self._judge.width == self.layout.width,
        }

    @property
    def _seated(self) -> Roster:
        if self._roster is None:
            raise NotFittedError("this monitor has had no warm-up; call fit first")
        return self._roster

    @property
    def layout(self) -> Layout:
        """The roles that `fit` gave to the columns."""
        return self._seated.layout

    @property
    def columns(self) -> list[Column]:
        """Those that are read. Any other is ignored."""
        layout = self.layout
        kinds = {layout.time: "time"} | dict.fromkeys([*layout.sources, layout.metric], "category")
        kinds |= dict.fromkeys(layout.values, "number")
        return [Column(name, kind) for name, kind in kinds.items() if name]

    @property
    def sources(self) -> list[str]:
        """The sources now remembered."""
        return list(self._roster.sources) if self._roster else []

    @property
    def incidents(self) -> list[Incident]:
        """Those still open, oldest first."""
        return [case.report("incident", case.first_row) for case in self._tracker.open]

    @property
    def worst(self) -> list[Incident]:
        """The worst 100 of those that have ended, by severity and then by peak."""
        return list(self._tracker.worst)

    @property
    def opened(self) -> int:
        """How many incidents there have been."""
        return self._tracker.opened

    def fit(self, table: Table) -> Self:
        """Start afresh from a warm-up of mostly normal rows, which raise no alarms."""
        frame = as_frame(table)
        if frame.is_empty():
            raise InputError("the warm-up has no rows")
        layout = Layout(frame, self.time, self.source, self.metric, self.ignore)
        self._judge, self._tracker = Judge(self.method, layout.width), Tracker()
        each = sum(part.bytes_each for part in self._judge.parts)
        self._roster = Roster(layout, int(self.max_series or MOST_BYTES // each))
        self.rows = self.forgotten = self._heard = 0
        self._advance(layout.read(frame, is_next=True), warming=True)
        return self

    def process(self, table: Table) -> Scores:
        """Judge the next rows, numbered from 0 after the warm-up, and learn from them."""
        frame, first_row = as_frame(table), self.rows
        batch = self.layout.read(frame, is_next=True)
        scores = self._advance(batch, warming=False)
        if missing := self.layout.missing(frame, batch, first_row):
            scores.events[:] = sorted([*scores.events, *missing], key=lambda event: event.row)
        return scores

    def accept(self, incident: int) -> Incident:
        """Close the open incident with this id, and take its metrics' present level as usual.

        If its source is silent, that is not reported again. Returns the closing event.
        """
        cases = self._tracker.open
        if not (case := next((each for each in cases if each.id == incident), None)):
            others = listed([each.id for each in cases]) or "none"
            raise InputError(f"incident {incident} is not open; open now: {others}")
        self._judge.accept(case.slots, case.standing)
        return self._tracker.close(case, max(self.rows - 1, 0))

    def wait_until(self, seconds: float, time: Any = None) -> list[Incident]:
        """Say that every row up to this time has been given, so that silence shows without rows.

        `seconds` is the time as a number, from 1970 if times have dates. Events quote `time`.
        """
        row, time = max(self.rows - 1, 0), seconds if time is None else time
        notices = self._judge.silence.wait_until(seconds) if self.layout.time else []
        return [event for each in notices for event in self._hear(each, row, time, seconds)]

    def summary(self) -> str:
        """How the columns were read, in a line."""
        layout = self.layout
        names = list(layout.counters)
        parts = {
            "time": [layout.time] if layout.time else [],
            "source": layout.sources,
            f"metrics (named in {layout.metric})" if layout.metric else "metrics": names,
            "counters": [name for name in names if layout.counters[name]],
            "left out": layout.left_out,
        }
        return "; ".join(f"{role}: {listed(names, 4)}" for role, names in parts.items() if names)

    def _advance(self, batch: Batch, warming: bool) -> Scores:
        count = len(batch.codes)
        numbers = np.arange(self.rows, self.rows + count)
        status = np.zeros(count, np.int8)
        scores = Scores(numbers, np.zeros(count), np.zeros(count, bool), status, batch, [])
        start, roster = 0, self._seated
        while start < count:
            stop = start + _CHUNK // self._judge.width
            seats, changed = roster.assign(batch.series, batch.codes[start:stop])
            self._prepare(changed)
            if len(seats):
                self._follow(batch, slice(start, start + len(seats)), seats, warming, scores)
                start += len(seats)
            else:
                scores.events.extend(self._forget(self.rows + start))
        self.rows += 0 if warming else count
        return scores

    def _prepare(self, slots: list[int]) -> None:
        """Make room for slots that are new, or have new metrics."""
        for part in self._judge.parts if slots else ():
            part.reserve(len(self._seated.members))
        for slot in slots:
            counters = [self.layout.is_counter(name) for name in self._seated.members[slot][1]]
            self._judge.gauges.is_counter[slot, : len(counters)] = counters

    def _forget(self, row: int) -> Iterator[Incident]:
        stale = self._seated.forget()
        for part in self._judge.parts:
            part.clear(stale)
        self.forgotten += len(stale)
        return self._tracker.forget(set(stale.tolist()), self._seated.sources, row)

    def _follow(
        self, batch: Batch, part: slice, seats: Integers, warming: bool, scores: Scores
    ) -> None:
        """Judge the rows at `part` of the batch, and fill in theirs of `scores`."""
        layout, judge, codes = self.layout, self._judge, scores.codes[part]
        heard = self._heard + 1 + np.arange(len(seats))
        self._seated.last_heard[seats // layout.seats_each], self._heard = heard, int(heard[-1])
        moments = judge.gatherer.gather(seats, batch.seconds[part], batch.values[part], codes)
        places, local = part.start + moments.places, moments.seconds * layout.tick
        if layout.time:
            local += zone_offsets(batch.echo["time"][part])[moments.places]
        verdict = judge(moments, local, warming)
        np.maximum.at(scores.score, places, verdict.score)
        scores.alarm[places[verdict.alarm]] = True
        # A row with values, but none yet on a scale, is not empty to its sender.
        blank = np.flatnonzero(verdict.status == EMPTY)
        verdict.status[blank[(np.abs(moments.values[blank]) < LARGEST).any(axis=1)]] = LEARNING
        own = codes[moments.places]
        codes[moments.places] = np.where(own == OK, verdict.status, own)
        notices = judge.silence.follow(moments.slots, moments.seconds, warming)
        if not (news := sorted([*notices, *verdict.marks], key=itemgetter(0))):
            return
        chosen = np.array([each[0] for each in news])
        slots, rows = moments.slots[chosen].tolist(), (self.rows + places[chosen]).tolist()
        times = [None] * len(news)
        if layout.time:
            times = list(map(plain, batch.echo["time"].gather(places[chosen]).to_list()))
        members, tracker, events = self._seated.members, self._tracker, scores.events
        for each, slot, row, time in zip(news, slots, rows, times, strict=True):
            source, metrics = members[slot]
            at = Place(source if layout.sources else None, slot, row, time)
            if isinstance(each, Excursion):
                events.extend(tracker.note(at, each, metrics))
            elif isinstance(each, Turn):
                events.extend(tracker.turn(at, each, metrics))
            else:
                events.extend(self._hear(each, row, time, moments.seconds[each[0]]))

    def _hear(self, notice: Notice, row: int, time: Any, seconds: float) -> Iterator[Incident]:
        (_, slot, what, last), tick, tracker = notice, self.layout.tick, self._tracker
        source = self._seated.members[slot][0] if self.layout.sources else None
        at, gap = Place(source, slot, row, plain(time)), float(np.nan_to_num(seconds - last))
        text = f"no rows for {duration(gap * tick) if tick > 0 else f'{spelled(gap)} steps'}"
        siblings = self._seated.sources[at.source or ""]
        if what == FELL_SILENT:
            yield from tracker.fall_silent(at, siblings, text)
        elif what == CAME_BACK:
            yield from tracker.come_back(at, text)
        elif slot == siblings[0]:
            yield from tracker.report_gap(at, text)
