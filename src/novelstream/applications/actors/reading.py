"""The step that reads one article. It depends on no other article, so it can run anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from novelstream.applications.actors import english
from novelstream.applications.actors.aliases import core, same_person
from novelstream.applications.actors.codes import UNCODED, is_non_state
from novelstream.applications.actors.copies import sketch
from novelstream.applications.actors.countries import setting
from novelstream.applications.actors.dictionary import Dictionary
from novelstream.applications.actors.names import Mention, find_mentions
from novelstream.applications.actors.passage import Passage
from novelstream.applications.actors.recogniser import Entity, Recogniser
from novelstream.applications.actors.titles import cue_beside
from novelstream.applications.actors.vocabulary import Vocabulary
from novelstream.applications.actors.words import Phrase, Tokens

LONGEST_ARTICLE = 300_000  # characters


class Article(NamedTuple):
    date: date
    title: str
    text: str
    source: str = ""  # its address or file

    @property
    def whole(self) -> str:
        """The text that the recogniser is given."""
        return f"{self.title}.\n{self.text}" if self.title else self.text


class Sighting(NamedTuple):
    """All that one article says under one name."""

    key: str  # the folded name
    name: str
    mentions: int  # bare surnames included
    personal: bool  # tagged as a person, or titled
    usage: int  # 1 if written about as people are, -1 if as places and bodies are, else 0
    home: str
    role: str
    sentence: str


class ArticleReading(NamedTuple):
    sightings: list[Sighting]
    codes: list[str]  # of the dictionary's actors, once for each mention
    sketch: list[int]
    setting: str  # a sentence that names the country that the article is mostly about


class ArticleReader:
    def __init__(self, dictionary: Dictionary, recogniser: Recogniser) -> None:
        self.vocabulary = Vocabulary(dictionary)
        self.recogniser = recogniser

    def __call__(self, articles: Iterable[Article]) -> Iterator[ArticleReading]:
        articles = list(articles)
        entities = self.recogniser([article.whole for article in articles])
        for article, found in zip(articles, entities, strict=True):
            yield self._read(article, found)

    def _read(self, article: Article, entities: Sequence[Entity]) -> ArticleReading:
        passage = Passage(article.whole, article.date, self.vocabulary, entities)
        headline = len(Tokens(article.title).words)
        sightings = [
            _sighting(passage, name, mentions, headline)
            for name, mentions in _by_name(passage).items()
        ]
        hashes = sketch(passage.tokens.words[headline:])
        return ArticleReading(sightings, _codes(passage), hashes, _setting(passage))


def _by_name(passage: Passage) -> dict[Phrase, list[Mention]]:
    """Mentions by full name, which comes first, with each bare surname given to its bearer."""
    words = passage.tokens.words
    named: dict[Phrase, list[Mention]] = {}
    bare: dict[str, list[Mention]] = {}
    for mention in find_mentions(passage):
        name = tuple(words[mention.start : mention.end])
        if len(name) == 1 or (name[0] in english.PARTICLES and len(core(name)) == 1):
            bare.setdefault(name[-1], []).append(mention)
        else:
            named.setdefault(name, []).append(mention)
    persons = [name for name, mentions in named.items() if any(map(_is_personal, mentions))]
    for word, mentions in bare.items():
        bearers = (
            [name for name in persons if word == core(name)[-1]]
            or [name for name in persons if word in name]  # the surname may come first
            or [name for name in named if word == name[-1] and len(name) > 1]
        )
        if bearers and all(same_person(bearers[0], other) for other in bearers):
            named[bearers[0]] += mentions
        elif not bearers:  # some people have one name, and Al and Ben are given names too
            start, end, *_ = max(mentions, key=lambda mention: mention.end - mention.start)
            if end - start > 1 or any(mention.tagged and mention.titled for mention in mentions):
                mentions.sort(key=lambda mention: mention.start != start)
                named[tuple(words[start:end])] = mentions
    return named


def _is_personal(mention: Mention) -> bool:
    return mention.tagged or mention.titled


def _sighting(passage: Passage, name: Phrase, mentions: list[Mention], headline: int) -> Sighting:
    tokens, full = passage.tokens, mentions[0]
    size = full.end - full.start
    personal = any(m.titled or (m.tagged and m.end - m.start == size) for m in mentions)
    # A story introduces someone with care; its headline and later lines drop the "former".
    home = role = ""
    quoted: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start < headline, mention.start)):
        regnal = tokens.words[mention.start] in english.REGNAL
        cue = cue_beside(passage, mention.start + regnal, mention.end)
        if cue.role and cue.home:
            home, quoted = "", []  # one sentence says it all
        if cue.role or (cue.home and not home):
            quoted.append(mention)
        home, role = home or cue.home, cue.role
        if role or is_non_state(home):
            break
    if personal and not quoted:  # a sentence of the story tells more than its headline
        quoted = [min(mentions, key=lambda m: (m.end - m.start < size, m.start < headline))]
    sentence = " \u2026 ".join(dict.fromkeys(tokens.sentence(one.start, one.end) for one in quoted))
    spelling = tokens.quote(full.start, full.end)
    usage = _usage(tokens.words, mentions)
    return Sighting(" ".join(name), spelling, len(mentions), personal, usage, home, role, sentence)


def _usage(words: list[str], mentions: list[Mention]) -> int:
    """People are titled, and shortened to a surname. Things follow "the", and have leaders."""
    size = mentions[0].end - mentions[0].start
    usage = 0
    for start, end, _, titled in mentions:
        before, after = words[start - 1 : start], words[end : end + 1]
        leads = before == ["OF"] and words[start - 2] in english.HEADS
        impersonal = leads or not (
            english.BEFORE_THINGS.isdisjoint(before) and english.AFTER_THINGS.isdisjoint(after)
        )
        if end - start == size and impersonal:
            usage -= 1
        elif titled or (end - start < size and not impersonal):
            usage += 1
    return (usage > 0) - (usage < 0)


def _setting(passage: Passage) -> str:
    """The first sentence to name the article's main country itself, or else one of its actors."""
    country = setting(actor.meaning for actor in passage.actors)
    own = [actor for actor in passage.actors if actor.meaning[:3] == country != UNCODED]
    plainest = min(own, key=lambda actor: actor.meaning != country, default=None)
    return passage.tokens.sentence(plainest.start, plainest.end) if plainest else ""


def _codes(passage: Passage) -> list[str]:
    """Code the actors as an event coder would: "Kenyan police" is KEN and COP."""
    roles = {title.start: title.meaning for title in passage.titles}
    return [
        code + roles.get(end, "")
        if len(code) == 3 and "~" not in roles.get(end, "")
        else code[:3] + code[3:].strip("-")
        for _, end, code in passage.actors
    ]
