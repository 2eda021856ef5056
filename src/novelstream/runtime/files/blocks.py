"""A bounded sketch of a file's rows, by which they are found again anywhere in another file."""

from typing import NamedTuple

import numpy as np

from novelstream.arrays import Integers
from novelstream.runtime.files.hashing import Hashes

MOST_BLOCKS = 1 << 16  # of one file; up to here, each row is a block of its own


class Blocks(NamedTuple):
    """The sum of the rows' hashes in each block of `size` rows. The last may be shorter."""

    sums: Hashes = np.empty(0, np.uint64)
    size: int = 1
    rows: int = 0

    @property
    def edges(self) -> Integers:
        return np.append(np.arange(0, self.rows, self.size), self.rows)

    def extended(self, hashes: Hashes) -> "Blocks":
        filled, rows = self.rows // self.size, self.rows + len(hashes)
        starts = np.arange(filled * self.size, rows, self.size) - self.rows
        added = np.add.reduceat(hashes, starts.clip(0))
        if self.rows % self.size:
            added[:1] += self.sums[-1:]
        blocks = Blocks(np.concatenate([self.sums[:filled], added]), self.size, rows)
        while len(blocks.sums) > MOST_BLOCKS:
            blocks = blocks.halved()
        return blocks

    def halved(self) -> "Blocks":
        pairs = np.add.reduceat(self.sums, np.arange(0, len(self.sums), 2))
        return Blocks(pairs, 2 * self.size, self.rows)
