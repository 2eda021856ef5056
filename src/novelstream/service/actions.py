"""Every change that the service makes to its model, whether live or replayed from the log."""

import json
import logging
from collections import deque
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from novelstream.errors import InputError
from novelstream.io.writers import to_json
from novelstream.runtime.feedback import Feedback, Outcome, parse
from novelstream.runtime.models import StreamModel
from novelstream.runtime.wire import Output, Record
from novelstream.service.history import RunningCounts
from novelstream.service.incidents import IncidentLog
from novelstream.service.journal import Entry
from novelstream.service.messages import ROW_READERS, read_arguments, to_arrow

log = logging.getLogger(__name__)

LISTED = 100  # of the latest events in the activity list, and of the latest labels


class Applied(NamedTuple):
    reply: bytes
    events: list[Record]
    record: bytes  # for the log: the input, or what feedback turned out to apply to


class Actions:
    """An action is rows, named after their format in `ROW_READERS`, or a verb of feedback."""

    def __init__(self, stream: StreamModel) -> None:
        self.stream = stream
        self.notes: dict[str, Any] = stream.checkpoints.setdefault("service", {"sequence": 0})
        self.history = RunningCounts(self.notes)
        # Feedback that raises no event, since labels may come too often for events' receivers.
        self.unannounced: deque[Record] = self.notes.setdefault("unannounced", deque(maxlen=LISTED))
        self.incidents: IncidentLog | None = None
        with suppress(InputError):
            self.incidents = IncidentLog(stream.monitor, self.notes)
        self._renumbered: dict[int, int | None] = {}  # groups in the log, to groups on replay

    def apply(self, action: str, body: bytes, time: float) -> Applied:
        if action in ROW_READERS:
            output = self._judge(action, body, time)
            if action != "arrow":
                reply = output.as_reply()
                return Applied(to_json(reply), reply["events"], body)
            tables = [output.table()]
            tables += [] if output.revisions is None else [output.revisions.to_polars()]
            return Applied(to_arrow(*tables), output.event_records(), body)
        feedback = parse(action, read_arguments(body))
        groups = self._groups_in_question(feedback.arguments())
        members = {group: self._members(group) for group in groups}
        outcome, events = self._take(feedback, time)
        record = (outcome.exactly or feedback).arguments()
        if (group := record.get("group")) is not None:
            is_many = isinstance(group, list)
            record["members"] = [*map(members.get, group)] if is_many else members.get(group)
        return Applied(to_json(outcome.reply | {"text": outcome.text}), events, to_json(record))

    def undoable(self) -> set[int]:
        """The numbers of the answers that can be taken back."""
        answers = self.stream.detector.answers if self.stream.takes_labels else ()
        return {answer.number for answer in answers}

    def _take(self, feedback: Feedback, time: float) -> tuple[Outcome, list[Record]]:
        """The reply and each event gain `undo`, the number that takes their answer back."""
        before = self.undoable()
        outcome, output = self.stream.apply(feedback)
        if self.incidents:
            self.incidents.add(output)
        if not (events := output.event_records()):
            self.unannounced.append({"kind": feedback.verb, "text": outcome.text, "received": time})
        numbers = sorted(self.undoable() - before, reverse=True)
        for told in (reversed(events or self.unannounced), [outcome.reply]):
            for record, number in zip(told, numbers, strict=False):
                record["undo"] = number
        return outcome, events

    def replay(self, entry: Entry) -> None:
        """Repeat a logged action, even if the version that logged it judged rows differently."""
        if entry.action in ROW_READERS:
            self._judge(entry.action, entry.body, entry.time)
            return
        try:
            self._replay_feedback(entry.action, entry.time, **json.loads(entry.body))
        except InputError as error:
            log.warning("Change %d (%s) was not replayed: %s", entry.sequence, entry.action, error)

    def _replay_feedback(
        self, action: str, time: float, members: Any = None, **record: Any
    ) -> None:
        """A decision belongs to the rows that the analyst saw, whatever their group is now."""
        if isinstance(group := record.get("group"), list):
            now = map(self._group_now, group, members)
            record["group"] = [each for each in now if each is not None]
        elif group is not None:
            record["group"] = self._group_now(group, members)
        if group is None or record["group"] not in (None, []):
            self._take(parse(action, record), time)
        elif action == "name" and members:
            self.stream.detector.teach(members, [record["label"]] * len(members))
            log.warning("Group %d has changed; its original rows were taught", group)
        else:
            raise InputError(f"the rows of group {group} no longer form one group")

    def _group_now(self, group: int, members: list[int] | None) -> int | None:
        if members is not None:
            others = (each.group for each in self.stream.detector.questions)
            same = (each for each in chain([group], others) if self._members(each) == members)
            self._renumbered[group] = next(same, None)
        return self._renumbered.get(group, group)

    def _groups_in_question(self, arguments: Record) -> list[int]:
        if arguments.get("all"):
            return [group.id for group in self.stream.detector.groups]
        given = arguments.get("group", [])
        return given if isinstance(given, list) else [given]

    def _members(self, group: int) -> list[int] | None:
        with suppress(InputError):
            return self.stream.detector.group(group).rows
        return None

    def _judge(self, action: str, body: bytes, time: float) -> Output:
        output = self.stream.judge(ROW_READERS[action](body, self.stream))
        self.history.add(time, **output.flags)
        if self.incidents:
            self.incidents.add(output)
        return output
