"""The first few labelled rows of each class, which stand for it when it is absent."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

import numpy as np

from novelstream.arrays import Integers
from novelstream.core.groups import SAMPLE
from novelstream.storage.state import Stored
from novelstream.tables.rows import Rows

_MANY_CLASSES = 100  # later ones get smaller portraits
_SMALLER = SAMPLE // 6


class Portraits(Stored, tag="core.portraits"):
    """The classes' rows are kept together, since each call may add to many and few are read."""

    parts: list[tuple[Rows, Annotated[Integers, None]]]  # with each row's class, in order
    transient = ("_sizes",)

    def __init__(self) -> None:
        self.parts = []
        self.restore()

    def invariants(self) -> dict[str, bool]:
        return {"parts": all(len(rows) == len(codes) for rows, codes in self.parts)}

    def restore(self) -> None:
        self._sizes = Counter(code for _, codes in self.parts for code in codes.tolist())

    def add(self, rows: Rows, codes: Integers) -> None:
        """Keeps the rows whose classes still have room. Code -1 is no class."""
        sizes, parts, places = self._sizes, self.parts, []
        for place, code in enumerate(codes.tolist()):
            if sizes[code] < (SAMPLE if code < _MANY_CLASSES else _SMALLER) and code >= 0:
                sizes[code] += 1
                places.append(place)
        if places:
            parts.append((rows[np.array(places)], codes[places]))
        # Joining parts of like size keeps them few, and copies each row only a few times.
        while len(parts) > 1 and len(parts[-2][1]) <= 2 * len(parts[-1][1]):
            (older, theirs), (newer, ours) = parts[-2:]
            parts[-2:] = [(Rows.stack([older, newer]), np.concatenate([theirs, ours]))]

    def of(self, code: int) -> Rows | None:
        found = [rows[np.flatnonzero(codes == code)] for rows, codes in self.parts if code in codes]
        return Rows.stack(found) if found else None

    def keep_only(self, classes: Iterable[int]) -> dict[int, Rows]:
        """Returns the portraits of the other classes."""
        others = list(self._sizes.keys() - set(classes))
        dropped = {code: rows for code in others if (rows := self.of(code))}
        if dropped:
            parts, self.parts = self.parts, []
            for rows, codes in parts:
                if len(kept := np.flatnonzero(~np.isin(codes, others))):
                    self.parts.append((rows[kept], codes[kept]))
            self.restore()
        return dropped
