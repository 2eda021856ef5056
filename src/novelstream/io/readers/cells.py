"""Turn columns of text into numbers and booleans."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl

from novelstream.io.names import folded
from novelstream.io.quantities import (
    ABBREVIATED,
    ANY_UNIT,
    FACTORS,
    NO_UNIT,
    QUANTITY,
    read_quantity,
    share_a_unit,
)
from novelstream.io.records import KeyCensus, flattened
from novelstream.io.words import MISSING_WORDS, TRUTHS

_GLANCE = 100  # cells


@dataclass
class Unreadable:
    """Cells of a number column that held something else, and were read as missing."""

    count: int
    first: str


class Typer:
    """Gives each batch its types, and remembers them so that the next is parsed faster.

    Columns in `text` are left as written, those in `numbers` are always numbers, and any other is
    numbers or booleans if all its cells are.
    """

    def __init__(self) -> None:
        self.thousands: str | None = None  # the mark that groups digits, where the file shows it
        self.marks: dict[str, str] = {}  # that of a stream's first file, for each separator
        self.unreadable: dict[str, Unreadable] = {}
        self.census = KeyCensus()
        self.settling = False  # while rows are gathered into one table
        self._declared: dict[str, bool] = {}  # whether each declared column is of numbers
        self._spellings: dict[str, str] = {}
        self._found_text: set[str] = set()
        self._plain: dict[str, pl.DataType] = {}

    def declare(self, text: Collection[str], numbers: Collection[str]) -> None:
        self._declared |= dict.fromkeys(numbers, True) | dict.fromkeys(text, False)
        self._spellings = {folded(name): name for name in self._declared}
        self._plain = {}
        self.census.whole.update(text)

    def flatten(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record's cells. An object that is declared as text, or keyed by data, is one."""
        if self.settling:
            self.census.observe(record)
        return dict(flattened(record, self.census.whole))

    @property
    def numbers(self) -> list[str]:
        return [name for name, number in self._declared.items() if number]

    def is_declared(self, name: str) -> bool:
        return self._spelling(name) in self._declared

    def is_text(self, name: str) -> bool:
        """Whether the caller asked for this column as written."""
        return self._declared.get(self._spelling(name)) is False

    def schema(self, names: list[str]) -> dict[str, pl.DataType]:
        """What a parser may try first: the type of each column that has needed no tidying."""
        return {name: self._plain.get(name, pl.String()) for name in names}

    def apply(self, frame: pl.DataFrame, infer: bool) -> pl.DataFrame:
        """The frame with its types and declared spellings. Typed formats need no `infer`."""
        present, changed = set(frame.columns), []
        renamed: dict[str, str] = {}
        for written, dtype in zip(frame.columns, frame.dtypes, strict=True):
            if (name := self._spelling(written)) in present:
                name = written
            else:
                present.add(renamed.setdefault(written, name))
            if not isinstance(dtype, pl.String):
                continue
            if self._declared.get(name):
                changed.append(self._converted(frame[written], name))
            elif infer and name not in self._declared and name not in self._found_text:
                changed.append(self._inferred(frame[written], name))
        frame = frame.with_columns(changed) if changed else frame
        return frame.rename(renamed) if renamed else frame

    def _spelling(self, name: str) -> str:
        return name if name in self._declared else self._spellings.get(folded(name), name)

    def _inferred(self, cells: pl.Series, name: str) -> pl.Series:
        if not cells.count():
            return cells.cast(pl.Float64)
        # A glance at the start spares most text columns a whole conversion.
        start = cells.drop_nulls().head(_GLANCE)
        words = self._parse(start)[1]
        if (has_unit := share_a_unit(words.to_list())) or len(words) < len(start):
            values, others = self._parse(cells, any_unit=has_unit)
            if others.is_empty():
                self._remember(cells, values)
                return values
            if has_unit or cells.name in self._plain or len(others) <= 0.1 * cells.count():
                self._plain[cells.name] = pl.String()
                return values.cast(pl.String).fill_null(cells)  # the caller decides what it is
        self._found_text.add(name)
        self._plain.pop(cells.name, None)
        return cells

    def _converted(self, cells: pl.Series, name: str) -> pl.Series:
        values, others = self._parse(cells, TRUTHS, any_unit=True)
        self._remember(cells, values)
        if len(others):
            self.unreadable.setdefault(name, Unreadable(0, others[0])).count += len(others)
        return values

    def _remember(self, cells: pl.Series, values: pl.Series) -> None:
        """A column that once needed tidying will again, and would fail a parser's first try."""
        if cells.cast(pl.Float64, strict=False).null_count() > cells.null_count():
            self._plain[cells.name] = pl.String()
        elif self._plain.get(cells.name, pl.Int64) == pl.Int64:
            self._plain[cells.name] = values.dtype

    def _parse(
        self, cells: pl.Series, truths: Collection[str] = ("true", "false"), any_unit: bool = False
    ) -> tuple[pl.Series, pl.Series]:
        """The cells as numbers or booleans, and those that are neither these nor missing."""
        grouped = self.thousands == "." and cells.str.contains(".", literal=True).any()
        values = _numbers(cells)
        if not grouped and values.null_count() == cells.null_count():
            return values, cells.clear()
        # Tidying is slow, and what needs it is mostly the same few words.
        written = cells.unique() if grouped else cells.filter(values.is_null()).unique()
        tidy = cells.replace(written, _as_plain_numbers(written, self.thousands, any_unit))
        absent = tidy.is_in(MISSING_WORDS - {"nan"}).fill_null(True)
        values = _numbers(
            tidy.set(absent, None).replace({word: str(TRUTHS[word]) for word in truths})
        )
        if values.count() and (absent | tidy.is_in(truths)).all():
            values = values.cast(pl.Boolean)
        return values, cells.filter(values.is_null() & ~absent)


