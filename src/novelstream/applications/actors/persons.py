"""Turn the stream's names into persons, and tell which of them the dictionary knows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from novelstream.applications.actors.aliases import core, group_aliases, same_person
from novelstream.applications.actors.archive import Archive
from novelstream.applications.actors.dictionary import Dictionary, Record
from novelstream.applications.actors.english import PARTICLES
from novelstream.applications.actors.words import Phrase

_PERSONAL_SHARE = 0.25  # of a name's articles must tag or title it as a person
_REGULAR_SHARE = 0.5  # of the uses of a person's commonest name; and twice, unless that is once


@dataclass
class Person:
    names: list[Phrase]  # commonest first
    spellings: list[str]  # as written; the first is the one to show
    records: list[Record]  # none for someone the dictionary lacks


class Cast:
    """The persons of an archive.

    Attributes:
        persons: numbered in alphabetical order.
        appearances: one row for each `person` in each `article`, by `date`, with their
            `mentions` and the `home`, `role` and `sentence` of their description there.
    """

    def __init__(self, archive: Archive, dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self._listed: dict[str, list[Phrase]] = {}
        for words in dictionary.actors:
            for word in words[1:]:
                self._listed.setdefault(word, []).append(words)
        spellings = _personal_names(archive.sightings, self._listed)
        self.persons: list[Person] = []
        for group in sorted(group_aliases(spellings)):  # so that ties fall alphabetically
            records = dictionary.lookup(group[0])
            # The coder misses someone whose usual name is absent, even if a rarer one is listed.
            names = [name for name in group if records or not dictionary.lookup(name)]
            shown = _fullest_first({name: spellings[name].total() for name in names})
            written = [spelling for name in shown for spelling in spellings[name]]
            self.persons.append(Person(names, written, records))
        numbers = {
            " ".join(name): number
            for number, person in enumerate(self.persons)
            for name in person.names
        }
        person = pl.col("key").replace_strict(numbers, default=None, return_dtype=pl.Int64)
        self.appearances = (
            archive.sightings.with_columns(person=person)
            .drop_nulls("person")
            .sort(pl.col("role") == "", pl.col("home") == "", pl.col("sentence") == "", "key")
            .group_by("person", "article")
            .agg(pl.col("mentions").sum(), pl.col("home", "role", "sentence").first())
            .join(archive.articles.select("article", "date"), on="article")
            .sort("date", "article", "person")
        )

    def resembling(self, person: Person) -> list[Record]:
        """Records that may be this person under another spelling."""
        name = person.names[0]
        records = {
            record.name: record
            for words in self._listed.get(core(name)[-1], ())
            if same_person(name, words)
            for record in self.dictionary.actors[words]
        }
        return list(records.values())


def _fullest_first(uses: dict[Phrase, int]) -> list[Phrase]:
    """A person's names, given commonest first, led by the fullest of those in regular use.

    The commonest is often only a part of the name, or has an initial in place of a word.
    """
    usual, most = next(iter(uses.items()))
    regular = [name for name in uses if uses[name] >= min(max(_REGULAR_SHARE * most, 2), most)]
    fullest = max(regular, key=_fullness)
    others = [name for name in uses if name == usual or uses[name] > 1 or not _extends(name, usual)]
    return list(dict.fromkeys([fullest, *others]))


def _extends(name: Phrase, usual: Phrase) -> bool:
    """Used only once, such a name has mostly caught up a neighbouring word."""
    return usual in (name[: len(usual)], name[-len(usual) :])


def _fullness(name: Phrase) -> tuple[int, int]:
    initials = sum(len(word) == 1 for word in name)
    return len(core(name)) - initials, -initials


def _personal_names(sightings: pl.DataFrame, surnames: Iterable[str]) -> dict[Phrase, Counter[str]]:
    """The spellings of each name that the stream treats as a person's, both commonest first."""
    articles = pl.len().over("key")
    counted = (
        sightings.filter(
            pl.col("personal").mean().over("key") >= _PERSONAL_SHARE,
            pl.col("usage").sum().over("key") >= 0,
        )
        .with_columns(articles=articles)
        .group_by("key", "name")
        .agg(pl.col("articles").first(), uses=pl.len())
        .sort("articles", "key", "uses", "name", descending=[True, False, True, False])
    )
    spellings: dict[Phrase, Counter[str]] = {}
    for key, name, uses in counted.select("key", "name", "uses").iter_rows():
        spellings.setdefault(tuple(key.split(" ")), Counter())[name] = uses
    # A lone word is a whole name only if it is part of no other; "van Doe" only if it ends no
    # commoner one.
    parts = {(word,) for name in spellings if len(name) > 1 for word in name}
    parts.update((word,) for word in surnames)
    whole = {}
    for name, forms in spellings.items():
        if name not in parts:
            whole[name] = forms
        if len(name) > 2 and name[-2] in PARTICLES:
            parts.add(name[-2:])
    return whole
