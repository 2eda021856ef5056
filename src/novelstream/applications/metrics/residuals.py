"""Compare each row with what is usual at its time of day: is there a jump, or a lasting shift?"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.applications.metrics import calendar
from novelstream.applications.metrics.base import FARTHEST, LATE, LEARNING, Readings, Slots
from novelstream.applications.metrics.calendar import AFTER, BEFORE, HIGH, HISTORY, LOW, NOW, Pages
from novelstream.arrays import Floats, Mask, Matrix
from novelstream.search.compiling import kernel

# Scales. The metric's own is that of `Readings.weight`; the others are root mean squares.
YOUNG = 32  # values of a metric, before its residuals have scales
MEMORY = 10_000  # values over which they are averaged
LEVEL_MEMORY = 3000  # the same for the plain average, which stands in where the calendar is blank
RELEARNING = 3.0  # times as fast as a plain mean, so that the time before the calendar soon fades
LEAST_SCALE, LARGEST_LESSON = 0.05, 100.0  # in the metric's own scale
# Jumps. The sum of their squares, averaged over about two rows, has a bar that grows with width.
FOLLOWING = 0.3  # a row's weight in the recent residual, from which a jump is measured
JUMP_EACH, JUMP_BASE = 7.0, 30.0
LONE_JUMP_BASE = 90.0  # a lone metric's spikes are left to the method, which remembers them
# Shifts. A metric is displaced when it is farther outside its band than its tolerance.
SLOW = 0.03  # a row's weight in the slow residual, whose scale says how far a metric wanders
NOISE_TOLERANCE, WANDER_TOLERANCE = 4.0, 20.0  # scales of the residual, and of the slow one
# A leak would widen its own tolerance. So after the warm-up that grows slowly, unless the metric
# has lately leapt, as a leak does not.
SETTLED = 1000  # values, before this applies
MOST_GROWTH = 0.02  # in the time that makes a shift standing
LEAP_SCALES, LEAP_ROWS = 5.0, 1000
MOST_GAIN, SHIFT_BAR = 3.0, 8.0  # tolerances: the most that a row adds to a shift, and its bar
# Holding. For its first hours a metric that rang is held by its noise alone, not by its wander.
RECOVERED, RECOVERY_ROWS = 0.85, 3  # within this many tolerances, for this many rows
STANDING_ROWS, STANDING_SECONDS = 360, 6 * 3600  # whichever comes first makes it a standing shift
STANDING_RECOVERY_ROWS = 30
HOLD_TOLERANCE = 5.0  # scales of the residual
# A lone metric with a daily cycle rings when its recent residual sets a record, as on a holiday.
CYCLIC = 0.5  # the most of its variance that the calendar may leave
RECORD_MARGIN, RECORD_FORGETTING = 1.1, 1e-4  # the latter is a share, with each row
LEAST_RECORD = 1.5  # scales of the residual
# Habits.
RECURRENCE = 1.5  # times the strength that is habitual at the time of day, which must be passed
BURST_METRICS, BURST_SCALES = 5, 3.0  # so many, so far outside their bands, are always recorded
OUTVOTING_DAYS = 3  # of history, from which one bad day cannot move the median
JUMP_CAP, BAND_CAP = 10.0, 5.0  # scales, for one metric's part in the score

FIELDS = 17
_COUNT, _LEVEL, _RECENT, _SLOW, _JUMP_VARIANCE, _LESSONS, _VARIANCE, _WANDER, _TOLERANCE = range(9)
# `_HELD` counts down to recovery, and `_AGE` up to 1, where a shift is standing.
_LEAPT, _SHIFT, _HELD, _WAS_HELD, _AGE, _USUAL, _GAP, _NOISE_GAP = range(9, FIELDS)
_JUMP_SUM, _LAST_TIME, _HAD_CALENDAR, _SPREAD, _PEAK, _RECORD, _TALLIES = range(7)
STANDS, RECOVERS = 1, 2


class Departures(NamedTuple):
    """How each row departs from the usual."""

    strength: Floats  # of its jump or shift, whichever is greater; it rings above 1
    energies: Floats  # (rows, 2): the mean squared jump, and distance outside the band
    is_held: Mask  # whether a metric that rang is displaced, but not yet standing
    is_burst: Mask  # whether many metrics jumped, be that a habit or not
    was_held: Mask  # whether the first metric was held before this row, standing or not
    is_ready: Mask  # whether any metric could be judged
    usual: Matrix  # what `Readings.value` should have been
    blame: Matrix
    turns: NDArray[np.int8]  # STANDS or RECOVERS, where a standing shift begins or ends


class _Totals(NamedTuple):
    """Over the metrics of one row."""

    judged: int
    outside: int
    jumps: float
    shift: float
    jump_energy: float
    band_energy: float


class Residuals(Slots, tag="metrics.residuals"):
    """Follows each metric's distance from the calendar.

    A metric that is displaced when its source rings is held until it recovers. Its scales and
    its usual value then stay as they were, so that a fault never becomes the norm by lasting.
    """

    metrics: Annotated[Matrix, "series", FIELDS, "metrics"]
    tallies: Annotated[Floats, "series", _TALLIES]

    def __init__(self, width: int) -> None:
        self.metrics = np.zeros((0, FIELDS, width), np.float32)
        self.tallies = np.zeros((0, _TALLIES))

    def follow(self, readings: Readings, times: Floats, rang: Mask, pages: Pages) -> Departures:
        """`times` are local seconds or NaN, and `rang` the alarms that a method has raised."""
        count = len(times)
        usual, blame = np.empty((2, *readings.value.shape), np.float32)
        held, burst, before, ready = np.zeros((4, count), np.bool_)
        strength, energies, turns = (
            np.zeros(count),
            np.zeros((count, 2)),
            np.zeros(usual.shape, np.int8),
        )
        out = Departures(strength, energies, held, burst, before, ready, usual, blame, turns)
        _follow(readings, times, rang, pages, self.metrics, self.tallies, out)
        return out

    def newly_held(self, slot: int) -> list[int]:
        """The columns of the metrics that are held, but not yet standing."""
        state = self.metrics[slot]
        return np.flatnonzero((state[_HELD] > 0) & (state[_AGE] < 1)).tolist()

    def accept(self, slot: int, column: int) -> float:
        """Take a metric's present level as usual. Returns how far that is from the old one."""
        state = self.metrics[slot, :, column]
        offset, level = float(state[_RECENT]), float(state[_LEVEL])
        state[:] = 0  # its noise may have changed too
        state[_LEVEL], self.tallies[slot, _JUMP_SUM] = level + offset, 0
        return offset


