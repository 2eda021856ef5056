"""Which files to read next, and from which row, so that no row is skipped or judged twice."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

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
from novelstream.runtime.files.ledger import Ledger
from novelstream.runtime.files.matching import Match, Matcher, falls_short
from novelstream.runtime.files.repeats import HalfWrittenError, Repeats
from novelstream.tables.columns import MODELLED, Column

_ROW_NUMBER = re.compile(r"(?i)column_1|unnamed: 0|index|row|#|__index_level_0__")
_BUFFER = 4096  # bytes; a writer that holds back its output lets go of a multiple at a time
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
    is_put_off: bool = False  # its last line waits for the end of the run


class Files:
    """Opens files where the model left them. `state` is kept among its checkpoints.

    `model` is where it is saved, or None. `columns` are the model's.
    """

    def __init__(
        self,
        state: dict[str, Any],
        model: Path | None,
        open_reader: Callable[..., Reader],
        follow: bool,
        say: Callable[[str], None],
        columns: Sequence[Column],
    ) -> None:
        self.bookmarks = Bookmarks(state["files"], model.resolve().parent if model else Path.cwd())
        self.ledger = Ledger(state, model, say)
        self.open: dict[Identity, Reading] = {}
        self._columns = state["numbers"], state["texts"]
        self._open_reader = open_reader
        self._follow, self._say, self._is_saved = follow, say, bool(model)
        clock = next((each.name for each in columns if each.kind == "time"), "")
        # Each export may number its rows afresh.
        unmodelled = (each.name for each in columns if each.kind not in (*MODELLED, "time"))
        self._numbering = [*filter(_ROW_NUMBER.fullmatch, unmodelled)]
        open_file = partial(self._cursor, follow=False)
        hash_values = self._hashing(clock, *self._numbering)
        self._matcher = Matcher(self.bookmarks, open_file, self._columns)
        self._repeats = Repeats(self.ledger, open_file, clock, hash_values, say)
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
            self.ledger.write(reading.bookmark, reading.cursor.unrecorded)

    def close(self, reading: Reading, done: bool = False) -> None:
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
        # A model may be a stranger's: a file that only it names must be near, and have its rows.
        is_near = home and home.parent == path.resolve().parent
        names = {each.name for each in (path, *relatives)}
        renamed = [home] if home and is_near and home.name not in names else []
        has_rotated = last["path"] != last["origin"]
        for relative in (*renamed, *relatives):
            with suppress(FileNotFoundError):  # rotation goes on meanwhile
                status = relative.stat()
                age = last["signature"][1] - status.st_mtime_ns
                is_recent = age <= _CLOCK_SLACK
                # The last file read may have been deleted since. Then only names and times tell.
                is_rotated = has_rotated or (not home and relative.name.startswith(path.name))
                is_successor = caught_up or (is_rotated and age < 0 < last["signature"][1])
                if stat.S_ISREG(status.st_mode) and (is_recent or self.bookmarks.of(status)):
                    only_known = not is_successor or relative in renamed
                    yield from self._visit(relative, last["origin"], SETTLED, only_known)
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
            if self._is_saved and not status.st_size % _BUFFER:
                reading.cursor.patience = ABANDONED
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
        try:
            judged = self._repeats.find(
                cursor.path, reading.origin, best, is_fresh and self._follow
            )
        except HalfWrittenError:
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
            if (last := self.bookmarks.latest(key)) and not judged:
                why = "" if last.get("hashes") else " The rows of the last one are not remembered."
                self._say(f"{cursor.path} is a new file, so it is read from its top.{why}")
            if cursor.tail.began_in_mid_line:
                self._say(f"{cursor.path} begins with the rest of a line, which is left out.")
        return True

    def _take_over(self, reading: Reading, match: Match, key: str) -> Bookmark:
        cursor, bookmark = reading.cursor, match.bookmark
        # A file that has grown is being written, unless its writer just ends no last line.
        grew = bookmark["path"] == key and cursor.status.st_size > bookmark["signature"][0] > 0
        if grew and not (self._follow or (match.is_whole and bookmark.get("settled"))):
            cursor.patience = ABANDONED
        self._say(f"Going on after the first {match.rows:,} rows of {cursor.path}.")
        if not (match.is_whole or cursor.reader.assembles):
            self._say(
                f"The next line of {cursor.path} has changed since it was judged, when it had no "
                "end yet. That verdict can no longer be taken back, so the line is a further row."
            )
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
