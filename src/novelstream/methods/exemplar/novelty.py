"""Step 2: how strange a row is, and how often a known row is as strange."""

import numpy as np

from novelstream.arrays import Floats, Integers
from novelstream.methods.exemplar.records import SUBCLASSES, VOTE, Graph, Record, Records, Scratch
from novelstream.methods.exemplar.voting import vote_in_order
from novelstream.neighbours import squared_distances
from novelstream.search.compiling import inlined, step

_SAME = 10  # times the jitter; rows nearer than this are copies
_AMONG_COPIES = 30  # times that distance is the spacing, if there is no other to measure
_TIE = 0.01  # novelties this close count as equal
_TAIL = np.log(0.5 / 0.1)  # a p-value's log falls by this for each unit, as from median to decile
_PAIRED = 128  # rows whose distances give the extent


@inlined
def raw_novelty(near: float, same: float, gap: float) -> float:
    """The logarithm of the distance to the nearest labelled row, softened where that is small."""
    return np.log(np.maximum(gap, same) + near)


@step
def novelty_of(graph: Graph, gap: float) -> float:
    """0 for the median labelled row, and 1 for one at the ninth decile."""
    state = graph.state[0]
    raw = raw_novelty(graph.tuning[0].softening * state.spacing, _SAME * state.jitter, gap)
    return (raw - state.middle) / state.spread


@step
def p_value_of(held_out: Floats, novelty: float) -> float:
    """Conformal among the held-out rows, and falling exponentially past them all."""
    low, high = 0, len(held_out)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if held_out[middle] < novelty else (low, middle)
    p_value = (1 + len(held_out) - low) / (1 + len(held_out))
    return p_value * np.exp(-_TAIL * max(novelty - held_out[-1], 0))


@step
def surprise_of(graph: Graph, novelty: float, row: Record) -> float:
    """For a row of its class or subclass. All rows of a rare or diffuse one are far from labels."""
    state, usual = graph.state[0], graph.classes[row.guess].strangeness
    usual = state.strangeness[row.subclass] if row.guess == state.divided else usual
    surprise = -np.log(p_value_of(graph.held_out, novelty) + 1e-300) - usual
    return min(max(surprise, 0.0), graph.tuning[0].most_surprise)


@inlined
def track_quantiles(graph: Graph, novelty: float) -> None:
    """Drift makes most rows stranger, which moves the median. A trickle of attacks hardly does.

    It would raise the ninth decile, so that may only come nearer to the median.
    """
    state, margin, pace = graph.state[0], graph.tuning[0].margin, 1 / graph.tuning[0].latest_rows
    median = state.median + pace * (int(novelty > state.median) - 0.5)
    decile = state.decile + pace * (int(novelty > state.decile) - 0.1) + median - state.median
    state.median = min(max(median, -margin), margin)  # so that no flood can pass for usual
    stretch = min(max((decile - median) / state.usual_decile, 1 / margin), 1)
    state.decile = state.median + stretch * state.usual_decile


@inlined
def against_recent(graph: Graph, novelty: float) -> float:
    """A novelty on the scale on which recent rows are like the held-out ones."""
    state = graph.state[0]
    if novelty > state.decile:  # the bulk says nothing of how long the tail is
        return state.usual_decile + novelty - state.decile
    return (novelty - state.median) * state.usual_decile / (state.decile - state.median)


def held_out_votes(graph: Graph, slots: Integers, scratch: Scratch) -> Records:
    votes = np.empty(len(slots), VOTE)
    vote_in_order(graph, graph.embedded[slots], slots, scratch, votes)
    return votes


def measure_scales(graph: Graph, sample: Integers, even: Integers, scratch: Scratch) -> Floats:
    """Sets the scales in `graph.state` from labelled slots, and returns their sorted novelties.

    `sample` is in random order, and in `even` the classes take turns.
    """
    state, tuning = graph.state[0], graph.tuning[0]
    spread_out = graph.embedded[even[:_PAIRED]]
    # In double precision, since NumPy 2.0 promotes a float32 differently off the main thread.
    squared = squared_distances(spread_out, spread_out).astype(float)
    state["extent"] = np.sqrt(np.quantile(squared, 0.75))  # of two classes, the median is unsure
    state["spacing"] = 1
    votes = held_out_votes(graph, sample, scratch)
    same, softening = _SAME * state["jitter"], tuning["softening"]
    state["spacing"] = _spacing(votes["gap"], same, state["extent"], softening)
    state["extent"] = max(state["extent"], tuning["reach"] * state["spacing"])
    raw = raw_novelty.py_func(softening * state["spacing"], same, votes["gap"].astype(float))
    middle, high = np.quantile(raw, [0.5, 0.9])
    spread = np.clip(high - middle, _TIE + 1 / len(raw), np.log(tuning["reach"]))
    state["middle"], state["spread"] = middle, max(spread, _TIE)
    held_out = np.sort((raw - middle) / state["spread"]) + _TIE
    labels, classes = graph.rows["label"][sample], graph.classes
    parts = np.where(
        labels == state["divided"], graph.rows["subclass"][sample], labels + SUBCLASSES
    )
    strangeness = _strangeness(raw, parts, SUBCLASSES + len(classes), tuning["prior_rows"])
    state["strangeness"] = strangeness[:SUBCLASSES]
    # A class that was taught later is watched as keenly as can be.
    classes["strangeness"] = strangeness[SUBCLASSES:] * (classes["since"] < 0)
    state["suspicious"] = np.quantile(held_out, 1 - tuning["suspect_share"])
    state["decile"] = state["usual_decile"] = max((high - middle) / state["spread"], 1)
    state["median"] = state["weighed"] = 0
    return held_out


def _strangeness(novelties: Floats, parts: Integers, count: int, prior_rows: float) -> Floats:
    """By how much the rows of each of `count` parts are more surprising than others."""
    ranks = len(novelties) - np.sort(novelties).searchsorted(novelties)
    excess = np.bincount(parts, np.log(len(novelties) / ranks) - 1, count)
    return (excess / (np.bincount(parts, minlength=count) + prior_rows)).clip(0)


def _spacing(gaps: Floats, same: float, extent: float, softening: float) -> float:
    apart = gaps[gaps > same]
    if len(apart) <= 0.1 * len(gaps):  # up to the ninth decile, all are copies
        return _AMONG_COPIES * same
    median = np.median(apart)  # which near copies may set, so the mean has a say too
    return float(max(median, softening * apart.clip(max=extent).mean()))
