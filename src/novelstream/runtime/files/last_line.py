"""Take back the verdict on a last line that proves to have been half written.

A new file that ends without a line end may be finished, or caught in the middle of a write. Its
last line is judged, and the model from just before is kept in case the line goes on.
"""

import hashlib
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from novelstream.runtime.files.finding import key_of
from novelstream.runtime.models import StreamModel
from novelstream.storage.lock import beside

_BLOCK = 1 << 20


class LastLine:
    def __init__(self, model: Path) -> None:
        self._model, self._before = model, beside(model, "before")
        self._folder = self._before.parent
        self._state: Any = None

    def keep_state(self, stream: StreamModel, path: Path) -> None:
        """The model has just been saved, and the file's last line is about to be judged."""
        shutil.copy(self._model, self._before)
        size = path.stat().st_size
        stream.checkpoints["last_line"] = key_of(path, self._folder), size, _checksum(path, size)
        self._state = stream.model.rows + 1, stream.checkpoints.get("feedback")

    def saved(self, stream: StreamModel) -> None:
        """The kept model bears the saved one's time for as long as only that line lies between."""
        if self._state == (stream.model.rows, stream.checkpoints.get("feedback")):
            os.utime(self._before, ns=(self._model.stat().st_mtime_ns,) * 2)
        else:
            self._before.unlink(missing_ok=True)

    def retract(self, stream: StreamModel, inputs: Collection[Path]) -> bool:
        """Put the earlier model back, if the line has gone on and nothing else has happened."""
        name, size, checksum = stream.checkpoints.pop("last_line", ("", 0, b""))
        given = (path for path in inputs if key_of(path, self._folder) == name)
        if not self._before.exists() or not (path := next(given, None)):
            return False
        if self._before.stat().st_mtime_ns != self._model.stat().st_mtime_ns or not path.is_file():
            return False
        with path.open("rb") as file:
            file.seek(size)
            goes_on = file.read(1) not in b"\r\n"
        if not goes_on or _checksum(path, size) != checksum:
            return False
        self._before.replace(self._model)
        return True


def ends_a_line(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read() in b"\r\n"
    return False


def _checksum(path: Path, size: int) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, _BLOCK):
            digest.update(file.read(min(_BLOCK, size - start)))
    return digest.digest()
