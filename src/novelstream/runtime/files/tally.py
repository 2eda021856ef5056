"""Count equal hashes in files of any length, by taking a share of all possible hashes at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers, Mask
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.hashing import Hashes
from novelstream.search.compiling import kernel

SHARE_ROWS = 1 << 20  # in one table
_SPARE_SLOTS = 1 << 12  # shares are not quite even
_SPREAD, _HALF, _ONE = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), np.uint64(1)
_MANY = 255
Counts = NDArray[np.uint8]  # up to _MANY


class _HashTable(NamedTuple):
    keys: Hashes  # 0 in a free slot
    counts: Integers
    share: int
    shares: int

    def find(self, hashes: Hashes, adds: bool = False) -> tuple[Integers, Integers]:
        """The places of those that it has, and their slots."""
        return _find(self.keys, hashes, self.share, self.shares, adds)


def copies(rows: HashFile, among: HashFile, uses_up: bool = False) -> Counts:
    """How often `among` has each row. With `uses_up`, each row leaves one less for the next."""
    found = np.zeros(len(rows), np.uint8)
    for table in _tables(among):
        for piece, hashes in rows.pieces():
            places, slots = table.find(hashes)
            found[piece][places] = _read_counts(table.counts, slots, uses_up)
    return found


def likeness(rows: HashFile, wanted: Mask, others: Sequence[Callable[[], HashFile]]) -> Integers:
    """For each other file, -1 if it has no wanted row, or else how many that `rows` has once."""
    singles, has_any = np.zeros(len(others), np.int64), np.zeros(len(others), bool)
    for table in _tables(rows, wanted) if others else ():
        for number, open_other in enumerate(others):
            with closing(open_other()) as other:
                for _, hashes in other.pieces():
                    if len(slots := table.find(hashes)[1]):
                        has_any[number] = True
                        singles[number] += np.count_nonzero(table.counts[slots] == 1)
    return np.where(has_any, singles, -1)


def _tables(file: HashFile, wanted: Mask | None = None) -> Iterator[_HashTable]:
    """Each is good until the next is asked for."""
    rows = len(file) if wanted is None else int(np.count_nonzero(wanted))
    shares = 1 + rows // SHARE_ROWS
    keys = np.empty(2 * rows // shares + _SPARE_SLOTS, np.uint64)
    counts = np.empty(len(keys), np.int64)
    for share in range(shares):
        keys[:] = counts[:] = 0
        table = _HashTable(keys, counts, share, shares)
        for piece, hashes in file.pieces():
            chosen = hashes if wanted is None else hashes[wanted[piece]]
            np.add.at(counts, table.find(chosen, adds=True)[1], 1)
        yield table


@kernel
def _find(
    keys: Hashes, hashes: Hashes, share: int, shares: int, adds: bool
) -> tuple[Integers, Integers]:
    places, slots, found = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64), 0
    for place in range(len(hashes)):
        key = hashes[place] | _ONE
        # A fixed-point number: its whole part is the share, and its fraction gives the slot.
        position = (key * _SPREAD >> _HALF) * np.uint64(shares)
        if position >> _HALF != np.uint64(share):
            continue
        slot = np.int64((position << _HALF >> _HALF) * np.uint64(len(keys)) >> _HALF)
        for _ in range(len(keys)):
            if adds and not keys[slot]:
                keys[slot] = key
            if keys[slot] == key:
                places[found], slots[found], found = place, slot, found + 1
            if keys[slot] == key or not keys[slot]:
                break
            slot = slot + 1 if slot + 1 < len(keys) else np.int64(0)
    return places[:found], slots[:found]


@kernel
def _read_counts(counts: Integers, slots: Integers, uses_up: bool) -> Counts:
    found = np.empty(len(slots), np.uint8)
    for place, slot in enumerate(slots):
        found[place] = min(counts[slot], _MANY)
        if uses_up and counts[slot]:
            counts[slot] -= 1
    return found
