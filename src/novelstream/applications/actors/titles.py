"""Read what the words beside a name say: "the former Kenyan defence minister" is KEN and ELI."""

import re
from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from novelstream.applications.actors import english
from novelstream.applications.actors.codes import is_non_state
from novelstream.applications.actors.passage import Passage
from novelstream.applications.actors.vocabulary import HEAD
from novelstream.applications.actors.words import Found

# Patterns of the letters in `Passage.kinds`.
_TAIL = r"(?:ot?[MCAT]++(?:[&s][MCAT]++)?)?"  # "for Health and Ageing"
_AGE = r"(?:,d(?=,))?"
_TITLE_BEFORE = re.compile(rf"[MCATs]*T[MA]?{_TAIL}(?:(?:,A|ot?n)?(?P<comma>,t?))?H*$")
_ACTOR_BEFORE = re.compile(r"A+s?H*$")
_TITLE_AFTER = re.compile(
    rf"{_AGE}(?:oA++(?=,))?"  # "X, 52, of Peru, ..."
    rf"(?:,?w*+v[wo]*+t?[xnr]?|,w?M?t[xnrd]?|[,(]d?)(?>[MCATs]*T){_TAIL}(?![CPAT])"
)
_APPOSITION = re.compile(r",t?[MAs]*+T++(?=[,o.])")
_ACTOR_AFTER = re.compile(r"ot?A++(?![CT])")
_NATIONAL_BEFORE = re.compile(r"A+s?[MTr]{0,3}r(?P<comma>,)?H*$")  # "Kenyan runner X"
_NATIONAL_AFTER = re.compile(rf"{_AGE}(?:,|,?w*+v)t?[Mnxd]{{0,3}}(A++)[MT]{{0,3}}r(?![CPAT])")
# "X of Kenya", "X, a runner from Kenya", "X (Kenya)", "X (D-Ohio)"
_ORIGIN_AFTER = re.compile(
    rf"{_AGE}(?:,?(?:w*+v|t[Mn]{{0,2}}r)?(?P<link>o)t?|\(C?(?=A+\)))(?P<place>A++)(?![CTsr])"
)
_FIRM_TITLES = english.PERSONAL_TITLES - english.LOOSE_TITLES
_OFFICES = _FIRM_TITLES - english.HONORIFICS
_CANDIDATES = ("CANDIDATE", "NOMINEE")  # a former one may well be in office
_REACH = 14  # tokens on either side of a name
_ELITE_ROLES = ("GOV", "LEG", "MIL", "JUD", "ELI", "PTY", "OPP")  # whoever had one is ELI


class Cue(NamedTuple):
    """What a description says. Either part may be empty."""

    home: str = ""  # a country's code, or the whole code of an international body
    role: str = ""


def cue_beside(passage: Passage, start: int, end: int) -> Cue:
    """What the words just before and just after a name say of its bearer."""
    kinds, words, reach = passage.kinds, passage.tokens.words, max(0, start - _REACH)
    before = after = Cue()
    if match := _title_before(passage, start, end) or _ACTOR_BEFORE.search(kinds, reach, start):
        before = describe(passage, *match.span())
    # "X served as" begins a life story, and leaves open what X is now.
    if "SERVED" not in words[end : end + 2] and (
        match := _TITLE_AFTER.match(kinds, end, end + _REACH)
    ):
        after = describe(passage, *match.span())
    elif words[end : end + 1] in (["MP"], ["MEP"], ["MSP"]):
        after = describe(passage, end, end + 1)
    elif words[end : end + 1] == ["OF"] and (match := _ACTOR_AFTER.match(kinds, end)):
        after = describe(passage, *match.span())
    home = before.home or after.home or _origin(passage, start, end)
    return Cue(home, before.role or after.role)


def _title_before(passage: Passage, start: int, end: int) -> re.Match[str] | None:
    kinds, reach = passage.kinds, max(0, start - _REACH)
    if kinds[start - 1 : start] not in "TMACH,t":
        return None
    if passage.tokens.words[start - 1] in _FIRM_TITLES:
        reach = max(reach, kinds.rfind("o", reach, start) + 1)  # "former aide to President X"
    match = _TITLE_BEFORE.search(kinds, reach, start)
    return None if match and match["comma"] and not _introduces(passage, match, end) else match


def is_office_holder(passage: Passage, start: int, end: int) -> bool:
    """True of X in "the minister for trade, X, said" and in "X, the minister, said"."""
    kinds, words = passage.kinds, passage.tokens.words
    before = _title_before(passage, start, end)
    if before and before["comma"] and kinds[end : end + 1] not in ",.":
        before = None
    # In "the mayor of South Bend, the speaker and others", the title is not South Bend's.
    after = kinds[start - 1 : start] != "o" and _APPOSITION.match(kinds, end)
    titles = [words[slice(*match.span())] for match in (before, after) if match]
    return any(not _OFFICES.isdisjoint(title) for title in titles)


