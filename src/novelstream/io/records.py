"""From records to columns, the same for files, Python, the service, Kafka and Spark.

A nested object becomes columns named `outer.inner`. Names in `whole` stay one column.
"""

import json
from collections.abc import Collection, Container, Iterator, Mapping
from typing import Any

import polars as pl

from novelstream.errors import InputError

MAX_DEPTH = 32
_MANY_KEYS = 50  # under one name, in at least as many objects, before they can count as data
_VAST_KEYS = 2000
_MOST_SPARSE_CELLS = 20_000_000  # of a table that is nearly all gaps


def is_object(value: Any) -> bool:
    return type(value) is dict or isinstance(value, Mapping)


def flattened(
    record: Mapping[Any, Any], whole: Container[str] = (), prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """The name and the value of each cell."""
    if depth > MAX_DEPTH:
        raise InputError(f"a record is nested more than {MAX_DEPTH} deep")
    for key, value in record.items():
        name = f"{prefix}{key}"
        if is_object(value) and name not in whole:
            yield from flattened(value, whole, f"{name}.", depth + 1)
        else:
            yield name, value


def as_json(value: Any) -> str | None:
    """A value of any type in a column of text."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def holds_objects(dtype: pl.DataType) -> bool:
    """Whether cells of this type may be objects."""
    return type(dtype).__name__ in ("Struct", "Map", "Object")


def unnested(frame: pl.DataFrame, whole: Container[str] = ()) -> pl.DataFrame:
    """The frame with a column for each field of its structs."""
    columns: dict[str, pl.Series] = {}

    def add(series: pl.Series) -> None:
        if isinstance(series.dtype, pl.Struct) and series.name not in whole:
            for field in series.struct.unnest():
                add(field.alias(f"{series.name}.{field.name}"))
        else:
            columns[series.name] = series

    if not any(isinstance(dtype, pl.Struct) for dtype in frame.dtypes):
        return frame
    for series in frame:
        add(series)
    return pl.DataFrame(list(columns.values()))


def refolded(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """The frame with the columns that came from the object `name` as one again, of JSON text."""
    if not (fields := [each for each in frame.columns if each.startswith(f"{name}.")]):
        return frame
    objects = (
        {key[len(name) + 1 :]: value for key, value in row.items() if value is not None}
        for row in frame[fields].iter_rows(named=True)
    )
    column = pl.Series(name, [as_json(each or None) for each in objects], pl.String)
    if name in frame.columns:
        column = column.fill_null(frame[name].cast(pl.String))
    return pl.DataFrame([each for each in frame if each.name not in {name, *fields}] + [column])


def parents(name: str) -> Iterator[str]:
    """The objects that a column may have come from: `a` and `a.b` for `a.b.c`."""
    return (name[:place] for place, letter in enumerate(name) if letter == ".")


class KeyCensus:
    """Finds objects whose keys are data, such as user names, and adds them to `whole`.

    Flattened, each would make a column for every key.
    """

    def __init__(self, whole: Collection[str] = ()) -> None:
        self.whole = set(whole)
        self._keys: dict[str, set[Any]] = {}
        self._counts: dict[str, tuple[int, int]] = {}  # objects, and entries in them

    def observe(self, record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> None:
        for key, value in record.items() if depth < MAX_DEPTH else ():
            if not is_object(value) or (name := f"{prefix}{key}") in self.whole:
                continue
            keys = self._keys.setdefault(name, set())
            keys.update(value)
            objects, entries = self._counts.get(name, (0, 0))
            objects, entries = self._counts[name] = objects + 1, entries + len(value)
            uses = entries / max(len(keys), 1)
            if min(objects, len(keys)) >= _MANY_KEYS and (
                uses < 1.2 or (len(keys) > _VAST_KEYS and uses < objects / 100)
            ):
                self.whole.add(name)
            else:
                self.observe(value, f"{name}.", depth + 1)


def check_size(rows: int, names: Collection[str], values: int) -> None:
    """Refuse to spread few values over so many columns that the gaps would fill memory."""
    if rows * len(names) > max(_MOST_SPARSE_CELLS, 100 * values):
        examples = ", ".join(repr(name[:40]) for name in list(names)[-3:])
        raise InputError(
            f"{rows:,} rows have {len(names):,} different keys, such as {examples}, and each key "
            "would be a column; put such keys inside one object, or give a sparse table"
        )
