"""What a person tells a detector, and how each answer is taken back.

Every step takes input that has been checked, or checks before it changes anything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from novelstream.arrays import Integers
from novelstream.core.groups import SAMPLE, State, Tracked, drawn
from novelstream.errors import InputError
from novelstream.methods.base import ALERT, UNDOABLE
from novelstream.storage.state import Stored
from novelstream.tables.points import Points
from novelstream.tables.rows import Rows
from novelstream.verdicts import NOVEL, GroupClosed, Label
from novelstream.wording import counted

if TYPE_CHECKING:
    from novelstream.core.session import Session

REOPENABLE = 16  # names and dismissals, however many other answers have come since
BLOCK = 5000  # rows at a time: they stay in cache, and in the history for as long as they matter


@dataclass
class Answer(Stored, tag="core.answer"):
    """What the facade must put back. The method keeps its own part, under the same number."""

    number: int
    text: str
    group: int = -1  # that was named or dismissed
    reached_method: bool = True
    closed: dict[int, State] = field(default_factory=dict)  # groups, and what each was before
    opened: list[int] = field(default_factory=list)
    requests: dict[int, float] = field(default_factory=dict)
    classes: tuple[list[Label], dict[str, int]] | None = None  # before, if they changed
    portraits: dict[int, Rows] = field(default_factory=dict)  # of classes that it did away with
    retired: bool = False  # whether a class lost its name by it
    codes: list[int] = field(default_factory=list)  # that it taught
    row: int = -1  # that it labelled, if only one


@contextmanager
def _answering(session: "Session", text: str, group: int = -1) -> Iterator[Answer]:
    """Numbers an answer, and notes what it does to the classes and the open groups."""
    classes, method = session.classes, session.method
    before = classes.labels, classes.codes
    method.answer += 1
    answer = Answer(method.answer, text, group)
    try:
        yield answer
    except InputError:
        method.answer -= 1
        raise
    _drop_lost_classes(session)
    if before != (classes.labels, classes.codes):
        answer.classes, answer.retired = before, not before[1].keys() <= classes.codes.keys()
        answer.portraits = session.portraits.keep_only(classes.codes.values())
    for number in session.abandoned_groups():
        if (closing := session.groups.open[number]).why == ALERT:
            said = f"Group {number}, of {counted(closing.size, 'row')}, is closed by {text}."
            session.events.append(
                GroupClosed("group_closed", session.history.count - 1, number, said)
            )
        _close(session, answer, closing)
    journal = session.journal
    journal.append(answer)
    if len(journal) > UNDOABLE:
        older = journal[:-UNDOABLE]
        journal[: len(older)] = [each for each in older if each.group >= 0][-REOPENABLE:]


def _close(session: "Session", answer: Answer, group: Tracked) -> None:
    answer.closed[group.id] = group.state
    session.groups.close_answered(group.id)
    if group.id == answer.group:
        _withdraw_requests(session, answer, group.members)


def _withdraw_requests(session: "Session", answer: Answer, rows: Integers) -> None:
    budget = session.budget
    numbers = rows.tolist()
    for row in sorted(budget.pending.keys() & numbers):
        answer.requests[row] = budget.withdraw(row)
    for row in budget.displaced.keys() & numbers:
        del budget.displaced[row]


def _drop_lost_classes(session: "Session") -> None:
    """A label whose rows have all been corrected or withdrawn is no class."""
    classes = session.classes
    if lost := set(filter(classes.is_live, session.method.lost_classes())):
        classes.retire(lost)
        _renew_nearest(session)


def _renew_nearest(session: "Session") -> None:
    """For the groups whose nearest class has gone."""
    classes = session.classes
    for group in [*session.groups.open.values(), *session.groups.closed.values()]:
        if str(classes.labels[group.nearest_code]) not in classes.codes:
            _find_nearest(session, group)


def _find_nearest(session: "Session", group: Tracked) -> None:
    points = session.encoder.encode(session.history.take(group.sample).rows)
    group.nearest_code = int(np.bincount(session.method.predict(points)).argmax())


def _encode(session: "Session", answer: Answer, labels: list[Label | None]) -> Integers:
    codes = session.classes.encode(labels)
    answer.codes = sorted(set(codes.tolist()))
    session.watcher.recurrence.introduce(len(session.classes.labels), session.history.count)
    return codes


def _teach(session: "Session", numbers: Integers, rows: Rows, codes: Integers) -> None:
    for start in range(0, len(codes), BLOCK):
        part = slice(start, start + BLOCK)
        some = rows if len(codes) <= BLOCK else rows[part]
        session.method.teach_lazily(numbers[part], partial(_points, session, some), codes[part])
    session.portraits.add(rows, codes)


def _points(session: "Session", rows: Rows, part: slice) -> Points:
    return session.encoder.encode(rows[part])


def learn(session: "Session", numbers: Integers, rows: Rows, labels: list[Label | None]) -> None:
    """Takes labels for rows with these numbers, which are -1 for those never processed."""
    if labels.count(None) == len(labels):
        return
    if None in labels:
        places = [place for place, label in enumerate(labels) if label is not None]
        numbers, rows, labels = numbers[places], rows[np.array(places)], [labels[i] for i in places]
    is_one = len(labels) == 1 and numbers[0] >= 0
    text = (
        f"the label {labels[0]} for row {numbers[0]}" if is_one else counted(len(labels), "label")
    )
    with _answering(session, text) as answer:
        answer.row = int(numbers[0]) if is_one else -1
        _teach(session, numbers, rows, _encode(session, answer, labels))
        _withdraw_requests(session, answer, numbers)


def skip(session: "Session", rows: Integers) -> None:
    if count := len(session.budget.pending.keys() & rows.tolist()):
        with _answering(session, f"skipping {counted(count, 'request')}") as answer:
            answer.reached_method = False
            _withdraw_requests(session, answer, rows)


def name(session: "Session", group: Tracked, label: Label) -> None:
    with _answering(session, f"the name {label} for group {group.id}", group.id) as answer:
        logs = session.templates_of(group.id)
        sample = np.union1d(group.sample, logs.first_rows(group.id)) if logs else group.sample
        rows = session.history.take(sample).rows
        codes = _encode(session, answer, [label] * len(rows))
        if group.state == "open" and session.is_of_method(group.id):
            session.method.name(group.id, int(codes[0]))
            session.portraits.add(rows, codes)
        else:  # the method has forgotten it, or never had it
            _teach(session, sample, rows, codes)
        if logs:
            logs.bursts[group.id].is_named = True
        _close(session, answer, group)


def dismiss(session: "Session", group: Tracked) -> None:
    with _answering(session, f"dismissing group {group.id}", group.id) as answer:
        if logs := session.templates_of(group.id):
            logs.bursts[group.id].is_named = False
        answer.reached_method = group.state == "open" and session.is_of_method(group.id)
        if answer.reached_method:
            session.method.dismiss(group.id)
        _close(session, answer, group)


def split(session: "Session", group: Tracked) -> list[int]:
    if not session.is_of_method(group.id):
        held, noun = ("log templates", "lines") if session.logs else ("related contacts", "flows")
        raise InputError(f"group {group.id} holds {held}; to part them, teach their {noun}")
    if group.state != "open" or len(group.sample) < 2:
        raise InputError(f"group {group.id} is too old or too small to split; teach its examples")
    with _answering(session, f"splitting group {group.id}") as answer:
        sample, now = np.sort(group.sample), session.history.count - 1
        points = session.encoder.encode(session.history.take(sample).rows)
        parts = session.method.split(group.id, sample, points)
        answer.closed[group.id] = "open"
        session.groups.close_answered(group.id)
        for number, rows in parts.items():
            seen = rows[session.is_remembered(rows)]
            part = Tracked(number, group.why, group.nearest_code)
            part.add(rows)
            part.first_row, part.sample = int(seen[0]), drawn(seen, SAMPLE)
            session.groups.adopt(part, now, rows)
            _find_nearest(session, part)
            _revise(session, part, seen)
        answer.opened = list(parts)
    return list(parts)


def _revise(session: "Session", group: Tracked, rows: Integers) -> None:
    """Says with the next verdicts that remembered rows now have this group."""
    if group.why == ALERT and len(rows):
        now, codes = session.history.count - 1, session.history.take(rows).answers[:, 0]
        for row, code in zip(rows.tolist(), codes.tolist(), strict=True):
            session.revisions.append((now, row, code, NOVEL, group.id))


def rename(session: "Session", old: Label, new: Label) -> None:
    code = session.classes.find(old)
    with _answering(session, f"renaming {old} to {new}") as answer:
        answer.reached_method = session.classes.codes.get(str(new), code) != code
        if answer.reached_method:
            session.method.merge(code, session.classes.find(new))
        session.classes.rename(old, new)


def forget(session: "Session", label: Label) -> None:
    classes = session.classes
    code = classes.find(label)
    if len(classes.codes) == 1:
        raise InputError(f"{label!r} is the only class, so it cannot be forgotten")
    with _answering(session, f"forgetting {label}"):
        _forget(session, code)


def _forget(session: "Session", code: int) -> None:
    session.method.forget(code)
    session.classes.retire([code])
    _renew_nearest(session)


def undo(session: "Session", number: int | None) -> str:
    """Takes back an answer, by default the latest, and says what it was."""
    places = [at for at, each in enumerate(session.journal) if number in (None, each.number)]
    if not places:
        which = "" if number is None else f" {number!r}: it is undone already, or too old"
        raise InputError(f"there is no answer{which or ' to undo'}")
    answer, *later = session.journal[places[-1] :]
    if resting := [each for each in later if _rests_on(each, answer)]:
        raise InputError(f"to undo {answer.text}, first undo {resting[-1].text}")
    _retract(session, answer)
    if answer.classes and not later:  # else a class that it made goes only if it has no other label
        session.classes.go_back(*answer.classes)
        for code, rows in answer.portraits.items():
            session.portraits.add(rows, np.full(len(rows), code))
    _settle(session)
    return answer.text


def _rests_on(later: Answer, answer: Answer) -> bool:
    """Whether undoing `later` afterwards would bring back some of `answer`, or the reverse."""
    return (
        answer.retired
        or later.row == answer.row >= 0
        or not later.portraits.keys().isdisjoint(answer.codes)
        or not later.closed.keys().isdisjoint(answer.opened)
    )


def check_asked(session: "Session", row: int) -> None:
    """Refuses a row whose request has been answered or skipped, or was never made."""
    if row not in session.budget.pending and row not in session.budget.displaced:
        given = [each for each in session.journal if row == each.row or row in each.requests]
        cause = f"has been answered by {given[-1].text}" if given else "is no longer open"
        raise InputError(f"the question on row {row} {cause}")


def reopen(session: "Session", number: int) -> None:
    """Takes back a group's name or dismissal. One that labels closed keeps those labels."""
    group = session.groups.closed.get(number)
    answer = next((each for each in session.journal if each.group == number), None)
    if answer:
        _retract(session, answer)
    elif group and group.state == "answered" and session.method.reopen(number):
        session.groups.restore_to(number, "open", session.history.count)
    else:
        raise InputError(f"group {number!r} was not named or dismissed lately enough to undo")
    _settle(session)


