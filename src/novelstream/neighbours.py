"""Distance kernels that give a row the same result whatever rows come with it."""

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.search.compiling import FAST, bare_kernel, kernel


@kernel(fastmath=FAST)
def squared_distances(queries: Matrix, points: Matrix) -> Matrix:
    """The (queries, points) matrix of squared Euclidean distances."""
    result = np.empty((queries.shape[0], points.shape[0]), np.float32)
    for query in range(queries.shape[0]):
        for point in range(points.shape[0]):
            total = np.float32(0)
            for axis in range(queries.shape[1]):
                gap = queries[query, axis] - points[point, axis]
                total += gap * gap
            result[query, point] = total
    return result


@kernel
def centre(points: Matrix, rows: Integers) -> Floats:
    """The mean of some rows."""
    total = np.zeros(points.shape[1])
    for row in rows:
        point = points[row]
        for axis in range(len(total)):
            total[axis] += point[axis]
    for axis in range(len(total)):
        total[axis] /= len(rows)
    return total


@kernel(fastmath=FAST)
def along(points: Matrix, rows: Integers, direction: Floats) -> Floats:
    """Each of some rows times a direction."""
    products = np.zeros(len(rows))
    for place, row in enumerate(rows):
        point, total = points[row], 0.0
        for axis in range(len(direction)):
            total += point[axis] * direction[axis]
        products[place] = total
    return products


def nearest(queries: Matrix, points: Matrix, count: int) -> tuple[Integers, Matrix]:
    """Positions of, and distances to, each query's `count` nearest points, nearest first."""
    return smallest(squared_distances(queries, points), min(count, len(points)))


@kernel
def keep_smallest(best: Matrix, positions: Integers, value: float, position: int) -> None:
    """Puts a value, smaller than the last of `best`, in its place. Ties go to the earlier."""
    place = len(best) - 1
    while place > 0 and value < best[place - 1]:
        best[place], positions[place] = best[place - 1], positions[place - 1]
        place -= 1
    best[place], positions[place] = value, position


@kernel
def smallest(squared: Matrix, count: int) -> tuple[Integers, Matrix]:
    positions = np.zeros((len(squared), count), np.int64)
    best = np.full((len(squared), count), np.inf, np.float32)
    for query in range(len(squared) if count else 0):
        for point in range(squared.shape[1]):
            if squared[query, point] < best[query, count - 1]:
                keep_smallest(best[query], positions[query], squared[query, point], point)
    return positions, np.sqrt(best)


@bare_kernel(fastmath=FAST, forceinline=True)
def squared_distance(one: Matrix, other: Matrix) -> np.float32:
    total = np.float32(0)
    for axis in range(len(one)):
        gap = one[axis] - other[axis]
        total += gap * gap
    return total


@bare_kernel(fastmath=FAST)
def search_exactly(points: Matrix, query: Matrix, positions: Integers, best: Matrix) -> int:
    """Fills `positions` and their squared distances in `best`, nearest first. Says how many."""
    for place in range(len(best)):
        best[place] = np.inf
    for point in range(len(points)):
        total = squared_distance(points[point], query)
        if total < best[-1]:
            keep_smallest(best, positions, total, point)
    return min(len(points), len(best))
