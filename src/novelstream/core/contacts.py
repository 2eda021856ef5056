"""Who has used which service, and how rare it is for that to change."""

import re

from novelstream.storage.state import Stored
from novelstream.tables.network import Contact

MOST_CONTEXTS = 50_000  # services, their clients and those clients' servers; the idlest go
RAREST = 0.04  # the most that the chance of a surprise may be
MOST_EXPECTED = 8  # firsts as unlikely as a surprise, in as many flows as have been seen
HORIZON = 100_000  # flows, past which that bar rises no further
LARGER = 10  # times the largest flow of its service, which makes a flow a first
_KEPT = 8  # firsts remembered in each context
_EVERYONE = re.compile(r"2(2[4-9]|3\d)\.|ff[\da-f]{2}:|.*\.255$")  # multicast and broadcast


class Contacts(Stored, tag="core.contacts"):
    """A first is a new service, a service's new client, that client's new server, or a far larger
    flow. It is a surprise where firsts have been rare, as among machines and not among browsers.

    Attributes:
        contexts: For each: how many flows it has had, then that count at each of its last firsts.
        largest: Each service's largest flow, in bytes.
    """

    flows: int
    contexts: dict[str, list[int]]
    largest: dict[str, float]

    def __init__(self) -> None:
        self.flows, self.contexts, self.largest = 0, {}, {}

    def invariants(self) -> dict[str, bool]:
        return {"contexts": all(self.contexts.values())}

    def is_new(self, contact: Contact) -> bool:
        return _path(contact)[-1] not in self.contexts

    def note(self, contact: Contact, size: float, counts: bool = True) -> str | None:
        """Remember a flow, and say how it is a surprise, if it is one.

        The flows of an alert do not count, so that a scan cannot make firsts seem common.
        """
        client, server, service = contact
        if _EVERYONE.match(server):
            return None  # an announcement is no contact
        path, surprise = _path(contact), None
        new = next((depth for depth in (1, 2, 3) if path[depth] not in self.contexts), 0)
        largest = self.largest.get(service, size)
        if size >= largest:
            self.largest[service] = size
        self.flows += counts
        for depth, key in enumerate(path, 1):
            if self._count(key, counts, is_first=depth == new):
                surprise = (
                    f"no host has used {service} before",
                    f"{client} has not used {service} before",
                    f"{client} has not used {service} on {server} before",
                )[depth - 1]
        if self._count(f"{service}\tsize", counts, is_first=size > LARGER * largest > 0):
            return surprise or f"{size:,.0f} bytes, where {service} has had {largest:,.0f} at most"
        return surprise

    def _count(self, key: str, counts: bool, is_first: bool) -> bool:
        """Add a flow to a context. Says whether it is a first, and a rare one."""
        context = self.contexts[key] = self.contexts.pop(key, [0])
        if len(self.contexts) > MOST_CONTEXTS:
            for idle in list(self.contexts)[: MOST_CONTEXTS // 10]:
                del self.contexts[idle]
                self.largest.pop(idle.removesuffix("\tsize"), None)
        context[0] += counts
        if not (counts and is_first):
            return False
        # Everything is new at the start, so only the later half tells the rate.
        now, *firsts = context
        start = max(now / 2, firsts[0] if len(firsts) == _KEPT else 0)
        chance = (1 + sum(first > start for first in firsts)) / (now - start)
        context[1:] = [*firsts, now][-_KEPT:]
        return chance <= min(RAREST, MOST_EXPECTED / min(self.flows, HORIZON))


def _path(contact: Contact) -> tuple[str, str, str, str]:
    """The keys of a flow's contexts, each within the one before."""
    client, server, service = contact
    return "", service, f"{service} {client}", f"{service} {client} {server}"
