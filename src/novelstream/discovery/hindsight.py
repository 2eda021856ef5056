"""Group the rows of a finished table that are of kinds which a known sample lacks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.discovery import communities, onsets
from novelstream.discovery.communities import FEWEST, PERIODS
from novelstream.embeddings.base import Embedding
from novelstream.embeddings.metric import LearnedMetric
from novelstream.methods.exemplar import Tuning
from novelstream.methods.exemplar.memory import embed
from novelstream.methods.exemplar.scanning import LEAST_WEIGHT
from novelstream.search.index import Index
from novelstream.tables.points import Points
from novelstream.verdicts import NO_GROUP

MOST_GROUPS = 100
_NEIGHBOURS = 10
_MARGIN = 4.5  # of evidence, beyond what one community in the table would reach by chance
_LEAST_SURPRISE = 1.0  # of a group's rows on average, as that of ordinary rows
_FITTED = 1000  # rows of the sample, and as many of groups, that the embedding is refitted on
_JITTER = 1e-4  # of the typical coordinate, so that copies are not linked in order of age


@dataclass
class Hindsight:
    """The rows searched: first the `known` ones of the sample, and then the table's in order."""

    points: Points
    known: int
    classes: Integers  # the nearest known one of each row
    surprises: Floats  # of the table's rows alone: minus the logs of their p-values
    embedding: Embedding
    random: np.random.Generator

    def search(self) -> Integers:
        """Each row's group, counted from 0, or NO_GROUP.

        A first, lenient look shows the embedding how new kinds differ, and a second one decides.
        """
        if sides := self._late_sides(margin=0):
            self._refit([side.rows for side in sides])
            sides = self._late_sides(_MARGIN)
        self._groups = np.full(len(self.points), NO_GROUP)
        if sides:
            joined = onsets.join_sides(sides, self._links, self._embedded)[:MOST_GROUPS]
            self._groups = onsets.settle_members(joined, self._links, self.known)
        return self._groups

    def extend(self, points: Points) -> Integers:
        """After `search`, for rows that it left out: the group of most of their neighbours."""
        near = np.sort(self._groups[self._index.search(embed(self.embedding, points), 5)], axis=1)
        return np.where((near == near[:, [2]]).sum(axis=1) >= 3, near[:, 2], NO_GROUP)

    def _late_sides(self, margin: float) -> list[onsets.Dated]:
        count, known = len(self.points), self.known
        self._link()
        later = np.arange(count - known) * PERIODS // (count - known) + 1
        periods = np.append(np.zeros(known, np.int64), later)
        # As in the scan, strange rows say little of when their class arrives.
        weights = np.exp(-Tuning.typicality * self.surprises) + LEAST_WEIGHT
        usual = 1 / (1 + Tuning.typicality) + LEAST_WEIGHT  # the mean, for uniform p-values
        weights = np.append(np.full(known, usual), weights)
        expected = communities.expected_periods(periods, self.classes, weights)
        surprises = np.append(np.ones(known), self.surprises)
        penalty = max(np.log(count / FEWEST), 1) + margin
        found = communities.late_communities(self._links, periods, expected, surprises, penalty)
        sides = [onsets.date(rows, known, count) for rows in found[: 2 * MOST_GROUPS]]
        return [
            side
            for side in sides
            if len(side.rows) and surprises[side.rows].mean() > _LEAST_SURPRISE
        ]

    def _link(self) -> None:
        embedded: Matrix = embed(self.embedding, self.points)
        size = np.float32(_JITTER * max(np.median(np.abs(embedded).mean(axis=1)), 1e-2))
        self._embedded = embedded + size * self.random.random(embedded.shape, np.float32)
        rows = np.arange(len(embedded))
        self._index = Index(self._embedded, rows, np.zeros_like(rows), has_moved=True, room=0)
        self._links = _weighted(self._index.search(self._embedded, _NEIGHBOURS + 1)[:, 1:])

    def _refit(self, groups: list[Integers]) -> None:
        classes, chosen = self.classes.copy(), [self.random.permutation(self.known)[:_FITTED]]
        for code, rows in enumerate(groups, classes.max() + 1):
            classes[rows] = code
            chosen.append(self.random.permutation(rows)[: _FITTED // len(groups) + 1])
        sample, self.embedding = np.concatenate(chosen), LearnedMetric()
        self.embedding.fit(self.points[sample], classes[sample], self.random)


def _weighted(near: NDArray[np.int32]) -> csr_array:
    """Each row's links, which add up to 1. Nearer ones weigh more."""
    weights = (near >= 0) / np.sqrt(1 + np.arange(near.shape[1], dtype=np.float32))
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(near) + 1) * near.shape[1]
    return csr_array((weights.ravel(), near.clip(0).ravel(), starts), shape=(len(near), len(near)))
