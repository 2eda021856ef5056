"""Keep a method's alert on network flows as a question until it is worth a page.

A method takes rows for independent arrivals. But one connection writes many rows, and a host that
misbehaves, or a service under attack, does so in several ways at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from novelstream.methods.base import ALERT, REACH, Announcement, Judgement, Revision
from novelstream.storage.state import Stored
from novelstream.tables.network import FlowLayout
from novelstream.tables.rows import Rows
from novelstream.verdicts import NOVEL, UNKNOWN

if TYPE_CHECKING:
    from novelstream.core.session import Session

WAITING = "waiting"  # why such a group is opened
FEWEST_CONNECTIONS = 5
ENOUGH_ROWS = 100  # however few the connections, as in a tunnel
QUIET = 10_000  # rows for which an unanswered alert speaks for its parties
MOST_WAITING = 100  # groups

Member = tuple[int, str, str, str]  # a row's class and connection, then its two parties


@dataclass
class Waiting(Stored, tag="core.waiting"):
    code: int  # the nearest class
    members: dict[int, Member] = field(default_factory=dict)  # the last few, by row


class Pacing(Stored, tag="core.pacing"):
    """The parties to a flow are its client, and its server's service."""

    waiting: dict[int, Waiting]
    paged: dict[str, tuple[int, int]]  # by party: the row and group of its recent alert
    taken: set[int]  # recent rows that are in a group that is not the method's

    def __init__(self) -> None:
        self.waiting, self.paged, self.taken = {}, {}, set()

    def review(
        self,
        session: "Session",
        layout: FlowLayout,
        rows: Rows,
        said: Judgement,
        taken: Collection[int],
    ) -> Judgement:
        """What is told of the next rows. Those numbered in `taken` are not the method's."""
        history, told = session.history, Judgement(said.answers, said.scores, [], [])
        first_row = history.count
        if taken:
            self.taken = {row for row in (*self.taken, *taken) if row >= first_row - REACH}
        for party, (_, group) in list(self.paged.items()):
            if (closed := session.groups.closed.get(group)) and closed.state == "answered":
                del self.paged[party]

        def member(row: int, code: int) -> Member:
            place = row - first_row
            one = rows[place : place + 1] if place >= 0 else history.take(np.array([row])).rows
            ((client, server, service),) = layout.contacts(one.others)
            (connection,) = one.others.get(layout.connection or "", [None])
            return code, str(connection or row), client, f"{server} {service}"

        for now, news in _in_order(said, first_row):
            grown, verdict = {}, said.answers[now - first_row]
            for each in news:
                if isinstance(each, Announcement):
                    if now in taken and each.group == verdict[2]:
                        self._page(member(now, 0)[2:], each, told)
                    else:
                        self._hold(each, told)
                elif each.row not in self.taken:
                    if waiting := self.waiting.get(each.group):
                        grown[each.group] = waiting
                        waiting.members[each.row] = member(each.row, each.code)
                    if each.now >= 0:
                        told.revisions.append(each._replace(status=UNKNOWN) if waiting else each)
            for group, waiting in grown.items():
                self._release(group, waiting, now, told)
            if verdict[1] == NOVEL and verdict[2] in self.waiting:
                verdict[1] = UNKNOWN
        return told

    def _hold(self, found: Announcement, told: Judgement) -> None:
        if found.why == ALERT:
            self.waiting[found.group] = Waiting(found.nearest_code)
            if len(self.waiting) > MOST_WAITING:
                del self.waiting[next(iter(self.waiting))]
        if rows := [row for row in found.rows.tolist() if row not in self.taken]:
            why = WAITING if found.why == ALERT else found.why
            told.announcements.append(found._replace(rows=np.array(rows), why=why))

    def _release(self, group: int, waiting: Waiting, now: int, told: Judgement) -> None:
        """Announce a group, if its time has come."""
        members = sorted(each for each in waiting.members.items() if each[0] > now - REACH)
        waiting.members = dict(members[-ENOUGH_ROWS:])
        codes, connections, *sides = zip(*(member for _, member in members), strict=True)
        parties = [Counter(side).most_common(1)[0][0] for side in sides]
        is_enough = len(set(connections)) >= FEWEST_CONNECTIONS or len(members) >= ENOUGH_ROWS
        paged = [self.paged[party][0] for party in parties if party in self.paged]
        if is_enough and all(row <= now - QUIET for row in paged):
            del self.waiting[group]
            rows = [row for row, _ in members]
            alert = Announcement(now, group, np.array(rows), waiting.code)
            self._page([party for side in sides for party in side], alert, told)
            for row, code in zip(rows, codes, strict=True):
                told.revisions.append(Revision(now, row, code, NOVEL, group))

    def _page(self, parties: Collection[str], alert: Announcement, told: Judgement) -> None:
        recent = {party: at for party, at in self.paged.items() if at[0] > alert.now - QUIET}
        self.paged = recent | dict.fromkeys(parties, (alert.now, alert.group))
        told.announcements.append(alert)


def _in_order(said: Judgement, first_row: int) -> list[tuple[int, list[Any]]]:
    """By moment: announcements, revisions, and a novel row's verdict as a revision at -1."""
    moments = defaultdict(list)
    for each in (*said.announcements, *said.revisions):
        moments[each[0]].append(each)
    for place in np.flatnonzero(said.answers[:, 1] == NOVEL).tolist():
        row = first_row + place
        moments[row].append(Revision(-1, row, *said.answers[place].tolist()))
    return sorted(moments.items())