def _numbers(cells: pl.Series) -> pl.Series:
    """Integers if all are, so that long ones stay exact."""
    floats = cells.cast(pl.Float64, strict=False)
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == floats.null_count() else floats


def _as_plain_numbers(cells: pl.Series, thousands: str | None, any_unit: bool) -> pl.Series:
    """Numbers as spreadsheets show them, rewritten as programs do."""
    written = cells.str.normalize("NFKC").str.strip_chars()
    parts = written.str.to_lowercase().str.extract_groups(QUANTITY).struct.unnest()
    if any_unit:
        cells = cells.str.strip_chars()
        cells = cells.zip_with(cells.str.contains(NO_UNIT), cells.str.replace(ANY_UNIT, "$1"))
    cells = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    cells = (parts["before"] + parts["number"] + parts["after"]).fill_null(cells)
    cell = pl.first().str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$|^\u2212(.+)$", "-$1$2$3")
    spaced = cell.str.contains(r"^[+-]?[1-9]\d{0,2}([ ']\d{3})+[.,]\d+$")
    if thousands == ".":  # elsewhere "12 345" is as likely two tokens of a sequence
        spaced |= cell.str.contains(r"^[+-]?[1-9]\d{0,2}([ ']\d{3})+$")
    plain: Any = pl.when(spaced).then(cell.str.replace_all("[ ']", ""))
    for mark, point in (".", ","), (",", "."):
        # One group with no decimals, such as 1,234, could be either: the file's habit decides.
        ending = "?" if mark == thousands else ""
        grouped = rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{point}\d+){ending}$"
        plain = plain.when(cell.str.contains(grouped)).then(cell.str.replace_all(f"[{mark}]", ""))
    decimal = plain.otherwise(cell).str.replace(r"^([+-]?\d+),(\d+(e[+-]?\d+)?)$", "$1.$2")
    tidy = cells.to_frame().select(decimal).to_series()
    factors = parts["unit"].replace_strict(FACTORS, default=1.0).fill_null(1)
    scaled = (tidy.cast(pl.Float64, strict=False) * factors).cast(pl.String)
    tidy = tidy.zip_with(factors == 1, scaled.fill_null(tidy))
    places = written.str.contains(ABBREVIATED).arg_true()
    spelled = pl.Series([read_quantity(text) for text in written[places]], dtype=pl.Float64)
    return tidy.scatter(places, spelled.fill_nan(None).cast(pl.String).fill_null(written[places]))
