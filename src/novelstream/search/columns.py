"""Distances to a few hundred points that are stored a point to a column."""

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.search.compiling import inlined, kernel
from novelstream.search.lanes import LANES, add_squared_gap, load, splat, store

_ROWS = 4  # share each load, and their sums fill the registers


@kernel
def distances_to_columns(points: Matrix, columns: Matrix) -> Matrix:
    """Squared distances from (rows, width) to (width, count), summed in the order of the axes."""
    points, columns = np.ascontiguousarray(points), np.ascontiguousarray(columns)
    width, count = columns.shape
    result = np.empty((len(points), count), np.float32)
    whole = count - count % LANES
    _fill(points, columns, whole, result)
    if whole < count:
        rest, padded = (
            np.empty((len(points), LANES), np.float32),
            np.zeros((width, LANES), np.float32),
        )
        for axis in range(width):
            for column in range(whole, count):
                padded[axis, column - whole] = columns[axis, column]
        _fill(points, padded, LANES, rest)
        for row in range(len(points)):
            for column in range(whole, count):
                result[row, column] = rest[row, column - whole]
    return result


@kernel
def nearest_column(points: Matrix, columns: Matrix) -> tuple[Integers, Floats]:
    """Each row's nearest column, the first if several tie, and the distance to it."""
    if not columns.shape[1]:
        raise ValueError("there is no column to be nearest")
    squared = distances_to_columns(points, columns)
    bits = squared.view(np.int32)  # they order alike, and only a minimum of integers is vectorised
    nearest, distances = np.zeros(len(points), np.int64), np.empty(len(points))
    for row in range(len(points)):
        least = bits[row, 0]
        for column in range(bits.shape[1]):
            least = min(least, bits[row, column])
        while bits[row, nearest[row]] != least:
            nearest[row] += 1
        distances[row] = np.sqrt(np.float64(squared[row, nearest[row]]))
    return nearest, distances


@inlined
def _fill(points: Matrix, columns: Matrix, stop: int, result: Matrix) -> None:
    """Writes the first `stop` columns of `result`, which is a multiple of `LANES`."""
    (width, count), last = columns.shape, len(points) - 1
    for first in range(0, stop, LANES):
        for a in range(0, len(points), _ROWS):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            to_a = to_b = to_c = to_d = splat(0)
            for axis in range(width):
                lanes = load(columns, axis * count + first)
                to_a = add_squared_gap(to_a, lanes, points, a * width + axis)
                to_b = add_squared_gap(to_b, lanes, points, b * width + axis)
                to_c = add_squared_gap(to_c, lanes, points, c * width + axis)
                to_d = add_squared_gap(to_d, lanes, points, d * width + axis)
            store(result, a * count + first, to_a)
            store(result, b * count + first, to_b)
            store(result, c * count + first, to_c)
            store(result, d * count + first, to_d)
