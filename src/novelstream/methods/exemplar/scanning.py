"""Step 5: have rows begun to arrive where none did before?

If nothing is new, the arrival times of a row's nearest neighbours are a random draw from those of
their classes. The scan bets against that, one neighbour after another, for every possible onset
and purity. Its average winnings are a likelihood ratio whose expectation is 1, so by Ville's
inequality they reach `x` around at most one row in `x`.
"""

import numpy as np

from novelstream.methods.exemplar.records import (
    ALERT,
    ALL,
    BALL,
    FIRST_CLASS_STRATUM,
    FIRST_GROUP_STRATUM,
    FIRST_SUBCLASS_STRATUM,
    HELD,
    PURITIES,
    QUEUE,
    WINDOWS,
    Graph,
    Record,
    Scratch,
)
from novelstream.neighbours import search_exactly
from novelstream.search.compiling import bare_kernel, inlined, step

_TOTAL = len(WINDOWS)  # the column of the counts that holds all of a stratum's rows
LEAST_WEIGHT = 0.01  # so that no class's counts are empty
_GIVE_UP = np.exp(-4.0)  # the share of the best winnings at which betting stops
_HOPELESS = np.exp(-1.0)  # and the winnings themselves


@inlined
def _is_young(graph: Graph, slot: int, window: int) -> bool:
    return graph.state[0].count - slot <= WINDOWS[window] and not graph.rows[slot].is_old


@inlined
def _tally(graph: Graph, slot: int, stratum: int, weight: float) -> None:
    age = np.inf if graph.rows[slot].is_old else graph.state[0].count - slot
    for window in range(_TOTAL):
        graph.counts[stratum, window] += weight if age <= WINDOWS[window] else 0.0
    graph.counts[stratum, _TOTAL] += weight


@inlined
def _stratum_of(graph: Graph, row: Record) -> int:
    if row.group >= 0 and graph.groups[row.group].state >= HELD:
        return FIRST_GROUP_STRATUM + row.group
    if row.guess == graph.state[0].divided:
        return FIRST_SUBCLASS_STRATUM + row.subclass
    return FIRST_CLASS_STRATUM + row.guess


@inlined
def _surprise_of(graph: Graph, row: Record) -> float:
    """A row that a group or a label has accounted for since is no longer surprising."""
    is_accounted = _stratum_of(graph, row) < FIRST_SUBCLASS_STRATUM or row.label >= 0
    return min(row.surprise, 1.0) if is_accounted and not row.is_old else row.surprise


@inlined
def weight_of(graph: Graph, row: Record, background: float) -> float:
    """Of a row in its class's counts. Strange rows weigh little, or a new class would hide itself.

    Weights average 1 at all times. Otherwise a change in the share of suspects, which any new
    embedding brings, would pass for a change in the rate of every class.
    """
    state, rows = graph.state[0], 1.0 if row.is_suspect else background
    tuning = graph.tuning[0]
    weight = np.exp(-tuning.typicality * row.surprise) + LEAST_WEIGHT
    state.weighed = min(state.weighed + rows, tuning.latest_rows * background)
    state.usual_weight += (weight - state.usual_weight) * rows / (state.weighed + tuning.prior_rows)
    return rows * weight / state.usual_weight


@step
def count_arrival(graph: Graph) -> None:
    """Adds the row in the first free slot to the counts, and moves every window along."""
    slot = graph.state[0].count
    row = graph.rows[slot]
    graph.state[0].count += 1
    row.stratum = _stratum_of(graph, row)
    _tally(graph, slot, row.stratum, row.weight)
    _tally(graph, slot, ALL, row.weight)
    for window in range(_TOTAL):
        if slot >= WINDOWS[window]:
            leaving = graph.rows[slot - WINDOWS[window]]
            weight = 0.0 if leaving.is_old else leaving.weight
            graph.counts[leaving.stratum, window] -= weight
            graph.counts[ALL, window] -= weight


@step
def recount(graph: Graph, slot: int) -> None:
    """Moves a row whose guess or group has changed to its stratum."""
    row = graph.rows[slot]
    if row.stratum != _stratum_of(graph, row):
        _tally(graph, slot, row.stratum, -row.weight)
        _tally(graph, slot, ALL, -row.weight)
        row.stratum = _stratum_of(graph, row)
        if row.stratum < FIRST_SUBCLASS_STRATUM or row.label >= 0:
            row.weight = max(row.weight, 1)
        _tally(graph, slot, row.stratum, row.weight)
        _tally(graph, slot, ALL, row.weight)


@bare_kernel
def recount_all(graph: Graph, slots: np.ndarray) -> None:
    for slot in slots:
        recount(graph, slot)


@bare_kernel
def count_afresh(graph: Graph) -> None:
    """Fills counts that are zero."""
    for slot in range(graph.state[0].count):
        row = graph.rows[slot]
        row.stratum = _stratum_of(graph, row)
        _tally(graph, slot, row.stratum, row.weight)
        _tally(graph, slot, ALL, row.weight)


@inlined
def _keep_own_side(graph: Graph, found: int, own: Record, scratch: Scratch) -> int:
    """An open group is scanned by itself, or it would join rows beyond it into one cluster."""
    is_open, kept = own.group >= 0 and graph.groups[own.group].state <= ALERT, 0
    for place in range(found):
        scratch.queue[QUEUE - BALL + kept] = scratch.near[place]
        kept += not is_open or graph.rows[scratch.near[place]].group == own.group
    return kept


