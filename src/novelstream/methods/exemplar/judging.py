"""The loop over rows: every step that depends on the rows before."""

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.methods.exemplar.confidence import blend, confidence_of
from novelstream.methods.exemplar.membership import group_of
from novelstream.methods.exemplar.novelty import (
    against_recent,
    novelty_of,
    p_value_of,
    surprise_of,
    track_quantiles,
)
from novelstream.methods.exemplar.records import (
    ALERT,
    ANSWERED,
    DISMISSED,
    DRIFT,
    FREE,
    HELD,
    LINKS,
    NONE,
    SHORTEST,
    WEAK,
    Graph,
    Record,
    Records,
    Scratch,
)
from novelstream.methods.exemplar.scanning import count_arrival, scan, weight_of
from novelstream.methods.exemplar.spreading import (
    add_neighbours_votes,
    favour_newcomers,
    find_neighbours,
    heed_request,
    link,
)
from novelstream.methods.exemplar.threshold import evidence_needed
from novelstream.methods.exemplar.voting import NOBODY
from novelstream.search import cells
from novelstream.search.compiling import bare_kernel, direct, inlined, step
from novelstream.verdicts import KNOWN, NO_GROUP, NOVEL, UNKNOWN

SCREENING = -1 << 40  # as a first row: judge each row by itself, and change nothing
DUE = -1  # as the size of a cluster: the last row's group is due for review
JITTERED = 4  # coordinates
_DISPUTED = 0.5  # the share of a class that has won against the vote


@inlined
def jitter(serial: int, axis: int) -> float:
    """From -0.5 to 0.5, at random. Without it, copies would be found in order of age."""
    bits = np.uint64(serial * JITTERED + axis + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits >> np.uint64(40)) / 2.0**24 - 0.5


@step
def _shake(embedded: Matrix, slot: int, serial: int, size: float) -> None:
    for axis in range(JITTERED):
        embedded[slot, axis] += size * jitter(serial, axis)


@bare_kernel
def add_jitter(rows: Records, size: float, embedded: Matrix) -> None:
    for slot in range(len(embedded)):
        _shake(embedded, slot, rows[slot].serial, size)


@step
def begin_row(graph: Graph, points: Matrix, place: int, number: int, now: int) -> Record:
    """Prepares the first free slot. `finish_row` makes it part of the memory."""
    state = graph.state[0]
    row = graph.rows[state.count]
    row.serial, row.row, row.arrival = state.serial, number, now
    row.label = row.group = row.source = row.request = row.answer = row.blends[0] = NONE
    row.is_old = row.is_suspect = row.is_named = row.is_indexed = row.is_requested = False
    row.subclass = 0
    state.serial += 1
    for axis in range(points.shape[1]):
        graph.embedded[state.count, axis] = points[place, axis]
    _shake(graph.embedded, state.count, row.serial, state.jitter)
    return row


@step
def finish_row(graph: Graph, found: int, scratch: Scratch) -> None:
    slot, index = graph.state[0].count, graph.everything
    link(graph, slot, found, scratch)
    home = (
        scratch.probed[0] if found else cells.pop(cells.rank_cells(index, graph.embedded, slot))[2]
    )
    cells.insert(index, graph.embedded, slot, np.int64(home), scratch.work)
    count_arrival(graph)


@inlined
def _is_followed(graph: Graph, group: int) -> bool:
    """Whether a group's members stand for a known class."""
    return group >= 0 and graph.groups[group].state in (DRIFT, ANSWERED)


@inlined
def _nearest_followed(graph: Graph, found: int, scratch: Scratch) -> float:
    for place in range(min(found, 2 * LINKS)):
        if _is_followed(graph, np.int64(graph.rows[scratch.near[place]].group)):
            return np.sqrt(np.float64(scratch.squared[place]))
    return np.inf


