"""Step 3: labels spread from row to row, along the links between neighbours.

A step costs a high power of its length, so a label fills its own cluster before it crosses a gap,
and follows a class that drifts.
"""

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.novelty import novelty_of
from novelstream.methods.exemplar.records import (
    CHOICES,
    LINKS,
    NONE,
    QUEUE,
    Graph,
    Record,
    Scratch,
)
from novelstream.methods.exemplar.scanning import recount
from novelstream.methods.exemplar.voting import abstain, cast, edge_cost, vote_on
from novelstream.neighbours import squared_distance
from novelstream.search import cells
from novelstream.search.compiling import bare_kernel, inlined, step

_WORTH_PASSING = 0.8  # a path that is not this much cheaper is not passed on


@step
def find_neighbours(graph: Graph, points: Matrix, row: int, without: int, scratch: Scratch) -> int:
    """Puts the nearest remembered rows, but for one slot, in `scratch`, and says how many."""
    near, squared, index = scratch.near, scratch.squared, graph.everything
    ranked = cells.rank_cells(index, points, row)
    cells.search(index, ranked, np.True_, points, row, without, near, squared, scratch.probed)
    found = len(near)
    while found and near[found - 1] < 0:
        found -= 1
    return found


@step
def link(graph: Graph, slot: int, found: int, scratch: Scratch) -> None:
    """Links a row to its neighbours in `scratch`, and back from those to whom it is near."""
    row = graph.rows[slot]
    for place in range(LINKS):
        row.links[place], row.lengths[place] = NONE, np.inf
        if place < found:
            row.links[place] = scratch.near[place]
            row.lengths[place] = np.sqrt(scratch.squared[place])
            _offer_link(graph.rows[row.links[place]], slot, row.lengths[place])


@inlined
def _offer_link(row: Record, slot: int, length: float) -> None:
    if length >= row.lengths[LINKS - 1]:
        return
    for place in range(LINKS):
        if row.links[place] == slot:
            return
    place = LINKS - 1
    while place > 0 and length < row.lengths[place - 1]:
        row.links[place], row.lengths[place] = row.links[place - 1], row.lengths[place - 1]
        place -= 1
    row.links[place], row.lengths[place] = slot, length


@step
def add_neighbours_votes(
    graph: Graph, found: int, scratch: Scratch, vote: Record, row: Record
) -> None:
    """Lets unlabelled neighbours vote, and sets the row's cost and gaps."""
    row.cost = direct = edge_cost(graph, np.float64(vote.gap))
    row.gap = row.unasked = row.remoteness = vote.gap
    row.request = NONE
    for place in range(min(found, LINKS)):
        other, length = graph.rows[scratch.near[place]], np.sqrt(np.float64(scratch.squared[place]))
        row.cost = min(row.cost, other.cost + edge_cost(graph, length))
    for place in range(CHOICES):
        vote.votes[place] *= row.cost / direct
    for place in range(min(found, LINKS)):
        other, length = graph.rows[scratch.near[place]], np.sqrt(np.float64(scratch.squared[place]))
        if other.label < 0:
            weight = row.cost / (other.cost + edge_cost(graph, length))
            cast(vote, np.int64(other.guess), weight, np.int64(other.source))


@step
def favour_newcomers(graph: Graph, found: int, scratch: Scratch, row: Record) -> bool:
    """Gives a row to a class that began lately, if its neighbours' guesses say so.

    Such a class is rarer in the memory than in the stream, so its rows count for that much more.
    Where rows come in runs, all neighbours are recent, and it would overrun the older classes.
    """
    state, vote, tuning = graph.state[0], scratch.votes[0], graph.tuning[0]
    if state.runs > tuning.restless:
        return False
    abstain(vote)
    for place in range(min(found, LINKS)):
        other = graph.rows[scratch.near[place]]
        since, weight = graph.classes[other.guess].since, 1 / np.sqrt(1 + place)
        if since >= 0:
            began = since - tuning.latest_rows  # it was taught late
            age = graph.rows[state.count - 1].arrival - began
            weight *= min(max(state.count / age, 1), 1 + tuning.recency)
        cast(vote, np.int64(other.guess), weight, np.int64(other.source))
    code = vote.codes[0]
    if code < 0 or code == row.guess or graph.classes[code].since < 0:
        return False
    row.said, row.guess, row.source = code, code, vote.sources[0]
    return True


@step
def heed_request(graph: Graph, slot: int, request: int) -> None:
    """Counts a requested row as labelled, when choosing the next request."""
    row = graph.rows[slot]
    if request >= 0 and request != row.request:
        length = np.sqrt(squared_distance(graph.embedded[slot], graph.embedded[request]))
        if length < row.unasked:
            row.unasked, row.request = length, request


@step
def spread_from(graph: Graph, slot: int, found: int, scratch: Scratch) -> None:
    """Passes a row's label to the neighbours in `scratch` and on."""
    queue, waiting = scratch.queue, 0
    for place in range(found):
        other, length = np.int64(scratch.near[place]), np.sqrt(np.float64(scratch.squared[place]))
        if _pass_on(graph, slot, other, length):
            queue[waiting] = other
            waiting += 1
    done = 0
    while done < waiting:
        giver = graph.rows[queue[done]]
        for place in range(LINKS):
            other, length = np.int64(giver.links[place]), np.float64(giver.lengths[place])
            is_news = other >= 0 and _pass_on(graph, np.int64(queue[done]), other, length)
            if is_news and waiting < QUEUE:
                queue[waiting] = other
                waiting += 1
        done += 1


@step
def _pass_on(graph: Graph, source: int, target: int, length: float) -> bool:
    giver, taker = graph.rows[source], graph.rows[target]
    if taker.label >= 0:
        return False
    is_news, taker.gap = False, min(taker.gap, giver.gap + length)
    taker.unasked = min(taker.unasked, taker.gap)
    if giver.cost < taker.cost:
        cost = giver.cost + edge_cost(graph, length)
        if cost < taker.cost:
            is_news = cost < _WORTH_PASSING * taker.cost or giver.guess != taker.guess
            taker.cost, taker.guess, taker.source = cost, giver.guess, giver.source
            recount(graph, target)
    return is_news


@bare_kernel
def guess_again(graph: Graph, slots: Integers, scratch: Scratch) -> None:
    """Works out afresh, in order, what these rows' neighbours say of them."""
    vote = scratch.votes[0]
    for slot in slots:
        if graph.rows[slot].label < 0:
            graph.rows[slot].cost = np.inf
    for slot in slots:
        row, found = graph.rows[slot], np.int64(0)
        vote_on(graph, graph.embedded, slot, slot, scratch, vote)
        novelty = novelty_of(graph, np.float64(vote.gap))
        if novelty > graph.state[0].suspicious or row.group >= 0:
            found = find_neighbours(graph, graph.embedded, slot, slot, scratch)
        link(graph, slot, found, scratch)
        if row.label >= 0:
            continue
        request = np.int64(row.request)
        add_neighbours_votes(graph, found, scratch, vote, row)
        heed_request(graph, slot, request)
        row.guess, row.source = vote.codes[0], vote.sources[0]
        recount(graph, slot)
