"""How much evidence an alert needs.

It is alpha-investing (Foster and Stine, 2008): each class that proves new pays for part of a false
alert. So a stream that keeps bringing new classes is watched more keenly, and a steady one is not.
"""

import numpy as np

from novelstream.methods.exemplar.records import ALERT, ANSWERED, NONE, Graph
from novelstream.search.compiling import bare_kernel

# What an alert earns, by its answer. A later side of a new class earns nothing.
_UNANSWERED, _NEW, _NOT_NEW = 0.5, 1.0, -1.0
_RESERVE = 1.0  # never spent: one class says little of how often more will come


@bare_kernel
def evidence_needed(graph: Graph, now: int) -> float:
    tuning, wealth = graph.tuning[0], -_RESERVE
    for group in graph.groups:
        if group.state == ALERT or (group.state > ALERT and group.was == ALERT):
            since = graph.classes[group.code].since if group.state == ANSWERED else NONE
            earned = _NOT_NEW if since < 0 else _NEW * (since >= group.opened)
            earned = _UNANSWERED if group.state == ALERT else earned
            wealth += earned * np.exp((group.opened - now) / tuning.recent_rows)
    rate = graph.state[0].alert_rate + tuning.earnings * max(wealth, 0) / tuning.recent_rows
    return max(-np.log(rate), tuning.significance)
