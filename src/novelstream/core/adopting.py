"""Replace the groups that the method found in passing with those that hindsight has found."""

import numpy as np

from novelstream.arrays import Integers
from novelstream.core.groups import Tracked
from novelstream.core.history import Block
from novelstream.core.session import Session
from novelstream.methods.base import ALERT
from novelstream.tables.rows import Rows
from novelstream.verdicts import STATUSES, Verdicts


def adopt_groups(
    session: Session, rows: Rows, verdicts: Verdicts, found: list[Integers]
) -> dict[int, Integers]:
    """`rows` are all that were processed, and `verdicts` theirs. Returns `found` by id."""
    method, registry = session.method, session.groups
    for groups in (registry.open, registry.closed):
        for number in list(filter(session.is_of_method, groups)):
            del groups[number]
    by_id = {method.new_group(): members for members in found}
    session.adopted = by_id.keys() - method.regroup(by_id)
    codes = session.classes.encode(verdicts.label.tolist())
    for number, members in by_id.items():
        group = Tracked(number, ALERT, int(np.bincount(codes[members]).argmax()))
        group.add(members)
        registry.adopt(group, len(rows) - 1, members)
    wanted = session.wanted()
    statuses = np.array([STATUSES.index(each) for each in verdicts.status[wanted]], np.int64)
    answers = np.column_stack([codes[wanted], statuses, verdicts.group[wanted]])
    scores = np.column_stack([verdicts.novelty, verdicts.p_value, verdicts.confidence])[wanted]
    session.history.keep(wanted, Block(rows[wanted], answers, scores))
    return by_id
