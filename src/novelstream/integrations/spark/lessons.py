"""Feedback that arrives as rows of the stream.

Nothing here raises, because Spark would meet the same row again on every restart.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
from pydantic_core import from_json

from novelstream.errors import InputError
from novelstream.integrations.spark.columns import known_columns
from novelstream.io.labels import label_texts
from novelstream.runtime.feedback import LONGEST_LABEL, LearnRows, TeachRows, from_message
from novelstream.runtime.models import StreamModel
from novelstream.runtime.wire import Record


def holds_text(rows: pl.DataFrame, *columns: str | None) -> pl.Series:
    """Which rows have a value in any of these columns."""
    given = (label_texts(rows[name]).is_not_null() for name in columns if name)
    return reduce(or_, given, pl.repeat(False, len(rows), eager=True))


def runs(rows: pl.DataFrame, truths: pl.Series) -> Iterator[tuple[pl.DataFrame, bool]]:
    """The stretches of rows that have the same truth."""
    start = 0
    for length, truth in truths.rle().struct.unnest().iter_rows():
        yield rows[start : (start := start + length)], truth


def apply_lessons(
    stream: StreamModel,
    rows: pl.DataFrame,
    label: str | None,
    about: str | None,
    feedback: str | None,
) -> list[tuple[str, list[Record]]]:
    """Take labels and messages in order. Says what became of each, and the events it caused."""
    heard: list[tuple[str, list[Record]]] = []
    for run, are_messages in runs(rows, holds_text(rows, feedback)):
        if are_messages:
            heard += [_apply_message(stream, text) for text in run[str(feedback)].cast(str)]
        else:
            heard += [(status, []) for status in _apply_labels(stream, run, str(label), about)]
    return heard


def _apply_labels(
    stream: StreamModel, rows: pl.DataFrame, label: str, about: str | None
) -> list[str]:
    """Teach the row numbered in `about`, or else learn from the label row's own columns.

    Returns what became of each: "taught", "learned", "expired", or "refused".
    """
    labels = label_texts(rows[label])
    given = rows[about] if about else pl.repeat(None, len(rows), eager=True)
    numbers = given.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    features = rows[known_columns(stream, rows.columns)]
    has_values = features.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    usable = (labels.str.len_chars() <= LONGEST_LABEL).to_numpy()
    learnable = usable & (given.is_null() & has_values).to_numpy()
    teachable = usable & (numbers >= 0) & (numbers < stream.model.rows)
    outcomes = np.select([teachable, learnable], ["taught", "learned"], "refused")
    # Built unchecked: these are checked above, and a batch may be larger than a message.
    if teachable.any():
        teach = TeachRows.model_construct(
            rows=numbers[teachable].tolist(), labels=labels.filter(teachable).to_list()
        )
        outcomes[teachable & np.isin(numbers, stream.apply(teach)[0].reply["expired"])] = "expired"
    if learnable.any():
        records, texts = features.filter(learnable).to_dicts(), labels.filter(learnable).to_list()
        stream.apply(LearnRows.model_construct(rows=records, labels=texts))
    return outcomes.tolist()


def _apply_message(stream: StreamModel, text: str) -> tuple[str, list[Record]]:
    try:
        if not isinstance(message := from_json(text), dict):
            raise InputError("not a JSON object")
        outcome, output = stream.apply(from_message(message))
    except ValueError as error:
        return f"refused: {error}", []
    return f"applied: {outcome.text}", output.event_records()
