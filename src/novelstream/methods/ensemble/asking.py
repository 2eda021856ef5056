"""Which labels to request."""

import numpy as np

from novelstream.arrays import Floats, Integers
from novelstream.methods.base import Budget
from novelstream.methods.ensemble.outcomes import Outcomes
from novelstream.verdicts import NO_GROUP, NOVEL

MOST_AUDITED = 0.02  # of the rows, and never more than a quarter of the budget


def ask(
    outcomes: Outcomes,
    claims: Integers,
    confidence: Floats,
    draws: Floats,
    doubt: float,
    budget: Budget,
) -> None:
    """Spend the budget on the period that has just ended, given a uniform draw for each row.

    First come a few rows at random, to calibrate on; then members of groups; then the rows whose
    confidence is at most `doubt`, lowest first.
    """
    if (available := budget.available(outcomes.now)) < 1:
        return
    place = outcomes.latest(len(draws))
    is_novel = outcomes.statuses[place] == NOVEL
    audit = draws < min(budget.rate / 4, MOST_AUDITED)
    urgency = confidence - 1e-6 * draws - is_novel - 2 * audit
    wanted = (urgency <= doubt) & (outcomes.truth[place] < 0)
    wanted &= (claims == NO_GROUP) | is_novel  # not of a dismissed group
    for position in np.flatnonzero(wanted)[urgency[wanted].argsort()[:available]].tolist():
        budget.request(outcomes.now - len(draws) + position, outcomes.now)
        outcomes.audited[place.start + position] = audit[position]