@kernel(error_model="numpy")
def _follow(
    readings: Readings,
    times: Floats,
    rang: Mask,
    pages: Pages,
    metrics: Matrix,
    tallies: Floats,
    out: Departures,
) -> None:
    slots, statuses, values, tamed, weights = readings
    strength, energies, is_held, is_burst, was_held, is_ready, usual, blame, turns = out
    presents, bins, width = pages.present, pages.bins, values.shape[1]
    for row in range(len(slots)):
        slot, status, time = slots[row], statuses[row], times[row]
        if status > LEARNING:
            continue
        state, present = metrics[slot], presents[slot]
        if status != LATE:
            is_timed = abs(time) < calendar.NEVER
            if is_timed and calendar.bin_of(time) != bins[slot]:
                _turn(pages, slot, time, state, tallies[slot])
            _expect(present, calendar.phase_of(time) if is_timed else 0.5, state)
        for metric in range(width):
            usual[row, metric] = state[_USUAL, metric]
        if status == LATE:
            continue
        totals = _measure(values[row], weights[row], present, state, blame[row])
        tallies[slot, _JUMP_SUM] += (totals.jumps - tallies[slot, _JUMP_SUM]) / 2
        bar = JUMP_EACH * totals.judged + (JUMP_BASE if width > 1 else LONE_JUMP_BASE)
        jump = math.sqrt(tallies[slot, _JUMP_SUM] / bar)
        calendar.note_peak(present, width, jump)
        calendar.note_peak(present, width + 1, totals.shift)
        strength[row] = max(
            jump / max(1.0, RECURRENCE * present[HIGH, width]),
            totals.shift / max(1.0, RECURRENCE * present[HIGH, width + 1]),
        )
        if width == 1 and totals.judged and not np.isnan(tamed[row, 0]):
            record = _beyond_record(tamed[row, 0], present[HISTORY, 0], state[:, 0], tallies[slot])
            strength[row] = max(strength[row], record)
        energies[row, 0] = totals.jump_energy / max(totals.judged, 1)
        energies[row, 1] = totals.band_energy / max(totals.judged, 1)
        is_ready[row] = totals.judged > 0
        is_burst[row] = jump > 1 and totals.outside >= BURST_METRICS
        was_held[row] = state[_HELD, 0] > 0
        rings = status != LEARNING and (rang[row] or strength[row] > 1)
        elapsed, tallies[slot, _LAST_TIME] = time - tallies[slot, _LAST_TIME], time
        ageing = max(1 / STANDING_ROWS, elapsed / STANDING_SECONDS if elapsed <= 3600 else 0.0)
        is_held[row] = _hold(state, rings, ageing, turns[row])
        growth = np.inf if status == LEARNING else 1 + MOST_GROWTH * ageing
        _learn(values[row], tamed[row], weights[row], present, state, growth)


