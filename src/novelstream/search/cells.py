"""Approximate nearest-neighbour search: points in cells, sixteen to a block.

A block holds one coordinate of sixteen points after another, so one pass measures all sixteen.
Each lane keeps its three smallest distances, each tagged with where it came from. That picks the
nearest few without a branch, and always finds the nearest three of the points scanned.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.search import lanes
from novelstream.search.compiling import FAST, bare_kernel, inlined, step
from novelstream.search.lanes import LANES

CELL = 128  # slots; a full cell splits in two
MOST_PROBES = 24
RANKING = 3 * LANES  # values in a `Best`
MOST_CELLS = 1 << lanes.TAG_BITS
FAR = 1e17  # the first coordinate of an empty slot
_NOTHING = np.float32(1e33)  # a squared distance that only empty slots reach
_LEAST = 1e-30  # a squared distance; tagging a zero would make a slow, denormal number
_REACH = 1.5  # probe cells whose centres are farther by up to this many nearest distances squared
_FEW_CELLS = 8  # are all searched: one of them may hold a whole class, and a far one beside it
_WIDE_GAP = 0.5  # of a cell's length; a centre would lie in it, far from the rows on both sides
_ROUNDS = 3  # of power iteration
_ZERO = np.int64(0)  # a literal would have each callee compiled once more

Best = tuple[Any, Any, Any]


class Cells(NamedTuple):
    centres: Matrix  # (blocks, width, LANES)
    blocks: Matrix  # (blocks, width, LANES): cell c has the slots from c * CELL
    members: NDArray[np.int32]  # the point in each slot
    sizes: NDArray[np.int32]
    used: Integers  # [how many cells, how many more uneven splits there is room for]


def empty_blocks(slots: int, width: int) -> Matrix:
    """Unfilled, and on a cache line: a vector load across two lines costs double."""
    size = -(-slots // LANES) * width * LANES
    raw = np.empty(size + LANES, np.float32)
    start = -raw.ctypes.data // raw.itemsize % LANES
    return raw[start : start + size].reshape(-1, width, LANES)


@inlined
def put(blocks: Matrix, slot: int, points: Matrix, row: int) -> None:
    block, lane, point = np.uint64(slot // LANES), np.uint64(slot % LANES), points[row]
    for axis in range(blocks.shape[1]):
        blocks[block, axis, lane] = point[axis]


@inlined
def _append(blocks: Matrix, slot: int, points: Matrix, row: int) -> None:
    """Like `put`, for the last slot of a cell. The rest of its block is then empty."""
    for axis in range(0 if slot % LANES else blocks.shape[1]):
        at = (slot // LANES * blocks.shape[1] + axis) * LANES
        lanes.store(blocks, at, lanes.splat(0.0 if axis else FAR))
    put(blocks, slot, points, row)


@inlined
def nothing_yet() -> Best:
    none = lanes.splat(np.inf)
    return none, none, none


@inlined
def scan(
    best: Best, blocks: Matrix, start: int, slots: int, points: Matrix, row: int, first_tag: int
) -> Best:
    """Adds `slots` slots from block `start` on to the best so far, tagged from `first_tag`."""
    first, second, third = best
    width, own = blocks.shape[1], row * points.shape[1]
    for block in range((slots + LANES - 1) // LANES):
        # Four sums, so that none waits for its last addition.
        sums = lanes.splat(_LEAST), lanes.splat(0), lanes.splat(0), lanes.splat(0)
        offset = (start + block) * width * LANES
        for quarter in range(width // 4):
            at, axis = offset + 4 * quarter * LANES, own + 4 * quarter
            sums = (
                lanes.add_squared_gap(sums[0], lanes.load(blocks, at), points, axis),
                lanes.add_squared_gap(sums[1], lanes.load(blocks, at + 16), points, axis + 1),
                lanes.add_squared_gap(sums[2], lanes.load(blocks, at + 32), points, axis + 2),
                lanes.add_squared_gap(sums[3], lanes.load(blocks, at + 48), points, axis + 3),
            )
        total = lanes.add(lanes.add(sums[0], sums[1]), lanes.add(sums[2], sums[3]))
        keys = lanes.tag(total, first_tag + block * LANES)
        third = lanes.minimum(third, lanes.maximum(second, keys))
        second = lanes.minimum(second, lanes.maximum(first, keys))
        first = lanes.minimum(first, keys)
    return first, second, third


@inlined
def pop(best: Best) -> tuple[Best, np.float32, int]:
    """What remains, the smallest squared distance, and its tag: -1 if there is none."""
    first, second, third = best
    key = lanes.least(first)
    rest = (
        lanes.where_equal(first, key, second, first),
        lanes.where_equal(first, key, third, second),
        lanes.where_equal(first, key, lanes.splat(np.inf), third),
    )
    found = int(np.float32(key).view(np.int32) & (MOST_CELLS - 1))
    return rest, key, found if key < _NOTHING else -1


@step
def rank_cells(cells: Cells, points: Matrix, row: int) -> Best:
    return scan(nothing_yet(), cells.centres, _ZERO, cells.used[0], points, row, _ZERO)


@inlined
def store_ranking(rankings: Matrix, row: int, ranked: Best) -> None:
    """Keeps a ranking in a row of a (rows, RANKING) matrix."""
    for part in range(3):
        lanes.store(rankings, row * RANKING + part * LANES, ranked[part])


@inlined
def load_ranking(rankings: Matrix, row: int) -> Best:
    at = row * RANKING
    return (
        lanes.load(rankings, at),
        lanes.load(rankings, at + LANES),
        lanes.load(rankings, at + 2 * LANES),
    )


@inlined
def _member(cells: Cells, probed: NDArray[np.int32], tag: int) -> int:
    return cells.members[probed[tag // CELL] * CELL + tag % CELL] if tag >= 0 else -1


@step
def search(
    cells: Cells,
    ranked: Best,
    is_wide: bool,
    points: Matrix,
    row: int,
    without: int,
    near: NDArray[np.int32],
    squared: NDArray[np.float32],
    probed: NDArray[np.int32],
) -> None:
    """Fills `near` (-1 past the last) and `squared`, nearest first. `probed[0]` is its cell.

    A wide search looks for the whole neighbourhood, where a narrow one trusts a near find.
    `without` is the member that the point itself is, or -1. It is left out, and does not end the
    search early.
    """
    best, home, seen = nothing_yet(), np.float32(0), 0
    for probe in range(MOST_PROBES):
        ranked, distance, cell = pop(ranked)
        home = home if probe else distance
        # The least of the lanes' second best is about the sixth nearest.
        radius = lanes.least(best[1]) if is_wide else lanes.least(best[0])
        has_seen_enough = seen >= CELL // (2 - is_wide) and cells.used[0] > _FEW_CELLS
        if cell < 0 or (has_seen_enough and distance - home > _REACH * radius):
            break
        probed[probe] = cell
        seen += cells.sizes[cell]
        start = cell * (CELL // LANES)
        best = scan(
            best, cells.blocks, start, np.int64(cells.sizes[cell]), points, row, probe * CELL
        )
        if without >= 0:
            others, _, tag = pop(best)
            best = others if _member(cells, probed, tag) == without else best
    for place in range(len(near)):
        best, distance, tag = pop(best)
        if without >= 0 and _member(cells, probed, tag) == without:  # a copy of it came first
            best, distance, tag = pop(best)
        squared[place], near[place] = distance, _member(cells, probed, tag)


@bare_kernel
def search_all(
    cells: Cells,
    points: Matrix,
    without: Integers,
    near: NDArray[np.int32],
    squared: NDArray[np.float32],
    probed: NDArray[np.int32],
) -> None:
    """A wide search around each point, into its row of `near`."""
    for row in range(len(points)):
        ranked = rank_cells(cells, points, row)
        search(cells, ranked, np.True_, points, row, without[row], near[row], squared, probed)


@step
def insert(cells: Cells, points: Matrix, row: int, cell: int, work: Matrix) -> None:
    """Adds a point to a cell. `work` is from `make_work`."""
    _append(cells.blocks, cell * CELL + cells.sizes[cell], points, row)
    if _enlist(cells, points, row, cell, work):
        _fill(cells, points, cell)
        _fill(cells, points, cells.used[0] - 1)


def make_work(width: int) -> Matrix:
    return np.zeros((3, max(CELL, width)), np.float32)


@inlined
def _enlist(cells: Cells, points: Matrix, row: int, cell: int, work: Matrix) -> bool:
    """Like `insert`, but leaves the blocks as they are. Says whether the cell has split."""
    cells.members[cell * CELL + cells.sizes[cell]] = row
    cells.sizes[cell] += 1
    if cells.sizes[cell] < CELL:
        return False
    _split(cells, points, cell, work)
    return True


@step
def _fill(cells: Cells, points: Matrix, cell: int) -> None:
    """Writes a cell's members into its blocks."""
    for slot in range(cell * CELL, cell * CELL + cells.sizes[cell]):
        _append(cells.blocks, slot, points, np.int64(cells.members[slot]))


