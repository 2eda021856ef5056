"""How much evidence an alert needs.

It is alpha-investing (Foster and Stine, 2008): each class that proves new pays for part of a false
alert. So a stream that keeps bringing new classes is watched more keenly, and a steady one is not.
"""

import numpy as np

from novelstream.methods.exemplar.records import ALERT, ANSWERED, Graph
from novelstream.search.compiling import bare_kernel

_SPENT_OVER = 2000  # rows
_UNANSWERED, _NEW, _NOT_NEW = 0.5, 1.0, -1.5  # what an alert earns, by its answer
_RESERVE = 1.5  # never spent: a class or two says little of how often more will come


@bare_kernel
def evidence_needed(graph: Graph, now: int) -> float:
    tuning, wealth = graph.tuning[0], 0.0
    for group in graph.groups:
        if group.state == ALERT or (group.state > ALERT and group.was == ALERT):
            is_new = group.state == ANSWERED and graph.classes[group.code].since >= group.opened
            earned = _UNANSWERED if group.state == ALERT else _NEW if is_new else _NOT_NEW
            wealth += earned * np.exp((group.opened - now) / _SPENT_OVER)
    rate = graph.state[0].alert_rate + tuning.earnings * max(wealth - _RESERVE, 0) / _SPENT_OVER
    return max(tuning.evidence_offset - np.log(rate), tuning.question_evidence)