@kernel
def _turn(pages: Pages, slot: int, time: float, state: Matrix, tally: Floats) -> None:
    """Where the calendar begins or ends the usual value leaps, and that is no jump."""
    present = pages.present[slot]
    before, was_blank = state[_USUAL].copy(), present[HISTORY] == 0
    calendar.turn_to(pages, slot, calendar.bin_of(time))
    _expect(present, calendar.phase_of(time), state)
    for metric in range(len(before)):
        if was_blank[metric] != (present[HISTORY, metric] == 0):
            state[_RECENT, metric] += before[metric] - state[_USUAL, metric]
    if not tally[_HAD_CALENDAR] and present[HISTORY].any():
        tally[_HAD_CALENDAR], state[_SLOW] = 1, 0
        state[_LESSONS] = np.minimum(state[_LESSONS], YOUNG)


@kernel(inline="always")
def _expect(present: Matrix, phase: float, state: Matrix) -> None:
    """Set each metric's usual value, `phase` of the way through the bin."""
    side, share = AFTER if phase > 0.5 else BEFORE, np.float32(abs(phase - 0.5))
    for metric in range(state.shape[1]):
        usual = present[NOW, metric] + share * (present[side, metric] - present[NOW, metric])
        state[_USUAL, metric] = usual if present[HISTORY, metric] else state[_LEVEL, metric]


@kernel(inline="always", error_model="numpy")
def _measure(
    values: Matrix, weights: Matrix, present: Matrix, state: Matrix, blame: Matrix
) -> _Totals:
    """Also sets each metric's blame, its gap in tolerances, and the cumulative sum of its gaps."""
    judged, beyond, jumps, shift, jump_energy, band_energy = 0, 0, 0.0, 0.0, 0.0, 0.0
    for metric in range(len(values)):
        value, usual = values[metric], state[_USUAL, metric]
        if np.isnan(value) or state[_COUNT, metric] < YOUNG:
            state[_GAP, metric], state[_NOISE_GAP, metric], blame[metric] = np.nan, np.nan, 0
            continue
        low = high = usual
        if present[HISTORY, metric]:
            low, high = present[LOW, metric], present[HIGH, metric]
        if present[HISTORY, metric] == 1:  # that one day may have been the odd one
            low, high = min(low, state[_LEVEL, metric]), max(high, state[_LEVEL, metric])
        outside, least = max(low - value, value - high, 0.0), LEAST_SCALE / weights[metric]
        residual = np.float64(value - usual)
        step = (residual - state[_RECENT, metric]) ** 2
        precision = 1 / max(state[_JUMP_VARIANCE, metric], least**2)
        moved = min(min(step, residual**2) * precision, FARTHEST**2)  # a return does not ring
        tolerance = max(state[_TOLERANCE, metric], NOISE_TOLERANCE * least)
        state[_GAP, metric] = gap = min(outside / tolerance, 1e6)
        noises = outside / max(math.sqrt(state[_VARIANCE, metric]), least)
        state[_NOISE_GAP, metric] = max(gap, noises * (1 / HOLD_TOLERANCE))
        state[_LEAPT, metric] = LEAP_ROWS if moved > LEAP_SCALES**2 else state[_LEAPT, metric]
        judged += 1
        beyond += noises > BURST_SCALES
        jump_energy += min(step * precision, JUMP_CAP**2)
        band_energy += min(outside * weights[metric], BAND_CAP) ** 2 * (state[_AGE, metric] < 1)
        if state[_HELD, metric]:
            blame[metric] = moved / FARTHEST  # it is known of, and should not hide another
            continue
        jumps += moved
        blame[metric] = max(moved, min(NOISE_TOLERANCE * gap, FARTHEST) ** 2 * (gap > 1))
        total = state[_SHIFT, metric] + min(gap - 1, MOST_GAIN)
        state[_SHIFT, metric] = min(max(total, 0.0), SHIFT_BAR)
        shift = max(shift, gap if total >= SHIFT_BAR else 0.0)
    return _Totals(judged, beyond, jumps, shift, jump_energy, band_energy)


