"""Clustering kernels. Each gives every row a cluster number, from 0 and without gaps."""

import numpy as np

from novelstream.arrays import Floats, Integers, Mask, Matrix
from novelstream.search.columns import distances_to_columns
from novelstream.search.compiling import FAST, kernel

MOST_ITERATIONS = 10  # the greedy assignment need not converge
MOST_PARTS = 5


def k_means(points: Matrix, count: int, random: np.random.Generator) -> Integers:
    """Lloyd's algorithm from k-means++ seeds, into at most `count` clusters."""
    centres = _seed(points, random.random(max(min(count, len(points)), 1)))
    return _iterate(points, centres, np.full(len(points), -1), np.arange(len(points)))


def best_parts(points: Matrix, random: np.random.Generator) -> Integers:
    """Of k-means into 2 to `MOST_PARTS` clusters, the one with the best mean silhouette."""
    from sklearn.metrics import silhouette_score

    trials = [k_means(points, count, random) for count in range(2, MOST_PARTS + 1)]
    scored = [members for members in trials if 0 < members.max() < len(points) - 1]
    return max(scored, key=lambda members: silhouette_score(points, members), default=trials[0])


def pure_k_means(
    points: Matrix, classes: Integers, count: int, random: np.random.Generator
) -> Integers:
    """MCI-Kmeans (Masud et al., 2008): k-means that also keeps labelled classes apart.

    The classes, of which there is at least one, share `count` seeds by frequency and get at least
    one each. Rows of class -1 are unlabelled.
    """
    codes, sizes = np.unique(classes[classes >= 0], return_counts=True)
    shares = np.clip(np.rint(count * sizes / sizes.sum()).astype(int), 1, sizes)
    seeds = [
        _seed(points[classes == code], random.random(share))
        for code, share in zip(codes, shares, strict=True)
    ]
    return _iterate(points, np.concatenate(seeds), classes, random.permutation(len(points)))


@kernel(fastmath=FAST, inline="always")
def _squared(first: Matrix, row: int, second: Matrix, other: int) -> np.float32:
    total = np.float32(0)
    for axis in range(first.shape[1]):
        gap = first[row, axis] - second[other, axis]
        total += gap * gap
    return total


@kernel(fastmath=FAST)
def _seed(points: Matrix, draws: Floats) -> Matrix:
    """One seed per uniform draw, picked in proportion to squared distance from the others."""
    seeds = np.empty((len(draws), points.shape[1]), np.float32)
    weights = np.ones(len(points))
    for seed in range(len(draws)):
        target, pick = draws[seed] * weights.sum() - weights[0], 0
        while target > 0 and pick < len(points) - 1:
            pick += 1
            target -= weights[pick]
        for axis in range(points.shape[1]):
            seeds[seed, axis] = points[pick, axis]
        for row in range(len(points)):
            squared = _squared(points, row, seeds, seed)
            weights[row] = min(weights[row], squared) if seed else squared
    return seeds


@kernel
def _iterate(points: Matrix, centres: Matrix, classes: Integers, order: Integers) -> Integers:
    """Each row in `order` joins the cluster with the least distance² x (1 + entropy x rivals)."""
    columns = np.ascontiguousarray(points.T)
    members = np.full(len(points), -1)
    counts = np.zeros((len(centres), max(classes.max(), 0) + 1), np.int64)
    labelled, sum_x_log_x = np.zeros(len(centres), np.int64), np.zeros(len(centres))
    x_log_x = np.zeros(len(points) + 2 if classes.max() >= 0 else 0)
    for size in range(1, len(x_log_x)):
        x_log_x[size] = size * np.log(size)
    for iteration in range(MOST_ITERATIONS):
        squared, moved = distances_to_columns(centres, columns), 0
        for row in order:
            code, old = classes[row], members[row]
            if code >= 0 and old >= 0:
                counts[old, code] -= 1
                labelled[old] -= 1
                sum_x_log_x[old] += x_log_x[counts[old, code]] - x_log_x[counts[old, code] + 1]
            best, least = 0, np.inf
            for cluster in range(len(centres)):
                cost = np.float64(squared[cluster, row])
                if cost < least and code >= 0 and iteration:
                    same, size = counts[cluster, code], labelled[cluster] + 1
                    joined = sum_x_log_x[cluster] + x_log_x[same + 1] - x_log_x[same]
                    cost *= 1 + (x_log_x[size] - joined) / size * (size - 1 - same)
                if cost < least:
                    best, least = cluster, cost
            if code >= 0:
                sum_x_log_x[best] += x_log_x[counts[best, code] + 1] - x_log_x[counts[best, code]]
                counts[best, code] += 1
                labelled[best] += 1
            moved += best != old
            members[row] = best
        if moved <= len(points) // 50:
            break
        move_to_means(centres, points, members)
    return _renumber(members)


