"""One key's model and the rows that wait for it: what Spark's state store keeps."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from novelstream.errors import InputError
from novelstream.integrations.spark.columns import known_columns
from novelstream.integrations.spark.lessons import apply_lessons, holds_text, runs
from novelstream.io.labels import read_labels
from novelstream.io.writers import to_json
from novelstream.runtime.models import StreamModel, as_stream
from novelstream.runtime.wire import Record
from novelstream.storage.model_file import Model
from novelstream.storage.state import Stored
from novelstream.tables.times import Clock

MOST_WAITING = 1_000_000  # rows of a key held back; past this, the earliest go ahead


@dataclass(frozen=True)
class Roles(Stored, tag="spark.roles"):
    """The arguments of `process_by_key` that a lane needs."""

    order: str
    features: list[str]
    label: str | None
    about: str | None
    lateness: float
    feedback: str | None = None


class Lane(Model, tag="spark.lane"):
    """Puts one key's rows in order, and gives each exactly one line of output."""

    model: Any
    _roles: Roles
    _warm_up: int
    _waiting: pl.DataFrame

    def __init__(self, model: Any, roles: Roles, warm_up: int) -> None:
        self.model, self._roles, self._warm_up = model, roles, warm_up
        self._waiting = pl.DataFrame()

    def feed(self, rows: pl.DataFrame, last: bool = False) -> list[pl.DataFrame]:
        """Output for the rows now due: their order column as `order`, then the model's columns."""
        stream, roles = as_stream(self.model), self._roles
        due, outputs = self._release(rows, last), list[pl.DataFrame]()
        while self._warm_up and len(due):
            if len(due) < self._warm_up and not last:
                self._waiting = pl.concat([due, self._waiting])
                return outputs
            start, due = due[: self._warm_up], due[self._warm_up :]
            status = pl.repeat(self._fit(stream, start), len(start), eager=True)
            outputs.append(status.to_frame("status").with_columns(order=start[roles.order]))
        for run, are_lessons in runs(due, holds_text(due, roles.label, roles.feedback)):
            lines = (self._hear if are_lessons else self._judge)(stream, run)
            outputs.append(lines.with_columns(order=run[roles.order]))
        return outputs

    def held_back(self) -> pl.DataFrame:
        return self._waiting

    def recast(self, roles: Roles) -> None:
        """A restarted query may have gained a column."""
        self._roles = roles

    def _release(self, rows: pl.DataFrame, last: bool) -> pl.DataFrame:
        """The rows that nothing earlier can still overtake, in order."""
        order, lateness = self._roles.order, self._roles.lateness
        if self._waiting.width:
            rows = pl.concat([self._waiting, rows], how="diagonal_relaxed")
        # A shuffle leaves ties in any order, so they are settled by content. Feedback goes last.
        plain = (each.name for each in rows if not each.dtype.is_nested())
        ties = [self._roles.feedback, self._roles.label, *plain]
        by = [order, *filter(None, ties)] if rows[order].n_unique() < len(rows) else [order]
        rows = rows.sort(list(dict.fromkeys(by)))
        count = len(rows)
        if lateness and not last:
            seconds = Clock(rows[order].clear()).read(rows[order])  # numbers stay in their own unit
            held = int((seconds > np.nanmax(seconds, initial=-np.inf) - lateness).sum())
            count -= min(held, MOST_WAITING)
        self._waiting = rows[count:]
        return rows[:count]

    def _fit(self, stream: StreamModel, rows: pl.DataFrame) -> str:
        """One key's useless warm-up must not stop the query. Its next rows have another try."""
        roles = self._roles
        try:
            labels = read_labels(rows[roles.label]).to_list() if roles.label else None
            stream.fit(rows[roles.features], labels, roles.order)
        except InputError as error:
            return f"refused: {error}"
        self._warm_up = 0
        return "warm-up"

    def _hear(self, stream: StreamModel, rows: pl.DataFrame) -> pl.DataFrame:
        roles = self._roles
        heard = apply_lessons(stream, rows, roles.label, roles.about, roles.feedback)
        lines = [(status, _as_text(events)) for status, events in heard]
        return pl.DataFrame(lines, {"status": pl.String, "events": pl.String}, orient="row")

    def _judge(self, stream: StreamModel, rows: pl.DataFrame) -> pl.DataFrame:
        first = stream.model.rows
        output = stream.judge(rows[known_columns(stream, self._roles.features)])
        texts: list[str | None] = [None] * len(rows)

        def place(event: Record) -> int:
            return min(max(event["row"] - first, 0), len(rows) - 1)

        for at, events in groupby(sorted(output.as_bundles(), key=place), key=place):
            texts[at] = _as_text(list(events))
        lines = output.table().select("row", *stream.fields)
        return lines.with_columns(pl.Series("events", texts, pl.String))


def _as_text(events: list[Record]) -> str | None:
    return to_json(events).decode() if events else None
