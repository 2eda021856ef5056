"""A number for each row of an input, kept on disk so that memory does not grow with the input."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from novelstream.arrays import Integers
from novelstream.runtime.files.hashing import Hashes

HASH_BYTES = 8
PIECE = 1 << 16  # hashes in memory at once
_STORED = np.dtype("<u8")


class HashFile:
    """The first `rows` hashes in `file`. Without one, it is temporary and begins empty."""

    def __init__(self, file: IO[bytes] | None = None, rows: int = 0) -> None:
        self._file = file or SpooledTemporaryFile(PIECE * HASH_BYTES)  # noqa: SIM115
        self._rows = rows

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: slice) -> Hashes:
        start, stop, _ = rows.indices(self._rows)
        self._file.seek(start * HASH_BYTES)
        data = self._file.read(max(stop - start, 0) * HASH_BYTES)
        return np.frombuffer(data, _STORED).astype(np.uint64)

    def take(self, places: Integers) -> Hashes:
        """The places are to lie close together."""
        first = int(places.min())
        return self[first : places.max() + 1][places - first]

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[slice, Hashes]]:
        stop = self._rows if stop is None else stop
        for first in range(start, stop, PIECE):
            rows = slice(first, min(first + PIECE, stop))
            yield rows, self[rows]

    def part(self, step: int, start: int = 0, stop: int | None = None) -> "HashFile":
        """A temporary copy of these rows, backwards if `step` is -1."""
        part, stop = HashFile(), self._rows if stop is None else stop
        for first in range(start, stop, PIECE)[::step]:
            part.append(self[first : min(first + PIECE, stop)][::step])
        return part

    def append(self, hashes: Hashes) -> None:
        self._file.seek(self._rows * HASH_BYTES)
        self._file.write(hashes.astype(_STORED).tobytes())
        self._rows += len(hashes)

    def clear(self) -> None:
        self._file.truncate(0)
        self._rows = 0

    def close(self) -> None:
        self._file.close()
