"""Many streams: one model for each key, kept in Spark's state store."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
import polars as pl
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout
from pyspark.sql.types import LongType, StructType

from novelstream.errors import InputError
from novelstream.integrations.spark.columns import ddl, renamed
from novelstream.integrations.spark.lane import Lane, Roles
from novelstream.integrations.spark.table import by_position, quoted
from novelstream.io.names import find_column
from novelstream.runtime.models import StreamModel, as_stream
from novelstream.storage.model_file import Model

_TYPES = {"string": pl.String, "long": pl.Int64, "double": pl.Float64, "boolean": pl.Boolean}


def process_by_key(
    stream: DataFrame,
    model: Model | str | os.PathLike[str],
    key: str,
    order: str,
    *,
    warm_up: int = 0,
    label: str | None = None,
    about: str | None = None,
    feedback: str | None = None,
    lateness: float = 0,
    idle: float | None = None,
) -> DataFrame:
    """Run a copy of `model` on each key's rows. One row comes out for each that goes in.

    Args:
        stream: A streaming frame, or a static one.
        model: A `Detector`, `ChangeDetector` or `Monitor`, or a file that holds one.
        key: The column that tells streams apart.
        order: A number or timestamp by which each key's rows are sorted.
        warm_up: Fit each key's copy on its first rows. With 0, the model is used as it is.
        label: For a `Detector`. After the warm-up, a row with a value here is a label: it teaches
            the row whose number is in `about`, or else is learned from its own columns.
        about: See `label`.
        feedback: A row with a JSON object here is that feedback, of any verb.
        lateness: Hold a row back until its key has one this much later (seconds, for timestamps),
            so that rows which straddle micro-batches are still judged in order.
        idle: Drop the model of a key that has had no row for this many seconds of the clock.

    Returns:
        `key`, `order`, `row`, the model's own columns, and `events` as a JSON array or null.
    """
    model = Model.from_bytes(model.to_bytes()) if isinstance(model, Model) else Model.load(model)
    (template := as_stream(model)).use_one_thread()
    key, order = (find_column(stream.columns, name, "the stream") for name in (key, order))
    label, about, feedback = (
        name and find_column(stream.columns, name, "the stream")
        for name in (label, about, feedback)
    )
    said = _columns_of(template, warm_up, bool(label))
    if idle is not None and not idle > 0:
        raise InputError("idle is a number of seconds, above 0")
    whole = {key, order, *(() if warm_up else (column.name for column in template.model.columns))}
    stream = stream.select(*_flattened(stream.schema, whole))
    clock = stream.schema[order].dataType.simpleString()
    if lateness < 0 or (lateness and clock == "string"):
        raise InputError(
            "lateness must not be negative, and needs a number or timestamp to order by"
        )
    asides = (key, label, about, feedback, None if template.needs_clock else order)
    features = [name for name in stream.columns if name not in asides]
    roles = Roles(order, features, label, about, float(lateness), feedback)
    fresh = stream.sparkSession.sparkContext.broadcast(Lane(model, roles, warm_up).to_bytes())
    types = {"key": stream.schema[key].dataType.simpleString(), "order": clock} | said
    sent, place = by_position(stream), f"c{stream.columns.index(order)}"
    # pandas would get local times, which run backwards when summer time ends.
    if in_microseconds := clock == "timestamp":
        sent, types["order"] = sent.withColumn(place, functions.unix_micros(place)), "long"
    schema, inputs, key_place = ddl(types), stream.columns, f"c{stream.columns.index(key)}"
    # pandas may make floats of integers with gaps, so the gaps travel in columns of their own.
    longs = [
        f.name for f in sent.schema if isinstance(f.dataType, LongType) and f.name != key_place
    ]
    sent = sent.withColumns({f"{name}?": functions.isnull(name) for name in longs}).fillna(0, longs)
    blank = pl.DataFrame(schema={name: _TYPES[kind] for name, kind in said.items()})

    def run(lane: Lane, name: Any, parts: Iterable[pd.DataFrame], last: bool) -> pd.DataFrame:
        rows = lane.held_back().clear()
        if frames := list(map(pl.from_pandas, parts)):
            rows = pl.concat(frames, how="vertical_relaxed")
            rows = rows.with_columns(pl.when(~pl.col(f"{name}?")).then(name) for name in longs)
            rows = rows.drop(f"{name}?" for name in longs)
            rows.columns = inputs
        if in_microseconds and frames:
            rows = rows.cast({order: pl.Datetime("us", "UTC")})
        empty = blank.with_columns(rows[order].clear().alias("order"))
        lines = pl.concat([empty, *lane.feed(rows, last)], how="diagonal_relaxed")
        exact = lines["order"].dtype.is_integer() or in_microseconds
        lines = lines.cast({"order": pl.Int64}) if exact else lines
        table = lines.to_pandas().assign(key=name)[list(types)]
        return table.assign(order=pd.array(lines["order"].to_list(), "Int64")) if exact else table

    def advance(
        names: Any, parts: Iterable[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        lane = Lane.from_bytes(bytes(state.get[0]) if state.exists else fresh.value)
        lane.recast(roles)
        if state.hasTimedOut:
            state.remove()
            yield run(lane, names[0], [], last=True)
            return
        lines = run(lane, names[0], parts, last=False)
        state.update((lane.to_bytes(),))
        if idle:
            state.setTimeoutDuration(max(1, round(1000 * idle)))
        yield lines

    def at_once(names: tuple[Any, ...], rows: pd.DataFrame) -> pd.DataFrame:
        return run(Lane.from_bytes(fresh.value), names[0], [rows], last=True)

    groups = sent.groupBy(key_place)
    if stream.isStreaming:
        timeout = GroupStateTimeout.ProcessingTimeTimeout if idle else GroupStateTimeout.NoTimeout
        output = groups.applyInPandasWithState(advance, schema, "lane binary", "append", timeout)
    else:
        output = groups.applyInPandas(at_once, schema)
    if in_microseconds:
        output = output.withColumn("order", functions.timestamp_micros("order"))
    return output.toDF(renamed(key), renamed(order), *said)


def _flattened(
    fields: StructType, whole: set[str], outer: Any = None, path: str = ""
) -> Iterator[Column]:
    """Each field of a struct as a column, named as the model names it. pandas has no structs."""
    for field in fields:
        name, column = path + field.name, outer[field.name] if path else quoted(field.name)
        if isinstance(field.dataType, StructType) and name not in whole:
            yield from _flattened(field.dataType, whole, column, f"{name}.")
        else:
            yield column.alias(name)


def _columns_of(stream: StreamModel, warm_up: int, has_labels: bool) -> dict[str, str]:
    """Also refuses, on the driver, a model that no executor could use."""
    if has_labels and not stream.takes_labels:
        raise InputError(f"a {type(stream.model).__name__} takes no labels")
    if warm_up < 0 or (warm_up and not stream.needs_warm_up):
        raise InputError("warm_up is a number of rows, for a Detector or a Monitor")
    if not warm_up:
        stream.column_filter()  # raises unless it is fitted
    return {"row": "long"} | stream.fields | {"events": "string"}
