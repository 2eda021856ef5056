"""Which files to read next, and from which row, so that no row is skipped or judged twice."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from novelstream.errors import InputError
from novelstream.io.readers import Reader
from novelstream.runtime.files.bookmarks import (
    Bookmark,
    Bookmarks,
    Identity,
    identity,
    signature,
)
from novelstream.runtime.files.cursor import ABANDONED, SETTLED, SUPERSEDED, FileCursor
from novelstream.runtime.files.finding import live_name, rotated_files
from novelstream.runtime.files.hashing import Hashes, hash_rows
from novelstream.runtime.files.matching import Match, Matcher, falls_short
from novelstream.runtime.files.overlap import NewFile
from novelstream.tables.columns import MODELLED, Column
from novelstream.wording import counted

_ROW_NUMBER = re.compile(r"(?i)column_1|unnamed: 0|index|row|#|__index_level_0__")
_MOST_COMPARED = 10_000_000  # rows of a new file, whose hashes are all in memory at once
_CLOCK_SLACK = 2 * 10**9  # nanoseconds; gzip and some file systems round a file's time


def is_pipe(path: Path) -> bool:
    return str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir()))


def _version(status: os.stat_result) -> object:
    return identity(status), signature(status)


@dataclass
class Reading:
    """A file that is open. Its bookmark is settled once it has a row."""

    cursor: FileCursor
    origin: str
    bookmark: Bookmark | None = None
    repeated: list[Bookmark] = field(default_factory=list)  # the files whose rows it has too


class Files:
    """Opens files where the model left them. `state` is kept among its checkpoints.

    `columns` are the model's.
    """

    def __init__(
        self,
        state: dict[str, Any],
        folder: Path,
        open_reader: Callable[..., Reader],
        follow: bool,
        say: Callable[[str], None],
        columns: Sequence[Column],
    ) -> None:
        self.bookmarks = Bookmarks(state["files"], folder)
        self.open: dict[Identity, Reading] = {}
        self._columns = state["numbers"], state["texts"]
        self._matcher = Matcher(self.bookmarks, partial(self._cursor, follow=False), self._columns)
        self._open_reader = open_reader
        self._follow, self._say = follow, say
        self._clock = next((each.name for each in columns if each.kind == "time"), "")
        # Each export may number its rows afresh.
        unmodelled = (each.name for each in columns if each.kind not in (*MODELLED, "time"))
        self._numbering = [*filter(_ROW_NUMBER.fullmatch, unmodelled)]
        self._passed: dict[Path, object] = {}  # not worth another look until they change
        self._deferred: dict[Path, object] = {}  # or until another file is closed
        self._wanted: set[Path] = set()

    def look(self, listings: list[list[Path]]) -> Iterator[Reading | Path]:
        """Each file with rows to judge, and each pipe, in order. Finish one before the next."""
        self._wanted = {path.absolute() for paths in listings for path in paths}
        rotated, before = cache(rotated_files), dict(self.open)
        for key, reading in before.items():  # first those that have been moved or deleted
            if key not in self.open:
                continue
            with suppress(OSError):
                if identity(reading.cursor.path.stat()) == key:
                    continue
            reading.cursor.patience = min(reading.cursor.patience, SETTLED)
            yield from self._resume(reading)
        for paths in listings:
            for path in paths:
                if is_pipe(path):
                    yield path
                    continue
                origin = self.bookmarks.key(path)
                if last := self.bookmarks.latest(origin):
                    yield from self._rotated(last, rotated(path.parent).get(path.name, []), path)
                if path.exists() or not (last or self._follow):
                    patience = ABANDONED if path is paths[-1] else SUPERSEDED
                    yield from self._visit(path, origin, patience)

    def begin(self, path: Path, rows: int) -> None:
        """Count a file's first rows as read, for the warm-up."""
        origin = self.bookmarks.key(path)
        reading = Reading(self._cursor(path, origin), origin, {"path": origin, "origin": origin})
        while not reading.cursor.skip_to(rows) and not reading.cursor.ending:
            reading.cursor.patience = 0  # the warm-up took the file's end for its real end
        self.open[identity(reading.cursor.status)] = reading
        self.record(reading)

    def knows(self, path: Path) -> bool:
        known = self.bookmarks.latest(self.bookmarks.key(path))
        return bool(known or (path.is_file() and self.bookmarks.of(path.stat())))

    def record(self, reading: Reading, done: bool = False) -> None:
        if reading.bookmark is not None and reading.cursor.rows:
            self.bookmarks.record(reading.bookmark, reading.cursor, done)

    def close(self, reading: Reading, done: bool = False) -> None:
        for earlier in reading.repeated if done else ():
            earlier["outdated"] = True
        self.record(reading, done)
        reading.cursor.close()
        self.open.pop(identity(reading.cursor.status), None)
        if reading.bookmark:
            self._deferred.clear()

    def pass_over(self, cursor: FileCursor) -> None:
        self._passed[cursor.path] = _version(cursor.status)

    def _rotated(self, last: Bookmark, relatives: list[Path], path: Path) -> Iterator[Reading]:
        """The rest of the file that was at `path`, and any that came and went since."""
        home, caught_up = self.bookmarks.home(last), False
        if home and home.name != path.name and all(home.name != each.name for each in relatives):
            relatives = [home, *relatives]
        has_rotated = last["path"] != last["origin"]
        for relative in relatives:
            with suppress(FileNotFoundError):  # rotation goes on meanwhile
                status = relative.stat()
                age = last["signature"][1] - status.st_mtime_ns
                is_recent = age <= _CLOCK_SLACK
                # The last file read may have been deleted since. Then only names and times tell.
                is_rotated = has_rotated or (not home and relative.name.startswith(path.name))
                is_successor = caught_up or (is_rotated and age < 0 < last["signature"][1])
                if stat.S_ISREG(status.st_mode) and (is_recent or self.bookmarks.of(status)):
                    yield from self._visit(relative, last["origin"], SETTLED, not is_successor)
                    caught_up |= self.bookmarks.of(status) is last

    def _visit(
        self, path: Path, origin: str, patience: int, only_known: bool = False
    ) -> Iterator[Reading]:
        reading = None
        with self._unless_moved():
            reading = self._open(path, origin)
        if reading:
            if self._follow:
                reading.cursor.patience = patience
            yield from self._resume(reading, only_known)

    def _open(self, path: Path, origin: str) -> Reading | None:
        try:
            status = path.stat()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if not (reading := self.open.get(identity(status))):
            passed = _version(status) in (self._passed.get(path), self._deferred.get(path))
            if not status.st_size or passed or self.bookmarks.untouched(path, status):
                return None
            reading = Reading(self._cursor(path, origin), origin)
            self.open[identity(reading.cursor.status)] = reading
            last, is_current = self.bookmarks.latest(origin), self.bookmarks.key(path) == origin
            if is_current and last and last["path"] != origin:
                reading.cursor.patience = ABANDONED  # it has been rotated, so it is a live log
        return reading

    def _resume(self, reading: Reading, only_known: bool = False) -> Iterator[Reading]:
        if reading.bookmark is None:
            is_wanted, has_rows = False, len(reading.cursor.peek())
            with self._unless_moved():
                is_wanted = self._place(reading, only_known) if has_rows else not only_known
            if not is_wanted:
                return self.close(reading)
        yield reading

    @contextmanager
    def _unless_moved(self) -> Iterator[None]:
        """A followed file may be rotated at any moment. The next look finds it again."""
        try:
            yield
        except InputError as error:
            if not (self._follow and isinstance(error.__cause__, FileNotFoundError)):
                raise

    def _place(self, reading: Reading, only_known: bool) -> bool:
        """Move the cursor past the rows that were judged. False if none of the file is to be."""
        cursor, key = reading.cursor, self.bookmarks.key(reading.cursor.path)
        alike = self.bookmarks.alike(cursor)
        best = self._matcher.best(cursor, alike, reading.origin)
        is_fresh = time.time() - cursor.status.st_mtime < SETTLED
        is_copy = best and best.original and self._is_read_anyway(best.original, cursor)
        is_part = any(falls_short(cursor, each, is_fresh and self._follow) for each in alike)
        if is_copy or (not best and (only_known or is_part)):
            if is_copy or not is_fresh:
                self._deferred[cursor.path] = _version(cursor.status)
            if not only_known and not self._follow:
                self._say(f"{cursor.path} is left out, as a copy of rows that are read elsewhere.")
            return False
        if (judged := self._judged_elsewhere(reading, best, is_fresh and self._follow)) is None:
            return False
        if cursor.rows != (rows := best.rows if best else 0):
            cursor.close()
            again = reading.cursor = self._cursor(cursor.path, reading.origin)
            again.patience = cursor.patience
            if identity(again.status) != identity(cursor.status):  # rotated this very moment
                self.open.pop(identity(cursor.status))
                return False
            if not again.skip_to(rows) or (best and best.digest != again.digest):
                return False
        reading.bookmark = self._take_over(reading, best, key) if best else None
        reading.cursor.expect_repeats(best.repeats if best else [], judged)
        if not best:
            reading.bookmark = {"path": key, "origin": reading.origin}
            if self.bookmarks.latest(key) and not reading.repeated:
                self._say(f"{cursor.path} is a new file, so it is read from its top.")
            if cursor.tail.began_in_mid_line:
                self._say(f"{cursor.path} begins with the rest of a line, which is left out.")
        return True

    def _judged_elsewhere(
        self, reading: Reading, match: Match | None, may_be_partial: bool
    ) -> Hashes | None:
        """The hash of each row that an earlier file had, and 0 for the others. None: look later."""
        path, own = reading.cursor.path, match and match.bookmark
        earlier = [pair for pair in self.bookmarks.sketches() if pair[0] is not own]
        if not earlier or (own and own["done"]):
            return np.empty(0, np.uint64)
        file = self._skim(path, reading.origin)
        if may_be_partial and not own and file.is_newest_first:
            return None  # its old rows are written last
        judged, doubts = np.zeros_like(file.hashes), []
        for bookmark, blocks in earlier:
            if not (overlap := file.overlap(blocks, bookmark["origin"] == reading.origin)):
                continue
            if may_be_partial and not own and len(judged) - overlap.rows[-1] <= blocks.size + 1:
                return None  # so far it ends in old rows, and more may be on their way
            name = Path(bookmark["path"]).name
            if not overlap.is_proven:
                doubts.append((overlap.rows, name))
                continue
            if not (overlap.is_complete or reading.repeated):
                self._say(
                    f"{path}: the rows of the earlier {name} are remembered only in blocks of "
                    f"{blocks.size:,}. Where a block has changed, they are judged again."
                )
            judged[overlap.rows] = file.hashes[overlap.rows]
            reading.repeated.append(bookmark)
        if count := np.count_nonzero(judged[match.rows if match else 0 :]):
            self._say(f"Passing over {counted(int(count), 'row')} of {path}, judged before.")
        for rows, name in doubts[:1] if not (own or reading.repeated) else ():
            self._say(
                f"{path} shares {counted(len(rows), 'row')} with the earlier {name}. All are "
                "judged: they are undated, too few or too uniform to tell repeats from new rows."
            )
        return judged if reading.repeated else judged[:0].copy()

    def _skim(self, path: Path, origin: str) -> NewFile:
        hash_values = self._hashing(self._clock, *self._numbering)
        hashes, values = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
        ends: list[Any] = []
        with closing(self._cursor(path, origin, follow=False)) as cursor:
            for frame, part in cursor.skim():
                if cursor.rows >= _MOST_COMPARED:
                    self._say(f"{path}: only {cursor.rows:,} rows are compared with earlier files.")
                    break
                if self._clock in frame.columns and len(times := frame[self._clock].drop_nulls()):
                    ends = [ends[0] if ends else times[0], times[-1]]
                hashes.append(part)
                values.append(hash_values(frame) if self._clock else part)
        dates = pl.Series(self._clock, ends, strict=False) if ends else None
        return NewFile(np.concatenate(hashes), np.concatenate(values), dates)

    def _take_over(self, reading: Reading, match: Match, key: str) -> Bookmark:
        cursor, bookmark = reading.cursor, match.bookmark
        # A file that has grown is being written, unless its writer just ends no last line.
        grew = bookmark["path"] == key and cursor.status.st_size > bookmark["signature"][0] > 0
        if grew and not (self._follow or (match.is_whole and bookmark.get("settled"))):
            cursor.patience = ABANDONED
        self._say(f"Going on after the first {match.rows:,} rows of {cursor.path}.")
        if match.original:
            return {"path": key, "origin": key}
        for other in [each for each in self.open.values() if each.bookmark is bookmark]:
            self.close(other)  # deleted, now that this file has taken its place
        bookmark["path"] = key
        return bookmark

    def _is_read_anyway(self, original: Path, copy: FileCursor) -> bool:
        status = original.stat()
        is_read = original.absolute() in self._wanted or identity(status) in self.open
        return is_read and status.st_size >= copy.status.st_size

    def _hashing(self, *left_out: str) -> Callable[..., Hashes]:
        numbers, texts = ([name for name in part if name not in left_out] for part in self._columns)
        return partial(hash_rows, numbers=numbers, texts=texts)

    def _cursor(self, path: Path, origin: str, follow: bool | None = None) -> FileCursor:
        numbers, texts = self._columns
        live = str(Path(origin).with_name(live_name(path.name)))
        earlier = self.bookmarks.latest(origin) or self.bookmarks.latest(live) or {}
        return FileCursor(
            path,
            self._open_reader,
            self._hashing(),
            self._hashing(*self._numbering) if self._numbering else None,
            self._follow if follow is None else follow,
            names=[*numbers, *texts],
            header=earlier.get("header"),
        )
