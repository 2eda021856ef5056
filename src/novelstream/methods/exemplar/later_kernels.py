"""The largest kernels that fitting needs last or never, for another core to compile meanwhile."""

from functools import cache

import numpy as np

from novelstream.methods.exemplar import (
    asking,
    forest,
    judging,
    learning,
    membership,
    records,
    scanning,
    voting,
)
from novelstream.methods.exemplar.records import CLASS, GROUP, ROW, STATE, TUNING, VOTE, Graph
from novelstream.methods.exemplar.trees import NODE
from novelstream.search.ahead import Call, compile_ahead
from novelstream.search.cells import Cells


def calls() -> list[Call]:
    """Only the types of the arguments count. The last three go against the order of need."""
    ints, floats, small = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, np.int32)
    points, blocks = np.zeros((1, 1), np.float32), np.zeros((1, 1, 1), np.float32)
    int_table, float_table, seed = ints[None], floats[None], np.zeros(1, np.uint64)
    state, tuning, rows, classes, groups, votes, nodes = (
        np.zeros(1, record) for record in (STATE, TUNING, ROW, CLASS, GROUP, VOTE, NODE)
    )
    cells, scratch = Cells(blocks, blocks, small, small, ints), records.make_scratch(1)
    graph = Graph(state, tuning, rows, points, cells, cells, classes, groups, float_table, floats)
    return [
        (judging.judge, graph, scratch, points, votes, votes, 0, 0, 0, 0.0, int_table, float_table),
        (scanning.scan_exactly, graph, scratch),
        (membership.grow, graph, 0, small, 0, 0, scratch),
        (learning.learn, graph, scratch, points, ints, ints, ints, int_table, 0, False, 0, 0),
        (asking._request_best, graph, 0, floats),
        (voting._vote_by_cell, graph, points, scratch, points, ints, votes),
        (forest._insert, nodes, ints, points, ints, ints, seed),
    ]


@cache
def start_compiling() -> None:
    compile_ahead(calls())
