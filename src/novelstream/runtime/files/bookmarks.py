"""How far a model has got in each file. A file is known by its rows, whatever it is called now."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from novelstream.runtime.files.cursor import FileCursor
from novelstream.runtime.files.finding import key_of

GONE_REMEMBERED = 1000  # files; those that are still in place are never forgotten
# Plain values: path, origin (the path before any rotation), identity, signature, done, header,
# and those of a `FileCursor`. One from format 1 has `ends` in place of `milestones`.
# `hashes` names its file in the `Ledger`, and is None once that has been dropped.
Bookmark = dict[str, Any]
Identity = tuple[int, int]


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def signature(status: os.stat_result) -> tuple[int, int, int]:
    """Different after a write. Only the last part is different after a rename."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Bookmarks:
    """`saved` is changed in place. Paths are kept relative to `folder`."""

    def __init__(self, saved: list[Bookmark], folder: Path) -> None:
        self._saved, self._folder = saved, folder
        self._tidied = len(saved) - GONE_REMEMBERED
        self._headers: dict[bytes, bytes] = {}  # equal ones are stored once if they are one object
        self._index()

    def key(self, path: Path) -> str:
        return key_of(path, self._folder)

    def path_of(self, bookmark: Bookmark) -> Path:
        return Path(os.path.normpath(self._folder / bookmark["path"]))

    def latest(self, origin: str) -> Bookmark | None:
        """Of the newest file that has been written under this name."""
        return self._by_origin.get(origin)

    def of(self, status: os.stat_result) -> Bookmark | None:
        return self._by_identity.get(identity(status))

    def untouched(self, path: Path, status: os.stat_result) -> Bookmark | None:
        """The bookmark of a file that has been read to its end, and at most renamed since."""
        if not (bookmark := self.of(status)) or not bookmark["done"]:
            return None
        if (before := bookmark["signature"]) != (now := signature(status)):
            if before[:2] != now[:2] or bookmark["path"] == self.key(path):
                return None
            bookmark.update(path=self.key(path), signature=now)
        return bookmark

    def alike(self, cursor: FileCursor) -> list[Bookmark]:
        """Those that the file may continue, to judge by its first row."""
        found, own = self._by_start[cursor.first_digest()], self.of(cursor.status)
        return [*found, *([own] if own and all(own is not each for each in found) else [])]

    def unconverted(self) -> list[Bookmark]:
        return [bookmark for bookmark in self._by_start[-1] if "ends" in bookmark]

    def home(self, bookmark: Bookmark) -> Path | None:
        """Where the very file is now, if it has stayed in its folder."""
        path = self.path_of(bookmark)
        with suppress(OSError):
            if path.is_file() and identity(path.stat()) == bookmark["identity"]:
                return path
            with os.scandir(path.parent) as entries:
                same = (e for e in entries if e.inode() == bookmark["identity"][1] and e.is_file())
                return next(map(Path, same), None)
        return None

    def record(self, bookmark: Bookmark, cursor: FileCursor, done: bool = False) -> None:
        """Note the cursor's place, for the model's next save."""
        if (is_new := "milestones" not in bookmark) and bookmark.pop("ends", None) is None:
            self._saved.append(bookmark)
        bookmark.update(
            identity=identity(cursor.status),
            signature=signature(cursor.status),
            done=done,
            header=self._headers.setdefault(cursor.tail.header, cursor.tail.header),
            rows=cursor.rows,
            digest=cursor.digest,
            milestones=list(cursor.milestones),
            settled=cursor.settled,
            provisional=list(cursor.provisional),
            repeats=[] if done else list(cursor.repeats.elements()),
        )
        self._by_identity[bookmark["identity"]] = bookmark
        if is_new:
            self._add(bookmark)
            if len(self._saved) > self._tidied + 2 * GONE_REMEMBERED:
                self._forget()

    def _forget(self) -> None:
        def is_gone(each: Bookmark) -> bool:
            return (
                self._by_identity[each["identity"]] is not each or not self.path_of(each).exists()
            )

        gone = [id(bookmark) for bookmark in self._saved if is_gone(bookmark)]
        dropped = set(gone[:-GONE_REMEMBERED])
        self._saved[:] = [bookmark for bookmark in self._saved if id(bookmark) not in dropped]
        self._tidied = len(self._saved) - GONE_REMEMBERED
        self._index()

    def _index(self) -> None:
        self._by_identity: dict[Identity, Bookmark] = {}
        self._by_origin: dict[str, Bookmark] = {}
        self._by_start: dict[int | None, list[Bookmark]] = defaultdict(list)
        for bookmark in self._saved:
            self._add(bookmark)

    def _add(self, bookmark: Bookmark) -> None:
        self._by_identity[bookmark["identity"]] = self._by_origin[bookmark["origin"]] = bookmark
        self._by_start[bookmark.get("milestones", [-1])[0]].append(bookmark)
