"""One class or two? Tell whether two sets of rows are apart, and where to cut a mixed one."""

import numpy as np

from novelstream.arrays import Integers, Mask, Matrix
from novelstream.methods.exemplar.memory import Memory
from novelstream.neighbours import along, centre, squared_distances

_ROUNDS = 12  # of power iteration
_SAMPLE = 500  # labelled rows that show how classes vary
_HALVES = 2 / (np.pi / 2 - 1) ** 0.5  # standard deviations between the halves of one Gaussian


def halves(points: Matrix, fewest: int) -> tuple[Mask, float]:
    """One side of the best cut across the points' longest direction.

    Also returns how many standard deviations apart the two sides are.
    """
    count = len(points)
    centred = points.astype(np.float64) - points.mean(axis=0)
    places = np.einsum("ij,j->i", centred, centred[(centred**2).sum(axis=1).argmax()])
    for _ in range(_ROUNDS):  # not with BLAS, whose rounding varies with threads
        direction = np.einsum("i,ij->j", places, centred)
        places = np.einsum("ij,j->i", centred, direction / (np.sqrt((direction**2).sum()) + 1e-300))
    order, sizes = np.argsort(places, kind="stable"), np.arange(fewest, count - fewest + 1)
    gaps = -np.cumsum(places[order])[sizes - 1] * count / (sizes * (count - sizes))  # of the means
    between = gaps**2 * sizes * (count - sizes) / count
    best = between.argmax()
    spread = np.sqrt(max((places**2).sum() - between[best], 0) / max(count - 2, 1))
    side = np.zeros(count, bool)
    side[order[sizes[best] :]] = True
    return side, float(gaps[best] / (spread + 1e-12))


def leavers(memory: Memory, members: Integers, sample: Integers, side: Mask) -> Integers:
    """The members on the side of a cut through their sample that the first of them are not on."""
    points, first = memory.embedded, side[: 2 * memory.tuning.fewest_rows]
    side = side if first.mean() < 0.5 else ~side
    centres = np.stack([points[sample[~side]].mean(axis=0), points[sample[side]].mean(axis=0)])
    return members[squared_distances(points[members], centres).argmin(axis=1) == 1]


def deviations_apart(points: Matrix, one: Integers, other: Integers) -> float:
    """The distance between two means, in standard deviations along the line that joins them."""
    offset = centre(points, one) - centre(points, other)
    variance = sum(along(points, part, offset).var() for part in (one, other)) / 2
    return float((offset**2).sum() / (np.sqrt(variance) + 1e-12))


def differ_as_usual(memory: Memory, one: Integers, other: Integers) -> bool:
    """Whether two sets of slots differ only as known classes vary within themselves.

    A column of three protocols that say nothing of the class makes three clumps of every class.
    """
    offset = centre(memory.embedded, one) - centre(memory.embedded, other)
    if (length := (offset**2).sum()) < memory.state[0]["spacing"] ** 2:
        return True
    sample = memory.labelled.sample(_SAMPLE)
    places, classes = along(memory.embedded, sample, offset), memory.rows["guess"][sample]
    means = np.bincount(classes, places) / np.maximum(np.bincount(classes), 1)
    # The mean deviation, as a standard one: the square would let a few wild rows decide.
    return bool(length < _HALVES * np.sqrt(np.pi / 2) * np.abs(places - means[classes]).mean())
