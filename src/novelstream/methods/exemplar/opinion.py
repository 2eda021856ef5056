"""A second classifier, for the rows that the vote leaves in doubt."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import BLENDS, VOTE, Records
from novelstream.search.compiling import inlined
from novelstream.storage.state import Stored
from novelstream.tables.points import Points

Seed = NDArray[np.uint64]


class Opinion(Stored, ABC, tag="exemplar.opinion"):
    """It learns from the labelled rows of the memory, the same however they are batched."""

    first_blend: ClassVar[int] = BLENDS.tolist().index(1)  # it starts as the equal of the vote

    @abstractmethod
    def fit(self, memory: Memory, random: np.random.Generator) -> None:
        """Start afresh."""

    def patience(self) -> int:
        """The most labels that the next call of `learn` may bring."""
        return 1 << 30

    @abstractmethod
    def learn(self, memory: Memory, slots: Integers, codes: Integers) -> None:
        """Take the labels that these slots have just been given."""

    @abstractmethod
    def consult(self, memory: Memory, points: Points, votes: Records) -> Records:
        """A `VOTE` for each row, changing nothing. One whose first vote is 0 is no opinion."""

    def fits(self, memory: Memory) -> bool:
        """Whether what a model file held of it is sound for this memory."""
        return True

    def renumber(self, places: Integers) -> None:
        """The memory has moved each slot to its place here, or forgotten it (-1)."""


class NoOpinion(Opinion, tag="exemplar.no-opinion"):
    """Leaves every row to the vote."""

    def fit(self, memory: Memory, random: np.random.Generator) -> None:
        """There is nothing to learn."""

    def learn(self, memory: Memory, slots: Integers, codes: Integers) -> None:
        """Nor here."""

    def consult(self, memory: Memory, points: Points, votes: Records) -> Records:
        return np.zeros(len(votes), VOTE)


def draw_seed(random: np.random.Generator) -> Seed:
    return random.integers(1, 1 << 62, 1, np.uint64)


@inlined
def uniform(seed: Seed) -> float:
    """The next number from 0 up to 1, by a linear congruence whose state can be saved."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (seed[0] >> np.uint64(40)) / 2.0**24