@kernel(error_model="numpy")
def _beyond_record(value: float, days: float, state: Matrix, tally: Floats) -> float:
    """A lone metric's recent residual over the bar that its record sets; 0 without a cycle."""
    if state[_HELD] or days < OUTVOTING_DAYS:
        return 0.0
    recent = abs(state[_RECENT] + FOLLOWING * (value - state[_USUAL] - state[_RECENT]))
    record, rate = tally[_RECORD], RELEARNING / (state[_LESSONS] + RELEARNING)
    tally[_PEAK] = max(recent, (1 - RECORD_FORGETTING) * tally[_PEAK])
    if days == OUTVOTING_DAYS or 2 * recent < tally[_PEAK]:  # or a gradual fall would raise its bar
        tally[_RECORD] = tally[_PEAK]
    tally[_SPREAD] += rate * ((value - state[_LEVEL]) ** 2 - tally[_SPREAD])
    is_cyclic = days > OUTVOTING_DAYS and state[_VARIANCE] < CYCLIC * tally[_SPREAD]
    least = math.sqrt(max(LEAST_RECORD**2 * state[_VARIANCE], LEAST_SCALE**2 * tally[_SPREAD]))
    return recent / (RECORD_MARGIN * max(record, least)) if is_cyclic else 0.0


@kernel(inline="always")
def _hold(state: Matrix, rings: bool, ageing: float, turns: NDArray[np.int8]) -> bool:
    """Hold displaced metrics if the source rings, and count down those that seem to recover.

    Returns whether any is displaced that is held, but not standing.
    """
    is_displaced = False
    for metric in range(state.shape[1]):
        held, age = state[_HELD, metric], state[_AGE, metric]
        state[_WAS_HELD, metric] = held
        if not (held or rings):
            continue
        gap = state[_NOISE_GAP if age + ageing < 1 else _GAP, metric]
        if gap > (RECOVERED if held else 1):
            state[_AGE, metric], state[_SHIFT, metric] = min(age + ageing, 1), 0
            is_standing = state[_AGE, metric] == 1
            state[_HELD, metric] = STANDING_RECOVERY_ROWS if is_standing else RECOVERY_ROWS
            turns[metric] = STANDS * (is_standing and age < 1)
            is_displaced |= age < 1
        elif held and gap >= 0:
            state[_HELD, metric] = held - 1
            if held == 1:
                state[_AGE, metric], turns[metric] = 0, RECOVERS * (age == 1)
    return is_displaced


@kernel(inline="always", error_model="numpy")
def _learn(
    values: Matrix, tamed: Matrix, weights: Matrix, present: Matrix, state: Matrix, growth: float
) -> None:
    for metric in range(len(values)):
        value, usual, held = tamed[metric], state[_USUAL, metric], state[_HELD, metric]
        if np.isnan(value):
            continue
        jump = np.float64(values[metric] - usual - state[_RECENT, metric])
        state[_RECENT, metric] += np.float32(FOLLOWING) * (value - usual - state[_RECENT, metric])
        # One bad day is outvoted, so a new nightly job can be learned though it rings at first.
        is_left_out = held > 0 and (
            state[_AGE, metric] == 1 or present[HISTORY, metric] < OUTVOTING_DAYS
        )
        calendar.note_value(present, metric, usual if is_left_out else value)
        if state[_WAS_HELD, metric]:
            continue
        state[_COUNT, metric] = count = min(state[_COUNT, metric] + 1, MEMORY)
        rate, most = 1 / count, min((LARGEST_LESSON / weights[metric]) ** 2, 1e37)
        state[_JUMP_VARIANCE, metric] += rate * (min(jump**2, most) - state[_JUMP_VARIANCE, metric])
        if not (held or (state[_SHIFT, metric] and count > SETTLED and growth < np.inf)):
            state[_LEVEL, metric] += max(rate, 1 / LEVEL_MEMORY) * (value - state[_LEVEL, metric])
            state[_LESSONS, metric] = lessons = min(
                state[_LESSONS, metric] + 1, RELEARNING * MEMORY
            )
            rate, residual = RELEARNING / (lessons + RELEARNING), np.float64(value - usual)
            state[_SLOW, metric] = slow = (1 - SLOW) * state[_SLOW, metric] + SLOW * residual
            state[_VARIANCE, metric] += rate * (min(residual**2, most) - state[_VARIANCE, metric])
            state[_WANDER, metric] += rate * (min(slow**2, most) - state[_WANDER, metric])
            noise, wander = state[_VARIANCE, metric], state[_WANDER, metric]
            tolerance = math.sqrt(max(NOISE_TOLERANCE**2 * noise, WANDER_TOLERANCE**2 * wander))
            state[_LEAPT, metric] = leapt = max(state[_LEAPT, metric] - 1, 0)
            if count > SETTLED and growth < np.inf and not leapt:
                tolerance = min(tolerance, growth * state[_TOLERANCE, metric])
            state[_TOLERANCE, metric] = tolerance