@kernel
def move_to_means(centres: Matrix, points: Matrix, members: Integers) -> Floats:
    """Move each centre that has members to their mean, and return the numbers of members."""
    sums, sizes = np.zeros(centres.shape), np.zeros(len(centres))
    for row, cluster in enumerate(members):
        sizes[cluster] += 1
        for axis in range(points.shape[1]):
            sums[cluster, axis] += points[row, axis]
    for cluster in range(len(centres)):
        for axis in range(points.shape[1] if sizes[cluster] else 0):
            centres[cluster, axis] = sums[cluster, axis] / sizes[cluster]
    return sizes


@kernel
def _renumber(members: Integers) -> Integers:
    """The same clusters in the same order, numbered from 0 without gaps."""
    used = np.zeros(members.max() + 1, np.int64)
    used[members] = 1
    return (used.cumsum() - 1)[members]


@kernel(fastmath=FAST)
def measure(
    points: Matrix, members: Integers, classes: Integers
) -> tuple[Matrix, Floats, Integers]:
    """The centre of each cluster, five measures of it, and its commonest class or -1.

    The measures are its members' largest, mean and root-mean-square distance from the centre,
    their number, and the commonest class's share of the labelled ones.
    """
    count = members.max() + 1
    centres, measures = np.zeros((count, points.shape[1]), np.float32), np.zeros((5, count))
    sizes = move_to_means(centres, points, members)
    tally, commonest = np.zeros((count, max(classes.max(), 0) + 1)), np.full(count, -1)
    for row, cluster in enumerate(members):
        squared = np.float64(_squared(points, row, centres, cluster))
        measures[0, cluster] = max(measures[0, cluster], np.sqrt(squared))
        measures[1, cluster] += np.sqrt(squared) / sizes[cluster]
        measures[2, cluster] += squared / sizes[cluster]
        if classes[row] >= 0:
            tally[cluster, classes[row]] += 1
    for cluster in range(count):
        measures[2, cluster], measures[3, cluster] = np.sqrt(measures[2, cluster]), sizes[cluster]
        labelled = tally[cluster].sum()
        if labelled:
            commonest[cluster] = tally[cluster].argmax()
            measures[4, cluster] = tally[cluster, commonest[cluster]] / labelled
    return centres, measures, commonest


@kernel(fastmath=FAST)
def strays(points: Matrix, members: Integers) -> Mask:
    """The one or two rows of a cluster that are three times as far out as any other.

    A sphere reaches its farthest member, so one wild row could make it cover everything.
    """
    centres = np.zeros((members.max() + 1, points.shape[1]), np.float32)
    sizes = move_to_means(centres, points, members)
    squared, largest = np.zeros(len(points)), np.zeros((len(centres), 3))
    for row, cluster in enumerate(members):
        value = squared[row] = _squared(points, row, centres, cluster)
        for rank in range(3):
            if value > largest[cluster, rank]:
                value, largest[cluster, rank] = largest[cluster, rank], value
    for row, cluster in enumerate(members):
        squared[row] -= 9 * largest[cluster, 2] if sizes[cluster] > 4 else np.inf
    return squared > 0


@kernel(fastmath=FAST)
def follow_leaders(points: Matrix, classes: Integers, reach: float) -> Integers:
    """One pass: a row joins the nearest cluster of its class within `reach`, or starts one."""
    centres, members = np.zeros_like(points), np.zeros(len(points), np.int64)
    sizes, codes = np.zeros(len(points), np.float32), np.zeros(len(points), np.int64)
    count = 0
    for row in range(len(points)):
        best, least = count, reach * reach
        for cluster in range(count):
            if codes[cluster] == classes[row]:
                squared = _squared(points, row, centres, cluster)
                if squared <= least:
                    best, least = cluster, float(squared)
        count += best == count
        members[row], codes[best] = best, classes[row]
        sizes[best] += 1
        for axis in range(points.shape[1]):
            centres[best, axis] += (points[row, axis] - centres[best, axis]) / sizes[best]
    return members
