"""The facade: it checks input, numbers rows, remembers them, and leaves judging to a method."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from itertools import compress
from os import PathLike
from threading import RLock
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from novelstream import display
from novelstream.arrays import Integers, Mask, Matrix
from novelstream.catalogue import build
from novelstream.core import answers, describing, questions, views
from novelstream.core.classes import as_list, check_label
from novelstream.core.groups import Tracked
from novelstream.core.history import WINDOW
from novelstream.core.ids import AMBIGUOUS, doubt_about
from novelstream.core.session import Session
from novelstream.core.watching import WATCHABLE
from novelstream.embeddings import EMBEDDINGS
from novelstream.embeddings.base import Embedding
from novelstream.errors import InputError, NotFittedError, check_choice
from novelstream.methods import METHODS
from novelstream.methods.base import ALERT, Method, Settings
from novelstream.storage.model_file import Model
from novelstream.tables.columns import Column, summarise
from novelstream.tables.meanings import TextEncoder
from novelstream.tables.presence import blank_rows
from novelstream.tables.sentences import SentenceTransformer
from novelstream.tables.tables import Table
from novelstream.verdicts import (
    ClassSummary,
    Explanation,
    GivenAnswer,
    Group,
    Label,
    Question,
    Taught,
    Verdict,
    Verdicts,
)

if TYPE_CHECKING:
    from novelstream.core.plot import Plot

_Whole = int | np.integer
_Number = _Whole | float | np.floating
_P = ParamSpec("_P")
_R = TypeVar("_R")
_FIXED = ("method", "seed", "watch", "embedding", "text_encoder", "memory")
_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "false_alarm_rate": (lambda rate: 0 < rate < 1, "between 0 and 1"),
    "label_budget": (lambda share: 0 <= share <= 1, "from 0 to 1"),
    "false_alert_interval": (lambda rows: 1000 <= rows <= 1e15, "from 1,000 to 1e15 rows"),
}


def _in_turn(call: Callable[Concatenate[Any, _P], _R]) -> Callable[Concatenate[Any, _P], _R]:
    """Calls from several threads wait for one another."""

    @wraps(call)
    def locked(self: Any, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
        with self._lock:
            return call(self, *arguments, **options)

    return locked


class Detector(Model, tag="core.detector"):
    """Classifies a stream, announces classes it has not seen, and learns them from few labels.

    Args:
        method: A name from `novelstream.methods.METHODS`, or a `Method` of your own.
        false_alarm_rate: The share of known-class rows that may end up declared novel.
        label_budget: The share of rows whose labels may be requested.
        seed: With the same seed, rows and label timing, the verdicts are the same.
        false_alert_interval: On a steady stream, the rows from one false alert to the next.
        columns: Kinds for columns that would be read wrongly, such as `{"port": "category"}`.
        embedding: A name from `novelstream.embeddings.EMBEDDINGS`, or an `Embedding`.
            By default, the method's own choice.
        text_encoder: A sentence transformer by name or folder, or a `TextEncoder`.
            By default, the built-in word vectors.
        watch: What `change` events are about: "columns", "embedding", "confidence", "labels",
            or None for no such events.
        threads: For large calls; by default, as many as Numba would use. Verdicts do not change.
        **parameters: Passed to the method.

    The two rates, `label_budget` and `threads` may be assigned at any time.

    Attributes:
        notes: Yours, for plain values that should be saved with the model.

    Example:
        >>> rows = [{"bytes": 500 + i % 7, "protocol": "tcp"} for i in range(50)]
        >>> detector = Detector().fit(rows)
        >>> verdict = detector.process_one({"bytes": 64, "protocol": "icmp"})
        >>> verdict.label, verdict.status
        ('normal', 'unknown')
    """

    method: str
    false_alarm_rate: float
    label_budget: float
    false_alert_interval: float
    seed: int
    watch: str | None
    notes: dict[Any, Any]
    _settings: Settings
    _kinds: dict[Any, str]
    _unfitted: tuple[Any, Any]
    _fitted: Session | None
    _text_encoder: TextEncoder | None = None
    transient = ("_lock",)

    def __init__(
        self,
        method: str | Method = "exemplar",
        false_alarm_rate: float = 0.01,
        label_budget: float = 0.01,
        seed: int = 0,
        *,
        false_alert_interval: float = Settings.false_alert_interval,
        columns: dict[str, str] | None = None,
        text_encoder: TextEncoder | str | PathLike[str] | None = None,
        embedding: str | Embedding | None = None,
        watch: str | None = "columns",
        threads: int | None = None,
        **parameters: Any,
    ) -> None:
        if not isinstance(seed, _Whole) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
        if watch is not None:
            check_choice("watch", watch, WATCHABLE)
        if isinstance(method, Method) and parameters:
            raise InputError(f"give {', '.join(parameters)} to the method's own constructor")
        name = method if isinstance(method, str) else type(method).__name__
        if not isinstance(method, Method):
            method = build("method", method, METHODS, parameters)
        if embedding is not None and not isinstance(embedding, Embedding):
            embedding = build("embedding", embedding, EMBEDDINGS, {})
        if isinstance(text_encoder, str | PathLike):
            text_encoder = SentenceTransformer(text_encoder)
        elif not isinstance(text_encoder, TextEncoder | None):
            raise InputError(f"text_encoder must be a name or a folder, not {text_encoder!r}")
        vars(self).update(method=name, seed=int(seed), watch=watch)
        self.restore()
        self._settings, self._fitted = Settings(seed=self.seed), None
        self.false_alarm_rate, self.false_alert_interval = false_alarm_rate, false_alert_interval
        self.label_budget, self.threads = label_budget, threads
        self.notes = {}
        self._kinds, self._text_encoder = dict(columns or {}), text_encoder
        self._unfitted = method, embedding

    def restore(self) -> None:
        self._lock = RLock()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            raise AttributeError(f"{name} cannot be changed; make a new Detector")
        if name in _RANGES:
            is_allowed, allowed = _RANGES[name]
            if not isinstance(value, _Number) or not is_allowed(value):
                raise InputError(f"{name} must be {allowed}, not {value!r}")
            value = float(value)
            self._configure(name, value)
        super().__setattr__(name, value)

    @_in_turn
    def _configure(self, name: str, value: float) -> None:
        if name != "label_budget":
            setattr(self._settings, name, value)
        if self._fitted and name == "label_budget":
            self._fitted.budget.change_rate(value, self.rows)
        elif self._fitted:
            self._fitted.method.reconfigure()

    @_in_turn
    def to_bytes(self) -> bytes:
        return super().to_bytes()

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"<Detector {self.method}, not fitted>"
        return f"<Detector {self.method}: {len(self.classes)} classes, {self.rows:,} rows>"

    def _repr_html_(self) -> str:
        title, asked = repr(self)[1:-1], self.questions
        if self._fitted is None:
            return display.card(title)
        lines = ({"question": each.subject, "rows": each.size, "why": each.why} for each in asked)
        classes = self.class_summary(examples=0).to_polars().iter_rows(named=True)
        return display.card(
            title,
            display.table(classes, count=len(self.classes)),
            display.table(lines, count=len(asked)),
        )

    @property
    def threads(self) -> int | None:
        return self._settings.threads

    @threads.setter
    def threads(self, threads: int | None) -> None:
        if threads is not None and (not isinstance(threads, _Whole) or threads < 1):
            raise InputError(f"threads must be a whole number from 1 up, not {threads!r}")
        self._settings.threads = threads and int(threads)

    @property
    def _session(self) -> Session:
        if self._fitted is None:
            raise NotFittedError("the detector is not fitted; call fit first, or load a model")
        return self._fitted

    @_in_turn
    def fit(self, table: Table, labels: Any = None) -> Self:
        """Start a stream from a warm-up. Some labels may be null; with none, all is "normal"."""
        method, embedding = deepcopy(self._unfitted)
        method.start(self._settings, embedding)
        is_default = self.method == "exemplar" and embedding is None
        self._fitted = Session(
            *(table, labels, self._kinds, method, self.label_budget, self.watch),
            *(self._text_encoder, is_default),
        )
        return self

    @_in_turn
    def process(self, table: Table, background: float = 1) -> Verdicts:
        """Judge the next rows, and advance the stream.

        `background` is for a learner fed by `screen`: the table holds all the suspects of some
        stretch of a stream, but only one in `background` of its other rows.
        """
        if not background >= 1:
            raise InputError(f"background must be 1 or more, not {background!r}")
        session = self._session
        return session.process(session.schema.read(table), background)

    @_in_turn
    def process_one(self, row: Any) -> Verdict:
        """Like `process`, for one mapping or 1-D array."""
        session = self._session
        return session.process_one(session.schema.read_one(row))

    @_in_turn
    def predict(self, table: Table) -> NDArray[Any]:
        """The best known class of each row. Nothing changes."""
        session = self._session
        codes = [session.method.predict(points) for points in session.encode(table)]
        return session.classes.decode(np.concatenate([np.empty(0, np.int64), *codes]))

    @_in_turn
    def screen(self, table: Table) -> Verdicts:
        """Judge each row by itself against the model as it is. Nothing changes."""
        session = self._session
        return session.screen(session.schema.read(table))

    def is_suspect(self, verdicts: Verdicts) -> Mask:
        """Which screened rows could belong to a class that is not known."""
        return (verdicts.p_value <= self._session.method.suspect_share) | (verdicts.group >= 0)

    def is_blank(self, table: Table) -> Mask:
        """Which rows have no value in any modelled column. Such a row is never `known`."""
        rows = self._session.schema.read(table)
        blank = blank_rows(self._session.schema, rows)
        return np.zeros(len(rows), bool) if blank is None else blank

    @_in_turn
    def embed(self, table: Table) -> Matrix:
        """The rows in the space where the method measures distance."""
        session = self._session
        return np.concatenate([session.method.embed(points) for points in session.encode(table)])

    @_in_turn
    def teach(
        self, rows: Any = None, labels: Any = None, *, ids: Any = None, times: Any = None
    ) -> Taught:
        """Give true labels by row number or by id: late, partial, in any order.

        Teaching a row again corrects it. Rows with a null label are passed over.
        """
        session = self._session
        if (rows is None) == (ids is None) or labels is None:
            raise InputError("teach takes labels, and either row numbers or ids=")
        given = as_list(rows if ids is None else ids, "rows")
        numbers = session.check_rows(given) if ids is None else self.find_rows(given, times)
        if ids is not None and AMBIGUOUS in numbers:
            raise InputError(doubt_about(list(compress(given, numbers == AMBIGUOUS))))
        checked, expired = session.classes.check(labels, len(given)), []
        if None in checked or not session.is_remembered(numbers).all():
            labelled = np.array([label is not None for label in checked], bool)
            kept = labelled & session.is_remembered(numbers)
            expired, numbers = list(compress(given, labelled & ~kept)), numbers[kept]
            given, checked = list(compress(given, kept)), list(compress(checked, kept))
        if given:
            answers.learn(session, numbers, session.history.take(numbers).rows, checked)
        return Taught(given, expired)

    @_in_turn
    def find_rows(self, ids: Any, times: Any = None) -> Integers:
        """The row with each id: -1 if none is remembered, and -2 if several rows have had it.

        Where ids come round again, the rows' `times` tell them apart.
        """
        session, ids = self._session, as_list(ids, "ids")
        column, clock = session.echoed
        if column is None:
            raise InputError("no column is the id; fit with one of kind id, or give row numbers")
        if len(times := [None] * len(ids) if times is None else as_list(times, "times")) != len(
            ids
        ):
            raise InputError("give one time for each id")
        return np.array(session.ids.find(session.history, column, clock, ids, times), np.int64)

    @_in_turn
    def skip(self, rows: Any) -> None:
        """Decline label requests."""
        answers.skip(self._session, self._numbers(rows))

    @_in_turn
    def learn(self, table: Table, labels: Any) -> None:
        """Learn labelled rows that never went through `process`."""
        session = self._session
        rows = session.schema.read(table)
        answers.learn(
            session, np.full(len(rows), -1), rows, session.classes.check(labels, len(rows))
        )

    @_in_turn
    def name(self, group: int, label: Label) -> None:
        """Label a whole group, as a new class or a known one."""
        found, label = self._tracked(group), _required(label)
        self._session.classes.check([label], 1)
        answers.name(self._session, found, label)

    @_in_turn
    def dismiss(self, group: int) -> None:
        """Close a group that is of no interest, and do not announce it again."""
        answers.dismiss(self._session, self._tracked(group))

    @_in_turn
    def split(self, group: int) -> list[int]:
        """Replace a mixed group by its parts, and return their ids."""
        return answers.split(self._session, self._tracked(group))

    @_in_turn
    def undo(self, number: int | None = None) -> str:
        """Take back the latest answer of any kind, or one of `answers`, and say what it was."""
        return answers.undo(self._session, number)

    @_in_turn
    def reopen(self, group: int) -> None:
        """Undo a recent `name` or `dismiss`, or bring back a group that labels have closed."""
        answers.reopen(self._session, group)

    @_in_turn
    def rename(self, old: Label, new: Label) -> None:
        """Rename a class. If `new` exists, the two become one."""
        answers.rename(self._session, old, _required(new))

    @_in_turn
    def forget(self, label: Label) -> None:
        """Drop a class. If its rows come again, they are a new class."""
        answers.forget(self._session, label)

    @property
    def rows(self) -> int:
        """How many rows have been processed."""
        return self._fitted.history.count if self._fitted else 0

    @property
    @_in_turn
    def classes(self) -> list[Label]:
        return self._fitted.classes.known() if self._fitted else []

    @property
    @_in_turn
    def pending(self) -> list[int]:
        """The rows whose labels were requested and have not come, oldest request first."""
        return list(self._fitted.budget.pending) if self._fitted else []

    @property
    @_in_turn
    def questions(self) -> list[Question]:
        """What a person should answer next, most valuable first: groups and single rows."""
        return questions.questions(self._fitted) if self._fitted else []

    @_in_turn
    def request(self, row: int) -> Question:
        """The question on a requested row. It is refused once that is answered or skipped."""
        numbers = self._numbers([row])
        answers.check_asked(self._session, int(numbers[0]))
        return questions.about_rows(self._session, self._remembered(row))[0]

    @property
    @_in_turn
    def answers(self) -> list[GivenAnswer]:
        """The answers that `undo` can reach, oldest first."""
        journal = self._fitted.journal if self._fitted else ()
        return [GivenAnswer(each.number, each.text, list(each.closed)) for each in journal]

    @property
    @_in_turn
    def groups(self) -> list[Group]:
        """The open groups that were announced, most urgent first: large ones still growing."""
        tracked = self._fitted.groups.open.values() if self._fitted else ()
        groups = [self.group(group.id) for group in tracked if group.why == ALERT]
        return sorted(groups, key=lambda g: (-g.size / (1000 + self.rows - g.last_row), g.id))

    @_in_turn
    def group(self, group: int) -> Group:
        """Any group that can be answered, announced or not, as it is now."""
        return describing.describe(self._session, self._tracked(group), self.rows - 1)

    @_in_turn
    def member_rows(self, group: int) -> list[int]:
        """The numbers of all of a group's rows that are still remembered."""
        return views.member_rows(self._session, self._tracked(group)).tolist()

    @_in_turn
    def members(self, group: int, *, warn: bool = True) -> pl.DataFrame:
        """Those rows as they arrived, after their `row`. It warns if some are forgotten."""
        table = views.members(self._session, found := self._tracked(group))
        if warn and len(table) < found.size:
            warnings.warn(
                f"these are {len(table):,} of the {found.size:,} rows of group {group}, since only "
                f"the stream's latest {WINDOW:,} are kept; verdicts.revised().group marks them all",
                stacklevel=3,
            )
        return table

    @_in_turn
    def contrasts(self, group: int) -> dict[str, list[int]]:
        """A few rows of a group under "typical", "newest" and "least typical"."""
        return views.contrasts(self._session, self._tracked(group))

    @_in_turn
    def class_summary(self, *, recent: bool = False, examples: int = 3) -> ClassSummary:
        """Each class's rows over the whole stream, or the latest 12,000, and some examples."""
        return views.class_summary(self._session, recent, examples)

    @_in_turn
    def class_examples(self, label: Label, count: int = 5) -> list[dict[str, Any]]:
        """Recent ordinary rows of a class, or else rows that it was taught with."""
        return views.class_examples(self._session, label, count)

    @_in_turn
    def plot(self, path: str | PathLike[str] | None = None) -> "Plot":
        """The classes over time, and the groups. A `path` ends in .png, .svg or .pdf."""
        from novelstream.core.plot import plot

        return plot(self._session, path)

    @_in_turn
    def explain(self, row: int) -> Explanation:
        """Why a remembered row got its verdict."""
        return describing.explain_row(self._session, int(self._remembered(row)[0]))

    def _remembered(self, row: int) -> Integers:
        numbers = self._numbers([row])
        if not self._session.is_remembered(numbers)[0]:
            raise InputError(f"row {row} is no longer remembered")
        return numbers

    def _tracked(self, group: int) -> Tracked:
        groups = self._session.groups
        if (found := groups.answerable(group)) is None:
            if closing := [each.text for each in self.answers if group in each.closed]:
                raise InputError(f"there is no open group {group}: {closing[-1]} has closed it")
            listed = ", ".join(str(key) for key, each in groups.open.items() if each.why == ALERT)
            raise InputError(f"there is no open group {group!r}; open groups: {listed or 'none'}")
        return found

    @property
    def columns(self) -> list[Column]:
        return list(self._session.schema.columns)

    def summary(self) -> str:
        """How each column was read."""
        return summarise(self.columns) or "a sparse matrix, read as counts of tokens"

    @_in_turn
    def recall(self, rows: Any) -> list[dict[str, Any] | None]:
        """Rows as they arrived; None for each that is no longer remembered."""
        return views.recall(self._session, self._numbers(rows))

    @_in_turn
    def recall_verdicts(self, rows: Any) -> pl.DataFrame:
        """The verdicts on arrival of those rows that are still remembered."""
        return views.recall_verdicts(self._session, self._numbers(rows))

    @_in_turn
    def strangest(self, count: int = 10) -> list[int]:
        """Recent rows that fit no class and have no company, strangest first."""
        return views.strangest(self._session, count)

    @_in_turn
    def map(self) -> pl.DataFrame:
        """Recent rows and open groups on a plane: `row`, `label`, `status`, `group`, `x`, `y`."""
        return views.draw_map(self._session)

    def _numbers(self, rows: Any) -> Integers:
        return self._session.check_rows(as_list(rows, "rows"))


def _required(label: Label) -> Label:
    checked = check_label(label)
    if checked is None:
        raise InputError("a class needs a name")
    return checked
