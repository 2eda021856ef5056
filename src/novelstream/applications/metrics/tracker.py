"""Merge a source's alarms and silences into incidents, and say when each opens, worsens or ends."""

from bisect import insort
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from novelstream.applications.metrics.incidents import SEVERITIES, Incident, OpenIncident, gravity
from novelstream.applications.metrics.judging import (
    CALMED,
    LASTED,
    RANG,
    RANG_AGAIN,
    Excursion,
    Turn,
)
from novelstream.storage.state import Stored

KEPT = 100  # incidents that have ended
WARNING, CRITICAL = SEVERITIES.index("warning"), SEVERITIES.index("critical")


class Place(NamedTuple):
    """Where and when something happened."""

    source: str | None
    slot: int
    row: int
    time: Any


class Tracker(Stored, tag="metrics.tracker"):
    """Each method yields the events that follow.

    A source has one current incident. One that only standing shifts keep open is set aside, so
    that fresh trouble is a new incident.
    """

    cases: dict[str, OpenIncident]  # by source, oldest first
    standing: list[OpenIncident]
    worst: list[Incident]  # of those that have ended, worst first
    opened: int
    silent: set[int]  # slots

    def __init__(self) -> None:
        self.cases, self.standing, self.opened, self.silent = {}, [], 0, set()
        self.worst = []

    @property
    def open(self) -> list[OpenIncident]:
        return sorted([*self.standing, *self.cases.values()], key=lambda case: case.id)

    def turn(self, at: Place, turn: Turn, metrics: list[str]) -> Iterator[Incident]:
        seat = at.slot, turn.column
        if turn.stands and (current := self.cases.get(at.source or "")):
            current.standing.append(seat)
            if entry := current.evidence.get(metrics[turn.column]):  # it keeps the incident open
                entry[0] += max(each[0] for each in current.evidence.values())
        for case in () if turn.stands else [each for each in self.open if seat in each.standing]:
            case.standing.remove(seat)
            case.last_row, case.end = at.row, at.time
            yield from self._review(case, at.row)

    def forget(self, slots: set[int], sources: Container[str], row: int) -> Iterator[Incident]:
        """These slots are gone, and `sources` are those that remain."""
        self.silent -= slots
        for case in self.open:
            case.slots = [slot for slot in case.slots if slot not in slots]
            case.standing = [seat for seat in case.standing if seat[0] not in slots]
            case.is_silent &= (case.source or "") in sources
            yield from self._review(case, row)

    def note(self, at: Place, mark: Excursion, metrics: list[str]) -> Iterator[Incident]:
        case = self.cases.get(at.source or "")
        if mark.meaning == CALMED:
            yield from self.release(at)
        if mark.meaning == CALMED or (not case and mark.meaning < RANG):
            return
        is_new, case = not case, case or self._open(at)
        case.last_row, case.end, before = at.row, at.time, case.level
        case.slots += [at.slot] * (at.slot not in case.slots)
        lead = None
        if mark.meaning >= RANG:
            culprit = metrics[mark.charges[0][0]] if mark.charges else None
            if mark.meaning == RANG_AGAIN and mark.level and culprit not in case.evidence:
                lead = culprit
            case.add(mark.score, metrics, mark.charges)
            case.level = max(before, mark.level)
        elif mark.meaning == LASTED:
            case.level = CRITICAL
        if is_new or lead or case.level > before:
            yield case.report("incident" if is_new else "incident_updated", at.row, lead)

    def release(self, at: Place) -> Iterator[Incident]:
        """A series no longer keeps its source's incident open."""
        if case := self.cases.get(at.source or ""):
            case.slots = [slot for slot in case.slots if slot != at.slot]
            yield from self._review(case, at.row)

    def close(self, case: OpenIncident, row: int) -> Incident:
        if self.cases.get(case.source or "") is case:
            del self.cases[case.source or ""]
        else:
            self.standing.remove(case)
        event = case.report("incident_closed", row)
        if len(self.worst) < KEPT or gravity(event) < gravity(self.worst[-1]):
            insort(self.worst, event, key=gravity)
            del self.worst[KEPT:]
        return event

    def _review(self, case: OpenIncident, row: int) -> Iterator[Incident]:
        if case.slots or case.is_silent:
            return
        if not case.standing:
            yield self.close(case, row)
        elif self.cases.get(case.source or "") is case:
            self.standing.append(self.cases.pop(case.source or ""))

    def fall_silent(self, at: Place, siblings: list[int], text: str) -> Iterator[Incident]:
        """A source is silent once all its series, the `siblings`, are."""
        self.silent.add(at.slot)
        if self.silent.issuperset(siblings):
            yield from self._report_silence(at, text, CRITICAL)
        else:
            yield from self.release(at)

    def come_back(self, at: Place, text: str) -> Iterator[Incident]:
        self.silent.discard(at.slot)
        if (case := self.cases.get(at.source or "")) and case.is_silent:
            case.is_silent, case.silence, case.last_row, case.end = False, text, at.row, at.time
            yield from self._review(case, at.row)

    def report_gap(self, at: Place, text: str) -> Iterator[Incident]:
        """A silence that nothing could show until it was over."""
        yield from self._report_silence(at, text, WARNING)
        yield from self.come_back(at, text)

    def _report_silence(self, at: Place, text: str, level: int) -> Iterator[Incident]:
        case = self.cases.get(at.source or "")
        kind, case = "incident_updated" if case else "incident", case or self._open(at)
        case.is_silent, case.silence, case.level = True, text, max(case.level, level)
        case.last_row, case.end = at.row, at.time
        yield case.report(kind, at.row)

    def _open(self, at: Place) -> OpenIncident:
        case = self.cases[at.source or ""] = OpenIncident(self.opened, at.source, at.row, at.time)
        self.opened += 1
        return case
