"""The seam between `Detector` and a method.

The facade deals with tables, labels, row numbers, explanations and files. A method sees only
encoded points and class codes (0, 1, 2... in order of first appearance; -1 for unlabelled).
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding, Identity
from novelstream.errors import InputError
from novelstream.storage.state import Learned, Stored, fresh
from novelstream.tables.points import Points

FIRST_GROUP = 1001  # far from the small integers that people use as labels
MOST_PENDING = 200  # unanswered requests: about an hour of a person's work
REACH = 7000  # rows; a method may not request, revise or announce an older one
UNDOABLE = 100  # answers
ALERT = "alert"  # why a group is opened, if it is more than a question
_FORMER = 800  # requests that are no longer pending, and whose rows can still be taught
_STALE = 2000  # rows after which a request is worth half as much

Encode = Callable[[slice], Points]  # gives the points of some of a call's rows


@dataclass
class Settings(Stored, tag="methods.settings"):
    """What the user asked of every method."""

    false_alarm_rate: float = 0.01
    seed: int = 0
    threads: int | None = None
    false_alert_interval: float = 100_000


class Budget(Stored, tag="methods.budget"):
    """Grants label requests, within `rate` over every prefix of the stream.

    Asking never stops for want of answers: a new request displaces the one that is worth least.
    """

    rate: float
    spent: float  # less what rows that were screened out have earned
    pending: dict[int, float]  # the worth of each, in the order asked
    former: deque[int]  # answered, skipped or displaced
    granted: list[int]  # since the facade last collected them
    displaced: dict[int, None] = fresh(dict)  # the latest of those, while nobody has answered

    def __init__(self, rate: float) -> None:
        self.rate, self.spent = float(rate), 0.0
        self.pending, self.former, self.granted = {}, deque(maxlen=_FORMER), []

    def available(self, now: int) -> int:
        """How many requests would be granted once the row numbered `now` has arrived."""
        return int(self.rate * (now + 1) - self.spent)

    def request(self, row: int, now: int, worth: float = 1.0) -> bool:
        """Ask for the label of `row`, within `REACH` of `now`. Say if it is granted."""
        if row in self.pending or self.available(now) < 1:
            return False
        if len(self.pending) >= MOST_PENDING:
            rows, worths = np.fromiter(self.pending, int), np.fromiter(self.pending.values(), float)
            self.withdraw(least := int(rows[(worths / (_STALE + now - rows)).argmin()]))
            self.displaced[least] = None
            if len(self.displaced) > _FORMER:
                del self.displaced[next(iter(self.displaced))]
        self.spent += 1
        self.pending[row] = worth
        self.granted.append(row)
        return True

    def withdraw(self, row: int) -> float:
        """End a pending request, and return its worth."""
        self.former.append(row)
        return self.pending.pop(row)

    def put_back(self, row: int, worth: float) -> None:
        self.pending[row] = worth
        if row in self.former:
            self.former.remove(row)

    def change_rate(self, rate: float, rows: int) -> None:
        """From now on: the rows so far neither earn nor owe any more."""
        self.spent += (rate - self.rate) * rows
        self.rate = rate


class Revision(NamedTuple):
    """When row `now` arrived, the verdict on the earlier row `row` changed."""

    now: int
    row: int
    code: int
    status: int
    group: int


class Announcement(NamedTuple):
    """When row `now` arrived, `rows` (within `REACH`) were found to be a new class.

    The method also gives each of them that was not already answered as novel a `Revision`.
    With any other `why` than "alert", the group is only a question. Its rows are then not
    `NOVEL`, but they carry its id all the same, and it may be announced again as an alert.
    """

    now: int
    group: int
    rows: Integers
    nearest_code: int
    why: str = ALERT  # or any other reason in `core/questions.py`


class Judgement(NamedTuple):
    """A method's answers for consecutive rows, each as of the moment that row arrived."""

    answers: Integers  # (rows, 3): class code, status (KNOWN, UNKNOWN, NOVEL), group or NO_GROUP
    scores: Floats  # (rows, 3), finite: novelty, p-value, confidence
    revisions: list[Revision]  # in order of `now`
    announcements: list[Announcement]  # likewise

    @staticmethod
    def blank(rows: int) -> "Judgement":
        return Judgement(np.empty((rows, 3), np.int64), np.empty((rows, 3)), [], [])

    def fill(self, start: int, part: "Judgement") -> None:
        """Take in the judgement of the rows from the place `start`."""
        stop = start + len(part.answers)
        self.answers[start:stop], self.scores[start:stop] = part.answers, part.scores
        self.revisions.extend(part.revisions)
        self.announcements.extend(part.announcements)


