"""What an incident says: which source, from when to when, how grave, and which metrics."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from novelstream.arrays import Floats, Mask, Matrix
from novelstream.storage.state import Stored
from novelstream.verdicts import Event, Reason
from novelstream.wording import spelled

SEVERITIES = ("info", "warning", "critical")
MOST_NAMED = 10  # metrics
QUOTED = 3  # of them in the text

Charge = tuple[Any, ...]  # a metric's column, blame, value, usual value, and is it a counter


@dataclass(frozen=True)
class Incident(Event, tag="metrics.incident"):
    """The state of an incident, when it opens, worsens or ends.

    `kind` is "incident", "incident_updated" or "incident_closed".
    """

    id: int
    source: str | None
    first_row: int
    last_row: int  # the latest with an alarm or a displaced metric
    start: Any  # the `time` column at those two rows
    end: Any
    alarms: int
    peak: float  # the highest score among them
    columns: list[str]  # the metrics responsible, most first
    reasons: list[Reason]  # one for each; `strength` is its share of the blame
    text: str
    severity: str = "warning"  # one of SEVERITIES; it never falls
    findings: list[str] = field(default_factory=list)  # `text` in phrases, less source and time


@dataclass
class OpenIncident(Stored, tag="metrics.case"):
    """An incident that is still open."""

    id: int
    source: str | None
    first_row: int
    start: Any
    last_row: int = 0
    end: Any = None
    alarms: int = 0
    peak: float = 0.0
    level: int = 0  # its place in SEVERITIES
    slots: list[int] = field(default_factory=list)  # the series that have yet to calm down
    standing: list[tuple[int, int]] = field(default_factory=list)  # shifts, by slot and column
    silence: str | None = None  # what to say of it, if the source has been silent
    is_silent: bool = False
    # By metric: total blame, the value and usual value when farthest apart, and is it a rate.
    evidence: dict[str, list[float]] = field(default_factory=dict)

    def invariants(self) -> dict[str, bool]:
        return {"level": 0 <= self.level < len(SEVERITIES)}

    def add(self, score: float, metrics: list[str], charges: list[Charge]) -> None:
        """Take in one more alarm."""
        self.alarms, self.peak = self.alarms + 1, max(self.peak, score)
        for column, blame, value, usual, is_counter in charges:
            entry = self.evidence.setdefault(metrics[column], [0.0, value, usual, is_counter])
            entry[0] += blame
            if abs(value - usual) > abs(entry[1] - entry[2]):
                entry[1:3] = value, usual

    def report(self, kind: str, row: int, lead: str | None = None) -> Incident:
        """`lead` is a metric to name first, whatever its share."""
        ranked = sorted(self.evidence.items(), key=lambda item: (item[0] != lead, -item[1][0]))
        blames = [entry[0] for _, entry in ranked]
        total, least = sum(blames) or 1.0, max(blames, default=0) / 10
        reasons = [
            Reason(metric, value, usual, blame / total, _phrase(metric, value, usual, rate))
            for metric, (blame, value, usual, rate) in ranked[:MOST_NAMED]
            if blame >= least or metric == lead
        ]
        phrases = [*filter(None, [self.silence]), *(reason.text for reason in reasons[:QUOTED])]
        if len(reasons) > QUOTED:
            phrases.append(f"{len(reasons) - QUOTED} more")
        if not self.level:
            is_lone = len(self.evidence) == 1
            phrases.append("not far for its noise" if is_lone else "as often at this time of day")
        where = " ".join(
            filter(None, [self.source, None if self.start is None else f"at {self.start}"])
        )
        return Incident(
            kind,
            row,
            *(self.id, self.source, self.first_row, self.last_row, self.start, self.end),
            *(self.alarms, self.peak, [reason.column for reason in reasons], reasons),
            text=": ".join(filter(None, [where, "; ".join(phrases)])),
            severity=SEVERITIES[self.level],
            findings=phrases,
        )


def gravity(incident: Incident) -> tuple[int, float]:
    """A key that sorts the worst first."""
    return -SEVERITIES.index(incident.severity), -incident.peak


def _phrase(metric: str, value: float, usual: float, is_rate: float) -> str:
    name = f"the rate of {metric}" if is_rate else metric
    value *= abs(value) > 1e-6 * abs(usual)  # a rate of 0, but for rounding
    return f"{name} is {spelled(value + 0.0)}, usually {spelled(usual)}"


def rank_charges(
    blame: Matrix, values: Floats, usual: Floats, counters: Mask
) -> Iterator[list[Charge]]:
    """For each alarm, a row of these matrices, the few metrics that bear a real share of it."""
    top = np.argsort(-blame, axis=1, kind="stable")[:, :MOST_NAMED]
    ranked = np.take_along_axis(blame, top, axis=1)
    guilty = ranked > ranked[:, :1] / 30
    rows, columns = np.nonzero(guilty)[0], top[guilty]
    parts = (part[rows, columns].tolist() for part in (blame, values, usual, counters))
    charges = zip(columns.tolist(), *parts, strict=True)
    return (list(islice(charges, count)) for count in guilty.sum(axis=1).tolist())
