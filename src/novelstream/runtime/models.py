"""What a model is to whatever runs it. Nothing else asks which kind of model it has."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from novelstream.errors import InputError, ModelFileError
from novelstream.io.names import folded
from novelstream.io.records import flattened, parents, unnested
from novelstream.runtime.wire import Output, Record
from novelstream.storage.model_file import Model
from novelstream.tables.tables import Table
from novelstream.verdicts import Event

if TYPE_CHECKING:
    from novelstream.applications.metrics import Monitor
    from novelstream.detector import Detector
    from novelstream.runtime.feedback import Feedback, Outcome


class StreamModel:
    """A model that judges a stream. To run another kind, subclass this and list it in `KINDS`.

    The model itself needs `rows`, `columns`, `checkpoints` and `save`.
    """

    # A verdict's fields after `row`, with their types by SQL's names.
    fields: ClassVar[dict[str, str]] = {}
    takes_labels: ClassVar[bool] = False
    needs_warm_up: ClassVar[bool] = True
    needs_clock: ClassVar[bool] = False  # whether the rows' time is an input, not only their order
    sees_new_columns: ClassVar[bool] = False

    def __init__(self, model: Any) -> None:
        self.model = model
        self.early_events: list[Event] = []  # those of the warm-up
        self.checkpoints: dict[str, Any] = model.checkpoints
        self.explain: Callable[[Any, Event], Event] | None = None  # in an application's terms

    @property
    def detector(self) -> "Detector":
        """The model, for what only a classifier can do."""
        raise InputError(f"a {type(self.model).__name__} takes no labels, and has no groups")

    @property
    def monitor(self) -> "Monitor":
        """The model, for what only a monitor can do."""
        raise InputError(f"a {type(self.model).__name__} has no incidents")

    def fit(self, table: Table, labels: Any = None, clock: str | None = None) -> None:
        """Start the stream from a warm-up. `clock` is the column that orders it, if known."""
        raise NotImplementedError

    def judge(self, table: Table, **options: Any) -> Output:
        """Advance the stream. If this raises an `InputError`, nothing has changed."""
        output = self._process(self.features(table), **options)
        output.source = table
        if self.explain:
            output.events = [self.explain(self.model, event) for event in output.events]
        return output

    def judge_each(self, table: Table, start: int = 0) -> Iterator[tuple[int, Output | InputError]]:
        """Judge around the rows that are refused. Yields each part's place and its result."""
        try:
            result: Output | InputError = self.judge(table)
        except InputError as error:
            result = error
        if isinstance(result, InputError) and (half := len(table) // 2):
            yield from self.judge_each(table[:half], start)
            yield from self.judge_each(table[half:], start + half)
        else:
            yield start, result

    def apply(self, feedback: "Feedback", name: str = "") -> tuple["Outcome", Output]:
        """Take feedback. `name` tells its message from others. An `InputError` changes nothing."""
        outcome, rows = feedback.apply(self), self.model.rows
        notices = [event | {"row": rows - 1, "verb": feedback.verb} for event in outcome.events]
        return outcome, Output(rows, notices=notices, source=name)

    def status(self) -> Record:
        """A few counts that describe the model now."""
        return {"rows": self.model.rows, "model": type(self.model).__name__}

    def use_one_thread(self) -> None:
        """For an engine that gives each task one core."""

    def can_do_without(self, columns: Collection[str]) -> bool:
        return len(columns) < len(self.model.columns)

    def column_filter(self) -> Callable[[str], bool]:
        """A test of whether a column, or an object with columns inside, is one that is read."""
        names = {folded(column.name) for column in self.model.columns}
        outer = {parent for name in names for parent in parents(name)}
        return lambda name: not names or (key := folded(name)) in names or key in outer

    def features(self, table: Table) -> Table:
        """The table without the column that the warm-up's labels came from."""
        if not (label := self.checkpoints.get("label_column")):
            return table
        whole = [column.name for column in self.model.columns] if "." in label else None
        if isinstance(table, pl.DataFrame):
            table = unnested(table, whole) if whole else table
            return table.drop(label, strict=False)
        if not isinstance(table, list):
            return table
        rows: list[Mapping[str, Any]] = (
            [dict(flattened(r, whole)) for r in table] if whole else table
        )
        return [{k: v for k, v in r.items() if k != label} if label in r else r for r in rows]

    def _process(self, table: Table) -> Output:
        raise NotImplementedError


class DetectorStream(StreamModel):
    fields: ClassVar = {"label": "string", "status": "string", "group": "long"} | dict.fromkeys(
        ("novelty", "p_value", "confidence"), "double"
    )
    takes_labels = sees_new_columns = True

    @property
    def detector(self) -> "Detector":
        return self.model

    def fit(self, table: Table, labels: Any = None, clock: str | None = None) -> None:
        self.model.fit(table, labels)

    def status(self) -> Record:
        model, questions = self.detector, self.detector.questions
        return super().status() | {
            "classes": model.classes,
            "groups": sum(question.is_alert for question in questions),
            "questions": len(questions),
            "pending": len(model.pending),
            "columns": {column.name: column.kind for column in model.columns},
        }

    def use_one_thread(self) -> None:
        self.model.threads = 1

    def _process(self, table: Table, **options: Any) -> Output:
        model, is_one = self.model, type(table) is list and len(table) == 1
        said = model.process_one(table[0]) if is_one else model.process(table, **options)
        columns = {
            name: [value] if is_one else value
            for name in ("row", *self.fields, "id", "time")
            if (value := getattr(said, name)) is not None
        }
        return Output(
            model.rows,
            len(columns["row"]),
            (lambda: pl.DataFrame(columns, strict=False)) if is_one else said.to_polars,
            columns,
            flags={status: said.status == status for status in ("unknown", "novel")},
            events=said.events,
            requests=said.requests.tolist(),
            recall=model.recall,
            revisions=said.revisions,
        )


class MonitorStream(StreamModel):
    fields: ClassVar = {"score": "double", "alarm": "boolean", "status": "string"}
    needs_clock = True

    @property
    def monitor(self) -> "Monitor":
        return self.model

    def fit(self, table: Table, labels: Any = None, clock: str | None = None) -> None:
        self.model.time = self.model.time or clock
        self.model.fit(table)

    def status(self) -> Record:
        return super().status() | {"incidents": len(self.monitor.incidents)}

    def can_do_without(self, columns: Collection[str]) -> bool:
        layout = self.model.layout
        return not ({*layout.values} <= {*columns} or {*layout.sources, layout.metric} & {*columns})

    def _process(self, table: Table) -> Output:
        scores = self.model.process(table)
        flags = {"alarm": scores.alarm}
        parts = scores.to_polars, None, flags, scores.events
        return Output(self.model.rows, len(scores), *parts, scores=scores)


class ChangeStream(StreamModel):
    needs_warm_up = False

    def fit(self, table: Table, labels: Any = None, clock: str | None = None) -> None:
        self.early_events = self.model.process(table)

    def _process(self, table: Table) -> Output:
        first, changes = self.model.rows, self.model.process(table)
        rows = np.arange(first, self.model.rows)
        flags = {"alarm": np.isin(rows, [change.row for change in changes])}
        numbers = pl.DataFrame({"row": rows})
        return Output(self.model.rows, len(rows), lambda: numbers, None, flags, changes)


# By the name of the model's class, so that running one kind imports no other.
KINDS: dict[str, type[StreamModel]] = {
    "Detector": DetectorStream,
    "Monitor": MonitorStream,
    "ChangeDetector": ChangeStream,
}


def as_stream(model: Model, source: object = "model") -> StreamModel:
    for ancestor in type(model).__mro__:
        if kind := KINDS.get(ancestor.__name__):
            return kind(model)
    raise ModelFileError(f"{source}: holds a {type(model).__name__}, which judges no stream")


def load_stream(path: str | os.PathLike[str]) -> StreamModel:
    return as_stream(Model.load(path), path)
