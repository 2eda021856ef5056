"""The titles and actors to look for in the news."""

from collections.abc import Iterable

from novelstream.applications.actors import english
from novelstream.applications.actors.codes import NON_STATE, UNCODED, Term, is_non_state
from novelstream.applications.actors.dictionary import Dictionary, Record
from novelstream.applications.actors.words import Phrases

HEAD = ""  # the role of a title such as "leader", which has none of its own


class Vocabulary:
    """A dictionary's phrases, made ready for searching text."""

    def __init__(self, dictionary: Dictionary) -> None:
        offices, sides = (
            {(word,): role for role, words in table.items() for word in words}
            for table in (english.OFFICES, english.SIDES)
        )
        heads = [
            *((word,) for word in english.HEADS | english.SEVERAL_TRADES),
            *english.HEAD_PHRASES,
        ]
        # AMBASSADOR_TO would swallow the preposition that shows whose ambassador this is not,
        # and "man" or "actor" is no role.
        agents = {
            words: role
            for words, role in dictionary.agents.items()
            if words[-1] not in english.PREPOSITIONS
            and role != "PPL"
            and words[0] not in ("ACTOR", "ACTORS")
        }
        titles = offices | agents | sides | english.BODIES | dict.fromkeys(heads, HEAD)
        self.titles = Phrases(titles)
        bare_roles = {"ELI", *agents.values()} - {*NON_STATE}
        bare_roles -= {code[:3] for code in dictionary.codes if code[3:6] == "GOV"}  # Mauritius
        actors = {
            words: _terms(records, bare_roles, is_title=words in titles)
            for words, records in dictionary.actors.items()
            if any(record.terms for record in records)  # or it would hide the actors within it
        }
        places = {words: [Term(code)] for words, code in english.PLACES.items()}
        self.actors = Phrases(places | actors)
        # Where a body's code ends in its initials, they are its usual name: IGOUNOHLHWHO.
        self.acronyms = {
            initials: terms[0].code
            for words, terms in actors.items()
            if terms
            and terms[0].code.startswith("IGO")
            and terms[0].code[-3:] == (initials := initials_of(words))[:3]
        }


def initials_of(words: Iterable[str]) -> str:
    return "".join(word[0] for word in words if word not in english.COMMON)


def _terms(records: list[Record], bare_roles: set[str], is_title: bool) -> list[Term]:
    """An actor's codes, made fit to tell the country of a person named beside it."""
    terms = [term for record in records for term in record.terms]
    if is_title:  # whatever its record says, many countries have a Senate
        return [term for term in terms if is_non_state(term.code)]
    terms = [
        term._replace(code=UNCODED + term.code) if term.code[:3] in bare_roles else term
        for term in terms
    ]
    countries = {term.code[:3] for term in terms}
    if len(countries) == 1 and not is_non_state(country := countries.pop()):
        # For the gaps between its dates. A bare country would make a place of a person.
        is_place = any(term.code == country for term in terms)
        terms.append(Term(country if is_place else country + UNCODED))
    return terms
