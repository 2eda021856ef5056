"""A person's dated codes, from the news and the knowledge base, and where a record differs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from novelstream.applications.actors import roles
from novelstream.applications.actors.codes import (
    UNCODED,
    Term,
    code_on,
    is_non_state,
    is_political,
    term_on,
)
from novelstream.applications.actors.countries import Country, find_country, likely_countries
from novelstream.applications.actors.dictionary import Dictionary, Record
from novelstream.applications.actors.passage import Passage
from novelstream.applications.actors.results import NewCode
from novelstream.applications.actors.roles import Appearance, Support, branch
from novelstream.applications.actors.titles import describe
from novelstream.applications.actors.vocabulary import Vocabulary
from novelstream.applications.actors.wikidata import Office

_ARTICLES_FOR_CHANGE = 3  # fewer are often a look back at someone's time in office


@dataclass
class Career:
    """`terms` are in order of precedence, as in a dictionary: the first that fits a day holds."""

    appearances: Sequence[Appearance]
    country: Country
    terms: list[Term]
    described: list[Support]  # by the news
    held: dict[Term, Support]  # offices in the knowledge base

    @classmethod
    def trace(
        cls,
        appearances: Sequence[Appearance],
        offices: Iterable[Office],
        dictionary: Dictionary,
        vocabulary: Vocabulary,
    ) -> "Career":
        offices, country = _of_one_person(offices, appearances)
        described = roles.supports(appearances, country.code, dictionary)
        held = dict(_coded(offices, country.code, dictionary, vocabulary))
        # Ministers sit in parliament too, and it is the ministry that counts.
        terms = sorted(
            held, key=lambda term: ("LEG" not in term.code[3:], term.start), reverse=True
        )
        ends = [term.end for term in terms if term.end]
        if not terms:
            terms = roles.dated_terms(described, appearances[0].date)
        elif len(ends) == len(terms):  # the news has the last word only after the last office
            late = [support for support in described if support.date >= max(ends)]
            terms += roles.dated_terms(late, max(ends)) or [Term(country.code + "ELI", max(ends))]
        return cls(appearances, country, terms, described, held)

    @property
    def evidence(self) -> list[Support]:
        """What shows a role, then a sentence from each other article that names the person."""
        country = self.country.code
        others = [
            seen.support(country if seen.home == country else "")
            for seen in self.appearances
            if seen.sentence and not seen.has_role
        ]
        return [*self.held.values(), *self.described, *others]

    @property
    def defaults(self) -> list[Term]:
        """Outside the dates seen, at most the country is known, or else the international body."""
        bodies = [term.code for term in self.terms if is_non_state(term.code)]
        code = bodies[0] if bodies and not self.country.stated else self.country.code
        return [] if code == UNCODED else [Term(code)]

    def codes(self) -> list[str]:
        """Best first: by the articles for which each holds, then by the sentences that say it."""
        holding = Counter(code_on(self.terms, seen.date) for seen in self.appearances)
        said = Counter(support.code for support in (*self.held.values(), *self.described))
        codes = dict.fromkeys([*(term.code for term in self.terms), *said])
        ranked = sorted(codes, key=lambda code: (-holding[code], -said[code]))
        return ranked or [term.code for term in self.defaults]

    def changes(self, records: Sequence[Record]) -> Iterator[NewCode]:
        """Terms that hold on days when the person is in the news and their records disagree."""
        listed = [term for record in records for term in record.terms]
        countries = {term.code[:3] for term in listed if not is_non_state(term.code)}
        if countries and self.country.code not in countries:
            return  # a namesake
        for term in self.terms:
            days = {
                seen.date
                for seen in self.appearances
                if term_on(self.terms, seen.date) == term
                and branch(code_on(listed, seen.date) or "") != branch(term.code)
            }
            evidence = [
                support
                for support in self.described
                if support.date in days and branch(support.code) == branch(term.code)
            ]
            if days and term in self.held:
                yield NewCode(records[0].name, code_on(listed, min(days)), term, [self.held[term]])
            elif len(evidence) >= _ARTICLES_FOR_CHANGE and term.code[3:] != "PTY":
                # The new code goes first in its record, so it must stop where a later one starts.
                first, last = evidence[0].date, evidence[-1].date
                later = [other.start for other in listed if other.start and other.start > last]
                end = min(filter(None, [term.end, *later]), default=None)
                proposal = Term(term.code, first, end)
                yield NewCode(records[0].name, code_on(listed, first), proposal, evidence)


def has_political_role(appearance: Appearance) -> bool:
    return is_political(appearance.home if is_non_state(appearance.home) else appearance.role)


def _coded(
    offices: Iterable[Office], country: str, dictionary: Dictionary, vocabulary: Vocabulary
) -> Iterator[tuple[Term, Support]]:
    """The offices whose label reads as a title."""
    for office in offices:
        passage = Passage(office.office, office.start, vocabulary)
        cue = describe(passage, 0, len(passage.kinds))
        if cue.role or is_non_state(cue.home):
            code = roles.whole_code(cue, office.country or cue.home or country, dictionary)
            # A range leaves out its last day, so a term of one day needs the next.
            end = office.end and max(office.end, office.start + timedelta(1))
            yield Term(code, office.start, end), _support(code, office)


def _support(code: str, office: Office) -> Support:
    return Support(code, office.start, office.office, office.person)


def _of_one_person(
    offices: Iterable[Office], appearances: Sequence[Appearance]
) -> tuple[list[Office], Country]:
    """The offices of the one bearer of a name who fits the news, if only one does, and the
    person's country."""
    by_person: dict[str, list[Office]] = {}
    for office in offices:
        by_person.setdefault(office.person, []).append(office)
    likeliest = likely_countries(appearances)[:1] if by_person else []
    fitting = [
        held
        for held in by_person.values()
        if any(office.country in likeliest for office in held)
        or not any(office.country for office in held)
    ]
    held = fitting[0] if len(fitting) == 1 else []
    if at_home := [_support(one.country, one) for one in held if one.country in likeliest]:
        return held, Country(likeliest[0], at_home, stated=True)
    return held, find_country(appearances, bool(held) or any(map(has_political_role, appearances)))
