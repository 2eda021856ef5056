"""Step 7: ask for the label that would explain the most."""

import numpy as np

from novelstream.arrays import Floats
from novelstream.methods.base import REACH, Budget
from novelstream.methods.exemplar.records import DISMISSED, LINKS, OWN_LINK, Graph
from novelstream.methods.exemplar.spreading import heed_request
from novelstream.search.compiling import bare_kernel, direct, inlined
from novelstream.storage.state import Stored

CONSIDERED = 1500  # latest slots


class Asking(Stored, tag="exemplar.asking"):
    """Requests the suspect that is nearer than any label to the most doubtful recent rows."""

    period = 100  # rows between chances to ask

    def ask(self, graph: Graph, now: int, budget: Budget) -> None:
        state, audits = graph.state[0], graph.tuning[0]["audits"]
        # Doubtful rows cannot show how often the others are wrong, as `confidence` must know.
        is_due = state["doubted"] * audits * budget.rate >= 1
        if is_due and graph.rows[state["count"] - 1]["group"] < 0 and budget.request(now, now):
            state["doubted"] = 0
        while budget.available(now) > 0:
            worths = np.zeros(min(state["count"], CONSIDERED))
            if (best := _request_best(graph, now, worths)) < 0:
                return
            row = graph.rows[state["count"] - len(worths) + best]["row"]
            budget.request(int(row), now, float(worths[best]))

    def worths(self, graph: Graph, now: int) -> tuple[Floats, Floats]:
        """For the latest slots: what each one's label would be worth now, and its own need."""
        worths, needs = np.zeros((2, min(graph.state[0]["count"], CONSIDERED)))
        _weigh_labels(graph, now, worths, needs)
        return worths, needs


@inlined
def _add_worths(graph: Graph, now: int, with_requests: bool, worths: Floats, needs: Floats) -> None:
    """With requests, a row that has been asked about counts as labelled."""
    first, tuning = graph.state[0].count - len(worths), graph.tuning[0]
    floor = tuning.softening * graph.state[0].spacing
    for place in range(len(worths)):
        row = graph.rows[first + place]
        gap = row.unasked if with_requests else row.gap
        if not row.is_suspect or gap <= floor:
            continue
        if row.group >= 0 and graph.groups[row.group].state == DISMISSED:
            continue
        need = (1 + row.doubt) / (1 + (now - row.arrival) / tuning.recent_rows)
        worths[place] += need * (1 - floor / (gap + floor))
        if len(needs):
            needs[place] = need * gap / (gap + row.lengths[OWN_LINK])
        for link in range(LINKS):
            if row.lengths[link] < gap:
                saved = need * (1 - (row.lengths[link] + floor) / (gap + floor))
                worths[place] += saved
                if row.links[link] >= first:
                    worths[row.links[link] - first] += saved


@direct
@bare_kernel
def _request_best(graph: Graph, now: int, worths: Floats) -> int:
    """The next choice treats this request as answered, so that none is wasted on its like."""
    _add_worths(graph, now, True, worths, worths[:0])
    first, best, most = graph.state[0].count - len(worths), -1, 0.0
    floor = graph.tuning[0].softening * graph.state[0].spacing
    for place in range(len(worths)):
        if worths[place] > most:
            row = graph.rows[first + place]
            is_open = row.unasked > floor and row.row > now - REACH
            if is_open and not row.is_old:
                best, most = place, worths[place]
    if best >= 0:
        graph.rows[first + best].is_requested = True
        for other in range(first, graph.state[0].count):
            if graph.rows[other].is_suspect:
                heed_request(graph, other, first + best)
    return best


@bare_kernel
def _weigh_labels(graph: Graph, now: int, worths: Floats, needs: Floats) -> None:
    _add_worths(graph, now, False, worths, needs)
