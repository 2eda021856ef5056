"""From `Rows` to `Points`. Everything is learned from the warm-up and then stays fixed."""

from collections import Counter
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Matrix
from novelstream.search.compiling import kernel
from novelstream.storage.state import Learned, Stored, fresh
from novelstream.tables.codes import CODE_WIDTH, Categories, address_code, new_columns_code
from novelstream.tables.columns import WORDED
from novelstream.tables.meanings import TextEncoder, WordVectors
from novelstream.tables.points import Points
from novelstream.tables.rows import Rows
from novelstream.tables.scaling import LIMIT, Scaler
from novelstream.tables.schema import Schema
from novelstream.tables.tokens import BUCKETS, NO_RUNS, as_text, count_tokens, runs_needed
from novelstream.tables.values import to_category
from novelstream.tables.vectors import VectorScaler

MOST_TOKENS = 2048  # different ones in a row, since a method remembers thousands of rows
_MEANT = 1000  # texts whose mean is the usual meaning
_LONG = 250  # different tokens and runs, past which the weight of a text's meaning falls


class Encoder(Stored, tag="tables.encoder"):
    """The dense part holds numbers, categories, addresses and vectors in that order, then
    `CODE_WIDTH` dimensions shared by whatever the warm-up did not have. The sparse part is TF-IDF,
    followed by the meaning of the row's text if it has any.
    """

    scaler: Scaler
    categories: list[Categories]
    addresses: dict[str, Any]
    tokens: dict[str, str]
    runs: dict[str, int] = fresh(dict)  # by text column: see `runs_needed`
    text_encoder: TextEncoder | None = None
    usual_meaning: Annotated[Matrix, None] = np.zeros(0, np.float32)
    vectors: list[VectorScaler] = fresh(list)
    width: Annotated[int, "encoded"]
    sparse_width: Annotated[int, "buckets"]
    rarity: Learned[Annotated[Matrix, None]]

    def __init__(self, schema: Schema, rows: Rows, text_encoder: TextEncoder | None = None) -> None:
        self.scaler = Scaler(rows.numbers)
        self.categories = [Categories(n, rows.others[n]) for n in schema.names_of("category")]
        self.addresses = {  # each with its commonest value, which stands in for a missing one
            name: Counter(map(to_category, rows.others[name])).most_common(1)[0][0]
            for name in schema.names_of("address")
        }
        self.tokens = {c.name: c.kind for c in schema.columns if c.kind in WORDED}
        self.runs = {name: runs_needed(rows.others[name]) for name in schema.names_of("text")}
        self.width = rows.numbers.shape[1] + sum(map(len, self.categories))
        self.width += CODE_WIDTH * (len(self.addresses) + 1)
        if rows.vectors is not None:
            self.vectors = [VectorScaler(rows.vectors, at) for at in schema.vector_parts.values()]
            self.width += rows.vectors.shape[1]
        self.sparse_width = 0
        if self.tokens or schema.is_sparse:
            self.sparse_width = BUCKETS if self.tokens else min(schema.width + CODE_WIDTH, BUCKETS)
            rows_with = np.bincount(self._counts(rows).indices, minlength=self.sparse_width)
            self.rarity = (1 + np.log((1 + len(rows)) / (1 + rows_with))).astype(np.float32)
        if self.runs:
            self.text_encoder = text_encoder or WordVectors()
            meanings = self.text_encoder.encode(self._texts(rows[:: len(rows) // _MEANT + 1]))
            self.usual_meaning = meanings.sum(axis=0) / (np.linalg.norm(meanings, axis=1).sum() + 1)
            self.sparse_width += len(self.usual_meaning)

    def invariants(self) -> dict[str, bool]:
        return {"rarity": len(self.rarity) + len(self.usual_meaning) == self.sparse_width}

    def encode(self, rows: Rows) -> Points:
        dense = self.scaler.scale(rows.numbers, self.width)
        if rows.others or rows.extras:
            self._write_codes(rows, dense)
        if rows.vectors is not None:
            for scaler in self.vectors:
                scaler.write(rows.vectors, dense[:, -CODE_WIDTH - rows.vectors.shape[1] :])
        if not self.sparse_width:
            return Points(dense)
        counts = self._counts(rows)
        _weigh(counts.data, counts.indices, counts.indptr, self.rarity)
        if counts.nnz > MOST_TOKENS:
            _keep_heaviest(counts)
        if self.text_encoder is not None:
            meanings = self.text_encoder.encode(self._texts(rows))
            parts = _append(
                counts.data, counts.indices, counts.indptr, meanings, self.usual_meaning
            )
            counts = csr_array(parts, shape=(len(rows), self.sparse_width))
        return Points(dense, counts)

    def _texts(self, rows: Rows) -> list[str]:
        columns = (map(as_text, rows.others[name]) for name in self.runs)
        return list(map(" ".join, zip(*columns, strict=True)))

    def _write_codes(self, rows: Rows, dense: np.ndarray) -> None:
        start, shared = rows.numbers.shape[1], dense[:, -CODE_WIDTH:]
        for column in self.categories:
            column.write(rows.others[column.name], dense[:, start : start + len(column)], shared)
            start += len(column)
        for name, usual in self.addresses.items() if len(rows) else ():
            codes = [address_code(to_category(cell) or usual) for cell in rows.others[name]]
            dense[:, start : start + CODE_WIDTH] = codes
            start += CODE_WIDTH
        if rows.extras:
            for row, cells in enumerate(rows.extras):
                if cells:
                    shared[row] = (shared[row] + new_columns_code(cells)).clip(-LIMIT, LIMIT)

    def _counts(self, rows: Rows) -> csr_array:
        parts = [
            count_tokens(name, kind, rows.others[name], self.runs.get(name, NO_RUNS))
            for name, kind in self.tokens.items()
        ]
        if rows.sparse is not None:
            given = rows.sparse
            width = self.sparse_width - len(self.usual_meaning)
            values = given.data.clip(-1e30, 1e30).astype(np.float32)
            places = (given.indices % width).astype(np.int32)
            folded = values, places, given.indptr.astype(np.int32)
            parts.append(csr_array(folded, shape=(len(rows), width)))
        if len(parts) == 1:
            return parts[0]
        for part in parts:
            part.sum_duplicates()  # SciPy orders a sum's entries by whether all rows are sorted
        return sum(parts[1:], parts[0])


def _keep_heaviest(rows: csr_array) -> None:
    """Cuts each row to `MOST_TOKENS`, in place. Ties go by bucket, so like texts keep the same."""
    for row in np.flatnonzero(np.diff(rows.indptr) > MOST_TOKENS):
        entries = slice(*rows.indptr[row : row + 2])
        weights = rows.data[entries]
        weights[np.lexsort((rows.indices[entries], -np.abs(weights)))[MOST_TOKENS:]] = 0
        weights /= np.sqrt(np.square(weights, dtype=np.float64).sum())
    rows.eliminate_zeros()


@kernel
def _weigh(
    values: NDArray[np.float32],
    buckets: NDArray[np.int32],
    starts: NDArray[np.int32],
    rarity: NDArray[np.float32],
) -> None:
    """Turns counts into sublinear TF-IDF rows of unit length, in place."""
    for row in range(len(starts) - 1):
        total = 1e-30
        for entry in range(starts[row], starts[row + 1]):
            size = abs(values[entry])
            size = size if size <= 1 else 1 + np.log(size)
            values[entry] = np.copysign(size, values[entry]) * rarity[buckets[entry]]
            total += values[entry] ** 2
        for entry in range(starts[row], starts[row + 1]):
            values[entry] /= np.sqrt(total)


@kernel
def _append(
    values: Matrix,
    buckets: NDArray[np.int32],
    starts: NDArray[np.int32],
    meanings: Matrix,
    usual: Matrix,
) -> tuple[Matrix, NDArray[np.int32], NDArray[np.int32]]:
    """The parts of a CSR matrix, with each row's meaning, less the usual one, after its tokens."""
    width = len(usual)
    longer = np.empty(len(values) + meanings.size, np.float32)
    places, ends = np.empty(len(longer), np.int32), starts + width * np.arange(len(starts))
    for row in range(len(meanings)):
        middle, length = ends[row + 1] - width, np.sqrt((meanings[row] ** 2).sum())
        # The longer a text, the more its own words say, and the less their average does.
        share = 0.85 * length / (1 + ((starts[row + 1] - starts[row]) / _LONG) ** 2) ** 0.5
        longer[ends[row] : middle] = (1 - share * share) ** 0.5 * values[
            starts[row] : starts[row + 1]
        ]
        places[ends[row] : middle] = buckets[starts[row] : starts[row + 1]]
        for axis in range(width):
            longer[middle + axis] = share * (meanings[row, axis] - length * usual[axis])
            places[middle + axis] = BUCKETS + axis
    return longer, places, ends.astype(np.int32)
