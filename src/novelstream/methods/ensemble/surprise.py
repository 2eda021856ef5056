"""A last check before outliers count as novel: has their region really become busier?"""

from typing import Annotated

import numpy as np
from scipy.special import bdtrc

from novelstream.arrays import Integers, Mask, Matrix
from novelstream.methods.ensemble.spheres import TINY, Spheres
from novelstream.search.columns import distances_to_columns
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored

SAMPLE = 1000  # rows on each side of the comparison
STRETCHES = np.array([30, 100, 300, SAMPLE])  # of the latest rows, each tested
BALLS = np.array([1.1, 2])  # radii in deviations: a small cluster may be part of a large class
FEWEST_LABELLED = 20  # assumed of any class, so that one with none left hides nothing
TESTS = 100  # about how many looks a region gets while a sample passes


class Surprise(Stored, tag="ensemble.surprise"):
    """Compares the latest rows with the latest labelled ones, within clusters of outliers.

    The papers assume 12,000 labelled rows. Models made from fewer have holes, which ordinary rows
    fill until they pass for a new class; but those rows come no faster than they always did.
    """

    level: float
    columns: Annotated[Matrix, "axes", 2 * SAMPLE]
    classes: Annotated[Integers, 2 * SAMPLE]
    seen: int
    labelled: int

    def __init__(self, width: int, level: float) -> None:
        self.level = level
        # Two rings side by side, a row to a column: the stream's, then the labelled.
        self.columns = np.zeros((width, 2 * SAMPLE), np.float32)
        self.classes = np.full(2 * SAMPLE, -1)  # -1 for an outlier, or in an empty place
        self.seen = self.labelled = 0

    def observe(self, points: Matrix, classes: Integers) -> None:
        self._put(_places(self.seen, len(points)), points, classes)
        self.seen += len(points)

    def remember(self, points: Matrix, classes: Integers) -> None:
        self._put(SAMPLE + _places(self.labelled, len(points)), points, classes)
        self.labelled += len(points)

    def erase(self, first: int, count: int) -> None:
        """Drop what is left of `count` labelled rows, which `first` others came before."""
        numbers = np.arange(max(first, self.labelled - SAMPLE), first + count)
        self.classes[SAMPLE + numbers % SAMPLE] = -1

    def recode(self, old: int, new: int) -> None:
        self.classes[self.classes == old] = new

    def busier(self, clusters: Spheres, expected: Mask) -> Mask:
        """Whether each cluster holds more of the latest rows than chance allows (binomial test).

        Chance allows more when the class that the cluster resembles has itself become commoner.
        A cluster that is `expected`, being next to an announced group, needs less evidence.
        """
        limits = ((BALLS[:, None] * clusters.deviations + TINY) ** 2).astype(np.float32)
        squared = distances_to_columns(clusters.centres, self.columns)
        counts, alike = _tally(squared, limits, clusters.classes, self.classes, self.seen)
        lengths, held = np.minimum(STRETCHES, self.seen), self.classes[SAMPLE:] >= 0
        share = alike[:, :-1] / (alike[:, :-1] + np.maximum(alike[:, -1:], FEWEST_LABELLED))
        share = np.maximum(share, lengths / (lengths + held.sum()))
        chance = bdtrc(counts[..., :-1] - 1, counts[..., :-1] + counts[..., -1:], share)
        return chance.min(axis=(0, 2)) < self.level * np.where(expected, 1, 1 / TESTS)

    def _put(self, places: Integers, points: Matrix, classes: Integers) -> None:
        self.columns[:, places], self.classes[places] = points[-SAMPLE:].T, classes[-SAMPLE:]


@kernel
def _tally(
    squared: Matrix, limits: Matrix, codes: Integers, classes: Integers, seen: int
) -> tuple[Integers, Matrix]:
    """The rows in each ball of each cluster, and of each one's class: by stretch, then labelled."""
    counts = np.zeros((len(limits) + 1, len(codes), len(STRETCHES) + 1), np.int64)
    for cluster, code in enumerate(codes):
        for kind in range(len(counts)):
            if kind < len(limits):
                hits = squared[cluster] <= limits[kind, cluster]
            else:
                hits = classes == code
            for stretch, length in enumerate(np.minimum(STRETCHES, seen)):
                first = seen % SAMPLE - length  # negative where the stretch wraps round the ring
                counts[kind, cluster, stretch] = (
                    hits[max(first, 0) : first + length].sum() + hits[SAMPLE + first : SAMPLE].sum()
                )
            counts[kind, cluster, -1] = (hits[SAMPLE:] & (classes[SAMPLE:] >= 0)).sum()
    return counts[:-1], counts[-1].astype(np.float32)


def _places(start: int, count: int) -> Integers:
    return np.arange(start + max(count - SAMPLE, 0), start + count) % SAMPLE
