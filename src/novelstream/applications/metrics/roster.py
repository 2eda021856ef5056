"""Which slot holds which metrics of which source."""

from itertools import repeat
from typing import Annotated

import numpy as np

from novelstream.applications.metrics.layout import Layout
from novelstream.arrays import Integers
from novelstream.storage.state import Stored, within


class Roster(Stored, tag="metrics.roster"):
    """Gives each series a seat.

    In a wide table a series is a source, and its seat is a slot. In a long one it is one metric,
    and `seats_each` of a source's metrics share a slot, so that they are judged together.

    Attributes:
        seats: By series: its slot times `seats_each`, plus its column.
        last_heard: By slot: in rows since the start of the warm-up, from 1.
        sources: Each source's slots, oldest first.
        members: Each slot's source and metrics.
    """

    layout: Layout
    most: int
    seats: dict[str, int]
    free: list[int]
    last_heard: Annotated[Integers, None]
    transient = ("sources", "members")

    def __init__(self, layout: Layout, most: int) -> None:
        self.layout, self.most, self.seats, self.free = layout, most, {}, []
        self.last_heard = np.zeros(0, np.int64)
        self.restore()

    def invariants(self) -> dict[str, bool]:
        slots = [seat // self.layout.seats_each for seat in self.seats.values()]
        return {"seats": within([*slots, *self.free], len(self.last_heard))}

    def restore(self) -> None:
        self.sources: dict[str, list[int]] = {}
        self.members: dict[int, tuple[str, list[str]]] = {}
        for series, seat in self.seats.items():
            self._enrol(series, seat // self.layout.seats_each)

    def assign(self, series: list[str], codes: Integers) -> tuple[Integers, list[int]]:
        """Each row's seat, up to the first whose series finds none. Also the slots that changed."""
        seats = np.fromiter(map(self.seats.get, series, repeat(-1)), np.int64, len(series))
        strangers, changed = np.flatnonzero(seats[codes] < 0), {}
        for place in np.sort(strangers[np.unique(codes[strangers], return_index=True)[1]]).tolist():
            if (seat := self._vacancy(name := series[codes[place]])) is None:
                codes = codes[:place]
                break
            self.seats[name] = seats[codes[place]] = seat
            self._enrol(name, slot := seat // self.layout.seats_each)
            changed[slot] = True
        if (lacking := len(self.members) - len(self.last_heard)) > 0:
            self.last_heard = np.pad(self.last_heard, (0, lacking))
        return seats[codes], list(changed)

    def forget(self) -> Integers:
        """Free the tenth of the slots that have been silent longest, and return them."""
        stale = np.argsort(self.last_heard[: self.most], kind="stable")[: self.most // 10 + 1]
        self.free, gone, each = stale.tolist(), set(stale.tolist()), self.layout.seats_each
        self.seats = {name: seat for name, seat in self.seats.items() if seat // each not in gone}
        self.last_heard[stale] = 0
        self.restore()
        return stale

    def _vacancy(self, series: str) -> int | None:
        each = self.layout.seats_each
        slots = self.sources.get(self.layout.split(series)[0])
        if slots and (taken := len(self.members[slots[-1]][1])) < each:
            return slots[-1] * each + taken
        if len(self.members) == self.most:
            return None
        return (self.free.pop() if self.free else len(self.members)) * each

    def _enrol(self, series: str, slot: int) -> None:
        source, metrics = self.layout.split(series)
        if slot in self.members:
            self.members[slot][1].extend(metrics)
        else:
            self.members[slot] = source, metrics
            self.sources.setdefault(source, []).append(slot)
