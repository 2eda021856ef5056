"""Which rows of a file were judged in an earlier one, as in each export of the last seven days.

Equal rows prove nothing by themselves: machines idle, and programs start the same way each day.
A row counts as judged only if the earlier file had it, and chance cannot explain that.
"""

from collections import Counter
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from novelstream.arrays import Integers, Mask
from novelstream.runtime.files.blocks import Blocks
from novelstream.runtime.files.hashing import Hashes
from novelstream.tables.times import Clock

_CONVINCING = 16  # successive rows that differ


class Overlap(NamedTuple):
    """The rows that an earlier file has too. Unless `is_proven`, they may as well be new."""

    rows: Integers
    is_proven: bool
    is_complete: bool  # or else a block that has changed may hide some more


class NewFile:
    """`hashes` are those of a file's rows, and `values` the same without their times."""

    def __init__(self, hashes: Hashes, values: Hashes, ends: pl.Series | None) -> None:
        """`ends` are its first time and its last."""
        self.hashes, self._values = hashes, values
        self._is_dated = self.is_newest_first = False
        if ends is not None and (clock := Clock(ends)).is_dated:
            self._is_dated, self.is_newest_first = True, bool(np.diff(clock.read(ends)).sum() < 0)
        self._totals = _totals(hashes)

    def overlap(self, earlier: Blocks, replaces_it: bool) -> Overlap | None:
        """Under another name, equal times may be another machine's, so the values must tell."""
        slid = self._slid(earlier)
        if slid and slid.is_proven:
            return slid
        return self._scattered(earlier, self.hashes if replaces_it else self._values) or slid

    def _slid(self, earlier: Blocks) -> Overlap | None:
        """The file begins with the other's last rows or, newest first, ends with its first."""
        edges, sums, count = earlier.edges, earlier.sums, len(self.hashes)
        by_last = np.flatnonzero(self._windows(edges[-1] - edges[-2]) == sums[-1]) - edges[-2]
        shifts = np.union1d(by_last, np.flatnonzero(self._windows(edges[1]) == sums[0]))
        firsts, lasts = edges.searchsorted(-shifts), edges.searchsorted(count - shifts + 1) - 1
        starts, ends, totals = edges[firsts] + shifts, edges[lasts] + shifts, _totals(sums)
        add_up = self._totals[ends] - self._totals[starts] == totals[lasts] - totals[firsts]

        def agrees(fit: int) -> bool:
            here = self._totals[edges[firsts[fit] : lasts[fit] + 1] + shifts[fit]]
            return np.array_equal(np.diff(here), sums[firsts[fit] : lasts[fit]])

        by_length = np.argsort(starts - ends, kind="stable")
        if not (fits := list(islice(filter(agrees, by_length[add_up[by_length]]), 2))):
            return None
        shift, rows = shifts[fits[0]], np.arange(starts[fits[0]], ends[fits[0]])
        # Idle or periodic rows fit in several places. Only what the next best fit lacks tells.
        telling = len(rows) - (ends - starts)[fits[1:]].sum()
        variety = min(telling, 1 + np.count_nonzero(np.diff(self.hashes[rows])))
        # Without a shift, it may be another machine's or another day's rows that begin alike.
        has_moved = shift != 0 or (self._is_dated and count > earlier.rows)
        is_proven = bool(has_moved and variety >= (_CONVINCING if self._values_recur else 1))
        if not (is_proven or self._is_dated or len(rows) >= _CONVINCING):
            return None
        # A block that the window cuts cannot be compared, but its place says what it holds.
        return Overlap(np.arange(max(shift, 0), min(shift + earlier.rows, count)), is_proven, True)

    def _scattered(self, earlier: Blocks, values: Hashes) -> Overlap | None:
        """Dated rows do not recur, so they are known in any order and among late ones."""
        sums, size = pl.Series(earlier.sums), earlier.size
        if not (is_start := _are_in(self._windows(size), sums.filter(sums.is_unique()))).any():
            return None
        started = np.cumsum(np.pad(is_start, (size, size - 1)))
        shared = pl.DataFrame({"is_shared": started[size:] > started[:-size], "value": values})
        # Rows that neither file has twice are shared by chance here and there, but not in a row.
        runs = shared.filter(self._is_single).with_columns(run=pl.col("is_shared").rle_id())
        runs = runs.filter("is_shared").group_by("run").agg(pl.len(), pl.col("value").n_unique())
        if not (runs["len"] >= _CONVINCING).any():
            return None
        is_proven = self._is_dated and (runs["value"] >= _CONVINCING).any()
        return Overlap(self._rows_of(earlier), is_proven, size == 1)

    def _rows_of(self, earlier: Blocks) -> Integers:
        """Each block is found as often as the earlier file had it, at most."""
        found, sizes = np.zeros(len(self.hashes), bool), np.diff(earlier.edges)
        for size in dict.fromkeys(sizes[[0, -1]]):
            sums, windows = earlier.sums[sizes == size], self._windows(size)
            places, left = np.flatnonzero(_are_in(windows, pl.Series(sums))), Counter(sums.tolist())
            for place, total in zip(places.tolist(), windows[places].tolist(), strict=True):
                if left[total] and not (found[place] or found[place + size - 1]):
                    left[total] -= 1
                    found[place : place + size] = True
        return np.flatnonzero(found)

    def _windows(self, size: int) -> Hashes:
        """The sum of the hashes of so many rows, from each row on."""
        return self._totals[size:] - self._totals[:-size]

    @cached_property
    def _is_single(self) -> pl.Series:
        return pl.Series(self.hashes).is_unique()

    @cached_property
    def _values_recur(self) -> bool:
        return len(self._values) < _CONVINCING or pl.Series(self._values).is_duplicated().any()


def _totals(hashes: Hashes) -> Hashes:
    return np.append(np.uint64(0), np.cumsum(hashes))


def _are_in(hashes: Hashes, others: pl.Series) -> Mask:
    return pl.Series(hashes).is_in(others.implode()).to_numpy()
