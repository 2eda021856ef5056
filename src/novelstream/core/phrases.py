"""The key phrases of some texts, against others, in any script."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

MOST_PHRASES = 4
_READ = 500  # characters of each text
_WORDS, _CHARACTERS = 3, 6  # the longest phrase, in scripts with spaces and without
_STEM = 4  # letters; words that begin alike are not both shown
_LONGER = 0.6  # what each further word is worth, beside the first
_WEAKEST = 0.15  # of the best phrase's score
_PRIOR = 0.03  # a share of texts; a phrase that the others lack is not infinitely telling

# Thai, Lao, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff"
# `\w` leaves out accents that stand alone, and the vowel signs of Hebrew, Arabic and Indic scripts.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:(?![{_UNSPACED}])[\w{_MARKS}])"
_WORD = rf"{_LETTER}+(?:['-](?!\d){_LETTER}+)*"
_STRETCH = re.compile(rf"([{_UNSPACED}]+)|{_WORD}(?: +{_WORD})*")
# No phrase begins with a function word, nor ends with one but for a verb's particle. In other
# languages, such words lose by being as common in the other texts.
_PARTICLES = frozenset(["up", "out", "off", "down", "back"])
_FUNCTION_WORDS = _PARTICLES | frozenset(
    re.findall(
        r"\S+",
        """a about after again all also am an and any anything are aren't as at be because been
        before being but by can can't cannot could did didn't do does doesn't don't for from get
        gets getting go going got had has hasn't have haven't having he hello help her here hi him
        his how i i'd i'll i'm i've if in into is isn't it it's its just know let like may me might
        much must my need no not now of on one or our please she should so some something still
        tell than thank thanks that the their them then there these they this those to too us very
        want was wasn't way we were what what's when where which while who why will with won't
        would yet you your
        的 了 吗 呢 吧 啊 是 我 你 您 他 她 它 们 这 那 很 也 都 就 请 么""",
    )
)
_HIRAGANA = re.compile("[\u3041-\u309f]")  # Japanese writes its particles and endings in these

Phrase = tuple[str, ...]  # stems; in a script without spaces, overlapping pairs of characters


def phrases_of(text: str) -> dict[str, Phrase]:
    """Each phrase within a clause, with the parts of it that mean something."""
    phrases: dict[str, Phrase] = {}
    for stretch in _STRETCH.finditer(text[:_READ].lower().replace("\u2019", "'")):
        phrases.update(_runs(stretch[0]) if stretch[1] else _word_runs(stretch[0].split()))
    return phrases


def key_phrases(
    ours: list[dict[str, Phrase]], theirs: list[dict[str, Phrase]]
) -> tuple[list[str], float]:
    """The phrases that best tell our texts from theirs, and how much more often ours have one."""
    counts, usual = (Counter(chain.from_iterable(part)) for part in (ours, theirs))
    parts = {key: words for text in ours for key, words in text.items()}
    scores = {}
    for key, count in counts.items():
        share, other = count / len(ours), usual[key] / len(theirs)
        # Only what is repeated is a phrase, so a text or two are told by single words.
        if share > other and (count > 1 or (len(ours) <= 2 and len(parts[key]) <= 1)):
            bonus = 1 + _LONGER * (len(parts[key]) - 1)
            scores[key] = share * math.log((share + _PRIOR) / (other + _PRIOR)) * bonus
    ranked = sorted(scores, key=lambda key: (-scores[key], len(parts[key])))
    ranked = [key for key in ranked if parts[key]] or ranked
    chosen: list[str] = []
    used: set[str] = set()
    for key in ranked:
        if len(chosen) == MOST_PHRASES or scores[key] < _WEAKEST * scores[ranked[0]]:
            break
        if used.isdisjoint(parts[key]):
            chosen.append(key)
            used.update(parts[key])
    found, elsewhere = (
        sum(not text.keys().isdisjoint(chosen) for text in part) / len(part)
        for part in (ours, theirs)
    )
    return chosen, max(found - elsewhere, 0.0)


def _word_runs(words: list[str]) -> Iterator[tuple[str, Phrase]]:
    for start, phrase in enumerate(words):
        if phrase in _FUNCTION_WORDS:
            yield phrase, ()
            continue
        stems: Phrase = (phrase[:_STEM],)
        yield phrase, stems
        for word in words[start + 1 : start + _WORDS]:
            phrase += " " + word
            if word not in _FUNCTION_WORDS or word in _PARTICLES:
                yield phrase, (stems := (*stems, word[:_STEM]))


def _runs(letters: str) -> Iterator[tuple[str, Phrase]]:
    for start, first in enumerate(letters):
        if first in _FUNCTION_WORDS or _HIRAGANA.match(first):
            continue
        yield first, ()
        for stop in range(start + 2, min(start + _CHARACTERS, len(letters)) + 1):
            run = letters[start:stop]
            if run[-1] in _FUNCTION_WORDS or (len(run) > 2 and _HIRAGANA.match(run[-2])):
                break
            if not _HIRAGANA.match(run[-1]):
                yield run, tuple(map("".join, pairwise(run)))
