"""Notice rows that have nothing to judge, and columns that stop having values."""

from collections.abc import Callable, Iterable
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Mask
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored, fresh
from novelstream.tables.columns import MODELLED
from novelstream.tables.network import ZEEK, layout_of
from novelstream.tables.rows import Rows
from novelstream.tables.schema import Schema
from novelstream.tables.values import to_category
from novelstream.verdicts import MissingColumns
from novelstream.wording import listed

LEAST_PATIENCE = 20  # rows without a value before a column that never had a gap counts as gone
_MARGIN = 5  # times its longest earlier gap, for a column that had some
_TELLING = 500  # rows; a shorter warm-up cannot show how long an optional column stays away
_FORGIVEN = 10_000  # rows without a gap, after which earlier outages no longer add patience
_NEVER = 1 << 50  # rows
_USUAL, _PATIENCE, _GAP, _BACK_AT = range(4)


def blank_rows(schema: Schema, rows: Rows) -> Mask | None:
    """Which rows have no value in any modelled column. None if there is no such row."""
    if rows.sparse is not None:
        blank = np.diff(rows.sparse.indptr) == 0
    elif rows.numbers.shape[1]:
        if not _has_gap(rows.numbers):
            return None
        blank = np.isnan(rows.numbers).all(axis=1)
    else:
        blank = np.ones(len(rows), bool)
    if rows.vectors is not None:
        blank &= np.isnan(rows.vectors).all(axis=1)
    for name in schema.names_of(*MODELLED) if rows.others and blank.any() else ():
        if name in rows.others:
            cells = rows.others[name]
            if rows.numbers.shape[1]:  # beside no number at all, a word like "null" is no value
                cells = [to_category(cell) if type(cell) is str else cell for cell in cells]
            blank &= _gaps_in(cells)
    return blank if blank.any() else None


def _gaps_in(cells: list[object]) -> Mask:
    return np.fromiter((cell is None or cell == "" for cell in cells), bool, len(cells))


class GapWatch(Stored, tag="tables.gap-watch"):
    """Reports each column once when it has had no value for longer than its gaps explain.

    Gaps are masks of shape (rows, names). It goes by row numbers alone, so it does not matter how
    rows are split into calls.
    """

    names: Annotated[list[str], "columns"]
    state: Annotated[Integers, "columns", 4]

    def __init__(self, names: list[str], gaps: Mask) -> None:
        """`gaps` are the warm-up's."""
        self.names, self.state = names, np.zeros((len(names), 4), np.int64)
        longest = np.zeros(len(names), np.int64)
        for column in np.flatnonzero(gaps.any(axis=0)):
            present = np.flatnonzero(~gaps[:, column])
            longest[column] = np.diff(present, prepend=-1, append=len(gaps)).max() - 1
        self.state[:, _USUAL] = self.state[:, _PATIENCE] = LEAST_PATIENCE + np.maximum(
            _MARGIN * longest, (longest > 0) * (_TELLING - len(gaps))
        )

    def follow(
        self, first_row: int, gaps: Mask, new_columns: Callable[[int], Iterable[str]]
    ) -> list[MissingColumns]:
        """`new_columns` gives those that the warm-up lacked, for a place among the rows."""
        found = _follow(self.state, first_row, gaps)
        events = []
        for row in dict.fromkeys(found[:, 0].tolist()) if len(found) else ():
            _, columns, lengths = found[found[:, 0] == row].T
            gone = [self.names[column] for column in columns]
            new, since = list(new_columns(row - first_row)), row + 1 - int(lengths.min())
            what = "any column" if len(gone) == len(self.names) > 1 else listed(gone)
            text = f"no value in {what} since row {since:,}"
            text += f"; renamed to {listed(new)}?" if new else ""
            events.append(MissingColumns("missing_columns", row, gone, new, since, text))
        return events


class Presence(GapWatch, tag="tables.presence"):
    """A `GapWatch` over the columns of a schema."""

    others: list[str]
    starts: list[int] = fresh(list)  # of the vector columns, in `Rows.vectors`

    def __init__(self, schema: Schema, warm_up: Rows) -> None:
        self.others = [
            c.name for c in schema.columns if c.kind not in ("number", "empty", "vector")
        ]
        self.starts = [part.start for part in schema.vector_parts.values()]
        self.names = ([] if schema.is_sparse else schema.number_names) + self.others
        self.names += schema.vector_parts
        super().__init__(self.names, self._gaps(warm_up))
        if layout_of(self.names) is ZEEK:  # which leaves fields unset all through a scan or a flood
            self.state[~np.isin(self.names, [ZEEK.client, ZEEK.server]), :_GAP] = _NEVER

    def observe(self, first_row: int, rows: Rows) -> list[MissingColumns]:
        extras, cells = rows.extras, rows.others.values()
        may_lack = rows.vectors is not None or any(None in each or "" in each for each in cells)
        if not (may_lack or _has_gap(rows.numbers) or _is_in_gap(self.state)):
            return []
        return self.follow(first_row, self._gaps(rows), lambda at: (extras and extras[at]) or ())

    def _gaps(self, rows: Rows) -> Mask:
        gaps = np.zeros((len(rows), len(self.names)), bool)
        width = rows.numbers.shape[1]
        np.isnan(rows.numbers, out=gaps[:, :width])
        for place, name in enumerate(self.others, width):
            if None in (cells := rows.others[name]) or "" in cells:
                gaps[:, place] = _gaps_in(cells)
        if rows.vectors is not None:
            gaps[:, -len(self.starts) :] = np.isnan(rows.vectors[:, self.starts])
        return gaps


@kernel
def _has_gap(numbers: Floats) -> bool:
    found = False
    for number in numbers.flat:
        found |= number != number
    return found


@kernel
def _is_in_gap(state: Integers) -> bool:
    return bool(state[:, _GAP].any())


@kernel
def _follow(state: Integers, first_row: int, gaps: Mask) -> Integers:
    """The row, column and gap length wherever a column's patience runs out. Updates `state`."""
    found = []
    if gaps.any() or _is_in_gap(state):
        for place in range(len(gaps)):
            row = first_row + place
            for column in range(len(state)):
                gap, patience = state[column, _GAP], state[column, _PATIENCE]
                if gaps[place, column]:
                    if not gap and row - state[column, _BACK_AT] > max(_FORGIVEN, patience):
                        patience = state[column, _PATIENCE] = state[column, _USUAL]
                    state[column, _GAP] = gap + 1
                    if gap + 1 == patience:
                        found.append((row, column, patience))
                elif gap:  # a column that comes and goes is reported ever more rarely
                    state[column, _PATIENCE] = max(patience, _MARGIN * min(gap, patience))
                    state[column, _GAP], state[column, _BACK_AT] = 0, row
    table = np.empty((len(found), 3), np.int64)
    for place, entry in enumerate(found):
        table[place] = entry
    return table
