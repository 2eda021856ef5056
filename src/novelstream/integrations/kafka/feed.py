"""Judge the messages of the rows topic, and take those of the labels topic as feedback."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from confluent_kafka import Message

from novelstream.core.ids import ABSENT
from novelstream.errors import InputError
from novelstream.integrations.kafka.messages import read_record
from novelstream.integrations.kafka.sink import Topics, TopicSink
from novelstream.integrations.kafka.source import TopicSource, stamp
from novelstream.io.writers import to_json
from novelstream.runtime.feedback import TeachRows, from_message
from novelstream.runtime.models import StreamModel
from novelstream.runtime.runner import RowFeed
from novelstream.runtime.wire import Output

SAVE_SECONDS = 30.0
SAVE_MESSAGES = 250_000  # a restart holds at most this many in memory
MOST_WAITING = 10_000  # labels whose ids have not arrived yet
_WAIT_SECONDS = 60  # how much later than its label a row may be sent
_FEEDBACK_KEYS = {"verb", "row", "id", "group", "label"}


class TopicFeed(RowFeed):
    save_seconds = SAVE_SECONDS

    def __init__(
        self,
        stream: StreamModel,
        topics: Topics,
        settings: dict[str, Any],
        plan: Path,
        sink: TopicSink,
        to_end: bool,
    ) -> None:
        self._stream, self._topics, self._sink = stream, topics, sink
        self._to_end, self._is_column = to_end, lru_cache(1000)(self._stream.column_filter())
        state = self._stream.checkpoints.setdefault("kafka", {"offsets": {}, "waiting": []})
        self._waiting: list[Any] = state["waiting"]
        names = [topics.rows, *filter(None, [topics.labels])]
        self._source = TopicSource(names, settings, state, plan)
        self._messages = 0  # since the last save
        self.may_pause = False

    def close(self) -> None:
        self._source.close()

    def outputs(self, idle: Callable[[], None]) -> Iterator[Output | None]:
        source = self._source
        for batch in source.batches():
            self.may_pause = False
            yield from self._handle(batch)
            self._messages += len(batch)
            self.unsaved |= bool(batch)
            if source.repeating:  # a save now would forget how the other batches were cut
                self.overdue = True  # but one is due as soon as they are done
                continue
            if source.caught_up:
                self._give_up_waiting()
            self.may_pause = True
            self.overdue |= self._messages >= SAVE_MESSAGES
            yield None
            if self._to_end and source.caught_up:
                return

    def saved(self) -> None:
        super().saved()
        self._source.saved()
        self._messages = 0

    def _handle(self, batch: list[Message]) -> Iterator[Output]:
        rows, messages, feedback = [], [], []
        for message in batch:
            try:
                if message.topic() == self._topics.rows:
                    rows.append(read_record(message.value(), self._is_column))
                    messages.append(message)
                else:
                    record = read_record(message.value(), _FEEDBACK_KEYS.__contains__)
                    feedback.append((message, record))
            except InputError as error:
                self._reject(message, error)
        for start, result in self._stream.judge_each(rows) if rows else ():
            if isinstance(result, InputError):
                self._reject(messages[start], result)
                continue
            part = messages[start : start + (result.count or 0)]
            places = {
                "partition": [m.partition() for m in part],
                "offset": [m.offset() for m in part],
            }
            result.source = pl.DataFrame(places)
            yield result
        if rows and self._waiting:
            self._teach_waiting()
        for message, record in feedback:
            try:
                yield self._take_feedback(message, record)
            except InputError as error:
                self._reject(message, error)

    def _take_feedback(self, message: Message, record: dict[str, Any]) -> Output:
        command = from_message(record)
        outcome, output = self._stream.apply(command, _place(message))
        expired, ambiguous = (outcome.reply.get(name, []) for name in ("expired", "ambiguous"))
        has_room = len(self._waiting) + len(expired) <= MOST_WAITING
        if isinstance(command, TeachRows) and command.ids and has_room:
            labels = dict(zip(command.ids, command.labels, strict=True))
            self._waiting += [
                (key, labels[key], stamp(message), _place(message)) for key in expired
            ]
            expired = []
        if expired or ambiguous:
            raise InputError(outcome.text)
        return output

    def _teach_waiting(self) -> None:
        """Labels can overtake a backlog of rows, so a label by id waits for its row."""
        rows = self._stream.detector.find_rows([entry[0] for entry in self._waiting]).tolist()
        pairs = list(zip(rows, self._waiting, strict=True))
        if found := {row: entry[1] for row, entry in pairs if row >= 0}:
            self._stream.apply(
                TeachRows.model_construct(rows=list(found), labels=list(found.values()))
            )
        for entry in (entry for row, entry in pairs if row < 0 and row != ABSENT):
            self._reject_waiting(entry, "several rows have had")
        self._waiting[:] = [entry for row, entry in pairs if row == ABSENT]

    def _give_up_waiting(self) -> None:
        """With no backlog left, report the labels whose rows are overdue."""
        overdue = 1000 * (time.time() - _WAIT_SECONDS)
        for entry in (entry for entry in self._waiting if entry[2] <= overdue):
            self._reject_waiting(entry, "no remembered row has")
            self.unsaved = True
        self._waiting[:] = [entry for entry in self._waiting if entry[2] > overdue]

    def _reject_waiting(self, entry: Any, cause: str) -> None:
        key, label, _, place = entry
        self._sink.reject(place, to_json({"id": key, "label": label}), f"{cause} the id {key!r}")

    def _reject(self, message: Message, error: InputError) -> None:
        self._sink.reject(_place(message), message.value() or b"", str(error))


def _place(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"