class Method(Stored, ABC, tag="methods.method"):
    """A stream classifier that finds new classes. The constructor only stores parameters.

    Whatever a method does must depend on row numbers and on the order of labels, never on where
    one call ends and the next begins. Its input is already valid, so it never raises. The facade
    holds BLAS and OpenMP to one thread during `fit`; elsewhere, use `one_thread` around them.
    """

    settings: Learned[Settings]
    embedding: Learned[Embedding]
    random: Learned[np.random.Generator]
    next_group: Learned[int]
    # For a stream that `screen` has thinned: rows with a p-value above `suspect_share` are
    # sampled, and each then stands for `background` rows.
    suspect_share = 1.0
    background: float = 1.0
    allows_gaps = False  # whether `process` copes with being spared the rows that are all null
    closes_only_for_room = False  # whether `process` closes a group only when it opens another
    answer: int = 0  # the number of the answer being given, for `retract`
    embeddings: int = 1  # goes up each time the embedding changes

    def default_embedding(self) -> Embedding:
        """The embedding used when the user chooses none."""
        return Identity()

    def start(self, settings: Settings, embedding: Embedding | None) -> None:
        """Called once by the facade, before `fit`."""
        self.settings = settings
        self.embedding = embedding or self.default_embedding()
        self.random = np.random.default_rng(settings.seed)
        self.next_group = FIRST_GROUP

    def attach(self, group_of: Callable[[Integers], Integers]) -> None:
        """Called after `fit` and after loading. Between calls, `group_of` knows recent rows."""

    def new_group(self) -> int:
        """An id that no group has had."""
        self.next_group += 1
        return self.next_group - 1

    def embed(self, points: Points) -> Matrix:
        return self.embedding.transform(points)

    @abstractmethod
    def fit(self, points: Points, classes: Integers) -> None:
        """Fit the embedding and the model to the warm-up, of which at least one row is labelled."""

    @abstractmethod
    def process(self, points: Points, first_row: int, budget: Budget) -> Judgement:
        """Judge the next rows, numbered from `first_row`. Keep no reference to `points`."""

    @abstractmethod
    def predict(self, points: Points) -> Integers:
        """The best known class of each row, changing nothing."""

    def screen(self, points: Points) -> Judgement:
        """Judge each row by itself, changing nothing."""
        raise InputError(f"{type(self).__name__} cannot screen rows; the default method can")

    @abstractmethod
    def teach(self, rows: Integers, points: Points, classes: Integers) -> None:
        """Take true labels. A row taught again is a correction; row -1 was never processed."""

    def teach_lazily(self, rows: Integers, encode: Encode, classes: Integers) -> None:
        """Like `teach`, for a method that has most rows' points already and need not ask."""
        self.teach(rows, encode(slice(None)), classes)

    @abstractmethod
    def open_groups(self) -> Collection[int]:
        """The groups that are not named, dismissed, explained by labels or expired."""

    @abstractmethod
    def name(self, group: int, code: int) -> None:
        """Learn an open group as the class `code`, new or known, and close it."""

    @abstractmethod
    def dismiss(self, group: int) -> None:
        """Close an open group, and do not announce rows like its members again."""

    def split(self, group: int, sample: Integers, points: Points) -> dict[int, Integers]:
        """Replace an open group by its parts, each with some of the `sample` of its rows.

        Returns the sorted rows of each part, by an id from `new_group`.
        """
        raise InputError(f"{type(self).__name__} cannot split a group; the default method can")

    def worths(self, groups: list[int], rows: Integers) -> tuple[Floats, Floats] | None:
        """How much an answer to each open group and each requested row would explain now.

        With None, a group is worth its size, and a row the doubt in its verdict.
        """
        return None

    def regroup(self, groups: dict[int, Integers]) -> Collection[int]:
        """Drop all groups, and open these, given by their rows. Returns the ids that it holds."""
        raise InputError(f"{type(self).__name__} cannot be given groups; the default method can")

    def nearest(self, row: int, point: Points) -> list[tuple[int, int, float]]:
        """The labelled rows nearest to a row: their numbers (or -1), classes and distances."""
        return []

    def reconfigure(self) -> None:
        """Called when `settings` have changed, for a method that keeps anything made of them."""

    def retract(self, answer: int) -> bool:
        """Undo all that was done while `self.answer` had this number, or else say `False`."""
        return False

    def lost_classes(self) -> Collection[int]:
        """The classes that have no labelled row left. The method never answers these."""
        return ()

    def reopen(self, group: int) -> bool:
        """Undo a recent `name`, `dismiss` or closing by labels, and say if that was possible."""
        return False

    def knows(self, code: int) -> bool:
        """Asked after `reopen`: is anything left of the class that naming the group made?"""
        return False

    @abstractmethod
    def merge(self, old: int, new: int) -> None:
        """Treat everything known about class `old` as class `new`; never answer `old` again."""

    @abstractmethod
    def forget(self, code: int) -> None:
        """Drop a class, which is not the only one; never answer it again."""
