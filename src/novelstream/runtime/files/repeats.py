"""Compare a file with the earlier ones before it is read, and say what was found."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from novelstream.arrays import Mask
from novelstream.runtime.files.bookmarks import Bookmark
from novelstream.runtime.files.cursor import FileCursor
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.hashing import Hashes
from novelstream.runtime.files.ledger import Ledger
from novelstream.runtime.files.matching import Match
from novelstream.runtime.files.overlap import NewFile
from novelstream.runtime.files.tally import likeness
from novelstream.wording import counted

_MOST_IN_VAIN = 64  # files that share rows only by chance, as all do where few rows are possible


class HalfWrittenError(Exception):
    """It is too early to tell which of a file's rows are new."""


class Repeats:
    """`open_file` takes a path and its origin. `hash_values` leaves out the column `clock`."""

    def __init__(
        self,
        ledger: Ledger,
        open_file: Callable[[Path, str], FileCursor],
        clock: str,
        hash_values: Callable[[pl.DataFrame], Hashes],
        say: Callable[[str], None],
    ) -> None:
        self._ledger, self._open_file, self._say = ledger, open_file, say
        self._clock, self._hash_values = clock, hash_values

    def find(self, path: Path, origin: str, match: Match | None, is_fresh: bool) -> HashFile | None:
        """The hash of each row that an earlier file had, and 0 for the others. None if none had.

        A file that `is_fresh` may be half written.
        """
        own = match and match.bookmark
        if own and own["done"]:
            return None
        if not (earlier := [each for each in self._ledger.bookmarks() if each is not own]):
            return None
        with closing(HashFile()) as hashes, closing(HashFile()) as values:
            file = self._skim(path, origin, hashes, values if self._clock else hashes)
            judged, doubt = self._compare(file, origin, earlier, is_fresh and not own)
            if doubt and not own and not judged.all():
                self._say(
                    f"{path} shares {doubt}. {'Some' if judged.any() else 'All'} are judged: they "
                    "are undated, too few or too uniform to tell repeats from new rows."
                )
            if not judged.any():
                return None
            if count := int(np.count_nonzero(judged[match.rows if match else 0 :])):
                self._say(f"Passing over {counted(count, 'row')} of {path}, judged before.")
            repeated = HashFile()
            for rows, piece in hashes.pieces():
                repeated.append(piece * judged[rows])
            return repeated

    def _skim(self, path: Path, origin: str, hashes: HashFile, values: HashFile) -> NewFile:
        ends: list[Any] = []
        with closing(self._open_file(path, origin)) as cursor:
            for frame, marks in cursor.skim():
                if self._clock in frame.columns and len(times := frame[self._clock].drop_nulls()):
                    ends = [ends[0] if ends else times[0], times[-1]]
                hashes.append(marks)
                if values is not hashes:
                    values.append(self._hash_values(frame))
        return NewFile(hashes, values, pl.Series(self._clock, ends, strict=False) if ends else None)

    def _compare(
        self, file: NewFile, origin: str, earlier: list[Bookmark], may_be_partial: bool
    ) -> tuple[Mask, str]:
        """The rows that are proven repeats, and words for the first overlap that is in doubt."""
        if may_be_partial and file.is_newest_first:
            raise HalfWrittenError  # its old rows are written last
        judged, doubt, in_vain = np.zeros(len(file.hashes), bool), "", 0
        is_copy = False
        for bookmark in self._likely(file, origin, earlier, judged):
            with closing(self._ledger.open(bookmark)) as hashes:
                overlap = file.overlap(hashes, bookmark["origin"] == origin)
            if overlap and may_be_partial and overlap.rows[-2:].any():
                raise HalfWrittenError  # so far it ends in old rows, and more may be on their way
            if overlap and overlap.is_proven:
                judged |= overlap.rows
                continue
            is_copy |= bool(overlap and overlap.rows.all() and len(hashes) == len(judged))
            if overlap and not doubt and not judged.any():
                rows = counted(int(np.count_nonzero(overlap.rows)), "row")
                doubt = f"{rows} with the earlier {Path(bookmark['path']).name}"
            if (in_vain := in_vain + 1) == _MOST_IN_VAIN:
                break
        # The same rows may be another day's, unless they are known for an export's.
        return judged | (is_copy and judged.any()), doubt

    def _likely(
        self, file: NewFile, origin: str, earlier: list[Bookmark], judged: Mask
    ) -> Iterator[Bookmark]:
        """Those that have any row not yet `judged`, the likeliest first."""

        def ranked(bookmarks: list[Bookmark]) -> list[Bookmark]:
            openers = [partial(self._ledger.open, each) for each in bookmarks]
            alike = zip(bookmarks, likeness(file.hashes, ~judged, openers), strict=True)
            pairs = sorted(alike, key=lambda pair: (pair[0]["origin"] != origin, -pair[1]))
            return [bookmark for bookmark, shared in pairs if shared >= 0]

        waiting = ranked(earlier)
        while waiting and not judged.any():
            yield waiting.pop(0)
        # The last export mostly has all that those before it could add.
        yield from ranked(waiting)
