"""What a `Detector` says: plain data, with no behaviour beyond conversion and display."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from novelstream import display
from novelstream.arrays import Floats, Integers
from novelstream.storage.state import Stored
from novelstream.wording import counted, listed

Label = str | int
Status = Literal["known", "unknown", "novel"]
Severity = Literal["info", "warning", "critical"]
STATUSES: tuple[Status, ...] = ("known", "unknown", "novel")
KNOWN, UNKNOWN, NOVEL = range(3)
NO_GROUP = -1
_STATUS_NAMES = pl.Series(STATUSES)


class Tabular:
    """A result that is also a table."""

    def to_polars(self) -> pl.DataFrame:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """Like `to_polars`. It does not need PyArrow."""
        import pandas as pd

        frame = self.to_polars()
        return pd.DataFrame(
            {c.name: c.to_numpy() if c.dtype.is_numeric() else c.to_list() for c in frame}
        )

    def _repr_html_(self) -> str:
        return display.card(repr(self)[1:-1], self._first_rows())

    def _first_rows(self) -> display.Html:
        frame = self.to_polars()
        return display.table(frame.iter_rows(named=True), count=len(frame))


@dataclass(frozen=True)
class Reason(Stored, tag="verdicts.reason"):
    """One column that sets a group apart from its nearest known class, in the user's units."""

    column: str
    value: Any  # typical of the group: a median, the commonest category, or telling tokens
    usual: Any  # the same for the nearest known class
    strength: float  # 0 when the column cannot tell the two apart, 1 when it always can
    text: str  # all of this as a phrase


@dataclass(frozen=True)
class Event(Stored, tag="verdicts.event"):
    """Something that happened when the row numbered `row` arrived."""

    kind: str
    row: int

    def to_dict(self) -> dict[str, Any]:
        """The event as plain values. Examples may hold dates and non-finite numbers."""
        return asdict(self)


@dataclass(frozen=True)
class NovelClass(Event, tag="verdicts.novel-class"):
    """`kind="novel_class"`: a group of rows that fit no known class. Said once per group."""

    group: int
    rows: list[int]  # the members so far
    examples: list[dict[str, Any]]  # typical members, as they arrived
    example_rows: list[int]
    nearest_class: Label
    columns: list[str]  # most telling first
    reasons: list[Reason]  # one for each of `columns`
    since: Any = None  # the `time` column of the first member
    text: str = ""  # all of this in a line
    severity: Severity = "warning"

    def __repr__(self) -> str:
        return f"<NovelClass at row {self.row:,}: {self.text}>"

    def _repr_html_(self) -> str:
        return _group_card(
            f"New class at row {self.row:,}: group {self.group}", len(self.rows), self
        )


@dataclass(frozen=True)
class GroupClosed(Event, tag="verdicts.group-closed"):
    """`kind="group_closed"`: labels for its rows have answered a group. `reopen` brings it back."""

    group: int
    text: str
    severity: Severity = "info"


@dataclass(frozen=True)
class RecurringClass(Event, tag="verdicts.recurring-class"):
    """`kind="recurring_class"`: a known class is back after `absent_for` rows without it."""

    label: Label
    absent_for: int
    text: str = ""
    severity: Severity = "info"


@dataclass(frozen=True)
class MissingColumns(Event, tag="verdicts.missing-columns"):
    """`kind="missing_columns"`: columns of the warm-up have had no value since the row `at`."""

    columns: list[str]
    new_columns: list[str]  # those that the warm-up lacked, and that may be their new names
    at: int
    text: str
    severity: Severity = "warning"


@dataclass(frozen=True)
class Group(Stored, tag="verdicts.group"):
    """A group that nobody has answered yet, as it is now."""

    id: int
    size: int
    first_row: int
    last_row: int
    rows: list[int]  # the latest 1,000 members; `Detector.members` has more
    examples: list[dict[str, Any]]
    example_rows: list[int]
    nearest_class: Label
    columns: list[str]
    reasons: list[Reason]
    novelty: float  # of its members, on average
    since: Any = None

    def __repr__(self) -> str:
        return f"<Group {self.id}: {counted(self.size, 'row')}, nearest to {self.nearest_class}>"

    def _repr_html_(self) -> str:
        return _group_card(f"Group {self.id}", self.size, self)