@inlined
def _is_news(
    graph: Graph, evidence: float, members: int, group: int, now: int, scratch: Scratch
) -> bool:
    """Whether a cluster may open a group, or raise a weak one."""
    if group >= 0 and graph.groups[group].size < graph.groups[group].next_scan:
        return False
    tuning = graph.tuning[0]
    if evidence > evidence_needed(graph, now):
        unlabelled = 1
        for place in range(members):
            unlabelled += graph.rows[scratch.queue[place]].label < 0
        return unlabelled >= tuning.fewest_rows
    free = 1
    for place in range(members):
        free += (
            graph.rows[scratch.queue[place]].label < 0
            and graph.rows[scratch.queue[place]].group < 0
        )
    return group < 0 and free >= tuning.fewest_rows and free * tuning.margin > members + 1


@direct
@bare_kernel
def judge(
    graph: Graph,
    scratch: Scratch,
    points: Matrix,
    votes: Records,
    opinions: Records,
    start: int,
    stop: int,
    first_row: int,
    background: float,
    answers: Integers,
    scores: Floats,
) -> tuple[int, int, float]:
    """Fills `answers` and `scores` from `start`, up to `stop` or a row that completes a cluster.

    Returns where it stopped, how many slots at the front of `scratch.queue` are in that cluster
    with the last row, and the evidence for it.
    """
    state, is_live = graph.state[0], first_row != SCREENING
    for place in range(start, stop):
        now, vote = first_row + place, votes[place]
        row = begin_row(graph, points, place, now, now) if is_live else scratch.rows[0]
        novelty = novelty_of(graph, np.float64(vote.gap))
        # Under drift most rows are far from the labels, and only the farthest are suspects.
        row.is_suspect = min(novelty, against_recent(graph, novelty)) > state.suspicious
        found, group = np.int64(0), NOBODY
        if row.is_suspect:
            query, at = (graph.embedded, state.count) if is_live else (points, place)
            found = find_neighbours(graph, query, at, NOBODY, scratch)
            group = group_of(graph, found, scratch)
        add_neighbours_votes(graph, found, scratch, vote, row)
        share = blend(graph, vote, opinions[place], row)
        share = _DISPUTED if favour_newcomers(graph, found, scratch, row) else share
        row.subclass = graph.rows[max(row.source, 0)].subclass
        row.group, row.surprise = group, surprise_of(graph, novelty, row)

        kind = graph.groups[group].state if group >= 0 else FREE
        gap = row.remoteness = min(_nearest_followed(graph, found, scratch), row.gap)
        if _is_followed(graph, group):
            novelty = min(novelty, novelty_of(graph, gap))
        p_value = p_value_of(graph.held_out, against_recent(graph, novelty))
        is_odd = p_value <= state.false_alarm_rate or kind == DISMISSED
        answers[place, 0] = row.guess
        answers[place, 1] = NOVEL if kind == ALERT else UNKNOWN if is_odd else KNOWN
        answers[place, 2] = graph.groups[group].id if WEAK <= kind <= ALERT else NO_GROUP
        scores[place, 0], scores[place, 1] = novelty, p_value
        scores[place, 2] = confidence_of(graph, share, np.float64(vote.gap), row)
        if not is_live:
            continue

        row.novelty, row.doubt = novelty, 1 - share
        is_in_run = found > 0 and state.count - scratch.near[0] <= SHORTEST
        state.runs += (is_in_run - state.runs) / graph.tuning[0].latest_rows
        row.weight = 1 if kind >= HELD else weight_of(graph, row, background)
        if group < 0:
            track_quantiles(graph, novelty)
            state.doubted += 1 - scores[place, 2]
        for neighbour in scratch.near[: min(found, LINKS)]:
            heed_request(graph, state.count, np.int64(graph.rows[neighbour].request))
        evidence, members = scan(graph, found, row, np.False_, scratch)
        finish_row(graph, found, scratch)
        if group >= 0:
            graph.groups[group].size += 1
            graph.groups[group].last_row = now
        if members and _is_news(graph, evidence, members, group, now, scratch):
            return place + 1, members, evidence
        if group >= 0 and graph.groups[group].size >= graph.groups[group].next_review:
            return place + 1, DUE, 0.0
    return stop, 0, 0.0
