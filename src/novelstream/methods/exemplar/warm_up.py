"""Learn from the warm-up what the stream will not say: how good the answers are, and what jumps."""

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.methods.exemplar import confidence
from novelstream.methods.exemplar.gate import Gate
from novelstream.methods.exemplar.memory import Memory, embed
from novelstream.methods.exemplar.novelty import held_out_votes, novelty_of, surprise_of
from novelstream.methods.exemplar.opinion import Opinion
from novelstream.methods.exemplar.records import (
    LINKS,
    NONE,
    SHORTEST,
    SUBCLASSES,
    Graph,
    Records,
    Scratch,
)
from novelstream.methods.exemplar.scanning import LEAST_WEIGHT
from novelstream.methods.exemplar.splitting import halves
from novelstream.methods.exemplar.voting import take_votes
from novelstream.neighbours import nearest, squared_distances
from novelstream.search.compiling import bare_kernel
from novelstream.tables.points import Points

_SMALLEST = 30  # rows in a subclass
_PROBES, _SEARCHED = 300, 3000  # rows checked for being part of a cluster, and rows around them


def without_repeats(points: Points, classes: Integers) -> Integers:
    """The rows to keep of a warm-up in which a class's rows were all repeated, to balance it.

    Copies would pass for independent rows, and so for far more evidence than they are.
    """
    keys = _keys(points.dense)
    if points.sparse is not None:
        keys += points.sparse @ np.sqrt(np.arange(2.0, points.sparse.shape[1] + 2))
    is_kept = np.ones(len(keys), bool)
    for code in np.unique(classes):
        rows = np.flatnonzero(classes == code)
        _, kinds, copies = np.unique(keys[rows], return_inverse=True, return_counts=True)
        if len(copies) >= 2 * LINKS and (repeats := int(np.median(copies))) > 1:
            order = np.argsort(kinds, kind="stable")
            turn = np.arange(len(rows)) - (np.cumsum(copies) - copies)[kinds[order]]
            is_kept[rows[order]] = turn % repeats == 0
    return np.flatnonzero(is_kept)


def rehearse(memory: Memory, opinion: Opinion, points: Points, classes: Integers) -> None:
    """Judges labelled rows that are not in the memory, and learns from how that went."""
    votes = take_votes(memory.graph, embed(memory.embedding, points), memory.scratch)
    _rehearse(memory.graph, votes, opinion.consult(memory, points, votes), classes, memory.scratch)


@bare_kernel
def _rehearse(
    graph: Graph, votes: Records, opinions: Records, classes: Integers, scratch: Scratch
) -> None:
    row = scratch.rows[0]
    row.group, row.is_requested = NONE, False
    for place in range(len(votes)):
        vote = votes[place]
        share = confidence.blend(graph, vote, opinions[place], row)
        confidence.confidence_of(graph, share, np.float64(vote.gap), row)
        confidence.score(graph, row, classes[place], np.int64(0), scratch.ratios[0])


def weigh_rows(memory: Memory) -> None:
    """Gives each row the surprise and the weight that it would have had in the stream."""
    _weigh(memory.graph, held_out_votes(memory.graph, np.arange(memory.count), memory.scratch))
    memory.state["usual_weight"] = memory.used["weight"].mean()
    memory.used["weight"] /= memory.state["usual_weight"]


@bare_kernel
def _weigh(graph: Graph, votes: Records) -> None:
    tuning = graph.tuning[0]
    for slot in range(len(votes)):
        row, vote = graph.rows[slot], votes[slot]
        row.novelty = novelty_of(graph, np.float64(vote.gap))
        row.guess = row.label if row.label >= 0 else vote.codes[0]
        row.subclass = graph.rows[slot if row.label >= 0 else max(vote.sources[0], 0)].subclass
        row.surprise = surprise_of(graph, np.float64(row.novelty), row)
        row.weight = np.exp(-tuning.typicality * row.surprise) + LEAST_WEIGHT


def divide(memory: Memory) -> None:
    """Cuts a class that holds most rows into subclasses, the most scattered part first.

    Such a class, like `normal`, is many kinds of row, and any of them may grow commoner.
    """
    code = memory.state[0]["commonest"]
    slots = np.flatnonzero(memory.used["label"] == code)
    if 2 * len(slots) <= memory.state[0]["labelled"]:
        return
    # Copies stay together, since all later ones follow the same label.
    embedded = embed(memory.embedding, memory.points.take(slots))
    _, firsts, copies = np.unique(_keys(embedded), return_index=True, return_inverse=True)
    points, subclasses = embedded[firsts], np.zeros(len(firsts), int)
    scatters = [1.0 * (len(points) >= 2 * _SMALLEST)]
    while len(scatters) < SUBCLASSES and max(scatters):
        part = np.flatnonzero(subclasses == (widest := np.argmax(scatters)))
        side, _ = halves(points[part], _SMALLEST)
        subclasses[part[side]], scatters[widest] = len(scatters), _scatter(points[part[~side]])
        scatters.append(_scatter(points[part[side]]))
    memory.state["divided"], memory.rows["subclass"][slots] = code, subclasses[copies]


def _scatter(points: Matrix) -> float:
    """0 if they are too few to cut."""
    return float(len(points) * points.var(axis=0).sum()) * (len(points) >= 2 * _SMALLEST)


def _keys(rows: Matrix) -> Floats:
    """Equal only for equal rows."""
    return np.einsum("ij,j->i", rows, np.sqrt(np.arange(2.0, rows.shape[1] + 2)))


def find_known_clusters(memory: Memory, gate: Gate) -> float:
    """Tells the gate of the rows whose neighbours in their class came just before them.

    Returns their share of the rows.
    """
    state = memory.state[0]
    first = max(memory.count - _SEARCHED, 0)
    points, codes = memory.embedded[first : memory.count], memory.used["guess"][first:]
    probes = np.unique(np.linspace(0, len(points) - 1, _PROBES, dtype=int))
    gate.first_row, stands_for = -len(points), len(points) / len(probes)
    for probe in probes.tolist():
        earlier = np.flatnonzero(codes[:probe] == codes[probe])
        if len(earlier) < 2 * SHORTEST:
            continue
        near = nearest(points[probe : probe + 1], points[earlier], LINKS)[0]
        if -LINKS * np.log(1 - near.min() / len(earlier)) > memory.tuning.significance:
            before = points[: earlier[-SHORTEST]]  # the latest may be of its own cluster
            gap = np.sqrt(squared_distances(points[probe : probe + 1], before).min())
            # A stream jumps somewhat farther than its short warm-up has shown.
            remote = memory.tuning.margin * float(gap / state["extent"])
            gate.remember(0, remote, stands_for, was_new=False)
    return len(gate.answered) / len(probes)