def _group_card(title: str, size: int, group: Group | NovelClass) -> str:
    since = "" if group.since is None else f" since {group.since}"
    examples = zip(group.example_rows, group.examples, strict=True)
    cap = f"`rows` has the latest {len(group.rows):,}. For more, call detector.members."
    return display.card(
        title,
        f"{counted(size, 'row')}{since}. The nearest known class is {group.nearest_class}.",
        display.bullets([reason.text for reason in group.reasons]),
        display.table(({"#": row} | values for row, values in examples), ["#", *group.columns]),
        cap if len(group.rows) < size else "",
    )


@dataclass(frozen=True)
class Question:
    """Something to ask a person. `name` and `dismiss` answer a group, `teach` and `skip` a row."""

    group: int  # -1 for a single row
    example_rows: list[int]  # what to show, most typical first
    why: str  # as a sentence
    nearest_class: Label
    size: int  # rows
    is_alert: bool = False  # whether the group was announced
    within: int = NO_GROUP  # for a row, the open group that its label can answer too

    @property
    def subject(self) -> str:
        return f"row {self.example_rows[0]}" if self.group == NO_GROUP else f"group {self.group}"


class GivenAnswer(NamedTuple):
    number: int  # for `undo`
    text: str
    closed: list[int]  # groups


@dataclass(frozen=True)
class ClassSummary(Tabular):
    """Verdicts on arrival, counted in stretches of the stream, and examples of each class."""

    edges: list[int]  # the first row of each stretch, and then the row after the last
    counts: dict[Label, list[int]]  # of known rows, in each stretch
    unknown: list[int]
    novel: list[int]
    examples: dict[Label, list[dict[str, Any]]]

    def to_polars(self) -> pl.DataFrame:
        """A line for each class, commonest first: its `label`, `rows` and `share` of all rows."""
        labels = pl.Series("label", list(self.counts), strict=False)
        rows = pl.Series("rows", map(sum, self.counts.values()), pl.Int64)
        share = (rows / max(self.edges[-1] - self.edges[0], 1)).alias("share")
        return pl.DataFrame([labels, rows, share]).sort(
            "rows", descending=True, maintain_order=True
        )

    def __repr__(self) -> str:
        classes, rows = counted(len(self.counts), "class"), self.edges[-1] - self.edges[0]
        flagged = f"{sum(self.unknown):,} unknown and {sum(self.novel):,} novel"
        return f"<ClassSummary: {classes} over {counted(rows, 'row')}, {flagged}>"

    def _repr_html_(self) -> str:
        commonest = sorted(self.examples, key=lambda label: -sum(self.counts[label]))
        shown = commonest[: display.MOST_LINES]
        examples = ({"(class)": label} | row for label in shown for row in self.examples[label])
        return display.card(repr(self)[1:-1], self._first_rows(), display.table(examples))


class Neighbour(NamedTuple):
    row: int | None  # None for one of the warm-up, or one given to `learn`
    label: Label
    distance: float


@dataclass(frozen=True)
class Explanation:
    """A row's verdict on arrival, its nearest labelled rows now, and what sets it apart."""

    row: int
    label: Label
    status: Status
    group: int
    novelty: float
    p_value: float
    confidence: float
    neighbours: list[Neighbour]  # nearest first
    columns: list[str]  # most telling first
    reasons: list[Reason]  # one for each of `columns`
    values: dict[str, Any]  # the row as it arrived

    def __repr__(self) -> str:
        told = "".join(f"; {reason.text}" for reason in self.reasons[:2])
        return f"<Explanation: row {self.row:,} was {self.status}, nearest to {self.label}{told}>"

    def _repr_html_(self) -> str:
        group = "" if self.group == NO_GROUP else f", in group {self.group}"
        return display.card(
            f"Row {self.row:,} was {self.status}{group}",
            f"It is nearest to {self.label}, with confidence {self.confidence:.0%}. "
            f"Of known rows, {self.p_value:.1%} are at least this strange.",
            display.table([self.values], self.columns),
            display.bullets([reason.text for reason in self.reasons]),
            "The nearest labelled rows:" if self.neighbours else "",
            display.table(
                each._asdict() | {"row": "not in the stream" if each.row is None else each.row}
                for each in self.neighbours
            ),
        )


