"""A method that opens a group for every row, to wear on all that lies outside a method."""

from collections.abc import Collection

import numpy as np

from novelstream.arrays import Integers
from novelstream.methods.base import ALERT, Announcement, Budget, Judgement, Method
from novelstream.tables.points import Points
from novelstream.verdicts import NOVEL, UNKNOWN

MOST_OPEN = 100  # groups, about as many as the default method holds
ALERTED, ASKED = 100, 101  # one row in so many


class GroupPerRow(Method, tag="benchmarks.group-per-row"):
    """Learns nothing. Most of its groups are only questions, and the oldest makes room."""

    closes_only_for_room = True
    groups: list[int]
    code: int  # that every row is given

    def __init__(self) -> None:
        self.groups, self.code = [], 0

    def fit(self, points: Points, classes: Integers) -> None:
        self.embedding.fit(points, classes, self.random)

    def process(self, points: Points, first_row: int, budget: Budget) -> Judgement:
        judgement, answers = Judgement.blank(len(points)), []
        for row in range(first_row, first_row + len(points)):
            group = self.new_group()
            why, status = ("weak", UNKNOWN) if row % ALERTED else (ALERT, NOVEL)
            judgement.announcements.append(
                Announcement(row, group, np.array([row]), self.code, why)
            )
            answers.append((self.code, status, group))
            self.groups.append(group)
            if row % ASKED == 0:
                budget.request(row, row)
        del self.groups[:-MOST_OPEN]
        judgement.answers[:], judgement.scores[:] = answers, (1, 0, 0)
        return judgement

    def predict(self, points: Points) -> Integers:
        return np.full(len(points), self.code)

    def teach(self, rows: Integers, points: Points, classes: Integers) -> None:
        pass

    def open_groups(self) -> Collection[int]:
        return self.groups

    def name(self, group: int, code: int) -> None:
        self.dismiss(group)

    def dismiss(self, group: int) -> None:
        self.groups.remove(group)

    def merge(self, old: int, new: int) -> None:
        self.code = new if self.code == old else self.code

    def forget(self, code: int) -> None:
        raise NotImplementedError("the benchmark forgets no class")