@inlined
def _fastest_growth(graph: Graph, window: int) -> float:
    """The greatest share of its rows that any class of the warm-up surely has in a window."""
    counts, most = graph.counts, 0.0
    for stratum in range(FIRST_SUBCLASS_STRATUM, len(counts)):
        if stratum < FIRST_CLASS_STRATUM or graph.classes[stratum - FIRST_CLASS_STRATUM].since < 0:
            young = max(counts[stratum, window], 0)
            sure = young - np.sqrt(2 * graph.tuning[0].significance * young)  # Chernoff's bound
            most = max(most, sure / (counts[stratum, _TOTAL] + 1))
    return most


@step
def scan(
    graph: Graph, found: int, own: Record, is_wary: bool, scratch: Scratch
) -> tuple[float, int]:
    """The evidence of a new class among the `found` neighbours in `scratch`, of a new row.

    Also returns how many of them would be its members, and puts those in `scratch.queue`. A wary
    scan allows that they were all misjudged, and are of the class that has grown fastest.
    """
    found = _keep_own_side(graph, found, own, scratch)
    tuning, counts, ratios = graph.tuning[0], graph.counts, scratch.ratios
    if found < tuning.fewest_rows - 1:
        return 0.0, 0
    surprise, ball = _surprise_of(graph, own), scratch.queue[QUEUE - BALL :]
    usual, least = ratios[len(PURITIES)], ratios[len(PURITIES) + 1]
    for window in range(_TOTAL):
        usual[window] = (counts[ALL, window] + 0.5) / (counts[ALL, _TOTAL] + 1)
        least[window] = usual[window] / tuning.margin
        for purity in range(len(PURITIES)):
            ratios[purity, window] = 1 / (len(PURITIES) * _TOTAL)
    for window in range(_TOTAL if is_wary else 0):
        least[window] = max(least[window], _fastest_growth(graph, window))
    evidence, most, best_size, best_window, size = -np.inf, 1.0, 0, 0, 0
    while size < found:
        slot = np.int64(ball[size])
        row, winnings = graph.rows[slot], 0.0
        age = np.inf if row.is_old else graph.state[0].count - slot
        rows = counts[row.stratum, _TOTAL] + tuning.prior_rows
        for window in range(_TOTAL):
            young = counts[row.stratum, window] + tuning.prior_rows * usual[window]
            odds = rows / max(young, least[window] * rows) if age <= WINDOWS[window] else 0.0
            for purity in range(len(PURITIES)):
                ratios[purity, window] *= 1 + PURITIES[purity] * (odds - 1)
                winnings += ratios[purity, window]
        _tally(graph, slot, row.stratum, -row.weight)  # drawn without replacement
        size, surprise, most = size + 1, surprise + _surprise_of(graph, row), max(most, winnings)
        if winnings < max(_GIVE_UP * most, _HOPELESS):
            break
        # A strange neighbourhood is the likelier to hold a new class.
        tilted = np.log(winnings) + tuning.tilt * (surprise / (size + 1) - 1)
        if size >= tuning.fewest_rows - 1 and tilted > evidence:
            evidence = tilted
            if evidence > tuning.significance:
                best_size, best_window = size, _best_window(scratch)
    members, surprise = 0, np.float64(own.surprise)
    for place in range(size):
        slot = np.int64(ball[place])
        _tally(graph, slot, graph.rows[slot].stratum, graph.rows[slot].weight)
        if place < best_size and _is_young(graph, slot, best_window):
            scratch.queue[members] = slot
            members, surprise = members + 1, surprise + graph.rows[slot].surprise
    if _is_ordinary(graph, surprise / (members + 1)):
        evidence = min(evidence, tuning.significance)
    return evidence, members


@inlined
def _is_ordinary(graph: Graph, mean_surprise: float) -> bool:
    """Known rows average 1. A cluster of such is a known kind of row that has grown commoner."""
    return mean_surprise < graph.tuning[0].margin


@inlined
def _best_window(scratch: Scratch) -> int:
    best, most = 0, 0.0
    for window in range(_TOTAL):
        total = 0.0
        for purity in range(len(PURITIES)):
            total += scratch.ratios[purity, window]
        best, most = (window, total) if total > most else (best, most)
    return best


@bare_kernel
def scan_exactly(graph: Graph, scratch: Scratch) -> float:
    """The evidence around the latest row, by a search that cannot miss.

    The index finds new rows more surely than old ones, whose cells have changed since they came.
    Strange rows are often misjudged, so the wary scan counts too, at odds of one in `excess`.
    """
    slot = graph.state[0].count - 1
    row = graph.rows[slot]
    found = search_exactly(
        graph.embedded[:slot], graph.embedded[slot], scratch.near, scratch.squared
    )
    _tally(graph, slot, row.stratum, -row.weight)
    plain, _ = scan(graph, found, row, np.False_, scratch)
    wary, _ = scan(graph, found, row, np.True_, scratch)
    _tally(graph, slot, row.stratum, row.weight)
    return min(plain, wary + np.log(graph.tuning[0].excess))
