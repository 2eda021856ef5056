"""The one registry of groups: who is in each, from its first rows until long after its answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np

from novelstream.arrays import Integers, Mask, among
from novelstream.methods.base import ALERT, Announcement, Judgement
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored

SAMPLE = 48  # rows of a group, and of a class, that examples and reasons are drawn from
MOST_MEMBERS = 1000  # row numbers kept per group
_IDLE = 200  # groups that were closed to make room, and can still be named
_ANSWERED = 100  # groups that can be reopened
_CLOSED_SAMPLE = 16
_RING = 1 << 14  # rows whose group is known by their number
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
_NO_ROWS = np.empty(0, np.int64)

State = Literal["open", "idle", "answered"]


@dataclass
class Tracked(Stored, tag="core.tracked"):
    id: int
    why: str  # as in an `Announcement`
    nearest_code: int
    state: State = "open"
    size: int = 0
    first_row: int = 0
    members: Annotated[Integers, None] = field(default_factory=_NO_ROWS.copy)  # the latest, sorted
    sample: Annotated[Integers, None] = field(default_factory=_NO_ROWS.copy)  # of all, at random
    shown: list[int] = field(default_factory=list)  # the examples in its alert
    shown_of: int = 0  # its size then

    @property
    def last_row(self) -> int:
        return self.members.item(-1)

    def add(self, rows: Integers) -> None:
        """Takes sorted rows that are not members yet."""
        self.first_row = min(self.first_row, int(rows[0])) if self.size else int(rows[0])
        self.size += len(rows)
        self.members, self.sample = _joined(self.members, self.sample, rows)

    def remove(self, rows: Integers, oldest: int) -> None:
        """Lets members go, unless they are all that it has. The history still holds `oldest`."""
        staying = self.members[~among(self.members, rows)]
        recent = staying[staying >= oldest]
        sample = np.append(self.sample[~among(self.sample, np.append(rows, recent))], recent)
        if len(staying) and len(sample):
            self.size, self.members = max(self.size - len(rows), len(staying)), staying
            self.sample = drawn(sample, SAMPLE)
            self.first_row = int(sample[0]) if self.first_row in rows else self.first_row
            self.shown_of *= set(self.shown).isdisjoint(rows.tolist())


@kernel
def drawn(rows: Integers, count: int) -> Integers:
    """A random choice that depends only on the rows' numbers, and not on the order they came in."""
    chosen, size = np.empty(count + 1, np.int64), 0
    for row in rows:
        place = size
        while place and np.uint64(row) * _SCRAMBLE < np.uint64(chosen[place - 1]) * _SCRAMBLE:
            chosen[place], place = chosen[place - 1], place - 1
        chosen[place], size = row, min(size + 1, count)
    return chosen[:size]


