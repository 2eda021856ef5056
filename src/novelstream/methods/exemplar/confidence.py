"""Step 4: blend the vote with the second opinion, and say how often such an answer is right.

Both are learned from labels, by how their rows were judged on arrival.
"""

import numpy as np

from novelstream.methods.exemplar.records import (
    ALERT,
    BLENDS,
    CHOICES,
    DISMISSED,
    FEATURES,
    FREE,
    LONGEST,
    NONE,
    Graph,
    Record,
)
from novelstream.methods.exemplar.tuning import Tuning
from novelstream.methods.exemplar.voting import total_of
from novelstream.search.compiling import inlined, step

_SURE = 0.02  # keeps odds and logarithms finite


def first_coefficients(tuning: Tuning) -> tuple[float, ...]:
    """For the features of `confidence_of`. A row of an alert is as surely wrong as can be."""
    return 0, tuning.trust, *[-tuning.caution] * 3, np.log(_SURE)


@inlined
def _share(vote: Record, code: int, total: float) -> float:
    for place in range(CHOICES):
        if vote.codes[place] == code:
            return vote.votes[place] / total
    return 0.0


@step
def blend(graph: Graph, vote: Record, opinion: Record, row: Record) -> float:
    """Sets the class that each blend would choose and the row's guess, and returns its share."""
    votes, opinions, chosen = total_of(vote), total_of(opinion), 0.0
    for which in range(len(BLENDS)):
        weight = BLENDS[which] if opinion.votes[0] else 0.0
        best, most = vote.codes[0], 0.0
        for place in range(4 if weight else 1):  # the first two of each
            code = (opinion if place & 1 else vote).codes[place >> 1]
            share = _share(vote, code, votes) + weight * _share(opinion, code, opinions)
            best, most = (code, share) if code >= 0 and share > most else (best, most)
        row.blends[which] = best
        if which == graph.state[0].blend:
            row.guess, chosen = best, most / (1 + weight)
    row.said, row.source = row.guess, NONE
    for place in range(CHOICES):
        row.source = vote.sources[place] if vote.codes[place] == row.guess else row.source
    return chosen


@step
def confidence_of(graph: Graph, share: float, gap: float, row: Record) -> float:
    """For a row at `gap` from the nearest label. Keeps its features, for when its own comes."""
    state, odds = graph.state[0], np.log((share + _SURE) / (1 - share + _SURE))
    age = state.latest - graph.rows[max(row.source, 0)].arrival
    kind = graph.groups[row.group].state if row.group >= 0 else FREE
    row.features[0], row.features[1], row.features[2] = 1, odds, odds * state.runs
    row.features[3], row.features[4] = (
        np.log(gap / state.extent + _SURE),
        np.log1p(max(age, 0) / graph.tuning[0].latest_rows),
    )
    row.features[5] = kind in (ALERT, DISMISSED)  # no class may be right for it
    return _logistic(graph.state[0], row)


@inlined
def _logistic(state: Record, row: Record) -> float:
    total = 0.0
    for feature in range(FEATURES):
        total += state.coefficients[feature] * row.features[feature]
    return 1 / (1 + np.exp(-total))


@step
def score(graph: Graph, row: Record, code: int, now: int, gain: np.ndarray) -> None:
    """Learns from a row's true class, once. `gain` is scratch."""
    state, tuning = graph.state[0], graph.tuning[0]
    if row.blends[0] == NONE:
        return
    for which in range(len(BLENDS)):
        forgotten = state.errors[which] / tuning.recent_rows
        state.errors[which] += (row.blends[which] != code) - forgotten
    for which in range(len(BLENDS)):
        state.blend = which if state.errors[which] < state.errors[state.blend] else state.blend
    row.blends[0] = NONE

    # One step of an extended Kalman filter, whose coefficients wander as the stream drifts.
    expected, variance = _logistic(state, row), 0.0
    regained = tuning.adaptation * (now - state.updated) / LONGEST
    for one in range(FEATURES):
        state.covariance[one, one] = min(state.covariance[one, one] + regained, tuning.adaptation)
    state.updated = now
    for one in range(FEATURES):
        gain[one] = 0
        for other in range(FEATURES):
            gain[one] += state.covariance[one, other] * row.features[other]
        variance += gain[one] * row.features[one]
    curvature = max(expected * (1 - expected), _SURE)
    damping = 1 / (1 + curvature * variance)
    for one in range(FEATURES):
        state.coefficients[one] += gain[one] * damping * ((row.said == code) - expected)
        for other in range(FEATURES):
            state.covariance[one, other] -= gain[one] * gain[other] * curvature * damping
