"""The page on which a person judges the proposals."""

import shlex
from collections.abc import Sequence
from datetime import date

import numpy as np

from novelstream.applications.actors.codes import UNCODED
from novelstream.applications.actors.results import Candidate, Recommendations
from novelstream.applications.actors.roles import Support
from novelstream.plotting.report import Link, Quotation, Report

_BARS = "▁▂▃▄▅▆▇█"
_TREND_STEPS = 20
_QUOTES = 3  # for each claim
_RANKING, _CHANGES = "ranking", "changes"  # anchors


def build_report(found: Recommendations, table: str = "candidates.csv") -> Report:
    """How to approve, the ranking, the evidence, and changes of role. Call `save` on it.

    Args:
        table: the file of candidates that the page tells its reader to mark.
    """
    period = f"News from {found.dates[0]} to {found.dates[-1]}" if found.dates else "No news yet"
    report = Report("Proposed actors", period)
    report.facts(
        {
            "Articles": len(found.dates),
            "Candidates": len(found.candidates),
            "Changes of role": len(found.changes),
        }
    )
    _add_instructions(report, table)
    if found.changes:
        report.text(Link("Go to the known actors whose role has changed", _CHANGES))
    _add_ranking(report, found)
    for candidate in found.candidates:
        _add_candidate(report, candidate, found.dates)
    if found.changes:
        report.heading("Known actors whose role has changed", _CHANGES)
        report.text("Mark and export the table that --changes writes in the same way.")
    for name, listed, term, evidence in found.changes:
        name = name.replace("_", " ").strip()
        _quote(report, f"{name}: [{term}], where the record gives {listed or 'no code'}", evidence)
    return report


def _add_instructions(report: Report, table: str) -> None:
    report.heading("How to approve")
    report.text(
        f"Click a name to read its evidence. In {table}, write yes in the approved column of "
        "each person to keep. To correct a code, write the right one in roles; to set dates, "
        "edit periods. This command then writes a copy of your dictionary with them added:"
    )
    report.command(
        f"novelstream actors export {shlex.quote(table)} --dictionary ACTORS.txt --output NEW.txt"
    )


def _add_ranking(report: Report, found: Recommendations) -> None:
    report.heading("Ranking", _RANKING)
    report.text(
        f"In a code, {UNCODED} stands for a country that the news does not show. Votes count the "
        "days, weeks or months in which a person was among the most reported. Each bar of a trend "
        "is the share of that time's articles that name them, against their own peak."
    )
    for political in (True, False):
        rows = [
            [
                *(one.rank, Link(one.name, _anchor(one)), " ".join(one.roles) or "none"),
                *(one.votes, len(one.dates), trend(one.dates, found.dates)),
            ]
            for one in found.candidates
            if one.political == political
        ]
        if rows and not political:
            report.text("The news gives these people no political role:")
        if rows:
            report.table(["Rank", "Name", "Roles", "Votes", "Articles", "Trend"], rows)


def _add_candidate(report: Report, candidate: Candidate, dates: Sequence[date]) -> None:
    report.heading(f"{candidate.rank}. {candidate.name}", _anchor(candidate))
    details = {
        "Entry": " ".join(f"[{term}]" for term in candidate.terms) or "No code is proposed",
        "Aliases": ", ".join(candidate.aliases[1:]),
        "Resembles": ", ".join(candidate.resembles),
        "Seen": " to ".join(map(str, sorted({candidate.dates[0], candidate.dates[-1]}))),
        "Trend": trend(candidate.dates, dates),
    }
    report.glossary({term: text for term, text in details.items() if text})
    country, shown = candidate.country, set[str]()
    for code in candidate.roles:
        if evidence := [said for said in candidate.evidence if said.code == code]:
            kind = "Country" if code == country.code else "Role"
            shown |= _quote(report, f"{kind} {code}", evidence)
        else:
            report.text(f"No sentence says {code}; {_inference(code, candidate)}.")
    if country.evidence and not country.stated:
        _quote(report, f"Country {country.code}, only as that of the story", country.evidence)
    elif country.evidence and shown.isdisjoint(said.sentence for said in country.evidence):
        _quote(report, f"Country {country.code}", country.evidence)
    if not shown:
        _quote(report, "Named in", candidate.evidence)
    report.text(Link("Back to the ranking", _RANKING))


def _inference(code: str, candidate: Candidate) -> str:
    if code.endswith("ELI") and any(term.code == code and term.dated for term in candidate.terms):
        return "it follows from the end of their last office"
    return "it is guessed from the other actors in their articles"


def _anchor(candidate: Candidate) -> str:
    return f"candidate-{candidate.rank}"


def _quote(report: Report, claim: str, evidence: Sequence[Support]) -> set[str]:
    """Add a claim with its first, middle and last support, and return their sentences."""
    places = np.linspace(0, len(evidence) - 1, min(_QUOTES, len(evidence))).astype(int)
    quoted = {evidence[place].sentence: evidence[place] for place in places}.values()
    count = f" ({len(quoted)} of {len(evidence):,})" if len(evidence) > len(quoted) else ""
    report.quotations(
        claim + count, (Quotation(said.sentence, str(said.date), said.source) for said in quoted)
    )
    return {said.sentence for said in quoted}


def trend(dates: Sequence[date], all_dates: Sequence[date]) -> str:
    """A line of bars: the share of the articles of each time that are among `dates`."""
    totals, edges = np.histogram([day.toordinal() for day in all_dates], _TREND_STEPS)
    shares = np.histogram([day.toordinal() for day in dates], edges)[0] / np.maximum(totals, 1)
    heights = np.ceil(shares / shares.max() * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[height] for height in heights)