def _retract(session: "Session", answer: Answer) -> None:
    method, groups = session.method, session.groups
    if answer.reached_method and not method.retract(answer.number):
        if not (answer.closed.get(answer.group) == "open" and method.reopen(answer.group)):
            raise InputError(f"this method can no longer undo {answer.text}")
        made = len(answer.classes[0]) if answer.classes else -1  # the code that a new name got
        if made in session.classes.codes.values() and not method.knows(made):
            _forget(session, made)
    session.journal = [each for each in session.journal if each is not answer]
    for number, state in answer.closed.items():
        groups.restore_to(number, state, session.history.count)
    session.events = [each for each in session.events if each.group not in answer.closed]
    parts = [groups.open.pop(number) for number in answer.opened if number in groups.open]
    if parts and (whole := groups.open.get(next(iter(answer.closed)))):
        rows = np.sort(np.concatenate([part.members for part in parts]))
        rows = rows[session.is_remembered(rows)]
        if len(later := rows[rows > whole.last_row]):
            whole.add(later)
        groups.adopt(whole, session.history.count - 1, rows)
        _revise(session, whole, rows)
    for row, worth in answer.requests.items():
        if session.is_remembered(np.array([row]))[0]:
            session.budget.put_back(row, worth)


def _settle(session: "Session") -> None:
    _drop_lost_classes(session)
    _renew_nearest(session)
    session.portraits.keep_only(session.classes.codes.values())
    session.close_idle_groups()
