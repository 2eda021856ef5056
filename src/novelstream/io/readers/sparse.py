"""LIBSVM, and what it shares with sparse ARFF.

A sparse row travels in two list columns. Narrow data is spread into ordinary columns, which have
names and kinds; wide data becomes a SciPy matrix.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from novelstream.errors import InputError
from novelstream.io.readers.opened import Opened, Sample
from novelstream.io.readers.source import line_error

INDICES, VALUES = " indices", " values"  # no header gives these, since its names are trimmed
DENSE_WIDTH = 2048
SPARSE_WIDTH = 2**31 - 1
FRAME_CELLS = 1 << 21
_ROW = re.compile(
    rb"(?![A-Z]\S+ \d\d?:\d\d$)"  # a title with the time of day
    rb"([^\s:]+\s+)?(qid:\d+\s+)?\d+: *[^\s,;:]+(\s+\d+:|\s*$|\s*#)"
)
_EXPECTED = f"expected a label, then index:number pairs with indices under {SPARSE_WIDTH:,}"
_MOST_ZERO_ROWS = 20  # waited for on a pipe, before they count as a table of one column
_ZERO_ROWS = re.compile(rb"(?:\s*+(?:#.*+|[-+\d.]++(?: qid:\d+)?[ \t]*+(?:#.*+)?)\n)*+\s*+")


def is_libsvm(sample: Sample) -> bool | None:
    """A row that is all zeros is only its label, so the first with a pair tells."""
    rest = sample.lines[_ZERO_ROWS.match(sample.lines).end() :]  # type: ignore[union-attr]
    if not rest and sample.lines.count(b"\n") < _MOST_ZERO_ROWS:
        return None
    return bool(_ROW.match(rest[:500].partition(b"\n")[0]) or _ROW.match(sample.first_line))


def read_libsvm(opened: Opened) -> Iterator[pl.DataFrame]:
    """`label index:value ...`. Of `label;remark`, only the label is kept."""
    for block in opened.blocks():
        text = pl.Series(block.data.decode().split("\n")).str.replace_all(r"#.*|\sqid:\S*", "")
        if b": " in block.data:  # LIBSVM's own reader allows that
            text = text.str.replace_all(": +", ":")
        lines = text.str.strip_chars().to_frame("line").with_row_index("number", block.line)
        lines = lines.filter(pl.col("line") != "")
        labels = lines["line"].str.extract(r"^([^\s:]+)(\s|$)").str.replace(";.*", "")
        if not opened.typer.is_text("label") and labels.str.contains(",", literal=True).any():
            opened.typer.declare(["label"], [])  # a list of labels, and no decimal comma
        pairs = lines["line"].str.replace(r"^[^\s:]+(\s|$)", "").str.extract_all(r"\S+")
        rows = _parsed(pairs)
        faults, rows = _faults(rows), labels.to_frame("label").hstack(rows)
        for before, fault in pairwise([-1, *faults, len(rows)]):
            run = rows[before + 1 : fault]
            yield from run.iter_slices(FRAME_CELLS // min(_width(run), DENSE_WIDTH))
            if fault < len(rows):
                opened.on_broken_line(line_error(lines["number"][fault], _EXPECTED))


def _parsed(pairs: pl.Series) -> pl.DataFrame:
    """Lists of `index:value` as the two list columns, with null for a malformed part."""
    parts = pl.element().str.splitn(":", 2).struct
    indices = pairs.list.eval(parts[0].cast(pl.Int64, strict=False))
    values = pairs.list.eval(parts[1].cast(pl.Float64, strict=False))
    return pl.DataFrame({INDICES: indices, VALUES: values})


def _faults(rows: pl.DataFrame) -> pl.Series:
    """Each row with a malformed pair, or an index that is repeated or out of range."""
    indices, values = pl.col(INDICES).list, pl.col(VALUES).list
    faulty = (indices.min() < 0) | (indices.max() >= SPARSE_WIDTH)
    faulty |= indices.drop_nulls().list.n_unique() != values.drop_nulls().list.len()
    faulty |= indices.drop_nulls().list.len() != indices.len()
    return rows.select(faulty.arg_true()).to_series()


def to_matrix(rows: pl.DataFrame, width: int = SPARSE_WIDTH) -> csr_array:
    """The sparse columns of a frame, shape (rows, width)."""
    starts = np.concatenate([[0], rows[INDICES].list.len().to_numpy().cumsum(dtype=np.int64)])
    values, indices = (_entries(rows[name]).to_numpy(writable=True) for name in (VALUES, INDICES))
    matrix = csr_array((values, indices, starts), shape=(len(rows), width))
    matrix.sort_indices()
    return matrix


class Spreader:
    """Gives LIBSVM rows a column for each index, unless the first of them are too wide for it."""

    def __init__(self) -> None:
        self.wide: bool | None = None
        self._usual = np.empty(0, np.int64)

    def __call__(self, rows: pl.DataFrame, declared: list[str]) -> pl.DataFrame:
        if self.wide is None:
            named = [int(name) for name in declared if name.isdecimal()]
            self.wide = not named and _width(rows) > DENSE_WIDTH
            first = 0 if (_entries(rows[INDICES]) == 0).any() else 1
            self._usual = np.array(named or range(first, min(_width(rows), DENSE_WIDTH)), np.int64)
        if self.wide:
            return rows
        matrix = to_matrix(rows)
        matrix.eliminate_zeros()
        new = np.setdiff1d(matrix.indices, self._usual)
        if len(new) > DENSE_WIDTH:
            raise InputError(f"later rows have over {DENSE_WIDTH:,} features that the first lack")
        kept = np.union1d(self._usual, new)
        places = np.searchsorted(kept, matrix.indices)
        dense = csr_array((matrix.data, places, matrix.indptr), shape=(len(rows), len(kept)))
        columns = pl.DataFrame(dict(zip(map(str, kept), dense.toarray(order="F").T, strict=True)))
        # Zero in a column that the first rows lacked must mean the same as a batch without it.
        columns = columns.with_columns(pl.col([str(index) for index in new]).replace(0, None))
        return rows.drop(INDICES, VALUES).hstack(columns.get_columns())


def _entries(lists: pl.Series) -> pl.Series:
    return lists.filter(lists.list.len() > 0).explode()


def _width(rows: pl.DataFrame) -> int:
    return (rows.select(pl.col(INDICES).list.max().max()).item() or 0) + 1
