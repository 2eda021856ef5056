"""The half of the default method that takes answers, and takes them back."""

from abc import ABC
from collections.abc import Collection
from typing import Annotated

import numpy as np

from novelstream.arrays import Integers, Mask
from novelstream.errors import InputError
from novelstream.methods.base import UNDOABLE, Encode, Method
from novelstream.methods.exemplar import answers, fitting, learning, spreading
from novelstream.methods.exemplar.gate import Gate
from novelstream.methods.exemplar.group_table import release
from novelstream.methods.exemplar.memory import RECENT, Memory, embed
from novelstream.methods.exemplar.opinion import Opinion
from novelstream.methods.exemplar.records import ANSWERED, DISMISSED, NONE
from novelstream.storage.state import Learned, within
from novelstream.tables.points import Points

_FIELDS = ("serial", "label", "answer", "is_named")  # of a row, in the columns of `overwritten`
_FORGOTTEN = 4  # classes that can be brought back


class Teachable(Method, ABC, tag="exemplar.teachable"):
    """Every label carries the number of its answer, so undoing one needs no copy of the memory."""

    gate: Gate
    memory: Learned[Memory]
    opinion: Learned[Opinion]
    now: Learned[int]
    taught: Learned[int]  # labels
    refit_at: Learned[tuple[int, int]]  # so many rows remembered, or labels taught
    # By answer: the labels that it replaced, and the rows of a class that it did away with.
    overwritten: Learned[dict[int, Annotated[Integers, None, len(_FIELDS)]]]
    forgotten: Learned[dict[int, tuple[Points, int]]]

    def invariants(self) -> dict[str, bool]:
        classes = len(self.memory.classes)
        return {
            "opinion": self.opinion.fits(self.memory),
            "overwritten": all(
                within(each[:, 1], classes, NONE) for each in self.overwritten.values()
            ),
        }

    def teach(self, rows: Integers, points: Points, classes: Integers) -> None:
        self.teach_lazily(rows, points.__getitem__, classes)

    def teach_lazily(self, rows: Integers, encode: Encode, classes: Integers) -> None:
        self._label(rows, encode, classes, is_named=False)

    def _label(self, rows: Integers, encode: Encode, classes: Integers, is_named: bool) -> None:
        memory, start = self.memory, 0
        rows, classes = (np.ascontiguousarray(part, np.int64) for part in (rows, classes))
        while start < len(rows):
            # Stop wherever anything is rebuilt, so that batching makes no difference.
            count = min(memory.room, memory.room_for_labels, self.opinion.patience())
            (new,) = (classes[start : start + count] >= len(memory.classes)).nonzero()
            part = slice(start, start + (new.item(0) + 1 if len(new) else count))
            numbers, codes = rows[part], classes[part]
            memory.meet(int(codes[-1]), self.now)
            slots, embedded = np.empty_like(numbers), memory.embedded
            if learning.find_slots(memory.graph, numbers, slots):
                points, (fresh, places) = encode(part), np.unique(slots, return_index=True)
                memory.points.write(memory.count, points[places[fresh >= memory.count]])
                embedded = embed(self.embedding, points)
            before, place = np.empty((len(slots), len(_FIELDS)), np.int64), 0
            while place < len(slots):
                place, group = learning.learn(
                    *(memory.graph, memory.scratch, embedded, numbers, codes, slots, before),
                    *(place, is_named, self.answer, self.now),
                )
                if group >= 0:
                    self._settle(group, int(slots[place - 1]), int(codes[place - 1]))
            self._note(before[(before[:, 1] >= 0) & (before[:, 2] != self.answer)])
            self.opinion.learn(memory, slots, codes)
            start, self.taught = start + len(slots), self.taught + len(slots)
            if not (memory.room and memory.room_for_labels):
                self.make_room()

    def _settle(self, place: int, source: int, code: int) -> None:
        answers.settle(self.memory, self.gate, place, source, code, self.now, self.answer)

    def _note(self, before: Integers) -> None:
        if len(before):
            earlier = self.overwritten.get(self.answer, before[:0])
            self.overwritten[self.answer] = np.concatenate([earlier, before])
            for answer in list(self.overwritten)[:-UNDOABLE]:
                del self.overwritten[answer]

    def make_room(self) -> None:
        """Forgets some rows if the memory is full, and learns the embedding again if it is due."""
        memory, (rows, taught), has_moved = self.memory, self.refit_at, False
        if is_due := memory.count >= rows or self.taught >= taught:
            labels = memory.used["label"].astype(np.int64)
            sample = fitting.choose_sample(labels, self.random)
            has_moved = self.embedding.update(
                memory.points.take(sample), labels[sample], self.random
            )
        self.opinion.renumber(memory.rebuild(memory.survivors(), has_moved))
        self.embeddings += bool(has_moved)
        if is_due:
            self._plan_refit()
            memory.calibrate(self.random)
            first = max(memory.count - RECENT, 0)
            recent = first + np.flatnonzero(memory.used["label"][first:] < 0)
            spreading.guess_again(memory.graph, recent, memory.scratch)

    def _plan_refit(self) -> None:
        labelled = int(self.memory.classes["labelled"].sum())
        self.refit_at = 2 * self.memory.count, self.taught + labelled

    def open_groups(self) -> Collection[int]:
        return self.memory.groups["id"][answers.is_open(self.memory)].tolist()

    def lost_classes(self) -> Collection[int]:
        return (self.memory.classes["labelled"] == 0).nonzero()[0].tolist()

    def name(self, group: int, code: int) -> None:
        memory, place = self.memory, self.memory.place_of(group)
        memory.meet(code, self.now)
        slots = answers.representatives(memory, place)
        self._settle(place, slots[0] if len(slots) else NONE, code)
        if len(slots):
            numbers, points = memory.rows["row"][slots], memory.points.take(slots)
            self._label(numbers, points.__getitem__, np.full(len(slots), code), is_named=True)

    def dismiss(self, group: int) -> None:
        answers.close(self.memory, self.memory.place_of(group), DISMISSED, self.answer)

    def split(self, group: int, sample: Integers, points: Points) -> dict[int, Integers]:
        memory, embedded = self.memory, embed(self.embedding, points)
        if not np.ptp(embedded, axis=0).any():
            raise InputError(f"the rows of group {group} are all alike, so it cannot be split")
        parts = answers.cut(embedded, memory.tuning)
        parts_by_id = {self.new_group(): part for part in parts}
        return answers.split(
            memory, memory.place_of(group), sample, embedded, parts_by_id, self.answer
        )

    def regroup(self, groups: dict[int, Integers]) -> Collection[int]:
        return answers.regroup(self.memory, groups)

    def merge(self, old: int, new: int) -> None:
        rows = self.memory.used
        merged = rows[rows["label"] == old]
        self._note(np.column_stack([merged[name].astype(np.int64) for name in _FIELDS]))
        answers.recode(self.memory, old, new)
        self._start_afresh(np.zeros(len(rows), bool), np.zeros(len(rows), bool))

    def forget(self, code: int) -> None:
        """Its rows go altogether, or its place would not be new when it comes again."""
        memory, rows = self.memory, self.memory.used
        is_labelled, others = rows["label"] == code, memory.classes["labelled"].copy()
        others[code] = 0
        if not others.any():
            raise InputError("no other class has a labelled row left, so this one must stay")
        self.forgotten[self.answer] = memory.points.take(np.flatnonzero(is_labelled)), code
        self.forgotten = dict(list(self.forgotten.items())[-_FORGOTTEN:])
        groups = memory.groups
        for place in np.flatnonzero(
            (groups["state"] == ANSWERED) & (groups["code"] == code)
        ).tolist():
            release(memory, place)
        is_guessed = rows["guess"] == code
        answers.recode(memory, code, int(others.argmax()))
        self._start_afresh(is_guessed, is_labelled | (is_guessed & (rows["group"] < 0)))

    def retract(self, answer: int) -> bool:
        memory, rows = self.memory, self.memory.used
        labels, is_changed = rows["label"].copy(), rows["answer"] == answer
        labels[is_changed] = NONE
        before = self.overwritten.get(answer, np.empty((0, len(_FIELDS)), np.int64))
        slots = memory.slots_of(before[:, 0])
        slots, before = slots[slots >= 0], before[slots >= 0]
        labels[slots] = before[:, 1]
        if not (labels >= 0).any():
            return False
        rows[["answer", "is_named"]][is_changed] = NONE, False
        rows["label"], is_changed[slots] = labels, True
        rows["answer"][slots], rows["is_named"][slots] = before[:, 2:].T
        rows["guess"][slots] = np.where(before[:, 1] >= 0, before[:, 1], rows["guess"][slots])
        earlier = {serial: rest for serial, *rest in before.tolist()}
        self.overwritten.pop(answer, None)
        for later in self.overwritten.values():  # undoing those must not bring this one back
            for place in np.flatnonzero(later[:, 2] == answer).tolist():
                later[place, 1:] = earlier.get(later[place, 0], (NONE, NONE, False))

        answers.join_parts(memory, answer)
        has_labels, groups = is_changed.any(), memory.groups
        for place in np.flatnonzero(
            (groups["answer"] == answer) & (groups["state"] >= ANSWERED)
        ).tolist():
            is_changed |= answers.reopen(memory, self.gate, place) & has_labels
        if has_labels:
            is_outside = is_changed & (labels < 0) & rows["is_old"] & (rows["row"] < 0)
            self._start_afresh(is_changed, is_outside)
        if answer in self.forgotten:
            points, code = self.forgotten.pop(answer)
            self.teach(np.full(len(points), NONE), points, np.full(len(points), code))
            memory.used["answer"][memory.used["answer"] == self.answer] = NONE
        return True

    def reopen(self, group: int) -> bool:
        memory, place = self.memory, self.memory.place_of(group)
        is_split = (memory.groups["made_by"] == memory.groups[place]["answer"]).any()
        if place < 0 or memory.groups[place]["state"] < ANSWERED or is_split:
            return False
        answers.guess_again(memory, answers.reopen(memory, self.gate, place))
        return True

    def _start_afresh(self, is_changed: Mask, is_dropped: Mask) -> None:
        """After labels were taken away: rebuilds all that was made of them."""
        memory, rows = self.memory, self.memory.used
        is_changed = is_changed | (is_dropped[rows["source"]] & (rows["source"] >= 0))
        memory.rebuild(np.flatnonzero(~is_dropped), has_moved=False)
        answers.guess_again(memory, is_changed[~is_dropped])
        self.opinion.fit(memory, self.random)
