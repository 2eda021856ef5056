"""The facade: read news as it comes, and recommend at any time."""

import os
from collections.abc import Callable
from typing import Any

import polars as pl

from novelstream.applications.actors import ranking
from novelstream.applications.actors.archive import Archive
from novelstream.applications.actors.careers import Career, has_political_role
from novelstream.applications.actors.codes import Term, is_political
from novelstream.applications.actors.countries import Country
from novelstream.applications.actors.dictionary import Dictionary
from novelstream.applications.actors.news import read_news
from novelstream.applications.actors.persons import Cast
from novelstream.applications.actors.published import Propagation, frequent_codes
from novelstream.applications.actors.reading import Article, ArticleReader, ArticleReading
from novelstream.applications.actors.recogniser import DEFAULT_PIPELINE, Recogniser, SpacyRecogniser
from novelstream.applications.actors.results import Candidate, Recommendations
from novelstream.applications.actors.roles import Appearance
from novelstream.applications.actors.wikidata import KnowledgeBase, Office
from novelstream.applications.actors.words import Phrase, phrase
from novelstream.errors import InputError, check_choice
from novelstream.tables.tables import Table

ROLE_METHODS = ("titles", "frequency", "propagation")
_ROLES_OFFERED = 5
_BATCH = 128  # articles
_SPARK_BATCH = 20_000


class Recommender:
    """Finds the people in the news whom a CAMEO dictionary lacks, and proposes their codes.

    After Solaimani, Salam, Khan, Brandt and D'Orazio (2017), APART and RePAIR.

    Args:
        dictionary: the actors and agents so far. It may differ from one run to the next.
        recogniser: the name or folder of a spaCy pipeline, or any `Recogniser`.
        archive: `Archive.load(path)` continues a run that ended with `archive.save(path)`.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        recogniser: str | Recogniser = DEFAULT_PIPELINE,
        archive: Archive | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.archive = archive or Archive()
        if isinstance(recogniser, str):
            recogniser = SpacyRecogniser(recogniser)
        self._reader = ArticleReader(dictionary, recogniser)

    def process(
        self,
        news: Table | str | os.PathLike[str],
        spark: Any = None,
        progress: Callable[[int, float], None] | None = None,
    ) -> int:
        """Read articles, in any order, and return how many were no copies of earlier ones.

        Args:
            news: whatever `read_news` takes or returns.
            spark: a `SparkSession`, whose executors then read the articles.
            progress: called between batches with the count and the share of articles read.
        """
        articles = self.archive.unread(read_news(news))
        before, size = self.archive.count, _SPARK_BATCH if spark else _BATCH
        for first in range(0, len(articles), size):
            batch = articles[first : first + size]
            self.archive.add(batch, self._read(batch, spark))
            if progress:
                progress(first + len(batch), (first + len(batch)) / len(articles))
        return self.archive.count - before

    def _read(self, articles: list[Article], spark: Any) -> list[ArticleReading]:
        if spark is None:
            return list(self._reader(articles))
        return spark.sparkContext.parallelize(articles).mapPartitions(self._reader).collect()

    def recommend(
        self,
        top: int = 100,
        roles: str = "titles",
        window: str = "day",
        votes: int = 30,
        knowledge: KnowledgeBase | None = None,
    ) -> Recommendations:
        """Rank the persons whom the dictionary lacks, and check the roles of those it has.

        Persons with a political role come before all others.

        Args:
            top: how many candidates to give, and how many known actors to ask `knowledge` about.
            roles: "titles", "frequency" or "propagation".
            window: "day", "week" or "month".
            votes: how many candidates earn a vote in each window.
            knowledge: an `OfficesFile` or `Wikidata`, whose offices outrank the news.
        """
        check_settings(top, roles, window, votes)
        cast = Cast(self.archive, self.dictionary)
        dates = self.archive.articles["date"]
        known = [number for number, person in enumerate(cast.persons) if person.records]
        unknown = cast.appearances.filter(~pl.col("person").is_in(known))
        ranked = ranking.rank(ranking.window_scores(unknown, dates, window), votes)
        standing = {row["person"]: row for row in ranked.iter_rows(named=True)}
        appearances = self._appearances(cast)
        titled = [n for n in standing if any(map(has_political_role, appearances[n]))]
        # The knowledge base may know an office of someone whom the news gives no title.
        shortlist = {*titled[:top], *ranked["person"].head(top)}
        known.sort(key=lambda number: -len(appearances[number]))
        offices = _offices(cast, [*sorted(shortlist), *known[:top]], knowledge)
        dictionary, vocabulary = self.dictionary, self._reader.vocabulary
        careers = {
            n: Career.trace(appearances[n], offices.get(n, ()), dictionary, vocabulary)
            for n in (*shortlist, *known)
        }
        political = {n for n in shortlist if any(map(is_political, careers[n].codes()))}
        chosen = sorted((n for n in standing if n in shortlist), key=lambda n: n not in political)
        propagation = Propagation(cast) if roles == "propagation" and chosen else None
        candidates = []
        for rank, number in enumerate(chosen[:top], 1):
            person, career = cast.persons[number], careers[number]
            codes, terms = career.codes(), [*career.terms, *career.defaults]
            if roles != "titles":
                seen = career.appearances
                codes = propagation.likely_codes(number) if propagation else frequent_codes(seen)
                terms = list(map(Term, codes[:1]))
            uses_country = any(term.code.startswith(career.country.code) for term in terms)
            candidates.append(
                Candidate(
                    rank=rank,
                    aliases=person.spellings,
                    roles=codes[:_ROLES_OFFERED],
                    terms=terms,
                    votes=standing[number]["votes"],
                    score=standing[number]["score"],
                    dates=[seen.date for seen in career.appearances],
                    evidence=career.evidence,
                    country=career.country if uses_country else Country(),
                    political=number in political,
                    resembles=[record.name for record in cast.resembling(person)],
                )
            )
        changes = [
            change
            for number in known
            for change in careers[number].changes(cast.persons[number].records)
        ]
        changes.sort(key=lambda change: -len(change.evidence))
        return Recommendations(candidates, changes, dates.sort().to_list())

    def _appearances(self, cast: Cast) -> list[list[Appearance]]:
        """Those of each person, by date."""
        articles = self.archive.articles.select("article", "title", "source", "codes", "setting")
        stories = {row[0]: row[1:] for row in articles.iter_rows()}
        appearances: list[list[Appearance]] = [[] for _ in cast.persons]
        seen = cast.appearances.select("person", "article", "date", "home", "role", "sentence")
        for number, article, *cells in seen.iter_rows():
            appearances[number].append(Appearance(*cells, *stories[article]))
        return appearances


def _offices(
    cast: Cast, persons: list[int], knowledge: KnowledgeBase | None
) -> dict[int, list[Office]]:
    """The offices of everyone who shares a name with each person."""
    if not knowledge:
        return {}
    by_name: dict[Phrase, list[Office]] = {}
    for office in knowledge.offices([name for n in persons for name in cast.persons[n].spellings]):
        by_name.setdefault(phrase(office.name), []).append(office)
    return {
        number: [office for name in cast.persons[number].names for office in by_name.get(name, ())]
        for number in persons
    }


def check_settings(top: int, roles: str, window: str, votes: int) -> None:
    """Refuse settings of `recommend`, which is best done before hours of reading."""
    check_choice("role method", roles, ROLE_METHODS)
    check_choice("window", window, ranking.WINDOWS)
    if min(top, votes) < 1:
        raise InputError("top and votes must be at least 1")
