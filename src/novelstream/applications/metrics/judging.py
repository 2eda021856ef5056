"""The stages that every row of a series goes through, and their state."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.applications.metrics.base import LEARNING, Findings, Scorer, Slots
from novelstream.applications.metrics.calendar import PEAKS, Calendar
from novelstream.applications.metrics.chi_square import ChiSquare
from novelstream.applications.metrics.clusters import Clusters
from novelstream.applications.metrics.gauges import CENTRE, Gauges
from novelstream.applications.metrics.incidents import Charge, rank_charges
from novelstream.applications.metrics.moments import Gatherer, Moments
from novelstream.applications.metrics.nearest import NearestState
from novelstream.applications.metrics.residuals import STANDS, Residuals
from novelstream.applications.metrics.scoring import Blend
from novelstream.applications.metrics.silence import Silence
from novelstream.applications.metrics.unseen import UnseenValue
from novelstream.arrays import Floats, Integers, Mask
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored

CALM = 30  # rows without an alarm or a displaced metric, which end a series' part in an incident
LASTING = 30  # rows of displacement, which make an incident critical
CRITICAL = 2.0  # times the bar for an alarm, likewise

# What a row means for its source's incident. All from RANG on are alarms.
NOTHING, CALMED, GOES_ON, LASTED, RANG, RANG_AGAIN = range(6)
_CALM_LEFT, _QUIET_LEFT, _DISPLACED = range(3)


class Excursion(NamedTuple):
    """A moment that bears on an incident."""

    moment: int
    meaning: int
    level: int  # an alarm's place in SEVERITIES
    score: float
    charges: list[Charge]


class Turn(NamedTuple):
    """A metric's shift has become a standing one, or such a one has ended."""

    moment: int
    column: int
    stands: bool


class Scored(NamedTuple):
    """For each moment, in the order given, and marks in no order."""

    score: Floats
    alarm: Mask
    status: NDArray[np.int8]
    marks: list[Turn | Excursion]


class Countdown(Slots, tag="metrics.countdown"):
    rows: Annotated[Integers, "series", 3]

    def __init__(self) -> None:
        self.rows = np.zeros((0, 3), np.int64)


