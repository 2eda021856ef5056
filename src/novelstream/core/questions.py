"""What a person should answer next."""

from typing import TYPE_CHECKING

import numpy as np

from novelstream.arrays import Integers
from novelstream.core.describing import typical
from novelstream.methods.base import ALERT
from novelstream.verdicts import KNOWN, NO_GROUP, Question
from novelstream.wording import counted

if TYPE_CHECKING:
    from novelstream.core.session import Session

_WHY = {
    ALERT: "These rows fit no known class. The nearest is {}.",
    "weak": "These rows may be the start of a new class, near {}. It is too early to be sure.",
    "usual": "These rows are new, but known classes have jumped as far. The nearest is {}.",
    "drift": "The class {} seems to have moved to these rows.",
    "waiting": "These rows fit no known class, but are few or came amid alerts. The nearest is {}.",
    "side": "These rows began with the class {}, and look like another side of it.",
}
_UNSURE = 0.7  # a confidence


def questions(session: "Session") -> list[Question]:
    """Alerts first. Then groups and rows together, by what the answer would explain now.

    A row of an alert's group comes last, since the alert asks the same.
    """
    groups, labels = list(session.groups.open.values()), session.classes.labels
    rows = np.array(list(session.budget.pending), np.int64)
    held = [group.id for group in groups if session.is_of_method(group.id)]
    if said := session.method.worths(held, rows):
        worths, of_rows = dict(zip(held, said[0].tolist(), strict=True)), said[1]
    else:
        worths = {}
        of_rows = 1 - session.history.take(rows).scores[:, 2] if len(rows) else np.zeros(0)
    ranked = []
    for group in groups:
        nearest, worth = labels[group.nearest_code], worths.get(group.id, group.size)
        why = _WHY.get(group.why, _WHY[ALERT]).format(nearest)
        asked = Question(
            group.id, typical(session, group), why, nearest, group.size, group.why == ALERT
        )
        ranked.append(((asked.is_alert, worth, group.last_row), asked))
    for asked, worth in zip(about_rows(session, rows), of_rows, strict=True):
        is_covered = asked.within != NO_GROUP and session.groups.open[asked.within].why == ALERT
        ranked.append(((False, -1 if is_covered else worth, asked.example_rows[0]), asked))
    return [asked for _, asked in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def about_rows(session: "Session", rows: Integers) -> list[Question]:
    """The guess is today's, since classes may have come and gone since the rows arrived."""
    if not len(rows):
        return []
    block, asked = session.history.take(rows), []
    guesses = session.classes.decode(session.method.predict(session.encoder.encode(block.rows)))
    homes = session.groups.owners_of(rows, session.history.count)
    for place, (guess, home) in enumerate(zip(guesses.tolist(), homes, strict=True)):
        if block.answers[place, 1] != KNOWN:
            why = f"This row fitted no known class. The nearest is {guess}."
        elif block.scores[place, 2] < _UNSURE:
            why = f"This row may be {guess}, but that is in doubt."
        else:
            why = f"This row looks like {guess}, but few rows like it have a label."
        within = NO_GROUP
        if home and home.why != "weak" and session.is_of_method(home.id):
            within, size = home.id, counted(home.size, "row")
            why += f" It is in group {within}, of {size}, and its label can answer them all."
        asked.append(Question(NO_GROUP, [int(rows[place])], why, guess, 1, within=within))
    return asked
