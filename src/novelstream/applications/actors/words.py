"""Split text into words, and find dictionary phrases among them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from novelstream.applications.actors.english import ABBREVIATIONS

Phrase = tuple[str, ...]  # folded words
Meaning = TypeVar("Meaning")

_LETTER = r"[^\W_][\u0300-\u036f]*"
_WORD = (
    r"(?:[A-Z]\.)+(?:[A-Z]\b)?"  # initials, and U.S.
    rf"|(?:{ABBREVIATIONS})\."
    r"|['\u2019][sS]\b"
    rf"|(?:{_LETTER})+(?:['\u2019](?![sS]\b)(?:{_LETTER})+)*"
)
_WORDS = re.compile(_WORD)
# A hyphen within a word and a lone line break are spaces; an empty line is a token.
_TOKENS = re.compile(
    rf"\d+(?:\.\d+)+|[ap]\.m\.|{_WORD}|\n(?=[^\S\n]*\n)|(?<![\w.])-|-(?!\w)|[^\s-]"
)
_SENTENCE_REACH = 40  # tokens quoted on either side of a name, at most
_UNACCENTED = str.maketrans("ØŁĐ\u2019", "OLD'", ".")


@lru_cache(maxsize=1 << 17)
def fold(word: str) -> str:
    """A word in capitals, without accents or full stops. Organisation gets its other spelling."""
    plain = word.upper().translate(_UNACCENTED).replace("ORGANISATION", "ORGANIZATION")
    letters = unicodedata.normalize("NFKD", plain)
    return "".join(letter for letter in letters if not unicodedata.combining(letter)) or word


@lru_cache(maxsize=1 << 17)
def is_capitalised(spelling: str) -> bool:
    """True of "Doe" and of "d'Orr"."""
    return re.sub("^[dl]['\u2019]", "", spelling)[:1].isupper()


def phrase(text: str) -> Phrase:
    """The folded words of a name or a dictionary entry, without its punctuation."""
    return tuple(map(fold, _WORDS.findall(text.replace("_", " "))))


class Tokens:
    """The words and punctuation of a text: as `spellings`, folded as `words`, and their places."""

    def __init__(self, text: str) -> None:
        found = list(_TOKENS.finditer(text))
        self.text = text
        self.spellings = [match[0] for match in found]
        self.words = list(map(fold, self.spellings))
        self.starts = [match.start() for match in found]

    def quote(self, start: int, end: int) -> str:
        """Tokens `start` to `end` (exclusive) as they were written, on one line."""
        stop = self.starts[end - 1] + len(self.spellings[end - 1])
        return " ".join(self.text[self.starts[start] : stop].split())

    def sentence(self, first: int, stop: int) -> str:
        """The sentence around tokens `first` to `stop` (exclusive)."""
        words, start, end = self.words, first, stop
        while start > max(0, first - _SENTENCE_REACH) and words[start - 1] not in ".!?\n":
            start -= 1
        while end < min(len(words), stop + _SENTENCE_REACH) and words[end - 1] not in ".!?\n":
            end += 1
        return self.quote(start + self._closes_quotation(start), end + self._closes_quotation(end))

    def _closes_quotation(self, index: int) -> bool:
        """A quotation mark that touches a full stop belongs to the sentence before it."""
        is_mark = 0 < index < len(self.words) and self.words[index] in '"\u201d'
        return is_mark and self.text[self.starts[index] - 1] in ".!?"

    def hyphenated(self, index: int) -> bool:
        """Whether a hyphen joins this token to the one before."""
        return index > 0 and self.text[self.starts[index] - 1] == "-"


class Found(NamedTuple, Generic[Meaning]):
    start: int
    end: int
    meaning: Meaning


class Phrases(Generic[Meaning]):
    """Phrases with their meanings, searchable in running text."""

    def __init__(self, meanings: dict[Phrase, Meaning]) -> None:
        self.meanings = meanings
        self._beginnings = {words[:size] for words in meanings for size in range(1, len(words) + 1)}
        self._first_words = {words[0] for words in meanings}

    def find(self, words: Sequence[str]) -> Iterator[Found[Meaning]]:
        """The longest phrase at each place, from left to right, without overlaps."""
        free = 0
        for start, word in enumerate(words):
            if word not in self._first_words or start < free:
                continue
            longest = None
            for end in range(start + 1, len(words) + 1):
                attempt = tuple(words[start:end])
                if attempt not in self._beginnings:
                    break
                if attempt in self.meanings:
                    longest = Found(start, end, self.meanings[attempt])
            if longest:
                free = longest.end
                yield longest
