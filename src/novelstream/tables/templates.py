"""Sort log lines into templates, online and in bounded memory.

Lines with the same words, once masked, share a template. Where several templates differ only at the
same few places, those places are slots, and any word there fits from then on.
"""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from novelstream.arrays import Integers
from novelstream.storage.state import Stored
from novelstream.tables.masking import MASK, form_of, outlines, with_masks, words_of

NO_TEMPLATE = -1
MOST_TEMPLATES = 20_000  # past this, the tenth that has been silent longest is forgotten
_CACHED = 50_000  # outlines
_COMPARED = 48  # the latest templates of a new line's length, searched for slots
_FILLERS = (4, 5, 7)  # different words that each place must have had, to make 1, 2 or 3 slots
_DOUBT = 3  # times as many, where the words look like states or are nearly all of the message
_NEXT_TO, _NEAR = 3, 30  # lines apart
_RARE = 0.2  # the share of earlier templates that may have a word, for it to relate two others
_FIXED_PER_SLOT = 2  # words, at least, that a template keeps

Words = tuple[str, ...]
Places = tuple[int, ...]


@dataclass(slots=True)
class Template(Stored, tag="tables.template"):
    text: str  # with a star for each part that varies
    words: Words
    slots: Places  # among the words
    first_seen: int  # in lines, as is the next
    last_seen: int
    burst: int  # the first of the related templates that it appeared with; or itself


class TemplateMiner(Stored, tag="tables.template-miner"):
    """The same lines give the same templates, however they are split into calls.

    >>> miner = TemplateMiner()
    >>> miner.learn(["took 15 ms", "disk /dev/sda is full", "took 7 ms"])[0].tolist()
    [0, 1, 0]
    >>> miner.templates[1].text
    'disk * is full'
    """

    templates: dict[int, Template]  # by number, oldest first
    made: int
    lines: int
    capacity: int
    transient = ("_cache", "_index", "_latest")

    def __init__(self, capacity: int = MOST_TEMPLATES) -> None:
        self.templates, self.made, self.lines, self.capacity = {}, 0, 0, capacity
        self.restore()

    def invariants(self) -> dict[str, bool]:
        slotted = ((each.slots, len(each.words)) for each in self.templates.values())
        return {"templates": all(0 <= slot < size for slots, size in slotted for slot in slots)}

    def restore(self) -> None:
        self._cache: dict[str, tuple[int, Template]] = {}
        # By length and slots, and then by the other words.
        self._index: dict[int, dict[Places, dict[Words, int]]] = {}
        self._latest: dict[int, deque[Words]] = {}
        for number, template in self.templates.items():
            self._enter(number, template)

    def learn(self, cells: list[Any]) -> tuple[Integers, list[int]]:
        """Each line's template, and the places of the lines that are the first of a new kind."""
        numbers, firsts = self.learn_templates(cells)
        return numbers, list(firsts)

    def learn_templates(self, cells: list[Any]) -> tuple[Integers, dict[int, Template]]:
        """Like `learn`, with the template of each first line, since it may be forgotten by now."""
        numbers, firsts = [], {}
        for line, outline in enumerate(outlines(cells), self.lines):
            if (found := self._cache.get(outline)) is None:
                if not (words := words_of(form := form_of(outline))):
                    numbers.append(NO_TEMPLATE)
                    continue
                if (number := self._find(words)) == NO_TEMPLATE:
                    number = self._add(form, words, line)
                    if not self.templates[number].slots:
                        firsts[line - self.lines] = self.templates[number]
                if len(self._cache) >= _CACHED:
                    self._cache.clear()
                found = self._cache[outline] = number, self.templates[number]
            found[1].last_seen = line
            numbers.append(found[0])
        self.lines += len(cells)
        return np.array(numbers, np.int64), firsts

    def match(self, cells: list[Any]) -> Integers:
        """Each line's template, or `NO_TEMPLATE`. Nothing changes."""
        lines = outlines(cells)
        numbers = {line: self._cache[line][0] for line in lines if line in self._cache}
        for outline in set(lines) - numbers.keys():
            numbers[outline] = self._find(words_of(form_of(outline)))
        return np.array([numbers[outline] for outline in lines], np.int64)

    def _find(self, words: Words) -> int:
        """The oldest that fits, so that a line keeps its template whatever is learned later."""
        by_slots = self._index.get(len(words), {})
        fits = (known.get(_without(words, slots)) for slots, known in by_slots.items())
        return min((number for number in fits if number is not None), default=NO_TEMPLATE)

    def _add(self, form: str, words: Words, line: int) -> int:
        if len(self.templates) >= self.capacity:
            by_age = sorted(self.templates, key=lambda number: self.templates[number].last_seen)
            for number in by_age[: self.capacity // 10 + 1]:
                del self.templates[number]
            self.restore()
        slots = self._slots(words)
        template = self.templates[self.made] = Template(
            with_masks(form, slots), words, slots, line, line, self._burst(words, line)
        )
        self._enter(self.made, template)
        self.made += 1
        return self.made - 1

    def _burst(self, words: Words, line: int) -> int:
        """New templates belong together if they are neighbours, or near and share a rare word."""
        latest = list(islice(reversed(self.templates.values()), _COMPARED))
        near = [each for each in latest if line - each.first_seen <= _NEAR]
        counts = Counter(word for each in latest[len(near) :] for word in set(each.words))
        most = _RARE * (len(latest) - len(near))
        rare = {word for word in words if counts[word] <= most and word != MASK}
        for other in near:
            if line - other.first_seen <= _NEXT_TO or not rare.isdisjoint(other.words):
                return other.burst
        return self.made

    def _enter(self, number: int, template: Template) -> None:
        words, slots = template.words, template.slots
        known = self._index.setdefault(len(words), {}).setdefault(slots, {})
        known[_without(words, slots)] = number
        self._latest.setdefault(len(words), deque(maxlen=_COMPARED)).append(words)

    def _slots(self, words: Words) -> Places:
        """The fewest places at which these words and enough earlier ones differ, if any."""
        fixed = len(words) - words.count(MASK)
        most = min(len(_FILLERS), fixed // (_FIXED_PER_SLOT + 1))
        near: list[tuple[Places, Words]] = []
        for other in self._latest.get(len(words), ()) if most else ():
            places = tuple(place for place, word in enumerate(words) if word != other[place])
            if len(places) <= most:
                near.append((places, other))
        for slots in sorted({places for places, _ in near}, key=lambda each: (len(each), each)):
            alike = [words, *(other for places, other in near if {*places} <= {*slots})]
            fillers = [{each[slot] for each in alike} for slot in slots]
            needed = _FILLERS[len(slots) - 1]
            if _may_be_news(words, slots):
                needed *= _DOUBT
            elif len(slots) == 1 and MASK in fillers[0]:  # such as `lo` where `eth0` was
                needed = 2
            if min(map(len, fillers)) >= needed:
                return slots
        return ()


def _may_be_news(words: Words, slots: Places) -> bool:
    """Whether the words at these places are in capitals, or are most of the message."""
    heads = [
        place for place in range(slots[0]) if words[place].endswith(":") or words[place].isupper()
    ]
    rest = [word for word in words[max(heads, default=-1) + 1 :] if word != MASK]
    return len(rest) < len(slots) + _FIXED_PER_SLOT or any(words[slot].isupper() for slot in slots)


def _without(words: Words, slots: Places) -> Words:
    return tuple(word for place, word in enumerate(words) if place not in slots) if slots else words
