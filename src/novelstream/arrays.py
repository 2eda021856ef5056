"""Names for the array types used throughout, and a few helpers for them."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

Matrix = NDArray[np.float32]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def among(values: Integers, others: Integers) -> Mask:
    """Like `np.isin`, for at least one of `others`, and several times as fast on short arrays."""
    ordered = np.sort(others)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line. A vector load across two lines costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """The array, or a copy if it does not start on a cache line."""
    if array.ctypes.data % 64 == 0:
        return array
    copy = aligned_zeros(array.shape, array.dtype)
    copy[:] = array
    return copy
