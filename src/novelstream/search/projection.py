"""Multiply dense or sparse rows by a narrow matrix, with vector instructions and in a fixed order.

The width of `weights` is a multiple of `WIDTH_STEP`, unless a function says otherwise.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Matrix
from novelstream.search.compiling import bare_kernel, direct, inlined
from novelstream.search.lanes import LANES, add_product, load, store

Places = NDArray[np.int32]
WIDTH_STEP = LANES
_STRIDE = 4 * LANES  # columns of the product that are summed at once, so that none waits
_TILE = 96  # rows of the weights that stay in the nearest cache while every row uses them
_IN_ORDER = np.arange(_TILE, dtype=np.int32)


def padded(weights: NDArray[np.floating]) -> Matrix:
    """With columns of zeros, to make `weights` of it."""
    wider = np.zeros((len(weights), -(-weights.shape[1] // _STRIDE) * _STRIDE), np.float32)
    wider[:, : weights.shape[1]] = weights
    return wider


def multiply(rows: Matrix, weights: Matrix) -> Matrix:
    """`rows @ weights`, of any width."""
    width = weights.shape[1]
    usable = padded(weights) if width % WIDTH_STEP else np.ascontiguousarray(weights, np.float32)
    return project(rows, usable, width)


def project(rows: Matrix, weights: Matrix, width: int) -> Matrix:
    """The first `width` columns of `rows @ weights`."""
    product = np.zeros((len(rows), weights.shape[1]), np.float32)
    _add_products(np.ascontiguousarray(rows, np.float32), weights, product)
    return np.ascontiguousarray(product[:, :width])


def project_sparse(rows: csr_array, weights: Matrix, places: Places | None = None) -> Matrix:
    """`rows @ weights`, or `rows @ weights[places]`."""
    product = np.zeros((rows.shape[0], weights.shape[1]), np.float32)
    columns = rows.indices if places is None else places.take(rows.indices)
    parts = columns.astype(np.int32, copy=False), rows.indptr.astype(np.int64)
    _add_sparse_products(rows.data.astype(np.float32, copy=False), *parts, weights, product)
    return product


@inlined
def add_rows(total: Matrix, weights: Matrix, places: Places, values: Matrix) -> None:
    """`total += values @ weights[places]`, for as many values as there are."""
    width = weights.shape[1]
    for start in range(0, width - _STRIDE + 1, _STRIDE):
        first, second = load(total, start), load(total, start + LANES)
        third, fourth = load(total, start + 2 * LANES), load(total, start + 3 * LANES)
        for entry in range(len(values)):
            value, at = values[entry], places[entry] * width + start
            first = add_product(first, load(weights, at), value)
            second = add_product(second, load(weights, at + LANES), value)
            third = add_product(third, load(weights, at + 2 * LANES), value)
            fourth = add_product(fourth, load(weights, at + 3 * LANES), value)
        for part, lanes in enumerate((first, second, third, fourth)):
            store(total, start + part * LANES, lanes)
    for start in range(width - width % _STRIDE, width, LANES):
        lanes = load(total, start)
        for entry in range(len(values)):
            lanes = add_product(lanes, load(weights, places[entry] * width + start), values[entry])
        store(total, start, lanes)


@inlined
def add_to_row(weights: Matrix, place: int, row: Matrix, factor: np.float32) -> None:
    """`weights[place] += factor * row`."""
    for start in range(0, len(row), LANES):
        at = place * len(row) + start
        store(weights, at, add_product(load(weights, at), load(row, start), factor))


@direct
@bare_kernel
def _add_products(rows: Matrix, weights: Matrix, product: Matrix) -> None:
    for tile in range(0, rows.shape[1], _TILE):
        for row in range(len(rows)):
            add_rows(product[row], weights[tile:], _IN_ORDER, rows[row, tile : tile + _TILE])


@bare_kernel
def _add_sparse_products(
    values: Matrix, places: Places, starts: NDArray[np.int64], weights: Matrix, product: Matrix
) -> None:
    for row in range(len(product)):
        start, stop = starts[row], starts[row + 1]
        add_rows(product[row], weights, places[start:], values[start:stop])
