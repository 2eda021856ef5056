"""Take labels into the memory."""

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.asking import CONSIDERED
from novelstream.methods.exemplar.confidence import score
from novelstream.methods.exemplar.judging import begin_row, finish_row
from novelstream.methods.exemplar.records import (
    ALERT,
    ANSWERED,
    NONE,
    WEAK,
    Graph,
    Record,
    Scratch,
)
from novelstream.methods.exemplar.scanning import recount
from novelstream.methods.exemplar.spreading import find_neighbours, link, spread_from
from novelstream.search import cells
from novelstream.search.compiling import bare_kernel, direct, inlined, step

_ENOUGH_LABELS = 2  # of known classes, to answer a group; it may hold a stray


@step
def slot_of(graph: Graph, number: int) -> int:
    """Of the row with this number in the stream, or NONE if it is not remembered."""
    low, high = 0, graph.state[0].count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if graph.rows[middle].arrival < number else (low, middle)
    # It is among the next few, unless it was forgotten and then taught.
    for slot in range(low, graph.state[0].count if number >= 0 else 0):
        if graph.rows[slot].row == number:
            return slot
    return NONE


@direct
@bare_kernel
def find_slots(graph: Graph, numbers: Integers, slots: Integers) -> int:
    """Fills `slots`, with the free ones in turn for rows that need one. Says how many do."""
    first = free = graph.state[0].count
    for place in range(len(numbers)):
        slot = slots[place - 1] + 1 if place else first  # labels tend to come in order
        if not (slot < first and graph.rows[slot].row == numbers[place] >= 0):
            slot = slot_of(graph, numbers[place])
        for earlier in range(place if slot < 0 <= numbers[place] else 0):
            slot = slots[earlier] if numbers[earlier] == numbers[place] else slot
        slots[place], free = (free, free + 1) if slot < 0 else (slot, free)
    return free - first


@step
def _set_label(graph: Graph, slot: int, code: int, scratch: Scratch) -> None:
    state, row = graph.state[0], graph.rows[slot]
    is_expected = row.guess == code and row.group < 0
    if row.label >= 0:
        graph.classes[row.label].labelled -= 1
        for other in range(state.count if row.label != code else 0):  # a correction spreads too
            if graph.rows[other].source == slot and graph.rows[other].label < 0:
                graph.rows[other].guess = code
                recount(graph, other)
    graph.classes[code].labelled += 1
    if graph.classes[code].labelled > graph.classes[state.commonest].labelled:
        state.commonest = code
    row.label, row.guess, row.source = code, code, slot
    row.cost = row.gap = row.unasked = 0
    state.latest = max(state.latest, row.arrival)
    if not row.is_indexed:
        home = cells.pop(cells.rank_cells(graph.labelled, graph.embedded, slot))[2]
        cells.insert(graph.labelled, graph.embedded, slot, home, scratch.work)
        row.is_indexed, state.labelled = True, state.labelled + 1
    found = np.int64(0)
    if is_expected and not row.is_requested:  # no news, so its own links will do
        while found < len(row.links) and row.links[found] >= 0:
            scratch.near[found], scratch.squared[found] = row.links[found], row.lengths[found] ** 2
            found += 1
    elif row.is_suspect or row.is_old:
        found = find_neighbours(graph, graph.embedded, slot, slot, scratch)
        link(graph, slot, found, scratch)
    spread_from(graph, slot, found, scratch)
    for other in range(max(state.count - CONSIDERED, 0), state.count if row.is_requested else 0):
        if graph.rows[other].request == slot:
            graph.rows[other].gap = graph.rows[other].unasked


@inlined
def _answers_group(graph: Graph, row: Record, code: int) -> bool:
    """Whether a member's label says what its whole group is. If not, the row may leave it."""
    group = graph.groups[row.group]
    if WEAK < group.state <= ALERT:
        group.known_labels += 1
        is_new = graph.classes[code].since > graph.rows[group.onset].arrival
        if is_new or row.is_requested or group.known_labels >= _ENOUGH_LABELS:
            return True
    if group.state != ANSWERED or group.code != code:
        row.group = NONE
    return False


@direct
@bare_kernel
def learn(
    graph: Graph,
    scratch: Scratch,
    points: Matrix,
    numbers: Integers,
    codes: Integers,
    slots: Integers,
    before: Integers,
    start: int,
    is_named: bool,
    answer: int,
    now: int,
) -> tuple[int, int]:
    """Labels rows from `start`, to the end or to one whose label answers a group.

    Returns where it stopped, and that group or NONE. A row's slot may be the first free one.
    `before` is filled with each row's serial number, and its label, answer and naming until now.
    """
    for place in range(start, len(slots)):
        code = codes[place]
        slot = slots[place]
        if slot == graph.state[0].count:
            row = begin_row(graph, points, place, numbers[place], now)
            row.is_old, row.guess, row.weight, row.surprise, row.novelty = True, code, 1, 1, 0
            finish_row(graph, np.int64(0), scratch)
            row.guess = NONE  # so that its label is news
        row = graph.rows[slot]
        before[place, 0], before[place, 1] = row.serial, row.label
        before[place, 2], before[place, 3] = row.answer, row.is_named
        if not is_named:
            score(graph, row, code, now, scratch.ratios[0])
        row.answer, row.is_named = answer, is_named
        _set_label(graph, slot, code, scratch)
        is_answer = row.group >= 0 and not is_named and _answers_group(graph, row, code)
        recount(graph, slot)
        if is_answer:
            return place + 1, int(row.group)
    return len(slots), NONE
