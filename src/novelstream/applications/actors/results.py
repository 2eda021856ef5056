"""What is proposed, as objects and as tables for a person to mark."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from novelstream.applications.actors.codes import Term
from novelstream.applications.actors.countries import Country
from novelstream.applications.actors.roles import Support

SEPARATOR = "|"
CELL_SEPARATOR = "/"  # between the roles and the periods in `proposed`
_CANDIDATES = {
    "rank": int,
    **dict.fromkeys(["name", "aliases", "roles", "periods", "approved"], str),
    **{"votes": int, "score": float, "articles": int, "first_seen": date, "last_seen": date},
    **dict.fromkeys(["resembles", "evidence", "source", "country_evidence", "country_source"], str),
    "proposed": str,
}


@dataclass
class Candidate:
    """A person whom the dictionary lacks."""

    rank: int
    aliases: list[str]  # every spelling, led by the fullest in regular use
    roles: list[str]  # best first
    terms: list[Term]  # as they would be written in a record
    votes: int
    score: float
    dates: list[date]  # of their articles
    evidence: list[Support]  # offices, and sentences that name them, with the code that each shows
    country: Country
    political: bool  # whether the evidence shows a political role
    resembles: list[str]  # records that may be this person under another spelling

    @property
    def name(self) -> str:
        return self.aliases[0]

    @property
    def best_evidence(self) -> Support:
        """What first shows the first role, or else a sentence that names the person."""
        return min(self.evidence, key=lambda said: said.code not in self.roles[:1])


class NewCode(NamedTuple):
    """A dated code that a known actor's record lacks."""

    name: str  # the record's primary phrase
    listed: str | None  # its present code for those days
    term: Term
    evidence: list[Support]


@dataclass
class Recommendations:
    candidates: list[Candidate]
    changes: list[NewCode]
    dates: list[date]  # of all articles

    def to_polars(self) -> pl.DataFrame:
        """The candidates. Mark `approved`, correct `roles` or `periods`, and `export` the table."""
        return pl.DataFrame(list(map(_row, self.candidates)), _CANDIDATES, orient="row")

    def changes_to_polars(self) -> pl.DataFrame:
        """The changes, best supported first. `export` takes this table too."""
        rows = [
            (
                *(change.name, change.listed, str(change.term), None),
                *(len(change.evidence), change.evidence[0].sentence, change.evidence[0].source),
            )
            for change in self.changes
        ]
        schema = dict.fromkeys(["name", "listed", "periods", "approved"], str)
        return pl.DataFrame(
            rows, schema | {"support": int, "evidence": str, "source": str}, orient="row"
        )


def _row(found: Candidate) -> tuple[object, ...]:
    roles, periods = _joined(found.roles), _joined(found.terms)
    said, country = found.best_evidence, found.country.evidence[:1]
    return (
        *(found.rank, found.name, _joined(found.aliases), roles, periods, None),
        *(found.votes, round(found.score, 4), len(found.dates), found.dates[0], found.dates[-1]),
        *(_joined(found.resembles), said.sentence, said.source or None),
        *(_joined(one.sentence for one in country), _joined(one.source for one in country)),
        f"{roles or ''} {CELL_SEPARATOR} {periods or ''}",
    )


def _joined(parts: Iterable[object]) -> str | None:
    return SEPARATOR.join(map(str, parts)) or None
