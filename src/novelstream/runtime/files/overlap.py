"""Which rows of a file were judged in an earlier one, as in each export of the last seven days.

Equal rows prove nothing by themselves: machines idle, and programs start the same way each day.
A row counts as judged only if the earlier file had it, and chance cannot explain that.
"""

from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from novelstream.arrays import Mask
from novelstream.runtime.files.alignment import best_fits
from novelstream.runtime.files.anchors import CONVINCING, continued, runs
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.hashing import Hashes
from novelstream.runtime.files.tally import Counts, copies
from novelstream.tables.times import Clock

_LONG_RUN = 64  # rows
_BEYOND_CHANCE = 4  # times as many shared rows as chance would give


class Overlap(NamedTuple):
    """The rows that an earlier file has too. Unless `is_proven`, they may as well be new."""

    rows: Mask
    is_proven: bool


class NewFile:
    """`hashes` are those of a file's rows, and `values` the same without their times."""

    def __init__(self, hashes: HashFile, values: HashFile, ends: pl.Series | None) -> None:
        """`ends` are its first time and its last."""
        self.hashes, self._values = hashes, values
        self._is_dated = self.is_newest_first = False
        if ends is not None and (clock := Clock(ends)).is_dated:
            self._is_dated, self.is_newest_first = True, bool(np.diff(clock.read(ends)).sum() < 0)

    def overlap(self, earlier: HashFile, replaces_it: bool) -> Overlap | None:
        slid = self._slid(earlier)
        if slid and slid.is_proven and np.count_nonzero(slid.rows) >= CONVINCING:
            return slid
        shared = self._scattered(earlier, replaces_it)
        if not self._is_dated and (shared := shared or self._in_long_runs(earlier)):
            rows = continued(self.hashes, earlier)
            shared = Overlap(shared.rows, False) if rows is None else Overlap(rows, True)
        found = filter(None, (shared, slid))
        return max(found, key=lambda overlap: overlap.is_proven, default=None)

    def _slid(self, earlier: HashFile) -> Overlap | None:
        """The file begins with the other's last rows or, newest first, ends with its first."""
        if not (fits := best_fits(self.hashes, earlier, 2)):
            return None
        (length, shift), rows = fits[0], np.zeros(len(self.hashes), bool)
        start = max(shift, 0)
        rows[start : start + length] = True
        # Idle or periodic rows fit in several places. Only what the next best fit lacks tells.
        telling = length - sum(fit.length for fit in fits[1:])
        pieces = self.hashes.pieces(start, start + length)
        variety = min(telling, 1 + sum(np.count_nonzero(np.diff(each)) for _, each in pieces))
        # Without a shift, it may be another machine's or another day's rows that begin alike.
        has_moved = shift != 0 or (self._is_dated and len(rows) > len(earlier))
        is_proven = has_moved and bool(variety >= CONVINCING or (variety and self._never_recurs))
        is_notable = is_proven or self._is_dated or length >= CONVINCING
        return Overlap(rows, is_proven) if is_notable else None

    def _scattered(self, earlier: HashFile, replaces_it: bool) -> Overlap | None:
        """Dated rows do not recur, so they are known in any order and among late or revised ones.

        Under another name, equal times may be another machine's, so the values must tell.
        """
        left = copies(self.hashes, earlier, uses_up=True)
        shared = telling = longest = most_varied = 0
        for piece, values in (self.hashes if replaces_it else self._values).pieces():
            is_single = self._copies[piece] == 1
            is_shared = is_single & (left[piece] == 1)
            shared += int(np.count_nonzero(is_shared))
            is_rare = is_single if replaces_it else self._value_copies[piece] == 1
            telling += int(np.count_nonzero(is_shared & is_rare))
            length, variety = _best_runs(is_shared[is_single], values[is_single])
            longest, most_varied = max(longest, length), max(most_varied, variety)
        # Rows that neither file has twice are shared by chance here and there, but not in a row,
        # and not more often than the file's own rows pair up.
        by_chance = np.count_nonzero(self._copies == 2) * len(earlier) / len(self.hashes)
        enough = CONVINCING + _BEYOND_CHANCE * by_chance
        if longest < CONVINCING and shared < enough:
            return None
        return Overlap(left > 0, bool(most_varied >= CONVINCING or telling >= enough))

    def _in_long_runs(self, earlier: HashFile) -> Overlap | None:
        """Where few rows are unique, the sign that a search for anchors is worth its time."""
        with closing(runs(self.hashes, _LONG_RUN)) as own, closing(runs(earlier, _LONG_RUN)) as old:
            if (begins := copies(own, old) == 1).any():
                begins &= copies(own, own) == 1
        if np.count_nonzero(begins) <= _LONG_RUN:  # as many as one odd row is in
            return None
        return Overlap(np.append(begins, np.repeat(begins[-1], _LONG_RUN - 1)), False)

    @cached_property
    def _copies(self) -> Counts:
        return copies(self.hashes, self.hashes)

    @cached_property
    def _value_copies(self) -> Counts:
        return self._copies if self._values is self.hashes else copies(self._values, self._values)

    @property
    def _never_recurs(self) -> bool:
        return len(self._values) >= CONVINCING and bool(self._value_copies.max() == 1)


def _best_runs(is_shared: Mask, values: Hashes) -> tuple[int, int]:
    """The most rows in one run of shared ones, and the most different values."""
    if np.count_nonzero(is_shared) < CONVINCING:
        return 0, 0
    rows = pl.DataFrame({"is_shared": is_shared, "value": values})
    found = rows.with_columns(run=pl.col("is_shared").rle_id()).filter("is_shared").group_by("run")
    return found.agg(pl.len(), pl.col("value").n_unique()).drop("run").max().row(0)
