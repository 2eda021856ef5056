"""Find a series' cycle, and ask whether its last rows are unlike the same rows of earlier ones."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from novelstream.arrays import Floats
from novelstream.change.trends import line_through
from novelstream.search.compiling import kernel
from novelstream.storage.state import stored_tuple

SHORTEST_PERIOD = 4  # rows
FEWEST_CYCLES, MOST_CYCLES = 3, 14  # earlier ones that a window is compared with
LEAST_RISE = 0.5  # of the autocorrelation, from its trough to its peak a period later
LEAST_PEAK, PROOF = 0.4, 3.0  # and in standard errors
SCANT = 40  # over the rows: how much higher it must be in few of them
NEARLY = 0.75  # of the highest rise: the first peak to come this near is the period
FARTHEST = 8  # periods; lags up to this refine it
WEEK = 7  # cycles
FIRST_WEEK = 2.0  # times the bars, until a weekend could have been seen
SLACK = 48  # an earlier window may be early or late by the period over this, and at least a row
BRIEF, LONGEST_WINDOW = 6, 720  # rows; the long window is half a period
# How far a window must lie beyond all the earlier ones: in the series' standard deviations, for
# the brief and the long window, and also in those of a window from one cycle to the next.
MARGINS, NOISE_MARGINS = (1.3, 0.55), (4.0, 2.3)
# The same for a long window that is unlike only the same day of earlier weeks, as a holiday is.
WEEKLY_MARGIN, WEEKLY_NOISE_MARGIN = 1.2, 4.0


@stored_tuple("change.cycle")
class Cycle(NamedTuple):
    period: float  # rows
    brief_bar: float  # the least distance that rings, in the series' units
    long_bar: float
    weekly_bar: float


def find_cycle(values: Floats) -> Cycle | None:
    """The cycle of these finite values, if they hold enough of one."""
    count, (mean, slope) = len(values), line_through(values)
    changes = values - mean - slope * (np.arange(count) - count / 2)
    changes = changes.clip(*np.interp([0.01, 0.99], np.linspace(0, 1, count), np.sort(changes)))
    if not (deviation := changes.std()) > 1e-9 * np.abs(values).max():
        return None
    lags, size = count // 2, fft.next_fast_len(count + count // 2, real=True)
    spectrum = fft.rfft(((changes - changes.mean()) / deviation).astype(np.float32), size)
    likeness = fft.irfft(spectrum * spectrum.conj(), size)[:lags] / (count - np.arange(lags))
    if not (period := _period(likeness, count)):
        return None
    caution, bars = FIRST_WEEK if count < WEEK * period else 1, []
    for margin, noises, window in zip(MARGINS, NOISE_MARGINS, windows_of(period), strict=True):
        daily, weekly = _noise(values, period, window)
        bars.append(caution * max(margin * deviation, noises * min(daily, weekly)))
    bars.append(max(WEEKLY_MARGIN * deviation, WEEKLY_NOISE_MARGIN * weekly))
    return Cycle(period, *bars)


def _period(likeness: Floats, count: int) -> float | None:
    longest = count // FEWEST_CYCLES
    # Bartlett's standard error, had the series only wandered for as long as it stays alike.
    error = np.sqrt(2 * (likeness[: np.argmax(likeness < 0)] ** 2).sum() / count)
    rise = (likeness - np.minimum.accumulate(likeness))[: longest + 1]
    rise *= likeness[: len(rise)] > max(LEAST_PEAK, PROOF * error + SCANT / count)
    if rise.max() < LEAST_RISE:
        return None
    first = int(np.argmax(rise > max(NEARLY * rise.max(), LEAST_RISE - 1e-9)))
    period = float(first + likeness[first : first + first // 3 + 1].argmax())
    if not SHORTEST_PERIOD <= period < longest:
        return None
    # A far multiple fixes a period that is not whole, and one that noise has blurred.
    times = 2
    while times <= FARTHEST and (reach := int(period // 8) + 1) + (
        near := round(times * period)
    ) < len(likeness):
        peak = near - reach + int(likeness[near - reach : near + reach + 1].argmax())
        period, times = peak / times, 2 * times
    return period


def _noise(values: Floats, period: float, window: int) -> list[float]:
    """How much a window's mean varies from one cycle, and one week of them, to the next."""
    totals = np.cumsum(values - np.median(values))
    means = (totals[window:] - totals[:-window]) / window
    gaps = (np.abs(means[lag:] - means[:-lag]) for lag in (round(period), round(WEEK * period)))
    return [1.48 * float(np.median(each)) if len(each) > period else np.inf for each in gaps]


@kernel(inline="always")
def windows_of(period: float) -> tuple[int, int]:
    return BRIEF, min(max(int(period / 2), 2 * BRIEF), LONGEST_WINDOW)


@kernel
def excess(values: Floats, period: float, window: int, step: int) -> float:
    """How far the last `window` values lie beyond the same ones of every `step`th earlier cycle.

    It is negative if they are within, and 0 if there are too few cycles.
    """
    count, slack = len(values), max(int(period / SLACK), 1)
    first = max(int(np.ceil(window / period)), step)
    cycles = min(int((count - window - slack) / period), first + MOST_CYCLES - 1)
    if cycles < first + max(FEWEST_CYCLES - step, 0):
        return 0.0
    now, nearest = _typical(values[count - window :]), np.inf
    low, high = np.inf, -np.inf
    for cycle in range(first, cycles + 1, step):
        for shift in (0, -slack, slack):
            stop = count - round(cycle * period) + shift
            earlier = _typical(values[stop - window : stop])
            low, high = min(low, earlier), max(high, earlier)
            nearest = max(low - now, now - high)
            if nearest <= 0:
                return nearest
    return nearest


@kernel
def _typical(values: Floats) -> float:
    """The median of a brief window, and the mean without its extremes of a long one."""
    if len(values) <= BRIEF:
        return float(np.median(values))
    return (values.sum() - values.min() - values.max()) / (len(values) - 2)


def expected(values: Floats, period: float, count: int) -> Floats:
    """For the last `count` rows: their median in the earlier cycles that began most alike."""
    first, rows = int(np.ceil(count / period)), np.arange(len(values) - count, len(values))
    lags = np.round(period * np.arange(first, first + MOST_CYCLES)).astype(np.int64)
    earlier, half = values[rows - lags[lags <= rows[0], None]], count // 2
    unlike = np.abs(earlier[:, :half] - values[rows[:half]]).sum(axis=1)
    return np.median(earlier[np.argsort(unlike, kind="stable")[:FEWEST_CYCLES]], axis=0)
