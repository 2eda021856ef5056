"""Which group a row belongs to, going by its neighbours."""

import numpy as np

from novelstream.methods.exemplar.records import (
    HELD,
    LINKS,
    NONE,
    OWN_LINK,
    QUEUE,
    Graph,
    Scratch,
    Slots,
)
from novelstream.methods.exemplar.spreading import find_neighbours
from novelstream.search.compiling import bare_kernel, step

_OLD_ROWS = 2  # the excess is measured out to this many rows from before the onset


@step
def belongs(graph: Graph, group: int, found: int, scratch: Scratch) -> bool:
    """Whether the neighbours in `scratch` are members, and near, and mostly since its onset."""
    tuning, onset = graph.tuning[0], graph.groups[group].onset
    members = total = 0.0
    for place in range(min(found, LINKS)):
        other = graph.rows[scratch.near[place]]
        scale = max(other.lengths[OWN_LINK], graph.state[0].spacing)
        is_near = scratch.squared[place] < (tuning.reach * scale) ** 2
        members += (other.group == group and is_near) / (1 + place) ** 0.5
        total += 1 / (1 + place) ** 0.5
    if members < tuning.join_share * total or not members:
        return False
    old, odds = 0, (graph.state[0].count - onset) / max(onset, 1)
    for place in range(found):
        old += scratch.near[place] < onset or graph.rows[scratch.near[place]].is_old
        if old == _OLD_ROWS:
            return place + 1 - old >= tuning.excess * old * odds
    return True


@step
def group_of(graph: Graph, found: int, scratch: Scratch) -> int:
    """The group of the nearest member whose group the row belongs to, or NONE."""
    tried = NONE
    for place in range(min(found, LINKS)):
        group = graph.rows[scratch.near[place]].group + 0
        if group >= 0 and group != tried and graph.groups[group].state >= HELD:
            if belongs(graph, group, found, scratch):
                return group
            tried = group
    return NONE


@bare_kernel
def grow(
    graph: Graph, group: int, joined: Slots, count: int, earliest: int, scratch: Scratch
) -> int:
    """Adds to a group the free rows, from the slot `earliest` on, that now belong to it.

    It looks around the first `count` slots of `joined`, appends to them, and returns their number.
    """
    done = waiting = 0
    while done < count:
        member = np.int64(joined[done])
        found = find_neighbours(graph, graph.embedded, member, member, scratch)
        first = waiting
        for place in range(min(found, 2 * LINKS)):
            slot = scratch.near[place]
            row = graph.rows[slot]
            is_free = row.group < 0 or graph.groups[row.group].state < HELD
            is_open = row.is_suspect and row.label < 0 and slot >= earliest and row.group != group
            if is_free and is_open and waiting < QUEUE:
                scratch.queue[waiting] = slot
                waiting += 1
        for place in range(first, waiting):
            slot = np.int64(scratch.queue[place])
            found = find_neighbours(graph, graph.embedded, slot, slot, scratch)
            if count < len(joined) and belongs(graph, group, found, scratch):
                graph.rows[slot].group, joined[count] = group, slot
                count += 1
        done += 1
    return count
