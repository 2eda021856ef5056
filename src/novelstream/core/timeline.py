"""How many rows each class has had over the whole stream, in bounded memory."""

from typing import Annotated

import numpy as np

from novelstream.arrays import Integers
from novelstream.storage.state import Stored
from novelstream.verdicts import KNOWN

STRETCHES = 96  # at most, and from half as many once the stream is long
_SHORTEST = 16  # rows
FLAGS = 2  # lines of the counts before the classes: unknown rows, then novel ones


class Timeline(Stored, tag="core.timeline"):
    """Counts verdicts in stretches of equal length. When it runs out, it joins them in pairs."""

    first: int
    rows: int
    length: int
    counts: Annotated[Integers, None, STRETCHES]

    def __init__(self) -> None:
        self.first, self.rows, self.length = 0, 0, _SHORTEST
        self.counts = np.zeros((FLAGS, STRETCHES), np.int64)

    def invariants(self) -> dict[str, bool]:
        return {"length": 0 <= self.rows <= self.length * STRETCHES and self.length > 0}

    def add(self, first_row: int, answers: Integers) -> None:
        """Takes the verdicts on the next rows."""
        self.first = self.first if self.rows else first_row
        start, self.rows = self.rows, self.rows + len(answers)
        while self.rows > self.length * STRETCHES:
            joined = self.counts[:, ::2] + self.counts[:, 1::2]
            self.counts, self.length = np.hstack([joined, np.zeros_like(joined)]), 2 * self.length
        lines = np.where(answers[:, 1] == KNOWN, answers[:, 0] + FLAGS, answers[:, 1] - 1)
        if (missing := lines.max(initial=0) + 1 - len(self.counts)) > 0:
            self.counts = np.vstack([self.counts, np.zeros((missing, STRETCHES), np.int64)])
        places = lines * STRETCHES + np.arange(start, self.rows) // self.length
        np.add.at(self.counts.reshape(-1), places, 1)

    def edges(self) -> list[int]:
        """The first row of each stretch in use, and then the row after the last."""
        end = self.first + self.rows
        return [*range(self.first, end, self.length), end]
