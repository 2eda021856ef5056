"""Glaring network flows, as groups: one flow is enough if it is both strange and a surprise."""

from collections import Counter
from dataclasses import dataclass
from operator import eq
from typing import TYPE_CHECKING

import numpy as np

from novelstream.core.contacts import Contacts
from novelstream.core.groups import Groups
from novelstream.core.pacing import Pacing
from novelstream.methods.base import Announcement, Judgement
from novelstream.storage.state import Stored
from novelstream.tables.network import Contact, FlowLayout, layout_of
from novelstream.tables.rows import Rows
from novelstream.tables.schema import Schema
from novelstream.verdicts import NO_GROUP, NOVEL, Reason
from novelstream.wording import listed

if TYPE_CHECKING:
    from novelstream.core.session import Session

STRANGE = 0.05  # the p-value up to which a flow is not the usual thing in a new place
WATCHED = 20  # flows of a surprising contact, within which one must be strange
LINKED = 1000  # rows since a lead's last flow, within which a related contact joins it
MOST_LEADS = 100  # older groups are closed, and can still be named
MOST_CONTACTS = 256  # of a lead, whose later flows join it too
_NAMED = 2  # hosts or services in a phrase


@dataclass
class Lead(Stored, tag="core.lead"):
    """A surprising contact, followed by related ones. It has a group once a flow is strange."""

    surprise: str
    contacts: list[tuple[str, str, str]]
    last_row: int
    flows: int = 0
    group: int = NO_GROUP


class Flows(Stored, tag="core.flows"):
    """The method judges every flow, and the strange ones of a lead are then taken from it."""

    contacts: Contacts
    leads: list[Lead]
    pacing: Pacing

    def __init__(self, schema: Schema, warm_up: Rows) -> None:
        self.contacts, self.leads, self.pacing = Contacts(), [], Pacing()
        for contact, size in _flows_of(schema, warm_up):
            self.contacts.note(contact, size)

    @staticmethod
    def layout(schema: Schema) -> FlowLayout | None:
        """None unless the table is one of flows, whose hosts and ports are kept as cells."""
        return layout_of({c.name for c in schema.columns if c.kind not in ("number", "empty")})

    @property
    def groups(self) -> list[int]:
        return [lead.group for lead in self.leads if lead.group != NO_GROUP]

    def reasons(self, schema: Schema, group: int, sample: Rows, own: list[Reason]) -> list[Reason]:
        """Who is in a group, then what the surprise was if it is a lead's, then its `own`."""
        layout = _layout(schema)
        counted = map(Counter, zip(*layout.contacts(sample.others), strict=True))
        clients, servers, services = ([each for each, _ in c.most_common()] for c in counted)
        told = "from {} to {} on {}".format(
            *(listed(each, _NAMED) for each in (clients, servers, services))
        )
        surprises = [lead.surprise for lead in self.leads if lead.group == group]
        return [
            Reason(layout.client, clients[0], None, 1.0, told),
            *(Reason(layout.server, servers[0], None, 1.0, text) for text in surprises),
            *own,
        ]

    def process(self, session: "Session", rows: Rows, first_row: int) -> Judgement:
        judgement, judged, members = Judgement.blank(len(rows)), 0, []
        homes = self._homes(session.groups, judgement)
        for place, (contact, size) in enumerate(_flows_of(session.schema, rows)):
            row = first_row + place
            lead = homes.get(contact) or self._join(contact, row, homes)
            if surprise := self.contacts.note(contact, size, counts=not lead):
                self.leads.append(lead := Lead(surprise, [(*contact,)], row))
                homes = self._homes(session.groups, judgement)
            if not lead:
                continue
            lead.last_row, lead.flows = row, lead.flows + 1
            if lead.group == NO_GROUP:
                # The method stops here, so that groups are numbered in order of time.
                judgement.fill(judged, session.judge(rows[judged : place + 1], first_row + judged))
                judged = place + 1
                if judgement.scores[place, 1] <= STRANGE:
                    lead.group, code = session.method.new_group(), int(judgement.answers[place, 0])
                    found = Announcement(row, lead.group, np.array([row]), code)
                    judgement.announcements.append(found)
                elif lead.flows >= WATCHED:
                    self.leads.remove(lead)
                    homes = self._homes(session.groups, judgement)
            members.append((place, lead.group))
        if judged < len(rows):
            judgement.fill(judged, session.judge(rows[judged:], first_row + judged))
        taken = set()
        for place, group in members:
            if group != NO_GROUP and judgement.scores[place, 1] <= STRANGE:
                judgement.answers[place, 1:] = NOVEL, group
                taken.add(first_row + place)
        return self.pacing.review(session, _layout(session.schema), rows, judgement, taken)

    def _homes(self, groups: Groups, news: Judgement) -> dict[tuple[str, ...], Lead]:
        """The lead of each contact, unless its group has been answered."""
        del self.leads[:-MOST_LEADS]
        live = {NO_GROUP, *groups.open, *(each.group for each in news.announcements)}
        return {key: lead for lead in self.leads if lead.group in live for key in lead.contacts}

    def _join(self, contact: Contact, row: int, homes: dict[tuple[str, ...], Lead]) -> Lead | None:
        """A scan, a sweep and a flood each keep two of the client, the server and the service."""
        for lead in self.leads if homes and self.contacts.is_new(contact) else ():
            is_open = lead.group != NO_GROUP and homes.get(lead.contacts[0]) is lead
            is_recent = row - lead.last_row <= LINKED
            if is_open and is_recent and sum(map(eq, contact, lead.contacts[0])) == 2:
                if len(lead.contacts) < MOST_CONTACTS:
                    lead.contacts.append((*contact,))
                    homes[contact] = lead
                return lead
        return None


def _layout(schema: Schema) -> FlowLayout:
    layout = Flows.layout(schema)
    assert layout
    return layout


def _flows_of(schema: Schema, rows: Rows) -> list[tuple[Contact, float]]:
    """Each row's contact, and its bytes if the table has them."""
    layout = _layout(schema)
    places = [place for place, name in enumerate(schema.number_names) if name in layout.sizes]
    sizes = np.nan_to_num(rows.numbers[:, places], posinf=0, neginf=0).sum(axis=1)
    return list(zip(layout.contacts(rows.others), sizes.tolist(), strict=True))
