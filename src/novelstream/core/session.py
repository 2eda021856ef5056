"""A fitted detector's state, and the path that rows take through it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from novelstream.arrays import Integers, Mask
from novelstream.core import describing
from novelstream.core.answers import BLOCK, Answer
from novelstream.core.blanks import overrule, process_around
from novelstream.core.classes import Classes
from novelstream.core.flows import Flows
from novelstream.core.groups import Groups
from novelstream.core.history import Block, History
from novelstream.core.ids import RowIds
from novelstream.core.logs import Logs
from novelstream.core.portraits import Portraits
from novelstream.core.watching import TICK, Watcher
from novelstream.errors import InputError
from novelstream.methods.base import REACH, Budget, Judgement, Method, Revision
from novelstream.methods.forms import NearestForm
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored, fresh
from novelstream.tables.columns import MODELLED
from novelstream.tables.encoder import Encoder
from novelstream.tables.meanings import TextEncoder
from novelstream.tables.points import Points
from novelstream.tables.presence import Presence, blank_rows
from novelstream.tables.rows import Rows
from novelstream.tables.schema import Schema
from novelstream.tables.tables import Table, recognise
from novelstream.tables.values import plain
from novelstream.threads import one_thread
from novelstream.verdicts import (
    KNOWN,
    NO_GROUP,
    NOVEL,
    STATUSES,
    Event,
    GroupClosed,
    Revisions,
    Verdict,
    Verdicts,
)

_STATUSES = np.array(STATUSES)
_NO_ROWS = np.empty(0, np.int64)
_NO_REVISIONS = Revisions(_NO_ROWS, np.empty(0, object), _STATUSES[:0], _NO_ROWS)


class Session(Stored, tag="core.session"):
    schema: Schema
    classes: Classes
    encoder: Encoder
    method: Method
    budget: Budget
    history: History
    groups: Groups
    watcher: Watcher
    portraits: Portraits
    journal: list[Answer]
    # What answers have done, to be said with the next verdicts.
    events: list[GroupClosed]
    revisions: list[tuple[int, int, int, int, int]]
    echoed: list[str | None]
    presence: Presence
    ids: RowIds = fresh(RowIds)
    adopted: set[int] = fresh(set)  # groups found with hindsight, which the method does not hold
    logs: Logs | None = None
    flows: Flows | None = None
    transient = ("typical",)
    shares = ("encoded", "buckets")

    def __init__(
        self,
        table: Table,
        labels: Any,
        kinds: dict[str, str],
        method: Method,
        label_budget: float,
        watch: str | None,
        text_encoder: TextEncoder | None,
        mines_logs: bool,
    ) -> None:
        table = recognise(table)
        self.schema = Schema(table, kinds)
        rows = self.schema.read(table)
        self.classes = Classes()
        labels = ["normal"] * len(rows) if labels is None else labels
        codes = self.classes.encode(self.classes.check(labels, len(rows)))
        if not self.classes.labels:
            raise InputError("no row of the warm-up has a label; give some, or none at all")
        self.encoder = Encoder(self.schema, rows, text_encoder)
        if mines_logs and (logs := self.schema.names_of("log")):
            self.logs = Logs(logs[0], rows)
            if self.schema.names_of(*MODELLED) == logs[:1]:
                settings, method = method.settings, NearestForm()
                method.start(settings, None)
        elif mines_logs and Flows.layout(self.schema):
            self.flows = Flows(self.schema, rows)
        self.method = method
        with one_thread():
            method.fit(self.encoder.encode(rows), codes)
        self.budget = Budget(label_budget)
        self.history = History()
        self.groups = Groups()
        self.portraits, self.journal, self.events, self.revisions = Portraits(), [], [], []
        self.portraits.add(rows, codes)
        self.watcher = Watcher(watch, self.schema, self.encoder)
        self.watcher.recurrence.introduce(len(self.classes.labels), 0)
        self.echoed = [next(iter(self.schema.names_of(kind)), None) for kind in ("id", "time")]
        self.presence = Presence(self.schema, rows)
        self.restore()

    def restore(self) -> None:
        self.typical: dict[int, tuple[bytes, Integers]] = {}  # by group: a sample, and its examples
        self.method.attach(self.groups.group_of)

    def encode(self, table: Table) -> Iterator[Points]:
        rows = self.schema.read(table)
        for start in range(0, max(len(rows), 1), BLOCK):
            yield self.encoder.encode(rows[start : start + BLOCK])

    def process(self, rows: Rows, background: float) -> Verdicts:
        first_row, count = self.history.count, len(rows)
        self.method.background = float(background)
        judgements: list[Judgement] = []
        events: list[Event] = []
        for start in range(0, count, BLOCK):
            # A slice would keep the whole of a large table alive in the history.
            block = rows if count <= BLOCK else Rows.stack([rows[start : start + BLOCK]])
            judgements.append(self._advance(block, events))
            if background > 1:
                sampled = np.count_nonzero(judgements[-1].scores[:, 1] > self.method.suspect_share)
                self.budget.spent -= self.budget.rate * (background - 1) * int(sampled)
        self.method.background = 1.0
        events.sort(key=lambda event: event.row)
        return self.verdicts(
            np.arange(first_row, first_row + count), rows, judgements, self._requests(), events
        )

    def process_one(self, rows: Rows) -> Verdict:
        events: list[Event] = []
        row = self.history.count
        answers, scores, revisions, _ = self._advance(rows, events)
        ((code, status, group),) = answers.tolist()
        ((novelty, p_value, confidence),) = scores.tolist()
        key, clock = self.echoed
        # fmt: off
        return Verdict(
            row, self.classes.labels[code], STATUSES[status], group, novelty, p_value, confidence,
            self._requests(), self._revisions(revisions), events,
            key and rows.others[key][0], clock and rows.others[clock][0],
        )
        # fmt: on

    def screen(self, rows: Rows) -> Verdicts:
        blocks = (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
        return self.verdicts(np.arange(len(rows)), rows, list(map(self._screen, blocks)))

    def _screen(self, rows: Rows) -> Judgement:
        judgement = self.method.screen(self.encoder.encode(rows))
        if self.logs:
            self.logs.screen(self, rows, judgement)
        return _as_announced(overrule(judgement, blank_rows(self.schema, rows)))

    def verdicts(
        self,
        numbers: Integers,
        rows: Rows,
        judgements: list[Judgement],
        requests: Integers = _NO_ROWS,
        events: list[Event] | None = None,
    ) -> Verdicts:
        answers, scores, revisions, _ = _joined(judgements)
        codes, statuses, groups = answers.T
        novelty, p_value, confidence = scores.T.copy()
        key, clock = [np.fromiter(rows.others[n], object) if n else None for n in self.echoed]
        return Verdicts(
            row=numbers,
            label=self.classes.decode(codes),
            status=_STATUSES.take(statuses),
            group=groups.copy(),
            novelty=novelty,
            p_value=p_value,
            confidence=confidence,
            requests=requests,
            revisions=self._revisions(revisions),
            events=events or [],
            id=key,
            time=clock,
        )

    def judge(self, rows: Rows, first_row: int, spared: Mask | None = None) -> Judgement:
        """What the method says of the next rows. It only classifies those that are `spared`."""
        points, blank = self.encoder.encode(rows), blank_rows(self.schema, rows)
        if blank is None and spared is None:
            return self.method.process(points, first_row, self.budget)
        blank, spared = (np.zeros(len(rows), bool) if m is None else m for m in (blank, spared))
        return process_around(self.method, rows, points, blank, spared, first_row, self.budget)

    def _advance(self, rows: Rows, events: list[Event]) -> Judgement:
        history, first_row = self.history, self.history.count
        if source := self.logs or self.flows:
            judgement = source.process(self, rows, first_row)
        else:
            judgement = self.judge(rows, first_row)
        history.append(Block(rows, judgement.answers, judgement.scores))
        events += self.presence.observe(first_row, rows)
        if key := self.echoed[0]:
            self.ids.note(first_row, rows.others[key])
        if judgement.revisions:
            self._drop_pardons(judgement.revisions)
        if self.groups.open or judgement.announcements:
            self._follow_groups(judgement, first_row, events)
        if self.events or self.revisions:
            events[:0], judgement.revisions[:0] = self.events, map(Revision._make, self.revisions)
            self.events, self.revisions = [], []
        if history.count - self.watcher.rows >= TICK:
            events += self.watcher.observe(history, self.method, self.classes)
            history.trim(self.wanted)
        return judgement

    def _follow_groups(self, judgement: Judgement, first_row: int, events: list[Event]) -> None:
        if judgement.revisions or judgement.announcements:
            for announcement in self.groups.follow(judgement, first_row, REACH):
                group = self.groups.open[announcement.group]
                events.append(describing.alert(self, group, announcement.now))
            _as_announced(judgement)
        elif self.groups.arrive(judgement.answers, first_row):
            _ungroup(judgement.answers)
        if judgement.announcements or not self.method.closes_only_for_room:
            self.close_idle_groups()

    def abandoned_groups(self) -> list[int]:
        """Those that the registry has as open, and their source no longer does."""
        if not self.groups.open:
            return []
        others = self.groups.open.keys() - self.method.open_groups() - self.adopted
        others -= set(self.flows.groups if self.flows else ())
        return sorted(others.difference(self.logs.open_groups(self.groups) if self.logs else ()))

    def templates_of(self, group: int) -> Logs | None:
        """The source of a group, if it is one of log templates."""
        return self.logs if self.logs and group in self.logs.bursts else None

    def is_of_method(self, group: int) -> bool:
        """Whether the method holds a group, and not the log templates or the flows' contacts."""
        is_of_flows = self.flows and group in self.flows.groups
        return not (self.templates_of(group) or is_of_flows or group in self.adopted)

    def close_idle_groups(self) -> None:
        self.groups.close_idle(self.abandoned_groups())

    def _drop_pardons(self, revisions: list[Revision]) -> None:
        """No revision makes a blank row `known`."""
        if pardoned := [revision.row for revision in revisions if revision.status == KNOWN]:
            numbers = np.array(pardoned)
            if (blank := blank_rows(self.schema, self.history.take(numbers).rows)) is not None:
                barred = set(numbers[blank].tolist())
                revisions[:] = [r for r in revisions if r.status != KNOWN or r.row not in barred]

    def _requests(self) -> Integers:
        granted = self.budget.granted
        if not granted:
            return _NO_ROWS
        self.budget.granted = []
        return np.array(granted, np.int64)

    def _revisions(self, revisions: list[Revision]) -> Revisions:
        if not revisions:
            return _NO_REVISIONS
        _, rows, codes, statuses, groups = np.array(revisions, np.int64).T.copy()
        return Revisions(rows, self.classes.decode(codes), _STATUSES[statuses], groups)

    def wanted(self) -> Integers:
        """The rows that are kept past the window."""
        asked = np.array([*self.budget.pending, *self.budget.former], np.int64)
        known = self.groups.open.keys() | self.groups.closed.keys()
        firsts = self.logs.first_rows(*known & self.logs.bursts.keys()) if self.logs else _NO_ROWS
        return np.unique(np.concatenate([asked, firsts, *self.groups.wanted()]))

    def is_remembered(self, rows: Integers) -> Mask:
        remembered = rows >= self.history.oldest
        if not remembered.all():
            remembered |= np.isin(rows, self.wanted()) & self.history.holds(rows)
        return remembered

    def check_rows(self, given: list[Any]) -> Integers:
        count = self.history.count
        is_plain = set(map(type, given)) == {int} and min(given) >= 0 and max(given) < count
        for row in () if is_plain else given:
            if not (type(row) is int and 0 <= row < count):
                number = plain(row)
                if type(number) not in (int, float) or number % 1 or number < 0:
                    raise InputError(f"{row!r} is not a row number")
                if number >= count:
                    raise InputError(f"there is no row {row} yet; {count:,} have been processed")
        return np.array(given, np.int64)


def _joined(parts: list[Judgement]) -> Judgement:
    if len(parts) == 1:
        return parts[0]
    whole, start = Judgement.blank(sum(len(part.answers) for part in parts)), 0
    for part in parts:
        whole.fill(start, part)
        start += len(part.answers)
    return whole


def _as_announced(judgement: Judgement) -> Judgement:
    """Takes out, in place, all mention of the groups that are only questions."""
    _ungroup(judgement.answers)
    if said := judgement.revisions:
        said[:] = [each for each in said if each.status == NOVEL or each.group == NO_GROUP]
    return judgement


@kernel
def _ungroup(answers: Integers) -> None:
    for answer in answers:
        answer[2] = answer[2] if answer[1] == NOVEL else NO_GROUP
