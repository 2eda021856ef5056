"""From objects to one JSON document and its arrays, and from those to plain data.

In the document, None, numbers and strings stand for themselves. Any other value is
`{"id": 7, "kind": "list", "body": [...]}` the first time, and `{"same": 7}` after that.
"""

import datetime
import io
from collections import Counter, deque
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from novelstream.storage.checking import Scope, StateError, check_fields, check_invariants
from novelstream.storage.padding import expand, squeeze
from novelstream.storage.saved import Saved
from novelstream.storage.state import Stored
from novelstream.storage.tags import has_tag, tag_of

DEEPEST = 100  # levels of nesting
MOST_VALUES = 100_000_000  # outside arrays, counting what is shared once for each reference
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_CLOCKS: dict[str, Any] = {name: getattr(datetime, name) for name in ("datetime", "date", "time")}
_PLAIN = {type(None), bool, int, float, str}


class Flattener:
    """Collects arrays in `arrays` while `flatten` returns the JSON that refers to them."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._seen: dict[int, tuple[int, object]] = {}  # holds each value, so no id is reused
        self._open: set[int] = set()  # the values that contain the present one
        self._scope = Scope()

    def flatten(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if (key := id(value)) in self._seen:
            if key in self._open:
                raise StateError(f"a {type(value).__name__} that contains itself cannot be stored")
            return {"same": self._seen[key][0]}
        if len(self._open) == DEEPEST:
            raise StateError(f"values nested over {DEEPEST} deep cannot be stored")
        number = len(self._seen)
        self._seen[key] = number, value
        self._open.add(key)
        kind, body = self._describe(value)
        self._open.remove(key)
        return {"id": number, "kind": kind, "body": body}

    def _describe(self, value: Any) -> tuple[str, Any]:
        kind = type(value).__name__
        match value:
            case _ if type(value) is list:
                return kind, self._each(value)
            case _ if kind in _CLOCKS:
                return kind, value.isoformat()
            case np.ndarray() if value.dtype.kind in "biuf":
                return "array", self._keep(value)
            case Stored():
                return "object", self._object(value, value.__getstate__())
            case tuple() if has_tag(type(value)) or tag_of(type(value)).startswith("novelstream."):
                return "object", self._object(value, value._asdict())  # type: ignore[attr-defined]
            case np.str_():
                return "plain", str(value)
            case np.generic() if value.dtype.kind in "biuf":
                return "scalar", [value.dtype.name, value.item()]
            case np.ndarray() if value.dtype.names:
                return "records", {name: self._keep(value[name]) for name in value.dtype.names}
            case csr_array():
                parts = [self._keep(part) for part in (value.data, value.indices, value.indptr)]
                return "sparse", [parts, [int(size) for size in value.shape]]
            case pl.DataFrame():
                buffer = value.write_ipc_stream(None).getbuffer()
                return "frame", self._keep(np.frombuffer(buffer, np.uint8))
            case bytes():
                return "bytes", self._keep(np.frombuffer(value, np.uint8))
            case np.random.Generator():
                return "generator", value.bit_generator.state
            case deque():
                return "deque", [self._each(value), value.maxlen]
            case dict() if kind in ("dict", "Counter"):
                return kind, [self._each(value), self._each(value.values())]
            case _ if kind in _SEQUENCES:
                return kind, self._each(value)
        raise StateError(f"a {kind} cannot be stored in a model file")

    def _object(self, value: Any, state: dict[str, Any]) -> list[Any]:
        """Checked as on loading, so that no file is written that could not be read."""
        cls, outer = type(value), self._scope
        self._scope = Scope(cls, outer)
        fields = {name: self.flatten(part) for name, part in state.items()}
        if has_tag(cls):
            check_fields(cls, state, self._scope)
            check_invariants(value)
        self._scope = outer
        return [tag_of(cls), fields]

    def _each(self, values: Any) -> list[Any]:
        if _PLAIN.issuperset(map(type, values)):
            return list(values)
        return list(map(self.flatten, values))

    def _keep(self, array: np.ndarray) -> Any:
        """An array's name, or for a padded one the names of its two parts, and its shape."""
        array = np.asarray(array, order="C")
        if parts := squeeze(array):
            return [*map(self._name, parts), array.shape]
        return self._name(array)

    def _name(self, array: np.ndarray) -> str:
        name = str(len(self.arrays))
        self.arrays[name] = array
        return name


class Unflattener:
    """The inverse of `Flattener`, except that each object becomes a `Saved`."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._made: dict[int, tuple[Any, int]] = {}  # each value, and how many it contains
        self._depth = self._count = 0

    def unflatten(self, node: Any) -> Any:
        if type(node) in _PLAIN:
            return node
        if "same" in node:
            value, count = self._made[node["same"]]
            self._count += count
            if self._count > MOST_VALUES:
                raise StateError(f"it stands for over {MOST_VALUES:,} values")
            return value
        if self._depth == DEEPEST:
            raise StateError(f"its values are nested over {DEEPEST} deep")
        before = self._count
        self._depth += 1
        value = self._make(node["kind"], node["body"])
        self._depth -= 1
        self._made[node["id"]] = value, self._count - before
        return value

    def _make(self, kind: str, body: Any) -> Any:
        match kind:
            case "list":
                return self._each(body)
            case _ if kind in _CLOCKS:
                return _CLOCKS[kind].fromisoformat(body)
            case "array":
                return self._take(body)
            case "object" | "named":  # format 1 told named tuples apart
                return Saved(
                    body[0], **{name: self.unflatten(part) for name, part in body[1].items()}
                )
            case "plain":
                return str(body)
            case "scalar" if np.dtype(body[0]).kind in "biuf":
                return np.dtype(body[0]).type(body[1])
            case "records":
                return _records({name: self._take(key) for name, key in body.items()})
            case "sparse":
                matrix = csr_array(tuple(map(self._take, body[0])), shape=tuple(body[1]))
                matrix.check_format()
                return matrix
            case "frame":
                return pl.read_ipc_stream(io.BytesIO(self._take(body).tobytes()))
            case "bytes":
                return self._take(body).tobytes()
            case "generator":
                generator = np.random.default_rng(0)
                generator.bit_generator.state = body
                return generator
            case "deque":
                return deque(self._each(body[0]), body[1])
            case "dict" | "Counter":
                pairs = dict(zip(self._each(body[0]), self._each(body[1]), strict=True))
                return pairs if kind == "dict" else Counter(pairs)
            case _ if kind in _SEQUENCES:
                return _SEQUENCES[kind](self._each(body))
        raise StateError(f"it holds a value of the unknown kind {kind!r:.50}")

    def _each(self, nodes: list[Any]) -> list[Any]:
        self._count += len(nodes)
        if type(nodes) is list and _PLAIN.issuperset(map(type, nodes)):
            return nodes
        return list(map(self.unflatten, nodes))

    def _take(self, key: Any) -> np.ndarray:
        if isinstance(key, list):
            return expand(self._arrays.pop(key[0]), self._arrays.pop(key[1]), key[2])
        return np.require(self._arrays.pop(key), requirements=["WRITEABLE", "ALIGNED"])


def _records(fields: dict[str, np.ndarray]) -> np.ndarray:
    (count,) = set(map(len, fields.values()))
    layout = [(name, part.dtype, part.shape[1:]) for name, part in fields.items()]
    records = np.zeros(count, np.dtype(layout, align=True))
    for name, part in fields.items():
        records[name] = part
    return records
