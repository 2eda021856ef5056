"""Roles from the titles and countries beside a name, and how they change with time."""

from collections.abc import Iterable, Sequence
from datetime import date
from statistics import mode
from typing import NamedTuple

from novelstream.applications.actors.codes import Term, is_non_state
from novelstream.applications.actors.dictionary import Dictionary
from novelstream.applications.actors.titles import Cue

# How far "candidate" or "party leader" agrees with other roles. Senators are both at once.
_PARTY_AGREEMENT = {"PTY": 1.0, "LEG": 0.9, "OPP": 0.9, "ELI": 0.9, "GOV": 0.4}
_CHANGE_COST = 1.5  # in articles: one stray title never starts a new period


class Support(NamedTuple):
    """A sentence of an article, or an office in the knowledge base, and the code that it shows."""

    code: str  # empty for a sentence that only names the person
    date: date
    sentence: str
    source: str


class Appearance(NamedTuple):
    """A person in one article."""

    date: date
    home: str
    role: str
    sentence: str
    title: str
    source: str
    codes: list[str]  # of all the dictionary's actors in the article
    setting: str  # the sentence that names the article's main country

    @property
    def has_role(self) -> bool:
        return bool(self.role) or is_non_state(self.home)

    def support(self, code: str) -> Support:
        return Support(code, self.date, self.sentence, self.source or self.title)


def whole_code(cue: Cue, country: str, dictionary: Dictionary) -> str:
    """The code of a described person of some country, as the dictionary's records write it."""
    role = cue.role
    if is_non_state(cue.home):
        return role or cue.home  # a former international official is a bare ELI
    if role.endswith("~"):
        return role[:-1] + country
    return country + (dictionary.legislator if role == "LEG" else role)


def supports(
    appearances: Iterable[Appearance], country: str, dictionary: Dictionary
) -> list[Support]:
    """The code that each description gives to a person of some country."""
    return [
        seen.support(whole_code(Cue(seen.home, seen.role), country, dictionary))
        for seen in appearances
        if seen.has_role
    ]


def branch(code: str) -> str:
    """The part of a code that a change of role changes. A new portfolio is no such change."""
    return code[:3] + "LEG" if code[3:] == "GOVLEG" else code[:6]


def _periods(evidence: Sequence[Support]) -> list[list[Support]]:
    """Cut dated evidence into stretches of one role, and keep the evidence for that role.

    The cut is the best path of Viterbi's algorithm, where each description that agrees with its
    stretch gains one, and each change costs `_CHANGE_COST`.
    """
    branches = [branch(support.code) for support in evidence]
    gains = dict.fromkeys(branches, 0.0)
    origins = []
    for seen in branches:
        leader = max(gains, key=gains.__getitem__)
        switch = gains[leader] - _CHANGE_COST
        origins.append({state: state if gains[state] >= switch else leader for state in gains})
        gains = {state: max(gain, switch) for state, gain in gains.items()}
        for state in gains:
            gains[state] += (
                _PARTY_AGREEMENT.get(state[3:], 0) if seen[3:] == "PTY" else state == seen
            )
    stretches: list[list[Support]] = []
    state = max(gains, key=gains.__getitem__, default="")
    for support, origin in zip(reversed(evidence), reversed(origins), strict=True):
        if branch(support.code) == state:
            if not stretches or branch(stretches[0][0].code) != state:
                stretches.insert(0, [])
            stretches[0].insert(0, support)
        state = origin[state]
    return stretches


def dated_terms(evidence: Sequence[Support], first_seen: date) -> list[Term]:
    """The commonest code of each period, newest first. Each ends on the day that the next begins,
    because PETRARCH2 takes the first code that fits and leaves out the last day of a range."""
    stretches = _periods(evidence)
    codes = [mode(support.code for support in stretch) for stretch in stretches]
    starts = [first_seen, *(stretch[0].date for stretch in stretches[1:])]
    terms = map(Term, codes, starts, [*starts[1:], None])
    return [term for term in terms if term.start != term.end][::-1]
