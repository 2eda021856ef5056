"""One pass over one input, which knows at each row how to recognise the rows so far."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from novelstream.errors import InputError
from novelstream.io.readers import Reader
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.hashing import Hashes
from novelstream.runtime.files.tail import LeftOpenError, Pausable, Tail

# Seconds without a write, after which a file's end is taken for its real end.
SETTLED = 2  # for one that has been rotated, or can be read only whole
SUPERSEDED = 60  # for one that later files follow
ABANDONED = 3600  # for a log that is still current


class Cursor:
    """The rows of a pipe, which has no place to go back to."""

    def __init__(self, path: Path, reader: Reader) -> None:
        self.path, self.reader = path, reader
        self.is_checked = False
        self.ending: Exception | None = None  # why no more rows will come
        self._frames: Any = iter(reader)
        self._waiting = pl.DataFrame()

    def peek(self) -> pl.DataFrame:
        """The next rows. There are none at the end, or while a followed file is silent."""
        while self._waiting.is_empty() and not self.ending:
            try:
                if (frame := next(self._frames)) is None:
                    break
            except (StopIteration, LeftOpenError, InputError) as ending:
                self.ending = ending
            else:
                self._take(frame)
        return self._waiting

    def advance(self, count: int) -> None:
        """Count that many of the next rows as judged."""
        self._waiting = self._waiting[count:]

    @property
    def may_be_cut_off(self) -> bool:
        """Whether the last of the next rows may be a line that is still being written."""
        return False

    def close(self) -> None:
        """Let go of the input."""

    def _take(self, frame: pl.DataFrame) -> None:
        self._waiting = frame


class FileCursor(Cursor):
    """Keeps a running digest of a file's rows.

    Rows that only the end of the bytes completed are provisional: a last line without its line
    end or, if the reader `assembles` rows, every flow or thread still open. If the file grows,
    they come again, perhaps changed, and those that are unchanged are passed over.

    Rows are found in other files by their marks: those of `hash_anywhere`, or else `hash_rows`.
    """

    def __init__(
        self,
        path: Path,
        open_reader: Callable[..., Reader],
        hash_rows: Callable[[pl.DataFrame], Hashes],
        hash_anywhere: Callable[[pl.DataFrame], Hashes] | None,
        follow: bool,
        **tail: Any,
    ) -> None:
        def open_source(name: str, _: object) -> Tail:
            self.tail = Tail(name, self._at_end, **tail)
            self.status = self.tail.status()
            return self.tail

        super().__init__(path, open_reader(path, open_source=open_source))
        self._hash_rows, self._hash_anywhere, self._follow = hash_rows, hash_anywhere, follow
        self._report, self.reader.on_broken_line = self.reader.on_broken_line, self._on_broken_line
        if follow:
            self._frames = Pausable(self._frames)
        self.patience = ABANDONED if follow else 0
        self.rows = self.digest = 0
        self.milestones: list[int] = []  # the digests after 1, 2, 4... rows
        self.settled: tuple[int, int] | None = None  # rows and digest, without the provisional
        self.provisional: list[int] = []
        self.repeats: Counter[int] = Counter()  # provisional rows of an earlier pass
        self.unrecorded = HashFile()  # the marks of the latest rows, until the ledger takes them
        self._judged, self._marks = HashFile(), np.empty(0, np.uint64)
        self.left_open = self._is_skipping = False
        self._hashes, self._fresh = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._written = min(self.status.st_mtime, time.time())

    def close(self) -> None:
        if self._follow:
            self._frames.close()
        for file in (self.tail, self.unrecorded, self._judged):
            file.close()

    def first_digest(self) -> int | None:
        return int(self._hashes[0]) if len(self.peek()) else None

    def skip_to(self, rows: int) -> bool:
        """Pass over rows. False if the file has too few."""
        self._is_skipping = True
        while self.rows < rows and len(frame := self.peek()):
            self.advance(min(len(frame), rows - self.rows))
        self._is_skipping = False
        return self.rows == rows

    def skim(self) -> Iterator[tuple[pl.DataFrame, Hashes]]:
        """Pass over all the rows."""
        self._is_skipping = True
        while len(frame := self.peek()):
            yield frame, self._marks
            self.advance(len(frame))
            self.unrecorded.clear()

    def expect_repeats(self, provisional: list[int], judged: HashFile | None) -> None:
        """`judged` has, in its place, the hash of each row that was judged in another file."""
        self.repeats = Counter(provisional)
        if judged is not None:
            self._judged.close()
            self._judged = judged
        if len(self._hashes):
            self._drop_repeats()

    @property
    def is_at_unfinished_line(self) -> bool:
        return self.tail.ended and self.tail.in_mid_line and not self.reader.assembles

    @property
    def may_be_cut_off(self) -> bool:
        is_recent = time.time() - self._written < ABANDONED and not self._follow
        return self.is_at_unfinished_line and is_recent and self.rows > 0 and not self.tail.zipped

    def advance(self, count: int) -> None:
        super().advance(count)
        end = self._fresh[count] if count < len(self._fresh) else len(self._hashes)
        hashes, repeated = self._hashes[:end], np.delete(self._hashes[:end], self._fresh[:count])
        self._hashes, self._fresh = self._hashes[end:], self._fresh[count:] - end
        if not end:
            return
        assembles = self.reader.assembles
        self.repeats = self.repeats - Counter(repeated.tolist()) if assembles else Counter()
        weights = 2 * np.arange(self.rows, self.rows + end, dtype=np.uint64) + np.uint64(1)
        digests = np.cumsum(hashes * weights) + np.uint64(self.digest)
        while (milestone := (1 << len(self.milestones)) - self.rows) <= end:
            self.milestones.append(int(digests[milestone - 1]))
        if self.is_at_unfinished_line:
            self.settled = self.rows + int(end) - 1, int(digests[-2]) if end > 1 else self.digest
            self.provisional = [int(hashes[-1])]
        elif self.tail.ended and assembles:
            self.settled = self.settled or (self.rows, self.digest)
            self.provisional += hashes.tolist()
        self.rows, self.digest = self.rows + int(end), int(digests[-1])
        self.unrecorded.append(self._marks[:end])
        self._marks = self._marks[end:]

    def _take(self, frame: pl.DataFrame) -> None:
        super()._take(frame)
        self._hashes, self._fresh = self._hash_rows(frame), np.arange(len(frame))
        self._marks = self._hash_anywhere(frame) if self._hash_anywhere else self._hashes
        if self.repeats or self.rows < len(self._judged):
            self._drop_repeats()

    def _drop_repeats(self) -> None:
        left, fresh = self.repeats.copy(), np.ones(len(self._hashes), bool)
        candidates = self._hashes if self.reader.assembles else self._hashes[:1]
        for place, value in enumerate(candidates.tolist() if left else ()):
            fresh[place], left[value] = left[value] <= 0, left[value] - 1
        judged = self._judged[self.rows : self.rows + len(fresh)]
        fresh[: len(judged)] &= judged != self._marks[: len(judged)]
        self._waiting, self._fresh = self._waiting.filter(fresh), np.flatnonzero(fresh)
        self.advance(0)

    def _on_broken_line(self, error: InputError) -> None:
        if self.is_at_unfinished_line:
            raise error
        if not self._is_skipping:  # or else an earlier pass has reported it
            self._report(error)

    def _at_end(self) -> bool:
        before, self.status = self.status, self.tail.status()
        if self.status.st_size != before.st_size:
            self._written = time.time()
            self.patience = self.patience or ABANDONED  # somebody is writing it this very moment
            return False
        has_lines = self.rows or (self.tail.header and self.tail.in_mid_line)
        streams = has_lines and not self.tail.zipped
        patience = self.patience if streams else min(self.patience, SETTLED)
        if time.time() - self._written >= patience:
            return True
        if self._follow:
            self._frames.pause()
            return False
        self.left_open = bool(streams and self.tail.in_mid_line and not self.reader.assembles)
        if self.left_open:
            raise LeftOpenError
        return True
