"""Step 6: is a cluster worth an alert, or only a question?

Without a label, a new class and a known one that has jumped cannot be told apart. So a cluster is
an alert unless this stream has shown its like before, or its class has visibly moved there.
"""

from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers
from novelstream.methods.exemplar.drift import all_have_crept, all_have_moved, has_drifted
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import ALERT, DRIFT, HELD, LONGEST, WEAK
from novelstream.storage.state import Stored

_MOST_CLUSTERS = 2000


def remoteness(memory: Memory, gaps: np.ndarray) -> float:
    """The typical distance to a labelled row, in typical distances between any two."""
    return float(np.sort(gaps)[len(gaps) // 2] / memory.state[0]["extent"])


def rows_needed(memory: Memory, members: Integers, now: int) -> float:
    """For an alert on these slots. Each related alert lately makes the next wait for more rows.

    In a flood, every few rows are a cluster. Elsewhere, alerts near one new class are related.
    """
    groups, tuning = memory.groups, memory.tuning
    code = np.bincount(memory.rows["guess"][members]).argmax()
    is_related = np.where(groups["state"] > ALERT, groups["was"], groups["state"]) == ALERT
    if memory.state[0]["runs"] <= tuning.restless:
        is_related &= (groups["code"] == code) & (memory.classes[code]["since"] >= 0)
    lately = np.exp((groups["opened"][is_related] - now) / tuning.recent_rows).sum()
    return float(min(tuning.fewest_rows * tuning.excess ** (lately - 1), tuning.latest_rows))


def _unanswered(memory: Memory, remote: float) -> float:
    """The rows of open groups as remote. Where known classes jump, these are theirs too."""
    groups = memory.groups
    is_waiting = (groups["state"] > WEAK) & (groups["state"] <= ALERT)
    return groups["size"][is_waiting & (groups["remoteness"] >= remote)].sum()


class Gate(Stored, tag="exemplar.gate"):
    """Keeps the answered clusters: when, how remote, their rows (negative if new) and id."""

    answered: Annotated[Floats, None, 4]
    first_row: int  # of the warm-up, counted back from 0

    def __init__(self) -> None:
        self.answered, self.first_row = np.empty((0, 4)), 0

    def remember(
        self, now: int, remoteness: float, size: float, was_new: bool, group: int = 0
    ) -> None:
        cluster = now, remoteness, -size if was_new else size, group
        self.answered = np.vstack([self.answered[1 - _MOST_CLUSTERS :], cluster])

    def retract(self, group: int) -> None:
        self.answered = self.answered[self.answered[:, 3] != group]

    def decide(self, memory: Memory, cluster: Integers, now: int) -> int:
        """The state of the group that these slots begin: `ALERT`, `HELD` or `DRIFT`."""
        remote = remoteness(memory, memory.rows["remoteness"][cluster])
        if all_have_moved(memory, cluster) or all_have_crept(memory, cluster):
            return DRIFT
        if remote <= memory.tuning.glaring and has_drifted(memory, cluster):
            return DRIFT
        return ALERT if self.stands_out(memory, remote, now) else HELD

    def stands_out(self, memory: Memory, remote: float, now: int) -> bool:
        """Whether alerts on all clusters like this one would have flagged few enough known rows.

        That is `false_alarm_rate` of the stream, and as many more as they flagged new rows.
        """
        when, others, sizes, _ = self.answered.T
        sizes, rows = sizes * (when > now - LONGEST), min(now - self.first_row, LONGEST)
        tuning, margin = memory.tuning, memory.tuning.margin
        alike = np.sort(sizes[(sizes > 0) & (others * margin >= remote)])
        is_glaring = remote > tuning.glaring
        known = (alike[: 1 - tuning.fewest_rows] if is_glaring else alike).sum()  # few are no rule
        is_as_remote = (others <= remote * margin) & (others * tuning.reach > remote)
        new = -sizes[(sizes < 0) & is_as_remote].sum()
        unsteadiness = min(sizes[sizes > 0].sum() / rows / tuning.restless, 1)
        known += _unanswered(memory, remote) * unsteadiness
        rate = memory.state[0]["false_alarm_rate"] * (tuning.excess if is_glaring else 1)
        return bool(known <= rate * rows + new)
