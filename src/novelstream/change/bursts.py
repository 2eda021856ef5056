"""Measure how much large values cluster, which makes a spread seem to change when it has not."""

import numpy as np

from novelstream.arrays import Floats, Matrix
from novelstream.search.compiling import kernel

BLOCK = 32  # rows
FEWEST_ROWS = 256
ALONE, TOGETHER = 4.0, 3.5  # standard errors that prove it: of one signal, and of their median
MOST = 4.0  # a greater inflation comes of steps in the baseline, and not of bursts


def measure(totals: Matrix) -> tuple[float, Floats]:
    """The inflation that the signals share, and each one's own; 1 where none is proved.

    `totals` are the (rows + 1, signals) running totals of their squared scores.
    """
    ratios, blocks = _ratios(totals), (len(totals) - 1) // BLOCK
    lively, error = ratios[ratios > 0], (2 / (blocks - 1)) ** 0.5
    shared = float(np.median(lively)) + error**2 / 3 if len(lively) else 1.0
    is_shared = shared > 1 + TOGETHER * error * (1.5 / max(len(lively), 1)) ** 0.5
    is_own = np.cbrt(ratios) > 1 + ALONE * error / 3  # the cube root of a variance is near normal
    return min(shared, MOST) if is_shared else 1.0, np.where(is_own, ratios.clip(1, MOST), 1.0)


@kernel(error_model="numpy")
def _ratios(totals: Matrix) -> Floats:
    """The variance of sums of blocks, over what independent rows would give; 0 if still."""
    blocks, width = (len(totals) - 1) // BLOCK, totals.shape[1]
    means = (totals[blocks * BLOCK] - totals[0]) / np.float32(blocks * BLOCK)
    single, summed = np.zeros(width, np.float32), np.zeros(width)
    for row in range(blocks * BLOCK):
        for signal in range(width):
            single[signal] += (totals[row + 1, signal] - totals[row, signal] - means[signal]) ** 2
    for start in range(0, blocks * BLOCK, BLOCK):
        summed += (totals[start + BLOCK] - totals[start] - BLOCK * means) ** 2
    return np.where(single > 1, summed / single * blocks / (blocks - 1), 0.0)