class Judge(Stored, tag="metrics.judge"):
    """Scales rows, has a method and the calendar judge them, and marks what follows."""

    gatherer: Gatherer
    gauges: Gauges
    scorer: Scorer
    calendar: Calendar
    residuals: Residuals
    blend: Blend
    silence: Silence
    countdown: Countdown
    shares = ("series", "metrics")

    def __init__(self, method: str, width: int) -> None:
        if method == "nearest":
            self.scorer = UnseenValue() if width == 1 else NearestState(width)
        else:
            self.scorer = ChiSquare(width) if method == "chi-square" else Clusters(width)
        self.gatherer, self.gauges = Gatherer(width), Gauges(width)
        self.calendar, self.residuals = Calendar(width), Residuals(width)
        self.blend, self.silence, self.countdown = Blend(), Silence(), Countdown()

    def invariants(self) -> dict[str, bool]:
        return {"calendar": self.calendar.past.shape[-1] == self.width + PEAKS}

    @property
    def width(self) -> int:
        return self.gauges.is_counter.shape[1]

    @property
    def parts(self) -> list[Slots]:
        return list(vars(self).values())

    def accept(self, slots: list[int], standing: list[tuple[int, int]]) -> None:
        """Take these series' newly held metrics, and the standing ones, to be where they belong."""
        held = [(slot, column) for slot in slots for column in self.residuals.newly_held(slot)]
        for slot, column in [*held, *standing]:
            self.calendar.shift(slot, column, self.residuals.accept(slot, column))
        self.countdown.rows[slots] = 0

    def __call__(self, moments: Moments, local: Floats, warming: bool) -> Scored:
        """`local` is each moment's place in the calendar."""
        _, slots, seconds, values = moments
        order = _grouped(slots)  # each series' state is then fetched into the cache once
        by_range, count = self.scorer.scales_by_range, len(order)
        readings = self.gauges.read(order, slots, seconds, values, warming, by_range)
        findings = Findings(np.zeros(count), np.zeros(count, bool), np.empty_like(readings.value))
        self.scorer.judge(readings, findings)
        score, rang = findings.score, findings.alarm
        is_lone, is_wide = (isinstance(self.scorer, kind) for kind in (UnseenValue, NearestState))
        holding = np.zeros(count, bool) if is_wide else rang
        found = self.residuals.follow(readings, local[order], holding, self.calendar.pages)
        is_judged = readings.status < LEARNING
        departs = (found.strength > 1) & is_judged & (is_lone or is_wide)
        is_habit = found.is_burst & is_judged & is_wide & ~departs
        if is_wide:  # the method's own alarms stand in for late rows and young series
            score, rang = self.blend.score(readings, score, found), rang & ~found.is_ready
        elif is_lone:
            score = np.maximum(score, np.maximum(found.strength, found.is_held))
        alarm, waits = rang | departs | is_habit, self.countdown.rows
        # A lone metric's standing level is already reported, and so will its way back be.
        is_known = found.was_held & ~found.is_held & (self.width == 1)
        meanings = _mark(readings.slots, readings.status, alarm & ~is_known, found.is_held, waits)
        if is_lone:
            alarm &= rang | (meanings == RANG_AGAIN)
        marked = np.flatnonzero(meanings)
        alarms = marked[meanings[marked] >= RANG]
        centres = self.gauges.metrics[readings.slots[alarms], :, CENTRE]
        counters = self.gauges.is_counter[readings.slots[alarms]]
        blame = np.where(rang[alarms, None], findings.blame[alarms], found.blame[alarms])
        charges = rank_charges(
            np.where(np.isnan(readings.value[alarms]), 0, blame),
            np.where(counters, centres + readings.value[alarms], values[order[alarms]]),
            centres + found.usual[alarms],
            counters,
        )
        is_noise = is_lone & found.is_ready & ~(departs | found.is_held)  # which also sets records
        levels = np.where(
            (is_habit & ~rang) | is_noise, 0, 1 + departs * (found.strength > CRITICAL)
        )
        columns = (each[marked].tolist() for each in (order, meanings, levels, score))
        rows, turned = np.nonzero(found.turns) if found.turns.any() else (marked[:0], marked[:0])
        stands = found.turns[rows, turned] == STANDS
        turns = map(Turn, order[rows].tolist(), turned.tolist(), stands.tolist())
        marks = [
            Excursion(moment, meaning, level, height, next(charges) if meaning >= RANG else [])
            for moment, meaning, level, height in zip(*columns, strict=True)
        ]
        back = np.empty_like(order)
        back[order] = np.arange(count)
        return Scored(
            (score * is_judged)[back], alarm[back], readings.status[back], [*turns, *marks]
        )


@kernel
def _mark(
    slots: Integers, status: NDArray[np.int8], alarm: Mask, is_held: Mask, waits: Integers
) -> NDArray[np.int8]:
    """Each row's meaning. Of a series' displaced rows only the last needs a mark."""
    meanings, latest = np.zeros(len(slots), np.int8), -1
    for row, slot in enumerate(slots):
        if status[row] > LEARNING:
            continue
        if alarm[row]:
            meanings[row] = RANG if waits[slot, _QUIET_LEFT] else RANG_AGAIN
            waits[slot, _CALM_LEFT] = waits[slot, _QUIET_LEFT] = CALM
            continue
        waits[slot, _QUIET_LEFT] = max(waits[slot, _QUIET_LEFT] - 1, 0)
        if waits[slot, _CALM_LEFT] and is_held[row]:
            waits[slot, _CALM_LEFT] = CALM
            waits[slot, _DISPLACED] += 1
            if latest >= 0 and slots[latest] == slot and meanings[latest] == GOES_ON:
                meanings[latest] = NOTHING
            meanings[row], latest = LASTED if waits[slot, _DISPLACED] == LASTING else GOES_ON, row
        elif waits[slot, _CALM_LEFT]:
            waits[slot, _CALM_LEFT] -= 1
            if not waits[slot, _CALM_LEFT]:
                meanings[row], waits[slot, _DISPLACED], latest = CALMED, 0, -1
    return meanings


def _grouped(slots: Integers) -> Integers:
    """A stable sort, by radix where the numbers are small enough for NumPy to use one."""
    is_small = slots.max(initial=0) < 1 << 16
    return np.argsort(slots.astype(np.uint16) if is_small else slots, kind="stable")
