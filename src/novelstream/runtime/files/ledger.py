"""The hash of each row that was read, in a folder beside the model, with a file for each input.

A bookmark names its file and says how many rows count. Files are synced before the model is saved
and deleted after, so a crash leaves at worst some hashes that nothing refers to.
"""

import secrets
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from novelstream.runtime.files.bookmarks import GONE_REMEMBERED, Bookmark
from novelstream.runtime.files.hash_file import HASH_BYTES, HashFile
from novelstream.storage.atomic import replacing, sync, sync_folder
from novelstream.storage.lock import beside
from novelstream.wording import counted

MOST_FILES = GONE_REMEMBERED
MOST_ROWS = 250_000_000  # in all, though the last two files are kept whatever their length
_ANY_NAME = "[0-9a-f]" * 16


class Ledger:
    """`state` is among the checkpoints of `model`. Without a model, the folder is temporary."""

    def __init__(self, state: dict[str, Any], model: Path | None, say: Callable[[str], None]):
        self._state, self._model, self._say = state, model, say
        self._kept = {_name(each): each for each in state["files"] if each.get("hashes")}
        self._unsynced: set[str] = set()
        self._has_strays = True
        if model:
            self._fetch()

    def bookmarks(self) -> list[Bookmark]:
        """Those whose rows are known, the latest first."""
        lost = [name for name in self._kept if not self._is_whole(name)]
        for name in lost:
            self._drop(name)
        if lost:
            self._say(
                f"{self._folder} lacks the rows of {counted(len(lost), 'earlier file')}, so any "
                "that a new file repeats are judged again. Keep that folder with the model."
            )
        return list(reversed(self._kept.values()))

    def open(self, bookmark: Bookmark) -> HashFile:
        return HashFile((self._folder / _name(bookmark)).open("rb"), bookmark["rows"])

    def write(self, bookmark: Bookmark, latest: HashFile) -> None:
        """`latest` are the hashes of the bookmark's last rows. They are taken out of it."""
        if is_new := not bookmark.get("hashes"):
            bookmark["hashes"] = 1 + secrets.randbits(62)  # no copy of the model picks the same
        name = _name(bookmark)
        self._kept[name] = self._kept.pop(name, bookmark)
        if len(latest):
            self._folder.mkdir(exist_ok=True)
            (path := self._folder / name).touch()
            with closing(HashFile(path.open("r+b"), bookmark["rows"] - len(latest))) as file:
                for _, hashes in latest.pieces():
                    file.append(hashes)
            latest.clear()
            self._unsynced.add(name)
        if is_new:
            self._make_room()

    def flush(self) -> None:
        """The model is about to be saved."""
        for name in self._unsynced:
            with suppress(FileNotFoundError), (self._folder / name).open("r+b") as file:
                sync(file.fileno())
        if self._unsynced and self._folder.exists():
            sync_folder(self._folder)
        self._unsynced.clear()

    def sweep(self) -> None:
        """No saved model needs any more what has been dropped."""
        if self._has_strays:
            for path in self._folder.glob(_ANY_NAME):
                if path.name not in self._kept:
                    path.unlink()
        self._has_strays = False

    @cached_property
    def _folder(self) -> Path:
        if self._model:
            return beside(self._model, "rows")
        self._temporary = TemporaryDirectory(prefix="novelstream-")
        return Path(self._temporary.name)

    def _fetch(self) -> None:
        """A model that was moved or copied may have left its folder beside it, or where it is run.

        It may be a stranger's, so it names no place. Its files are known by their random names.
        """
        if not (lacking := {name for name in self._kept if not self._is_whole(name)}):
            return
        for place in {self._folder.parent, Path.cwd()}:
            for path in place.glob(f".*.rows/{_ANY_NAME}"):
                if path.name in lacking and path.is_file() and not self._is_whole(path.name):
                    self._folder.mkdir(exist_ok=True)
                    with path.open("rb") as old, replacing(self._folder / path.name) as new:
                        shutil.copyfileobj(old, new)

    def _is_whole(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            size = (self._folder / name).stat().st_size
            return bool(size >= self._kept[name]["rows"] * HASH_BYTES)
        return False

    def _make_room(self) -> None:
        *earlier, _ = self._kept
        rows = sum(self._kept[name]["rows"] for name in earlier)
        for name in earlier[:-1]:
            if len(self._kept) <= MOST_FILES and rows <= MOST_ROWS:
                break
            rows -= self._kept[name]["rows"]
            if not self._state.get("is_ledger_full"):
                self._state["is_ledger_full"] = True
                self._say(
                    f"From now on only the rows of the last {MOST_FILES:,} files are remembered, "
                    f"up to {MOST_ROWS:,}. Older ones are judged again if a new file repeats them."
                )
            self._drop(name)
        if not self._model:
            self.sweep()

    def _drop(self, name: str) -> None:
        self._kept.pop(name)["hashes"] = None
        self._has_strays = True


def _name(bookmark: Bookmark) -> str:
    return f"{bookmark['hashes']:016x}"
