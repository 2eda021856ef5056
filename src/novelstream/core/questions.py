"""What a person should answer next."""

from typing import TYPE_CHECKING

import numpy as np

from novelstream.core.describing import typical
from novelstream.methods.base import ALERT
from novelstream.verdicts import KNOWN, NO_GROUP, Question

if TYPE_CHECKING:
    from novelstream.core.session import Session

_WHY = {
    ALERT: "These rows fit no known class. The nearest is {}.",
    "weak": "These rows may be the start of a new class, near {}. It is too early to be sure.",
    "usual": "These rows are new, but known classes have jumped as far. The nearest is {}.",
    "drift": "The class {} seems to have moved to these rows.",
    "side": "These rows began with the class {}, and look like another side of it.",
    "waiting": "These flows fit no known class, but are few or beside an open alert. Near {}.",
}
_UNSURE = 0.7  # a confidence


def questions(session: "Session") -> list[Question]:
    """Alerts first. Then groups and rows together, by what the answer would explain now."""
    groups, labels = list(session.groups.open.values()), session.classes.labels
    rows = np.array(list(session.budget.pending), np.int64)
    held = [group.id for group in groups if session.is_of_method(group.id)]
    of_groups, of_rows = session.method.worths(held, rows)
    worths = dict(zip(held, of_groups.tolist(), strict=True))
    ranked = []
    for group in groups:
        nearest, worth = labels[group.nearest_code], worths.get(group.id, group.size)
        why = _WHY.get(group.why, _WHY[ALERT]).format(nearest)
        asked = Question(group.id, typical(session, group), why, nearest, group.size)
        ranked.append(((group.why == ALERT, worth, group.last_row), asked))
    if len(rows):
        block = session.history.take(rows)
        verdicts = zip(block.answers.tolist(), block.scores[:, 2].tolist(), strict=True)
        for row, worth, ((code, status, _), sure) in zip(
            rows.tolist(), of_rows, verdicts, strict=True
        ):
            if status != KNOWN:
                why = f"This row fits no known class. The nearest is {labels[code]}."
            elif sure < _UNSURE:
                why = f"This row may be {labels[code]}, but that is in doubt."
            else:
                why = f"This row looks like {labels[code]}, but few rows like it have a label."
            ranked.append(((False, worth, row), Question(NO_GROUP, [row], why, labels[code], 1)))
    return [asked for _, asked in sorted(ranked, key=lambda pair: pair[0], reverse=True)]
