"""Look back over verdicts for classes that return and for changes in the stream."""

from dataclasses import replace
from typing import Any

from novelstream.change.watch import Watch
from novelstream.core.classes import Classes
from novelstream.core.history import Block, History
from novelstream.core.recurrence import Recurrence
from novelstream.core.timeline import Timeline
from novelstream.methods.base import Method
from novelstream.storage.state import Stored, fresh
from novelstream.tables.encoder import Encoder
from novelstream.tables.schema import Schema
from novelstream.verdicts import Event, Label, RecurringClass

WATCHABLE = ("columns", "embedding", "confidence", "labels")
TICK = 128  # rows are looked over each time their count passes a multiple of this
_MOST_TICKS = 4  # that go by before a sample of wide rows is worth a look
_FALSE_ALARM_INTERVAL = 1_000_000  # rows
_VALUES = 6  # watched per row of the stream: of wider rows, only one in every few is looked at


class Watcher(Stored, tag="core.watcher"):
    what: str | None
    encoder: Encoder
    recurrence: Recurrence
    stride: int
    watch: Any
    embeddings: int
    rows: int
    timeline: Timeline = fresh(Timeline)

    def __init__(self, what: str | None, schema: Schema, encoder: Encoder) -> None:
        self.what, self.encoder = what, encoder
        self.recurrence = Recurrence()
        width = schema.width + 64 * len(encoder.tokens) if what in WATCHABLE[:2] else 1
        self.stride = min(1 << max((width - 1) // _VALUES, 0).bit_length(), TICK)
        self.watch = what and Watch(what, schema, _FALSE_ALARM_INTERVAL / self.stride)
        self.embeddings = 1
        self.rows = 0

    def observe(self, history: History, method: Method, classes: Classes) -> list[Event]:
        """Takes the rows since the last call, up to a multiple of `TICK`."""
        start, self.rows = self.rows, history.count - history.count % TICK
        answers, scores = history.verdicts(start, self.rows)
        self.timeline.add(start, answers)
        events: list[Event] = [
            _returned(row, classes.labels[code], absent_for)
            for row, code, absent_for in self.recurrence.observe(start, answers, scores)
        ]
        period = TICK * min(self.stride, _MOST_TICKS)
        start, stop = start - start % period, self.rows - self.rows % period
        if not self.watch or stop <= start:
            return events
        block = history.span(start, stop)
        if self.embeddings != method.embeddings:
            self.embeddings = method.embeddings
            self.watch.rebase()
        block = Block.stack([block[:: self.stride]]) if self.stride > 1 else block
        rows, answers, scores = block.rows, block.answers, block.scores
        embedded = method.embed(self.encoder.encode(rows)) if self.what == "embedding" else None
        labels = classes.decode(answers[:, 0])
        changes = self.watch.observe(start // self.stride, rows, embedded, labels, scores[:, 2])
        return events + [
            replace(change, row=change.row * self.stride, at=change.at * self.stride)
            for change in changes
        ]


def _returned(row: int, label: Label, absent_for: int) -> RecurringClass:
    text = " ".join(f"The class {label} is back after {absent_for:,} rows".split())
    return RecurringClass("recurring_class", row, label, absent_for, text)