@kernel
def _joined(members: Integers, sample: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """A group's members and sample, once it has these rows too."""
    merged, old = np.concatenate((members, rows)), len(members)
    for new in range(len(rows) - 1, -1, -1):
        while old and members[old - 1] > rows[new]:
            merged[old + new], old = members[old - 1], old - 1
        merged[old + new] = rows[new]
    return merged[-MOST_MEMBERS:], drawn(np.concatenate((sample, rows)), SAMPLE)


@kernel
def _note(owners: Integers, answers: Integers, first_row: int) -> bool:
    """Writes the groups of consecutive rows in the ring `owners`, and says if there is any."""
    is_any = False
    for place, group in enumerate(answers[:, 2]):
        owners[(first_row + place) % _RING] = group
        is_any |= group >= 0
    return is_any


class Groups(Stored, tag="core.groups"):
    """Any source of groups reports to it as a method does, in a `Judgement`."""

    open: dict[int, Tracked]
    closed: dict[int, Tracked]
    owners: Annotated[Integers, _RING]  # the group of each recent row, by its number

    def __init__(self) -> None:
        self.open, self.closed, self.owners = {}, {}, np.full(_RING, -1)

    def invariants(self) -> dict[str, bool]:
        groups = [*self.open.values(), *self.closed.values()]
        return {"open": all(len(group.members) and len(group.sample) for group in groups)}

    def answerable(self, group: object) -> Tracked | None:
        """A group that is open, or that was closed only to make room."""
        number = int(group) if isinstance(group, int | np.integer) else -1
        found = self.open.get(number) or self.closed.get(number)
        return found if found and found.state != "answered" else None

    def owners_of(self, rows: Integers, count: int) -> list[Tracked | None]:
        """The open group of each row, after `count` rows."""
        owners = np.where(rows >= count - _RING, self.owners[rows % _RING], -1)
        for group in self.open.values() if (rows < count - _RING).any() else ():
            owners[np.isin(rows, group.members)] = group.id
        return [self.open.get(owner) for owner in owners.tolist()]

    def group_of(self, rows: Integers) -> Integers:
        """The group, open or not, of each of these rows of the history's window; or -1."""
        return self.owners[rows % _RING]

    def are_grouped(self, rows: Integers) -> Mask:
        """Which of these rows of the history's window are in an open group."""
        return np.isin(self.group_of(rows), list(self.open))

    def rows_since(self, group: Tracked, oldest: int) -> Integers:
        """A group's members from a row that is still in the history's window, however many."""
        rows = np.arange(oldest, group.last_row + 1)
        return rows[self.group_of(rows) == group.id]

    def follow(self, judgement: Judgement, first_row: int, reach: int) -> Iterator[Announcement]:
        """Applies a judgement in order of time, and pauses at each alert, once its group is open.

        A method reaches back at most `reach` rows.
        """
        arrivals, done = judgement.answers, 0
        opened: dict[int, list[Announcement]] = defaultdict(list)
        for each in judgement.announcements:
            opened[each.now].append(each)
        moves: dict[int, dict[int, list[int]]] = {now: {} for now in opened}
        for now, row, _, _, group in judgement.revisions:
            moves.setdefault(now, {}).setdefault(group, []).append(row)
        for now in sorted(moves):
            self.arrive(arrivals[done : now + 1 - first_row], first_row + done)
            done = max(done, now + 1 - first_row)
            for announcement in opened[now]:
                self.begin(announcement, now - reach)
            for group, rows in moves[now].items():
                if group in self.open:
                    self._move(rows, self.open[group], now - reach)
            yield from (each for each in opened[now] if each.why == ALERT)
        self.arrive(arrivals[done:], first_row + done)

    def arrive(self, answers: Integers, first_row: int) -> bool:
        """Takes the answers for the next rows, and says if any has a group."""
        if not _note(self.owners, answers, first_row):
            return False
        groups = answers[:, 2]
        for group in self.open.keys() & set(groups.tolist()):
            self.open[group].add(first_row + (groups == group).nonzero()[0])
        return True

    def begin(self, announcement: Announcement, oldest: int) -> Tracked:
        """Opens a group, in place of any with its id."""
        _, number, rows, code, why = announcement
        self.owners[self.owners == number] = -1
        group = self.open[int(number)] = Tracked(int(number), why, int(code))
        self._move(rows.tolist(), group, oldest)
        return group

    def adopt(self, group: Tracked, now: int, rows: Integers) -> None:
        """Opens a group that was made of rows already processed."""
        self.open[group.id] = group
        self.owners[rows[rows > now - _RING] % _RING] = group.id

    def close_answered(self, number: int) -> None:
        group = self.open.pop(number, None) or self.closed.pop(number)
        group.state, self.closed[number] = "answered", group
        self._keep_last(_ANSWERED, "answered", lambda each: each.why == ALERT or each is group)

    def close_idle(self, numbers: list[int]) -> None:
        for number in numbers:
            group = self.closed[number] = self.open.pop(number)
            group.state, group.sample = "idle", group.sample[:_CLOSED_SAMPLE]
        if numbers:
            self._keep_last(_IDLE, "idle", lambda each: (each.why == ALERT, each.last_row, each.id))

    def _keep_last(self, count: int, state: State, order: Callable[[Tracked], Any]) -> None:
        alike = [each for each in self.closed.values() if each.state == state]
        for dropped in sorted(alike, key=order)[:-count]:
            del self.closed[dropped.id]

    def restore_to(self, number: int, state: State, count: int) -> None:
        """Takes back an answer, after `count` rows."""
        if group := self.closed.get(number):
            # Rows that came while no group was open left their places in the ring as they were.
            later = np.arange(max(group.last_row + 1, count - _RING), count)
            self.owners[later[self.group_of(later) == number] % _RING] = -1
            group.state = state
            if state == "open":
                self.open[number] = self.closed.pop(number)

    def wanted(self) -> list[Integers]:
        """The rows that the history must keep for these groups."""
        groups = [*self.open.values(), *self.closed.values()]
        shown = np.array([r for group in groups for r in (group.first_row, *group.shown)], np.int64)
        return [shown, *(group.sample for group in groups)]

    def _move(self, numbers: list[int], group: Tracked, oldest: int) -> None:
        rows = np.array(sorted(set(numbers)), np.int64)
        owners = self.owners[rows % _RING]
        for owner in self.open.keys() & set(owners.tolist()) - {group.id}:
            self.open[owner].remove(rows[owners == owner], oldest)
        if len(rows := rows[owners != group.id]):
            self.owners[rows % _RING] = group.id
            group.add(rows)