@step(fastmath=FAST)
def _along_longest(points: Matrix, members: NDArray[np.int32], work: Matrix) -> None:
    """Fills `work[0]` with the members' places on their longest direction, by power iteration."""
    along, direction, width = work[0], work[1], points.shape[1]
    for place in range(CELL):
        along[place] = place % 7 - 3
    for _ in range(_ROUNDS):
        mean, length = np.float32(0), np.float32(1e-30)
        for place in range(CELL):
            mean += along[place] / np.float32(CELL)
        for axis in range(width):
            direction[axis] = 0
        for place in range(CELL):
            point, weight = points[members[place]], along[place] - mean
            for axis in range(width):
                direction[axis] += weight * point[axis]
        for axis in range(width):
            length += abs(direction[axis])
        for place in range(CELL):
            point, total = points[members[place]], np.float32(0)
            for axis in range(width):
                total += direction[axis] * point[axis]
            along[place] = total / length


@inlined
def _lower_size(cells: Cells, ordered: Matrix) -> int:
    """How many of a full cell's members stay, given their sorted places along it."""
    wide = _WIDE_GAP * (ordered[CELL - 1] - ordered[0])
    for size in range(1, CELL if cells.used[1] else 0):
        if ordered[size] - ordered[size - 1] > wide:
            cells.used[1] -= 1
            return size
    return CELL // 2


