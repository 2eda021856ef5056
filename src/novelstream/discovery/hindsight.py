"""Group the rows of a finished table that are of kinds which a known sample lacks."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Floats, Integers
from novelstream.discovery import communities, onsets
from novelstream.discovery.communities import FEWEST, PERIODS
from novelstream.embeddings.base import Embedding
from novelstream.methods.exemplar import Tuning
from novelstream.methods.exemplar.memory import embed
from novelstream.methods.exemplar.scanning import LEAST_WEIGHT
from novelstream.search.index import Index
from novelstream.tables.points import Points
from novelstream.verdicts import NO_GROUP

MOST_GROUPS = 100
_NEIGHBOURS = 10
_VOTERS = 5  # neighbours, most of which must agree on a row that was not searched
_MARGIN = 4.5  # of evidence, beyond what one community in the table would reach by chance
_LEAST_SURPRISE = 1.0  # of a group's rows on average, as that of ordinary rows
_FITTED = 1000  # rows of the sample, and as many of groups, that the embedding is refitted on
_JITTER = 1e-4  # of the typical coordinate, so that copies are not linked in order of age


class NeighbourGraph:
    """Rows, each linked to its nearest under an embedding."""

    def __init__(self, points: Points, embedding: Embedding, random: np.random.Generator) -> None:
        self.embedding, embedded = embedding, embed(embedding, points)
        size = np.float32(_JITTER * max(np.median(np.abs(embedded).mean(axis=1)), 1e-2))
        self.embedded = embedded + size * random.random(embedded.shape, np.float32)
        rows = np.arange(len(points))
        self._index = Index(self.embedded, rows, np.zeros_like(rows), has_moved=True, room=0)
        by_cell = np.argsort(self._index.homes(len(points)))  # so that cells stay in the cache
        near = self._index.search(self.embedded[by_cell], _NEIGHBOURS, by_cell)
        self.links = _weighted(near[np.argsort(by_cell)])

    def vote(self, groups: Integers, others: Points) -> Integers:
        """For each of some other rows, the group of most of its neighbours, or NO_GROUP."""
        near = groups[self._index.search(embed(self.embedding, others), _VOTERS)]
        middle = np.sort(near)[:, _VOTERS // 2]  # any majority includes it
        return np.where((near == middle[:, None]).mean(axis=1) > 0.5, middle, NO_GROUP)


@dataclass
class Hindsight:
    """The rows searched: first the `known` ones of the sample, and then the table's in order."""

    points: Points
    known: int
    classes: Integers  # the nearest known one of each row
    surprises: Floats  # of the table's rows alone: minus the logs of their p-values
    random: np.random.Generator

    def search(self, embedding: Embedding) -> tuple[Integers, NeighbourGraph]:
        """Each row's group, counted from 0, or NO_GROUP; and the graph that they were found in.

        A first, lenient look shows the embedding how new kinds differ, and a second one decides.
        """
        graph = NeighbourGraph(self.points, embedding, self.random)
        if sides := self._late_sides(graph.links, margin=0):
            if self._update(embedding := deepcopy(embedding), [side.rows for side in sides]):
                graph = NeighbourGraph(self.points, embedding, self.random)
            sides = self._late_sides(graph.links, _MARGIN)
        if not sides:
            return np.full(len(self.points), NO_GROUP), graph
        joined = onsets.join_sides(sides, graph.links, graph.embedded)[:MOST_GROUPS]
        return onsets.settle_members(joined, graph.links, self.known), graph

    def _late_sides(self, links: csr_array, margin: float) -> list[onsets.Dated]:
        count, known = len(self.points), self.known
        later = np.arange(count - known) * PERIODS // (count - known) + 1
        periods = np.append(np.zeros(known, np.int64), later)
        # As in the scan, strange rows say little of when their class arrives.
        weights = np.exp(-Tuning.typicality * self.surprises) + LEAST_WEIGHT
        usual = 1 / (1 + Tuning.typicality) + LEAST_WEIGHT  # the mean, for uniform p-values
        weights = np.append(np.full(known, usual), weights)
        expected = communities.expected_periods(periods, self.classes, weights)
        surprises = np.append(np.ones(known), self.surprises)
        penalty = max(np.log(count / FEWEST), 1) + margin
        found = communities.late_communities(links, periods, expected, surprises, penalty)
        sides = [onsets.date(rows, known, count) for rows in found[: 2 * MOST_GROUPS]]
        return [
            side
            for side in sides
            if len(side.rows) and surprises[side.rows].mean() > _LEAST_SURPRISE
        ]

    def _update(self, embedding: Embedding, groups: list[Integers]) -> bool:
        classes, chosen = self.classes.copy(), [self.random.permutation(self.known)[:_FITTED]]
        for code, rows in enumerate(groups, classes.max() + 1):
            classes[rows] = code
            chosen.append(self.random.permutation(rows)[: _FITTED // len(groups) + 1])
        sample = np.concatenate(chosen)
        return embedding.update(self.points[sample], classes[sample], self.random)


def _weighted(near: NDArray[np.int32]) -> csr_array:
    """Each row's links, which add up to 1. Nearer ones weigh more."""
    weights = (near >= 0) / np.sqrt(1 + np.arange(near.shape[1], dtype=np.float32))
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(near) + 1) * near.shape[1]
    return csr_array((weights.ravel(), near.clip(0).ravel(), starts), shape=(len(near), len(near)))
