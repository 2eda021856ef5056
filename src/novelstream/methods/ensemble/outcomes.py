"""How recent rows have turned out, which is what the ensemble trains and calibrates on."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Floats, Integers, Mask
from novelstream.storage.state import Stored

AWAITED = 10_000  # rows for which a label is still compared with its prediction


class Outcomes(Stored, tag="ensemble.outcomes"):
    """Predictions as later models have revised them, beside the labels that have come since.

    These are rings in which row `r` is at `r % size`. A period of rows never wraps round.
    """

    size: Annotated[int, "rows"]
    now: int  # the number of the next row
    classes: Annotated[NDArray[np.int32], "rows"]
    statuses: Annotated[NDArray[np.int32], "rows"]
    strangeness: Annotated[Floats, "rows"]
    truth: Annotated[NDArray[np.int32], "rows"]  # -1 until taught
    audited: Annotated[Mask, "rows"]  # asked for at random

    def __init__(self, period: int) -> None:
        self.size, self.now = -(-AWAITED // period) * period, 0
        self.classes, self.statuses, self.truth = np.zeros((3, self.size), np.int32)
        self.strangeness, self.audited = np.zeros(self.size), np.zeros(self.size, bool)

    def append(self, classes: Integers, statuses: Integers, strangeness: Floats) -> None:
        self.now += len(classes)
        place = self.latest(len(classes))
        self.classes[place], self.statuses[place] = classes, statuses
        self.strangeness[place], self.truth[place], self.audited[place] = strangeness, -1, False

    def latest(self, count: int) -> slice:
        """Where the last rows are, which must be of one period."""
        return slice(start := (self.now - count) % self.size, start + count)

    def holds(self, rows: Integers) -> Mask:
        return rows >= max(self.now - self.size, 0)

    def rows_of(self, code: int) -> Integers:
        rows = np.arange(max(self.now - self.size, 0), self.now)
        return rows[self.classes[rows % self.size] == code]

    def recode(self, old: int, new: int) -> None:
        self.classes[self.classes == old] = new
        self.truth[self.truth == old] = new
