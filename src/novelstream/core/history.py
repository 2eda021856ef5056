"""The latest rows and what was said of them, kept so that they can be taught and shown."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Mask, among
from novelstream.storage.state import Stored
from novelstream.tables.rows import Rows
from novelstream.tables.values import to_key

WINDOW = 12_000  # rows that can always be taught
_SMALL = 64  # blocks of fewer rows are joined, so that a row at a time costs no more memory


@dataclass(slots=True)
class Block(Stored, tag="core.block"):
    """Rows with their verdicts on arrival, laid out as in a `Judgement`."""

    rows: Annotated[Rows, "rows"]
    answers: Annotated[Integers, "rows", 3]
    scores: Annotated[Floats, "rows", 3]

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, places: slice | Integers) -> "Block":
        return Block(self.rows[places], self.answers[places], self.scores[places])

    @staticmethod
    def stack(parts: Sequence["Block"]) -> "Block":
        return Block(
            Rows.stack([part.rows for part in parts]),
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )


class History(Stored, tag="core.history"):
    count: int
    starts: Annotated[list[int], "blocks"]
    blocks: Annotated[list[Block], "blocks"]
    joined: int
    kept: Annotated[Block | None, "kept"]  # older rows that somebody may still answer
    kept_rows: Annotated[Integers, "kept"]

    def __init__(self) -> None:
        self.count = 0
        self.starts = []
        self.blocks = []
        self.joined = 0  # blocks from this one on may be small
        self.kept, self.kept_rows = None, np.empty(0, np.int64)

    @property
    def oldest(self) -> int:
        """The first row of the window."""
        return max(self.count - WINDOW, 0)

    def append(self, block: Block) -> None:
        self.starts.append(self.count)
        self.blocks.append(block)
        self.count += len(block.answers)
        if self.count - self.starts[self.joined] >= _SMALL:
            if len(self.blocks) > self.joined + 1:
                self.blocks[self.joined :] = [Block.stack(self.blocks[self.joined :])]
                del self.starts[self.joined + 1 :]
            self.joined += 1

    def trim(self, wanted: Callable[[], Integers]) -> None:
        """Drop what has left the window, except the sorted rows that `wanted` lists."""
        if self.starts[0] > self.count - WINDOW - 1000:  # a thousand rows at a time is cheaper
            return
        stale = bisect_right(self.starts, self.count - WINDOW) - 1
        if stale > 0:
            rows = wanted()
            rows = rows[(rows < self.starts[stale]) & self.holds(rows)]
            self.kept, self.kept_rows = Block.stack([self.take(rows)]) if len(rows) else None, rows
            del self.starts[:stale], self.blocks[:stale]
            self.joined -= stale

    def keep(self, rows: Integers, block: Block) -> None:
        """In place of the older rows that it has kept, takes those among these sorted ones."""
        older = np.flatnonzero(rows < (self.starts[0] if self.starts else 0))
        self.kept, self.kept_rows = block[older] if len(older) else None, rows[older]

    def span(self, start: int, stop: int) -> Block:
        """Consecutive rows, of which there is at least one, within the window."""
        parts = [block[part] for block, part in self._parts(start, stop)]
        return parts[0] if len(parts) == 1 else Block.stack(parts)

    def verdicts(self, start: int, stop: int) -> tuple[Integers, Floats]:
        """The answers and scores of consecutive rows within the window, if there are any."""
        parts = self._parts(start, stop)
        answers = [np.empty((0, 3), np.int64), *(block.answers[part] for block, part in parts)]
        scores = [np.empty((0, 3)), *(block.scores[part] for block, part in parts)]
        return np.concatenate(answers), np.concatenate(scores)

    def _parts(self, start: int, stop: int) -> list[tuple[Block, slice]]:
        starts = self.starts
        return [
            (self.blocks[place], slice(max(start - starts[place], 0), stop - starts[place]))
            for place in range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        ]

    def take(self, rows: Integers) -> Block:
        """Remembered rows, of which there is at least one, in the order given."""
        if (first := rows.item(0)) >= self.starts[0] and _are_consecutive(rows):
            return self.span(first, first + len(rows))
        order = rows.argsort(kind="stable")
        ordered = rows[order]
        numbers, parts = ordered.tolist(), []
        if (done := bisect_left(numbers, self.starts[0])) and self.kept:
            parts.append(self.kept[self.kept_rows.searchsorted(ordered[:done])])
        while done < len(numbers):
            home = bisect_right(self.starts, numbers[done]) - 1
            block, start = self.blocks[home], self.starts[home]
            stop = bisect_left(numbers, start + len(block), done + 1)
            parts.append(block[ordered[done:stop] - start])
            done = stop
        return (parts[0] if len(parts) == 1 else Block.stack(parts))[order.argsort()]

    def holds(self, rows: Integers) -> Mask:
        """Which rows are in the window or have not been dropped yet."""
        is_recent = rows >= (self.starts[0] if self.starts else 0)
        return is_recent | among(rows, self.kept_rows) if self.kept else is_recent

    def index(self, column: str) -> dict[str | None, list[int]]:
        """The rows with each value of a column, in order."""
        rows = chain(
            self.kept_rows.tolist(), range(self.starts[0] if self.starts else 0, self.count)
        )
        blocks = [self.kept, *self.blocks] if self.kept else self.blocks
        cells = chain.from_iterable(block.rows.others[column] for block in blocks)
        found: dict[str | None, list[int]] = {}
        for row, cell in zip(rows, cells, strict=True):
            if cell is not None:
                found.setdefault(to_key(cell), []).append(row)
        return found


def _are_consecutive(rows: Integers) -> bool:
    return len(rows) == 1 or bool((rows[1:] - rows[:-1] == 1).all())
