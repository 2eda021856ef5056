"""Mark each word of a text with the part that it can play in describing a person."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from novelstream.applications.actors import english
from novelstream.applications.actors.codes import code_on, is_non_state
from novelstream.applications.actors.recogniser import Entity
from novelstream.applications.actors.vocabulary import Vocabulary, initials_of
from novelstream.applications.actors.words import Found, Tokens, fold, is_capitalised

# Each token gets one letter, so that the grammar of a description is a regular expression:
#   T title  A actor  P person  C other capitalised word  M modifier  H honorific  d number
#   r occupation  n other noun or adjective  x other word, perhaps a verb
#   o of  t the  & and  s possessive  v appointed  w who was  , comma  ( )  . other punctuation
_KINDS = {
    **dict.fromkeys(english.COMMON, "."),
    **dict.fromkeys(english.MODIFIERS, "M"),
    **dict.fromkeys(english.HONORIFICS, "H"),
    **dict.fromkeys(english.APPOINTMENTS, "v"),
    **dict.fromkeys(english.AUXILIARIES, "w"),
    **dict.fromkeys(["OF", "FOR", "FROM", "TO", "IN"], "o"),
    **dict.fromkeys(["THE", "A", "AN"], "t"),
    **{"AND": "&", "'S": "s", ",": ",", "(": "(", ")": ")"},
}
# Plain words between an actor or a modifier and a title: "Iranian nuclear negotiator".
_QUALIFIERS = re.compile(r"(?<=[AMs])[nr]{1,3}(?=M*[Tr])")
_ABBREVIATION = re.compile(r"(?<=[ACMT])\([ACTw]\)")  # "World Health Organization (WHO)"
_SHORTEST_ACRONYM = 3  # letters; shorter initials fit too many bodies


@lru_cache(maxsize=1 << 17)
def _kind(spelling: str) -> str:
    word = fold(spelling)
    if kind := _KINDS.get(word):
        return "C" if spelling == "A." else kind
    if not spelling[0].isalpha():
        return "d" if spelling[0].isdigit() else "."
    if is_capitalised(spelling):
        return "C"
    if word in english.OCCUPATIONS or english.OCCUPATION.fullmatch(word):
        return "x" if word in english.NOT_OCCUPATIONS else "r"
    return "x" if word in english.VERBS or word.endswith(("S", "ED", "ING", "LY")) else "n"


class Passage:
    """A text of some day, with its titles, its dictionary actors and its tagged persons marked."""

    def __init__(
        self, text: str, day: date, vocabulary: Vocabulary, entities: Iterable[Entity] = ()
    ) -> None:
        self.tokens = tokens = Tokens(text)
        self.titles = list(vocabulary.titles.find(tokens.words))
        self.actors = [
            Found(start, end, code)
            for start, end, terms in vocabulary.actors.find(tokens.words)
            if self._is_proper(start, end) and (code := code_on(terms, day))
        ]
        self._add_acronyms(vocabulary.acronyms)
        self._settle_georgia()
        self.persons = [
            range(bisect_left(tokens.starts, start), bisect_left(tokens.starts, end))
            for start, end, label in entities
            if label in ("PERSON", "PER")
        ]
        kinds = list(map(_kind, tokens.spellings))
        tagged = {index for person in self.persons for index in person}
        bodies = [actor for actor in self.actors if actor.end - 1 not in tagged]
        for letter, phrases in (("A", bodies), ("T", self.titles)):
            for start, end, _ in phrases:
                kinds[start:end] = letter * (end - start)
        for _, end, _ in self.titles:  # a record may spell out "President of the World Bank"
            if kinds[end : end + 1] == ["A"] and tokens.words[end] == "OF":
                kinds[end] = "o"
        for index in tagged:
            if kinds[index] in "CA":
                kinds[index] = "P"
        letters = _ABBREVIATION.sub(self._without_brackets, "".join(kinds))
        self.kinds = _QUALIFIERS.sub(lambda words: "M" * len(words[0]), letters)

    def _without_brackets(self, match: re.Match[str]) -> str:
        """An abbreviation in brackets does not interrupt a description."""
        spelling = self.tokens.spellings[match.start() + 1]
        return f"M{match[0][1]}M" if spelling.isupper() and len(spelling) > 1 else match[0]

    def _settle_georgia(self) -> None:
        """Dictionaries know only the country, but American news mostly means the state."""
        words = self.tokens.words
        if "GEORGIA" not in words or not english.OF_GEORGIA.isdisjoint(words):
            return
        others = [code[:3] for start, _, code in self.actors if words[start] != "GEORGIA"]
        if 2 * others.count("USA") > len(others):
            self.actors = [
                actor._replace(meaning="USA") if words[actor.start] == "GEORGIA" else actor
                for actor in self.actors
            ]

    def _add_acronyms(self, usual: dict[str, str]) -> None:
        """Mark the short forms of the bodies that the text names in full, and the `usual` ones."""
        words, spellings = self.tokens.words, self.tokens.spellings
        own = {}
        for start, end, code in self.actors:
            if end - start > 1 and words[end : end + 3 : 2] == ["(", ")"]:
                own[words[end + 1]] = code
            elif end - start >= _SHORTEST_ACRONYM and is_non_state(code):
                own[initials_of(words[start:end])] = code
        short = [
            Found(index, index + 1, code)
            for index, word in enumerate(words)
            if (word in own or word in usual) and (code := own.get(word) or usual[word])
            if len(word) >= _SHORTEST_ACRONYM and spellings[index].isupper()
        ]
        if short:
            taken = {index for start, end, _ in self.actors for index in range(start, end)}
            self.actors = sorted([*self.actors, *(one for one in short if one.start not in taken)])

    def _is_proper(self, start: int, end: int) -> bool:
        """Tell US from "us", and an actor called WHO from the first word of a question."""
        spellings = self.tokens.spellings[start:end]
        if len(spellings) > 1:
            return any(spelling[0].isupper() for spelling in spellings)
        return (spellings[0].isupper() and len(spellings[0]) > 1) or _kind(spellings[0]) == "C"