@step
def _split(cells: Cells, points: Matrix, cell: int, work: Matrix) -> None:
    """Cuts a full cell across its longest direction. The upper part becomes the last cell."""
    members, fresh = cells.members[cell * CELL : (cell + 1) * CELL], cells.used[0]
    ranked = cells.members[fresh * CELL : (fresh + 1) * CELL]
    _along_longest(points, members, work)
    along, bits, keys, ordered = work[0], work[0].view(np.int32), work[1].view(np.int32), work[2]
    for place in range(CELL):  # whole numbers in the same order, with the place to break ties
        keys[place] = (bits[place] ^ (bits[place] >> 31 & 0x7FFFFFFF)) & -CELL | place
    for place in range(CELL):
        rank, own = np.int32(0), keys[place]
        for other in range(CELL):  # no branches, unlike a sort
            rank = np.int32(rank + (keys[other] < own))
        ranked[rank], ordered[rank] = members[place], along[place]
    size = _lower_size(cells, ordered)
    for place in range(CELL):
        members[place], ranked[place] = ranked[place], ranked[min(size + place, CELL - 1)]
    cells.used[0] += 1
    cells.sizes[cell], cells.sizes[fresh] = size, CELL - size
    for part in (cell, fresh):
        centre, share = work[0], np.float32(1 / cells.sizes[part])
        for axis in range(points.shape[1]):
            centre[axis] = 0
        for member in cells.members[part * CELL : part * CELL + cells.sizes[part]]:
            for axis in range(points.shape[1]):
                centre[axis] += points[np.uint32(member), axis] * share
        put(cells.centres, part, work, _ZERO)


@bare_kernel
def enlist_all(cells: Cells, points: Matrix, rows: Integers, homes: Integers, work: Matrix) -> None:
    """Gives each of `rows` to its cell in `homes`, or to the nearest if that is -1."""
    for place in range(len(rows)):
        row, home = rows[place], homes[place]
        home = home if home >= 0 else pop(rank_cells(cells, points, row))[2]
        _enlist(cells, points, row, home, work)


@bare_kernel
def fill_all(cells: Cells, points: Matrix) -> None:
    for cell in range(cells.used[0]):
        _fill(cells, points, cell)


def means_by(points: Matrix, rows: Integers, parts: Integers, count: int) -> Floats:
    """The mean of the rows in each of `count` parts; zeros for an empty one."""
    totals = np.zeros((count, points.shape[1]))
    _add_up(points, rows, parts, totals)
    return totals / np.bincount(parts, minlength=count).clip(1)[:, None]


@bare_kernel
def _add_up(points: Matrix, rows: Integers, homes: Integers, totals: Floats) -> None:
    for place in range(len(rows)):
        total, point = totals[homes[place]], points[rows[place]]
        for axis in range(len(total)):
            total[axis] += point[axis]
