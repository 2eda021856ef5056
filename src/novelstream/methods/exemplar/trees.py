"""Grow an extremely randomised tree (Geurts, Ernst and Wehenkel, 2006), and walk down many."""

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.opinion import Seed, uniform
from novelstream.methods.exemplar.records import NONE, Record, Records
from novelstream.search.compiling import kernel, step

# A split's two children are side by side, `child` nodes on from it. A leaf has no column, and its
# `child` is the slot of one of its rows, or NONE.
NODE = np.dtype([("column", "i4"), ("cut", "f4"), ("child", "i4"), ("code", "i4")], align=True)
MOST_COLUMNS = 12  # tried at a node
_JUDGED = 96  # rows of a node that its split is chosen on
_WALKS = 512  # taken side by side; their rows and places stay in the nearest cache
_LEVELS = 6  # between looks at which of them have ended

Places = NDArray[np.uint32]  # unsigned, so that Numba does not check for counting from the end


@kernel(error_model="numpy")
def grow(dense: Matrix, slots: Places, codes: Places, classes: int, seed: Seed) -> Records:
    """A tree whose leaves each hold one class, unless their rows are alike. Reorders its input."""
    nodes = np.zeros(2 * len(slots), NODE)
    # For each node still to do: its place, its span of rows, and its count of constant columns.
    waiting = [(0, 0, len(slots), 0)]
    counts, values = np.zeros((2, classes), np.int64), np.zeros(2 * _JUDGED, np.float32)
    columns, size = np.empty(dense.shape[1], np.uint32), 1
    for column in range(len(columns)):
        columns[column] = column
    while waiting:
        at, first, last, constant = waiting.pop()
        node, own, taught = nodes[at], slots[first:last], codes[first:last]
        if _make_leaf(node, own, taught):
            constant = _choose(node, dense, own, taught, columns, constant, counts, values, seed)
        if node.column >= 0:
            middle, node.child = first + _partition(node, dense, own, taught), size - at
            waiting.append((size, first, middle, constant))
            waiting.append((size + 1, middle, last, constant))
            size += 2
    return nodes[:size]


@step
def _make_leaf(node: Record, slots: Places, codes: Places) -> bool:
    """Gives it the class of Boyer and Moore's majority vote, and says if it holds others."""
    leader, lead, is_mixed = 0, 0, False
    for place in range(len(codes)):
        is_mixed |= codes[place] != codes[0]
        leader = leader if lead else place
        lead += 2 * (codes[place] == codes[np.uint64(leader)]) - 1
    node.column, node.child, node.code = NONE, slots[leader], codes[leader]
    return is_mixed


@step
def _partition(node: Record, dense: Matrix, slots: Places, codes: Places) -> np.int64:
    """Moves the rows that go left to the front, and says how many they are."""
    middle, column, cut = np.uint64(0), np.uint32(node.column), node.cut
    for place in range(len(slots)):
        slot, code = slots[place], codes[place]
        slots[place], codes[place] = slots[middle], codes[middle]
        slots[middle], codes[middle] = slot, code
        middle += np.uint64(dense[slot, column] <= cut)
    return np.int64(middle)


@step
def _choose(
    node: Record,
    dense: Matrix,
    slots: Places,
    codes: Places,
    columns: Places,
    constant: int,
    counts: Integers,
    values: Matrix,
    seed: Seed,
) -> int:
    """Sets the node's column and cut to the best of a few random ones, by Gini impurity.

    The first `constant` of `columns` do not vary here. It adds to those, and returns their number.
    """
    stride = max(len(slots) // _JUDGED, 1)
    slots, codes, best, tried = slots[::stride], codes[::stride], -1.0, 0
    for draw in range(constant, len(columns)):
        other = draw + int(uniform(seed) * (len(columns) - draw))
        column = columns[other]
        columns[draw], columns[other] = column, columns[draw]
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for place in range(len(slots)):
            value = values[place] = dense[slots[place], column]
            low, high = value if value < low else low, value if value > high else high
        cut = np.float32(low + uniform(seed) * (high - low))
        if not cut < high:
            if stride == 1 and low == high:
                columns[constant], columns[draw], constant = column, columns[constant], constant + 1
            continue
        squares = right_squares = right = 0
        for place in range(len(slots)):
            side = int(values[place] > cut)
            gain = 2 * counts[side, codes[place]] + 1
            counts[side, codes[place]] += 1
            squares, right = squares + gain, right + side
            right_squares += side * gain
        for code in codes:
            counts[0, code] = counts[1, code] = 0
        purity = (squares - right_squares) / (len(slots) - right) + right_squares / right
        if purity > best:
            best, node.column, node.cut = purity, column, cut
        tried += 1
        if tried * tried >= len(columns) or tried == MOST_COLUMNS:
            break
    return constant


@kernel(error_model="numpy")
def leaves_of(nodes: Records, length: int, trees: int, dense: Matrix, rows: Integers) -> Places:
    """(rows, trees): the leaf that each row reaches in each of the first trees, `length` apart.

    Many walks go down a level at a time, so that none waits for its own memory.
    """
    leaves, values = np.empty(len(rows) * trees, np.uint32), dense.ravel()
    at_once = max(min(_WALKS // trees, len(rows)), 1)
    state = np.empty((3, at_once * trees), np.uint64)
    walks, places, starts = state[0], state[1], state[2]
    for first in range(0, len(rows), at_once):
        count = np.int64(0)
        for row in rows[first : first + at_once]:
            for tree in range(trees):
                walks[count], places[count] = first * trees + count, tree * length
                starts[count], count = row * dense.shape[1], count + 1
        while count:
            for _ in range(_LEVELS):
                for turn in range(count):
                    node = nodes[places[turn]]
                    unless_leaf = ~(node.column >> 31)  # all bits or none, to avoid a branch
                    side = values[starts[turn] + np.uint64(node.column & unless_leaf)] > node.cut
                    places[turn] += np.uint64((node.child + side) & unless_leaf)
            kept = np.uint64(0)
            for turn in range(count):
                walk, place = walks[turn], places[turn]
                leaves[walk] = place
                walks[kept], places[kept], starts[kept] = walk, place, starts[turn]
                kept += np.uint64(nodes[place].column >= 0)
            count = np.int64(kept)
    return leaves.reshape(len(rows), trees)