def _origin(passage: Passage, start: int, end: int) -> str:
    """The country in "Kenyan runner X", "X, a Kenyan runner" or "X from Kenya"."""
    kinds, words, reach = passage.kinds, passage.tokens.words, max(0, start - _REACH)
    span = None
    if match := _NATIONAL_BEFORE.search(kinds, reach, start):
        span = match.span() if not match["comma"] or kinds[end : end + 1] == "," else None
    if not span and (match := _NATIONAL_AFTER.match(kinds, end, end + _REACH)):
        span = match.span(1)
    if not span and (match := _ORIGIN_AFTER.match(kinds, end, end + _REACH)):
        link = words[match.start("link")] if match["link"] else "OF"
        removed = any(word.startswith(english.REMOVALS) for word in words[reach:start][-2:])
        if link == "OF" or (link == "FROM" and not removed and words[end] != "RESIGNED"):
            span = match.span("place")
    # Someone may be a critic of the UN, or a prisoner of the Taliban, and belong to neither.
    actors = _ending_within(passage.actors, *span) if span else []
    countries = [code for _, _, code in actors if len(code) == 3 and not is_non_state(code)]
    return countries[0].strip("-") if countries else ""


def _introduces(passage: Passage, title: re.Match[str], end: int) -> bool:
    """True of "the mayor, X, said", but not of "speaking to the mayor, X said"."""
    words = passage.tokens.words
    lead_in = words[max(0, title.start() - 2) : title.start()]
    return not english.PERSONAL_TITLES.isdisjoint(words[slice(*title.span())]) and (
        words[end : end + 1] in ([","], ["."]) or english.PREPOSITIONS.isdisjoint(lead_in)
    )


def describe(passage: Passage, start: int, end: int) -> Cue:
    """Read tokens `start` to `end` as the description of one person."""
    words = passage.tokens.words
    titles = _ending_within(passage.titles, start, end)
    # The head of "trade minister of Peru" is the last title before the preposition.
    tail = passage.kinds.find("o", titles[0].end, end) if titles else -1
    tail = end if tail < 0 else tail
    actors = _ending_within(passage.actors, start, end)
    if tail < end and words[tail] in ("TO", "IN"):  # an ambassador to Peru is not Peruvian
        actors = [actor for actor in actors if actor.start < tail]
    body = _nearest_first(actors, tail)
    code = body[0] if body else english.SEATS.get(words[tail - 1], "")
    roles = _nearest_first(titles, tail)
    of_state = bool(roles) and not english.OF_STATE.isdisjoint(words[start:end])
    role = _role(roles, code, governs=of_state or words[tail - 1] in ("LEADER", "EXECUTIVE"))
    if words[tail - 1] == "PRESIDENT" and not body and _presides_over_other(passage, tail, end):
        role = ""
    if words[tail - 1] == "AMBASSADOR" and is_non_state(code):  # to the body, not its own
        code, role = "", "GOV"
    if words[tail - 1] not in _CANDIDATES and _is_former(passage, start, end, titles):
        role = "ELI" if role.startswith(_ELITE_ROLES) or is_non_state(code) else ""
    elif is_non_state(code):
        role = ""  # the body's code says it all
    return Cue(code if is_non_state(code) else code[:3].strip("-"), role)


def _is_former(passage: Passage, start: int, end: int, titles: list[Found[str]]) -> bool:
    """False of "former candidate Senator X", where only the candidacy is over."""
    for title in titles[:-1]:
        if passage.tokens.words[title.end - 1] in _CANDIDATES:
            start = title.end if passage.kinds[title.end] == "T" else start
    return not english.OUT_OF_OFFICE.isdisjoint(passage.tokens.words[start:end])


def _presides_over_other(passage: Passage, tail: int, end: int) -> bool:
    """True of "president of the Chess Club" and of "Chess Club president"."""
    words = passage.tokens.words
    named_before = passage.kinds[max(0, tail - 3) : tail - 1].replace("P", "C") == "CC"
    corporate = words[tail - 3 : tail - 1] == ["SENIOR", "VICE"] or words[tail - 2] in english.CLUBS
    return named_before or corporate or (tail < end and words[tail] == "OF")


def _ending_within(phrases: list[Found[str]], start: int, end: int) -> list[Found[str]]:
    first, last = (bisect_right(phrases, edge, key=attrgetter("end")) for edge in (start, end))
    return phrases[first:last]


def _nearest_first(phrases: list[Found[str]], tail: int) -> list[str]:
    before = [found.meaning for found in phrases if found.start < tail]
    return before[::-1] + [found.meaning for found in phrases if found.start >= tail]


def _role(roles: list[str], body: str, governs: bool) -> str:
    """The role that some titles, head first, give to someone who belongs to the code `body`."""
    if any(role.startswith("OPP") for role in roles):
        return "OPP"
    if roles and roles[0] != HEAD:
        return roles[0]
    if modifier := next(filter(None, roles), ""):
        return modifier
    return body[3:].strip("-") or ("GOV" if body and governs else "")