class Taught(NamedTuple):
    """The row numbers (or ids) that `teach` applied, and those too old to be remembered."""

    applied: list[Any]
    expired: list[Any]

    def __repr__(self) -> str:
        return f"Taught(applied=[{listed(self.applied)}], expired=[{listed(self.expired)}])"


@dataclass(frozen=True)
class Revisions(Tabular):
    """Earlier verdicts that changed, as columns. A later entry overrides an earlier one."""

    row: Integers
    label: NDArray[Any]
    status: NDArray[np.str_]
    group: Integers

    def __len__(self) -> int:
        return len(self.row)

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame(_common_columns(self))

    def __repr__(self) -> str:
        return f"<Revisions: {counted(len(self), 'verdict')}>"


class Verdict(NamedTuple):
    """The verdict on one row. The fields are those of `Verdicts`."""

    row: int
    label: Label
    status: Status
    group: int
    novelty: float
    p_value: float
    confidence: float
    requests: Integers
    revisions: Revisions
    events: list[Event]
    id: Any = None
    time: Any = None

    def __repr__(self) -> str:
        group = "" if self.group == NO_GROUP else f" in group {self.group}"
        scores = f"novelty {self.novelty:.3g}, confidence {self.confidence:.0%}{_news(self)}"
        return f"<Verdict on row {self.row:,}: {self.label}, {self.status}{group}, {scores}>"


@dataclass(frozen=True)
class Verdicts(Tabular):
    """One entry per row in each array, and three fields for the call as a whole."""

    row: Integers
    label: NDArray[Any]  # the best known class, whatever the status
    status: NDArray[np.str_]  # "known", "unknown" or "novel"
    group: Integers  # the announced group of a novel row, else -1
    novelty: Floats  # higher is stranger
    p_value: Floats  # how often a row of a known class is at least this strange
    confidence: Floats  # in `label`, from 0 to 1
    requests: Integers  # rows, of this call or earlier, whose labels are wanted
    revisions: Revisions
    events: list[Event]
    id: NDArray[Any] | None = None  # the `id` column, when the table has one
    time: NDArray[Any] | None = None  # likewise the `time` column

    def __len__(self) -> int:
        return len(self.row)

    def to_polars(self) -> pl.DataFrame:
        """The per-row fields, with `id` and `time` last when the table has them."""
        scores = {name: getattr(self, name) for name in ("novelty", "p_value", "confidence")}
        echoed = {
            name: pl.Series(values.tolist(), strict=False)
            for name in ("id", "time")
            if (values := getattr(self, name)) is not None
        }
        return pl.DataFrame(_common_columns(self) | scores | echoed)

    def revised(self) -> "Verdicts":
        """With this call's revisions applied to its own rows, so `group` marks every member."""
        revisions, first = self.revisions, self.row[0] if len(self) else 0
        rows, latest = np.unique(revisions.row[::-1], return_index=True)
        places, latest = rows[rows >= first] - first, latest[rows >= first]
        columns = {name: getattr(self, name).copy() for name in ("label", "status", "group")}
        for name, values in columns.items():
            values[places] = getattr(revisions, name)[::-1][latest]
        return replace(self, **columns)

    def __repr__(self) -> str:
        counts = ", ".join(f"{np.sum(self.status == status):,} {status}" for status in STATUSES)
        return f"<Verdicts on {counted(len(self), 'row')}: {counts}{_news(self)}>"

    def _repr_html_(self) -> str:
        said = [f"Row {each.row:,}: {getattr(each, 'text', each.kind)}" for each in self.events]
        return display.card(repr(self)[1:-1], display.bullets(said), self._first_rows())


def _news(said: Verdict | Verdicts) -> str:
    parts = {
        "event": len(said.events),
        "request": len(said.requests),
        "revision": len(said.revisions),
    }
    counts = [counted(count, noun) for noun, count in parts.items() if count]
    return "; " + ", ".join(counts) if counts else ""


def _common_columns(verdicts: Verdicts | Revisions) -> dict[str, Any]:
    label = verdicts.label
    status = (verdicts.status == "unknown") * UNKNOWN + (verdicts.status == "novel") * NOVEL
    return {
        "row": verdicts.row,
        "label": pl.Series(label.tolist(), dtype=pl.String, strict=False)
        if label.dtype == object
        else label,
        "status": _STATUS_NAMES[status],
        "group": verdicts.group,
    }
