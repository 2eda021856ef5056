"""The second opinion on tables: a forest of random trees.

Trees pick out the few columns that matter, which no distance does. Each takes every label at once,
by splitting the leaf that had it wrong, and they take turns to be grown afresh.
"""

from typing import Annotated

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.opinion import Opinion, Seed, draw_seed, uniform
from novelstream.methods.exemplar.records import BLENDS, NONE, VOTE, Records
from novelstream.methods.exemplar.trees import MOST_COLUMNS, NODE, Places, grow, leaves_of
from novelstream.methods.exemplar.voting import abstain, cast, total_of
from novelstream.search.compiling import direct, kernel
from novelstream.storage.state import Learned, within
from novelstream.tables.points import Points

_LATEST = 8000  # labelled rows that a tree is grown on, and half as many more of rarer classes
_UNANIMOUS = 0.98  # a share of the vote
_SCOUTS = 4  # trees that are asked first; the others only if one of them contradicts the vote
_REGROWTH = 6, 3000  # a tree is regrown after this fraction of the labels, or this many


class RandomTrees(Opinion, tag="exemplar.random-trees"):
    """Their vote is the share of `trees` that choose each class."""

    trees: Annotated[int, "trees"]
    nodes: Learned[Annotated[Records, NODE, None]]  # each tree's in a stretch of equal length
    sizes: Learned[Annotated[Integers, "trees"]]
    seed: Learned[Annotated[Seed, 1]]
    turn: Learned[int]
    countdown: Learned[int]  # labels until the next tree is regrown

    def __init__(self, trees: int = 16) -> None:
        self.trees = trees

    def invariants(self) -> dict[str, bool]:
        nodes = self._table()
        places = np.arange(nodes.shape[1])
        is_split = (nodes["column"] >= 0) & (places < self.sizes[:, None])
        leads_on = (nodes["child"] > 0) & (places + nodes["child"] + 1 < self.sizes[:, None])
        return {
            "sizes": within(self.sizes, nodes.shape[1] + 1, 1),
            "nodes": bool(leads_on[is_split].all()),
        }

    def fits(self, memory: Memory) -> bool:
        leaves = self.nodes[self.nodes["column"] < 0]
        return (
            within(self.nodes["column"], memory.points.dense.shape[1], NONE)
            and within(self.nodes["code"], len(memory.classes))
            and within(leaves["child"], memory.count, NONE)
        )

    def fit(self, memory: Memory, random: np.random.Generator) -> None:
        self.nodes, self.sizes = np.zeros(0, NODE), np.zeros(self.trees, np.int64)
        self.seed, self.turn = draw_seed(random), 0
        for _ in range(self.trees):
            self._regrow(memory)

    def patience(self) -> int:
        return self.countdown

    def learn(self, memory: Memory, slots: Integers, codes: Integers) -> None:
        self._reserve(self.sizes.max() + 2 * len(slots))
        self.countdown -= len(slots)
        _insert(self.nodes, self.sizes, memory.points.dense, slots, codes, self.seed)
        if self.countdown <= 0:
            self._regrow(memory)

    def consult(self, memory: Memory, points: Points, votes: Records) -> Records:
        opinions, dense = np.empty(len(votes), VOTE), np.ascontiguousarray(points.dense, np.float32)
        _consult(self.nodes, self.trees, dense, votes, memory.state, len(memory.classes), opinions)
        return opinions

    def renumber(self, places: Integers) -> None:
        _renumber(self.nodes, places)

    def _table(self) -> Records:
        return self.nodes.reshape(self.trees, -1)

    def _reserve(self, size: int) -> None:
        if size > len(self.nodes) // self.trees:
            nodes = np.zeros((self.trees, size + size // 4), NODE)
            old = self.nodes.view(np.int32).reshape(self.trees, -1)  # records copy more slowly
            nodes.view(np.int32)[:, : old.shape[1]] = old
            self.nodes = nodes.ravel()

    def _regrow(self, memory: Memory) -> None:
        slots, codes = _sample(memory.used, len(memory.classes))
        tree = grow(memory.points.dense, slots, codes, len(memory.classes), self.seed)
        self._reserve(len(tree))
        self.turn = (self.turn + 1) % self.trees
        nodes = self._table()[self.turn]
        nodes[: len(tree)], self.sizes[self.turn] = tree, len(tree)
        nodes[len(tree) :].view(np.int32)[:] = 0
        fraction, most = _REGROWTH
        self.countdown = min(1 + int(memory.classes["labelled"].sum()) // fraction, most)


@kernel
def _renumber(nodes: Records, places: Integers) -> None:
    for node in nodes:
        node.child = places[node.child] if node.column < 0 else node.child


@direct
@kernel
def _sample(rows: Records, classes: int) -> tuple[Places, Places]:
    slots, codes = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    taken, count = np.zeros(classes, np.int64), 0
    for slot in range(len(rows) - 1, -1, -1):
        code = rows[slot].label
        if code >= 0 and (count < _LATEST or taken[code] < _LATEST // (2 * classes)):
            slots[count], codes[count] = slot, code
            taken[code] += 1
            count += 1
    return slots[:count], codes[:count]


@direct
@kernel(error_model="numpy")
def _insert(
    nodes: Records, sizes: Integers, dense: Matrix, slots: Integers, codes: Integers, seed: Seed
) -> None:
    length = len(nodes) // len(sizes)
    leaves = leaves_of(nodes, length, len(sizes), dense, slots)
    for place, slot in enumerate(slots):
        for tree in range(len(sizes)):
            at = np.int64(leaves[place, tree])
            while nodes[at].column >= 0:  # an earlier label of this call has split it
                at += nodes[at].child + (dense[slot, nodes[at].column] > nodes[at].cut)
            leaf = nodes[at]
            column, widest, other = NONE, 0.0, leaf.child if leaf.code != codes[place] else NONE
            for _ in range(min(dense.shape[1], MOST_COLUMNS) if other >= 0 else 0):
                trial = int(uniform(seed) * dense.shape[1])
                if abs(dense[slot, trial] - dense[other, trial]) > widest:
                    column, widest = trial, abs(dense[slot, trial] - dense[other, trial])
            if column >= 0:
                own, others = dense[slot, column], dense[other, column]
                side, free = int(own > others), tree * length + sizes[tree]
                nodes[free + 1 - side] = leaf
                leaf.column, leaf.child = column, free - at
                leaf.cut = own + (0.25 + 0.5 * uniform(seed)) * (others - own)
                leaf = nodes[free + side]
                sizes[tree] += 2
            leaf.column, leaf.child, leaf.code = NONE, slot, codes[place]


@direct
@kernel
def _consult(
    nodes: Records,
    trees: int,
    dense: Matrix,
    votes: Records,
    state: Records,
    classes: int,
    opinions: Records,
) -> None:
    # A unanimous vote can be outweighed only by an opinion that counts for more.
    most = 1.0 if BLENDS[state[0].blend] > 1 else _UNANIMOUS
    rows, count, tally = np.empty(len(votes), np.int64), 0, np.zeros(classes, np.int64)
    for row in range(len(votes)):
        abstain(opinions[row])
        rows[count], count = row, count + (votes[row].votes[0] <= most * total_of(votes[row]))
    for asked in (min(_SCOUTS, trees), trees):
        leaves, count = leaves_of(nodes, len(nodes) // trees, asked, dense, rows[:count]), 0
        for place in range(len(leaves)):
            row = rows[place]
            abstain(opinions[row])
            for tree in range(asked):
                tally[nodes[leaves[place, tree]].code] += 1
            rows[count], count = row, count + (tally[votes[row].codes[0]] < asked)
            for tree in range(asked):
                code = np.int64(nodes[leaves[place, tree]].code)
                if tally[code]:
                    cast(opinions[row], code, np.float64(tally[code]), np.int64(NONE))
                    tally[code] = 0
