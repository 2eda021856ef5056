"""Find the names in one article, mending the recogniser's spans and noting what it missed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from novelstream.applications.actors import english
from novelstream.applications.actors.passage import Passage
from novelstream.applications.actors.titles import is_office_holder
from novelstream.applications.actors.words import is_capitalised

_LONGEST_NAME = 6  # words
_RUN = re.compile(r"p*[UN](?:p*[UN]|-)*")
_NEVER_IN_NAME = english.COMMON.union(
    english.MODIFIERS, english.POSTNOMINALS, *english.SIDES.values()
)


class Mention(NamedTuple):
    """Tokens `start` to `end`, which might name a person."""

    start: int
    end: int
    tagged: bool  # as a person, by the recogniser or by the office that describes them
    titled: bool  # directly after a word such as Mr or Senator


def find_mentions(passage: Passage) -> Iterator[Mention]:
    """Every run of capitalised words, less its titles.

    Runs that the recogniser did not tag are kept too, because it misses a name in one sentence
    that it finds in the next. Which are persons is decided over the whole stream.
    """
    words = passage.tokens.words
    person_at = {index: person for person in passage.persons for index in person}
    after_title = {index for index, word in enumerate(words, 1) if word in english.PERSONAL_TITLES}
    after_title |= {end for start, end, _ in passage.titles if start + 1 in after_title}
    for run in _RUN.finditer(_shapes(passage)):
        start, end = run.span()
        for index in range(start, end - 2):  # "Chess Federation Jo Doe"
            start = index + 1 if words[index] in english.CLUBS else start
        while start < end:
            titled = start in after_title
            tagged = next((person_at[i] for i in range(start, end) if i in person_at), None)
            described = not titled and _is_described(passage, start, end)
            first, last = _trim(passage, start, end, tagged, titled, described)
            if last - first == 1 and titled and words[first - 1] in english.REGNAL:
                first -= 1
            if _may_be_name(words[first:last]):
                titled = titled and first <= start and words[start - 1] not in english.LOOSE_TITLES
                yield Mention(first, last, tagged is not None or described, titled)
            start = last


def _may_be_name(words: list[str]) -> bool:
    whole = words[0] not in english.GENERATIONS and words[-1] not in english.THINGS
    return whole and len(words) <= _LONGEST_NAME


def _is_described(passage: Passage, start: int, end: int) -> bool:
    """Whether words that may be a full name are said to hold an office."""
    plain = end - start > 1 and not passage.kinds[start:end].strip("CPnx")
    return plain and is_office_holder(passage, start, end)


def _shapes(passage: Passage) -> str:
    """A letter a token: U capitalised, p particle, - second half of a given name, else a space."""
    tokens = passage.tokens
    words = tokens.words
    shapes = ["U" if is_capitalised(spelling) else " " for spelling in tokens.spellings]
    for index, word in enumerate(words):
        if shapes[index] == " ":
            if word in english.PARTICLES and word != "DO":
                shapes[index] = "p"
            elif word.isalpha() and len(word) <= 5 and _completes_given_name(passage, index):
                shapes[index] = "-"
        elif word in _NEVER_IN_NAME and tokens.spellings[index] != "A.":
            shapes[index] = " "
    for start, end, _ in passage.titles:
        if end - start > 1:
            shapes[start:end] = " " * (end - start)
    places = [actor for actor in passage.actors if len(actor.meaning) == 3]
    for start, end, _ in places + passage.titles:
        if shapes[start - 1] == " " and shapes[end : end + 2] == ["U", "U"]:  # "Texan Jo Doe"
            shapes[start:end] = " " * (end - start)
    for index, word in enumerate(words):
        # Judge, King and Pope are surnames too, where they end a name; Sheikh is a middle name.
        if word == "SHEIKH" and index > 1 and _is_middle_name(passage, shapes, index):
            continue
        if word in english.PERSONAL_TITLES and not (
            passage.kinds[index - 1] == "P"
            and shapes[index - 1] == "U"
            and (word in english.HONORIFICS or shapes[index + 1 : index + 2] != ["U"])
            and any(index in person for person in passage.persons)
        ):
            shapes[index] = " "
    return "".join(shapes)


def _is_middle_name(passage: Passage, shapes: list[str], index: int) -> bool:
    """Whether a word stands between a lone capitalised word and another."""
    between = shapes[index - 2 : index + 2] == [" ", "U", "U", "U"]
    return between and passage.kinds[index - 1] in "CP" and not _opens(passage, index - 1)


def _completes_given_name(passage: Passage, index: int) -> bool:
    """The "su" of "Pak Min-su", but not the "led" of "Smith-led"."""
    tokens = passage.tokens
    return (
        index > 1
        and tokens.hyphenated(index)
        and tokens.words[index] not in _NEVER_IN_NAME
        and not tokens.words[index].endswith("ED")
        and all(word.istitle() and len(word) <= 5 for word in tokens.spellings[index - 2 : index])
    )


def _trim(
    passage: Passage, start: int, end: int, tagged: range | None, titled: bool, described: bool
) -> tuple[int, int]:
    """The first name in a run of capitalised words, such as "Comedian Jo Doe Live"."""
    tokens, kinds = passage.tokens, passage.kinds
    if tagged is None or (described and end - start <= len(tagged) + 1):
        return start, end
    first, last = max(start, tagged.start), min(end, tagged.stop)
    whole = last - first > 1
    if whole and kinds[last : last + 1] == "A":  # the dictionary may know the rest of the name
        last = next(
            (a.end for a in passage.actors if a.start == first and last < a.end <= end), last
        )
    # The recogniser often drops a word of an unfamiliar name; a title marks its true start.
    while first > start and (
        tokens.hyphenated(first)
        or (
            kinds[first - 1] in "CPxnr" and (titled or not whole) and not _opens(passage, first - 1)
        )
    ):
        first -= 1
    while last < end and (
        tokens.hyphenated(last)
        or tokens.words[last] in english.PARTICLES | english.GENERATIONS
        or tokens.words[last - 1] in english.PARTICLES
        or (kinds[last] in "CP" and (titled or not whole))
    ):
        last += 1
    return first, last


def _opens(passage: Passage, index: int) -> bool:
    """Whether a token owes its capital to standing first in its sentence."""
    return index == 0 or passage.tokens.words[index - 1] in '.!?"\n'
