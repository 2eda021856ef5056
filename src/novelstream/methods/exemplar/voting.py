"""Step 1: the nearest labelled rows vote on a row's class. Nothing here changes the model."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.records import (
    CHOICES,
    NONE,
    VOTE,
    VOTERS,
    Graph,
    Record,
    Records,
    Scratch,
    make_scratch,
)
from novelstream.search import cells
from novelstream.search.compiling import bare_kernel, direct, inlined, step
from novelstream.tables.points import Points

T = TypeVar("T")
NOBODY = np.int64(NONE)  # a literal would have each callee compiled once more
_BULK = 256  # rows; fewer are not worth sorting by cell
_PART = 500  # rows that a thread takes at a time; the first part, which all wait for, is shorter


@inlined
def edge_cost(graph: Graph, length: float) -> float:
    """A high power of a distance. A vote weighs its inverse."""
    tuning = graph.tuning[0]
    return ((length / graph.state[0].spacing) ** 2 + tuning.softening**2) ** tuning.sharpness


@inlined
def abstain(vote: Record) -> None:
    for place in range(CHOICES):
        vote.codes[place], vote.votes[place], vote.sources[place] = NONE, 0, NONE


@step
def cast(vote: Record, code: int, weight: float, source: int) -> None:
    """Keeps the classes in order of their votes. A newcomer displaces only a weaker last."""
    place = 0
    while place < CHOICES - 1 and vote.codes[place] != code:
        place += 1
    if vote.codes[place] == code:
        source = source if weight > vote.votes[place] else vote.sources[place]
        weight += vote.votes[place]
    elif weight <= vote.votes[place]:
        return
    while place > 0 and weight > vote.votes[place - 1]:
        vote.codes[place], vote.votes[place] = vote.codes[place - 1], vote.votes[place - 1]
        vote.sources[place] = vote.sources[place - 1]
        place -= 1
    vote.codes[place], vote.votes[place], vote.sources[place] = code, weight, source


@inlined
def total_of(vote: Record) -> float:
    total = 1e-300
    for place in range(CHOICES):
        total += vote.votes[place]
    return total


@step
def find_voters(
    graph: Graph, ranked: cells.Best, points: Matrix, row: int, without: int, scratch: Scratch
) -> None:
    near, squared, probed = scratch.near[: VOTERS + 1], scratch.squared, scratch.probed
    cells.search(graph.labelled, ranked, np.False_, points, row, without, near, squared, probed)


@step
def count_votes(graph: Graph, scratch: Scratch, vote: Record) -> None:
    """Fills `vote` from the voters in `scratch`."""
    state, tuning = graph.state[0], graph.tuning[0]
    abstain(vote)
    vote.codes[0] = state.commonest
    vote.gap, voters, least_cost = state.extent, 0, 1.0
    for place in range(VOTERS + 1):
        slot = np.int64(scratch.near[place])
        if slot < 0 or voters == VOTERS:
            break
        voter, length = graph.rows[slot], np.sqrt(np.float64(scratch.squared[place]))
        if voter.label < 0:
            continue
        cost = edge_cost(graph, length)
        if not voters:
            vote.gap, least_cost = length, cost
        age = (state.latest - voter.arrival) / tuning.recent_rows
        weight = least_cost / cost * (1 + tuning.recency / (1 + age * age))
        weight *= max(tuning.fewest_rows / graph.classes[voter.label].labelled, 1)
        cast(vote, np.int64(voter.label), weight, slot)
        voters += 1


@step
def vote_on(
    graph: Graph, points: Matrix, row: int, without: int, scratch: Scratch, vote: Record
) -> None:
    find_voters(graph, cells.rank_cells(graph.labelled, points, row), points, row, without, scratch)
    count_votes(graph, scratch, vote)


@direct
@bare_kernel
def vote_in_order(
    graph: Graph, points: Matrix, without: Integers, scratch: Scratch, votes: Records
) -> None:
    """Fills `votes`. Each row is judged without its slot in `without`, unless that is empty."""
    for row in range(len(votes)):
        vote_on(graph, points, row, without[row] if len(without) else NOBODY, scratch, votes[row])


@bare_kernel
def _vote_by_cell(
    graph: Graph,
    points: Matrix,
    scratch: Scratch,
    rankings: Matrix,
    chains: Integers,
    votes: Records,
) -> None:
    """Fills `votes` a cell at a time, so that each cell is read from main memory once.

    `rankings` is scratch, and `chains` is a -1 for each row and each cell.
    """
    rows = len(votes)
    for row in range(rows):
        ranked = cells.rank_cells(graph.labelled, points, row)
        cells.store_ranking(rankings, row, ranked)
        head = rows + cells.pop(ranked)[2]
        chains[row], chains[head] = chains[head], row
    for head in range(rows, len(chains)):
        row = chains[head]
        while row >= 0:
            find_voters(graph, cells.load_ranking(rankings, row), points, row, NOBODY, scratch)
            count_votes(graph, scratch, votes[row])
            row = chains[row]


EVERYBODY = np.empty(0, np.int64)


def take_votes(graph: Graph, points: Matrix, scratch: Scratch) -> Records:
    votes = np.empty(len(points), VOTE)
    if len(points) < _BULK:
        vote_in_order(graph, points, EVERYBODY, scratch, votes)
    else:
        rankings = np.empty((len(points), cells.RANKING), np.float32)
        chains = np.full(len(points) + graph.labelled.used[0], NONE)
        _vote_by_cell(graph, points, make_scratch(points.shape[1]), rankings, chains, votes)
    return votes


@cache
def _workers(count: int, process: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as a part does. Threads do not survive a fork."""
    return ThreadPoolExecutor(count, "novelstream")


def in_parts(work: Callable[[Points], T], points: Points, threads: int) -> Iterable[T]:
    """`work` on consecutive parts of a call. Other threads do later parts in the meantime."""
    if threads == 1 or (rows := len(points)) < 2 * _PART:
        return [work(points)]
    ends = pairwise([0, *range(_BULK, rows - _BULK, _PART), rows])
    first, *rest = (points[start:stop] for start, stop in ends)
    later = _workers(threads - 1, os.getpid()).map(work, rest)
    return chain([work(first)], later)
