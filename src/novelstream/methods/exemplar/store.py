"""Encoded rows in arrays with room to grow, which kernels can read by slot."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Integers, Matrix
from novelstream.storage.state import Stored, within
from novelstream.tables.points import Points


def extended(array: np.ndarray, rows: int, kept: Integers | None = None) -> np.ndarray:
    """A copy, or one of the rows `kept`, with zeros added to make `rows` rows."""
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    kept = np.arange(len(array)) if kept is None else kept
    array.take(kept, 0, longer[: len(kept)], "clip")  # whole records at a time, with no buffer
    return longer


class PointStore(Stored, tag="exemplar.points"):
    """The sparse part is laid out as in a CSR matrix."""

    dense: Annotated[Matrix, None, "encoded"]
    values: Annotated[Matrix, "entries"]
    buckets: Annotated[NDArray[np.int32], "entries"]
    starts: Annotated[Integers, None]
    sparse_width: Annotated[int, "buckets"]

    def __init__(self, points: Points) -> None:
        sparse = csr_array((len(points), 0)) if points.sparse is None else points.sparse
        self.dense, self.sparse_width = points.dense, sparse.shape[1]
        self.values, self.buckets = sparse.data.astype(np.float32), sparse.indices.astype(np.int32)
        self.starts = sparse.indptr.astype(np.int64)

    def holds(self, count: int, size: int) -> bool:
        starts = self.starts[: count + 1]
        return (
            len(self.dense) == len(self.starts) - 1 == size
            and within(starts, len(self.values) + 1)
            and within(np.diff(starts), len(self.values) + 1)
            and within(self.buckets, self.sparse_width)
        )

    def keep(self, slots: Integers, rows: int) -> None:
        """Forgets all but these slots, and makes room for `rows` in all."""
        if (sparse := self.take(slots).sparse if self.sparse_width else None) is not None:
            self.values, self.buckets = sparse.data, sparse.indices.astype(np.int32)
            self.starts = sparse.indptr.astype(np.int64)
        self.dense = extended(self.dense, rows, slots)
        self.starts = extended(self.starts[: len(slots) + 1], rows + 1)

    def write(self, slot: int, points: Points) -> None:
        """Puts rows in the slots from the first free one on."""
        stop = slot + len(points.dense)
        self.dense[slot:stop] = points.dense
        if (sparse := points.sparse) is not None:
            self.starts[slot : stop + 1] = self.starts[slot] + sparse.indptr
            first, last = self.starts[slot], self.starts[stop]
            if last > len(self.values):
                size = 1 << int(last).bit_length()
                self.values, self.buckets = (
                    extended(self.values, size),
                    extended(self.buckets, size),
                )
            self.values[first:last], self.buckets[first:last] = sparse.data, sparse.indices

    def take(self, slots: Integers | slice) -> Points:
        """A slice must start at 0."""
        dense = self.dense[slots]
        if not self.sparse_width:
            return Points(dense)
        rows = len(dense) if isinstance(slots, slice) else int(slots.max(initial=0)) + 1
        starts = self.starts[: rows + 1].astype(np.int32)
        parts = self.values[: starts[-1]], self.buckets[: starts[-1]], starts
        sparse = csr_array(parts, shape=(rows, self.sparse_width))
        return Points(dense, sparse if isinstance(slots, slice) else sparse[slots])
