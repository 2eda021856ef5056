"""Step 2: how strange a row is, and how often a known row is as strange."""

import numpy as np

from novelstream.arrays import Floats, Integers
from novelstream.methods.exemplar.records import SUBCLASSES, VOTE, Graph, Record, Records, Scratch
from novelstream.methods.exemplar.voting import vote_in_order
from novelstream.neighbours import squared_distances
from novelstream.search.compiling import inlined, step

_SAME = 10  # times the jitter; rows nearer than this are copies
_NEAR = 0.1  # spacings; below this, a row is no less strange for being nearer
_TIE = 0.01  # novelties this close count as equal
_TAIL = 2.0  # past the strangest held-out row, a p-value's log falls by this for each unit
_STEP = 0.004  # by which the running quantiles move with each row
_LEAST_STRETCH = 0.8
_MOST_SHIFT = 1.5  # so that no flood can pass for usual
_PAIRED = 128  # rows whose distances give the extent
_PRIOR_ROWS = 2  # of no strangeness, that each class is taken to have
_WIDEST_SPREAD = 0.8


@inlined
def raw_novelty(
    spacing: float, same: float, rival_weight: float, gap: float, rival: float
) -> float:
    """Far from the nearest labelled row, and not much nearer to it than to a rival class's."""
    gap, rival = np.maximum(gap, same) + _NEAR * spacing, np.maximum(rival, same)
    return np.log(gap) + rival_weight * np.log(np.minimum(gap / rival, 1))


@step
def novelty_of(graph: Graph, gap: float, rival: float) -> float:
    """0 for the median labelled row, and 1 for one at the ninth decile."""
    state = graph.state[0]
    raw = raw_novelty(state.spacing, _SAME * state.jitter, graph.tuning[0].rival_weight, gap, rival)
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
    state = graph.state[0]
    median = state.median + _STEP * (int(novelty > state.median) - 0.5)
    decile = state.decile + _STEP * (int(novelty > state.decile) - 0.1) + median - state.median
    state.median = min(max(median, -_MOST_SHIFT), _MOST_SHIFT)
    stretch = min(max((decile - median) / state.usual_decile, _LEAST_STRETCH), 1)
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
    state["extent"] = np.sqrt(np.quantile(squared, 0.7))
    state["spacing"] = 1
    votes = held_out_votes(graph, sample, scratch)
    state["spacing"] = _spacing(votes["gap"], same := _SAME * state["jitter"])
    state["extent"] = max(state["extent"], 2 * state["spacing"])
    gaps, rivals = votes["gap"].astype(float), votes["rival"].astype(float)
    raw = raw_novelty.py_func(state["spacing"], same, tuning["rival_weight"], gaps, rivals)
    middle, high = np.quantile(raw, [0.5, 0.9])
    least_spread = 0.005 + 0.5 / len(raw)
    state["middle"], state["spread"] = middle, np.clip(high - middle, least_spread, _WIDEST_SPREAD)
    held_out = np.sort((raw - middle) / state["spread"]) + _TIE
    labels, classes = graph.rows["label"][sample], graph.classes
    parts = np.where(
        labels == state["divided"], graph.rows["subclass"][sample], labels + SUBCLASSES
    )
    strangeness = _strangeness(raw, parts, SUBCLASSES + len(classes))
    state["strangeness"] = strangeness[:SUBCLASSES]
    # A class that was taught later is watched as keenly as can be.
    classes["strangeness"] = strangeness[SUBCLASSES:] * (classes["since"] < 0)
    state["suspicious"] = np.quantile(held_out, 1 - tuning["suspect_share"])
    state["decile"] = state["usual_decile"] = max((high - middle) / state["spread"], 1)
    state["median"] = state["weighed"] = 0
    return held_out


def _strangeness(novelties: Floats, parts: Integers, count: int) -> Floats:
    """By how much the rows of each of `count` parts are more surprising than others."""
    ranks = len(novelties) - np.sort(novelties).searchsorted(novelties)
    excess = np.bincount(parts, np.log(len(novelties) / ranks) - 1, count)
    return (excess / (np.bincount(parts, minlength=count) + _PRIOR_ROWS)).clip(0)


def _spacing(gaps: Floats, same: float) -> float:
    apart = gaps[gaps > same]
    if len(apart) <= 0.1 * len(gaps):
        return 100 * same / 3  # nearly all are copies
    median = np.median(apart)  # which near copies may set, so the mean has a say too
    return float(max(median, 0.3 * apart.clip(max=10 * median + 3).mean()))
