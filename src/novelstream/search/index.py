"""An index over some rows of a matrix that its owner keeps."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers, Matrix
from novelstream.search import cells
from novelstream.search.cells import CELL, Cells
from novelstream.search.lanes import LANES
from novelstream.storage.state import Stored, within

_UNEVEN = 8  # so many splits may be uneven, and one in so many besides


class Index(Stored, tag="search.index"):
    """Which rows are in which cell. Their coordinates are copied in by `attach`, not stored."""

    centres: Annotated[Matrix, None, None, LANES]
    members: Annotated[NDArray[np.int32], None]
    sizes: Annotated[NDArray[np.int32], None]
    used: Annotated[Integers, 2]
    transient = ("cells",)

    def __init__(
        self,
        points: Matrix,
        rows: Integers,
        homes: Integers,
        has_moved: bool,
        room: int,
        earlier: "Index | None" = None,
    ) -> None:
        """Starts from the cells `homes` of an earlier index, with room for `room` more rows.

        If the points have moved since, each goes to the nearest of those cells' new centres.
        It takes over the memory of `earlier`, since fresh memory is slower to get than to fill.
        """
        if earlier and not has_moved:  # a new mean could be drawn away from rows by a far class
            centres = earlier.centres.transpose(0, 2, 1).reshape(-1, points.shape[1])
            self._enlist(points, rows, homes, centres, room)
        else:
            self._enlist_anew(points, rows, homes.clip(0), room)
            if homes.max() < 1:  # splitting one cell into all has left rows far from their centres
                self._enlist_anew(points, rows, self.homes(len(points))[rows], room)
        self.attach(points, earlier.cells.blocks if earlier else None)

    def _enlist_anew(self, points: Matrix, rows: Integers, homes: Integers, room: int) -> None:
        centres = cells.means_by(points, rows, homes, homes.max() + 1)
        self._enlist(points, rows, homes, centres, room, stay=False)

    def _enlist(
        self,
        points: Matrix,
        rows: Integers,
        homes: Integers,
        centres: NDArray[np.floating],
        room: int,
        stay: bool = True,
    ) -> None:
        """Small cells are given up. A row goes to the nearest centre, unless it can `stay`."""
        sizes, width = np.bincount(homes + 1, minlength=2)[1:], points.shape[1]
        kept = np.flatnonzero(sizes >= min(CELL // 4, sizes.max()))
        numbers, splits = np.arange(len(kept)), 2 * (len(rows) + room) // CELL + 1
        self.used = np.array([len(kept), splits // _UNEVEN + _UNEVEN])
        most = self.used.sum() + splits  # an even split needs half a cell of rows
        self.centres = cells.empty_blocks(most, width)
        self.centres[:, 0], self.centres[:, 1:] = cells.FAR, 0
        self.centres[numbers // LANES, :, numbers % LANES] = centres[kept]
        self.members, self.sizes = np.zeros(most * CELL, np.int32), np.zeros(most, np.int32)
        places = np.full(len(sizes) + 1, -1)
        places[kept] = numbers if stay else -1
        work = cells.make_work(width)
        cells.enlist_all(self._with(self.centres), points, rows, places[homes], work)

    def attach(self, points: Matrix, blocks: Matrix | None = None) -> None:
        centres, width, slots = self.centres, points.shape[1], len(self.members)
        self.centres = cells.empty_blocks(len(self.sizes), width)
        self.centres[:] = centres  # a model file's are not aligned
        if blocks is None or len(blocks) * LANES < slots or blocks.shape[1] != width:
            blocks = cells.empty_blocks(slots + slots // 4, width)
        self.cells = self._with(blocks)
        cells.fill_all(self.cells, points)

    def _with(self, blocks: Matrix) -> Cells:
        return Cells(self.centres, blocks, self.members, self.sizes, self.used)

    def homes(self, rows: int) -> Integers:
        """The cell of each of the first `rows` rows; -1 for one that is in none."""
        is_used = np.arange(CELL) < self.sizes[:, None]
        found = np.full(rows, -1)
        found[self.members[is_used.ravel()]] = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return found

    def search(self, points: Matrix, count: int, own: Integers | None = None) -> NDArray[np.int32]:
        """About the `count` nearest of its rows to each point, nearest first; -1 if too few.

        If the points are its `own` rows, none finds itself.
        """
        without = np.full(len(points), -1) if own is None else own
        near = np.empty((len(points), count), np.int32)
        scratch = np.empty(count, np.float32), np.empty(cells.MOST_PROBES, np.int32)
        cells.search_all(self.cells, points, without, near, *scratch)
        return near

    def sample(self, count: int) -> Integers:
        """At least about so many of its rows, if it has them: the first few of every cell."""
        places = np.arange(min(count // self.used[0] + 1, CELL))
        rows = self.members.reshape(-1, CELL)[:, : len(places)]
        return rows[places < self.sizes[:, None]].astype(np.int64)

    def fits(self, rows: int, width: int, room: int) -> bool:
        """Whether it is sound for a matrix of that shape, and can take `room` more rows."""
        (used, uneven), most = self.used.tolist(), len(self.sizes)
        splits = (np.maximum(self.sizes - CELL // 2, 0).sum() + room) // (CELL // 2)
        return (
            self.centres.shape[:2] == (-(-most // LANES), width)
            and len(self.members) == most * CELL
            and within(self.members, rows)
            and within(self.sizes, CELL)
            and 1 <= used <= min(most, cells.MOST_CELLS) - splits - uneven
            and uneven >= 0
            and not self.sizes[used:].any()
        )
