"""Whether the mark in `1,234` or `1.234` is decimal or groups thousands, in a CSV file."""

import re

import polars as pl

from novelstream.io.readers.layout import SAMPLE_RECORDS, sample_records
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import TextBlock

# Numbers whose decimal mark is beyond doubt.
_DECIMAL = r"[+-]?(\d+{0}(\d\d?|\d{{4,}})|(0|\d{{4,}}){0}\d+|\d+([ {1}]\d{{3}})+{0}\d+)([eE].+)?"
_POINT = re.compile(_DECIMAL.format(r"\.", ","), re.ASCII)
_COMMA = re.compile(_DECIMAL.format(",", ".\u00a0\u202f"), re.ASCII)
_AFFIXES = re.compile(r"^[^\w.,]{1,3}(?=\d)|(?<=\d)(\s?[^\w\s.,]+|\s[^\d\s]{1,5})$")  # units
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_HUNDREDS = re.compile(r"[1-9][0-9]{1,2}")
_OTHER = {",": ".", ".": ","}
_DECIMAL_NAME = {",": "point", ".": "comma"}  # by the mark of thousands


class ThousandsMark:
    """Settled by the first rows, or else by earlier files, or else where it first matters."""

    def __init__(self, opened: Opened, separator: str, top: TextBlock) -> None:
        self._opened, self._separator, typer = opened, separator, opened.typer
        self._is_settled, typer.thousands = False, None if separator == ";" else ","
        lines = top.data.decode().split("\n", 10 * SAMPLE_RECORDS)[:-1]
        if mark := _shown(self._rows(lines), separator) or typer.marks.get(separator):
            self._settle(mark)

    def observe(self, block: TextBlock) -> None:
        separator = self._separator
        if self._is_settled or (separator == "," and b'"' not in block.data):
            return
        edge = '"' if separator == "," else f"(?m:^|$|[{separator}])"
        cell = rf"{edge}[^\w.,\n]{{0,4}}{_EITHER.pattern}[^0-9.,\n{separator}]{{0,7}}{edge}"
        text = pl.Series([block.data.decode()])
        if (place := text.str.find(cell)[0]) is None:
            return
        first = max(block.data.count(b"\n", 0, place) - SAMPLE_RECORDS // 2, 0)
        rows = self._rows(text[0].split("\n")[first:])
        if mark := _shown(rows, separator):
            self._settle(mark)
        elif found := next(filter(None, (_EITHER.fullmatch(c) for row in rows for c in row)), None):
            self._settle(mark := _OTHER[found[1]] if separator == ";" else ",")
            if separator == ";" or (separator != "," and found[1] == ","):
                reading = found[0].replace(mark, "").replace(",", ".")
                self._opened.remarks.append(
                    f"does not show its decimal mark, so {found[0]!r} is read as {reading}"
                )

    def _rows(self, lines: list[str]) -> list[list[str]]:
        records = sample_records([f"{line}\n" for line in lines], self._separator)
        return [[_AFFIXES.sub("", cell) for cell in record.cells] for record in records]

    def _settle(self, mark: str) -> None:
        typer = self._opened.typer
        typer.thousands, self._is_settled = mark, True
        if (earlier := typer.marks.setdefault(self._separator, mark)) != mark:
            self._opened.remarks.append(
                f"has a decimal {_DECIMAL_NAME[mark]}, but the model's first file was read with a "
                f"decimal {_DECIMAL_NAME[earlier]}. If that was wrong, fit the model again"
            )


def _shown(rows: list[list[str]], separator: str) -> str | None:
    cells = [cell for row in rows for cell in row]
    commas = sum(1 for cell in cells if "," in cell and _COMMA.fullmatch(cell))
    points = sum(1 for cell in cells if "." in cell and _POINT.fullmatch(cell))
    if commas or points:
        return "." if commas > points and not (points and separator == ",") else ","
    # Beside 987, 1.234 is a whole number too: three decimals throughout would give 987.000.
    for column in zip(*rows, strict=False) if separator != "," else ():
        marks = [found[1] for found in map(_EITHER.fullmatch, column) if found]
        if marks and len({*filter(_HUNDREDS.fullmatch, column)}) > 1:
            return marks[0]
    return None
