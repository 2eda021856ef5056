"""Excel and OpenDocument workbooks. A sheet is read as its CSV export would be."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import polars as pl

from novelstream.errors import InputError
from novelstream.io.readers.delimited import read_delimited
from novelstream.io.readers.opened import Opened

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_workbook(opened: Opened) -> Iterator[pl.DataFrame]:
    """Of several visible sheets, the one with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(opened.whole("save it as CSV")))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        cause = f"is an archive, or a workbook that cannot be read ({error})"
        raise InputError(f"{cause}; unpack it, or save it as CSV") from None
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError("is a workbook with no cells")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(sheets) > 1:
        opened.remarks.append(
            f"has {len(sheets)} sheets; only the largest, {sheet.name!r}, was read"
        )
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_exported, row) for row in sheet.to_python())
    opened.chunks = iter([text.getvalue().encode()])
    return read_delimited(opened)


def _as_exported(cell: Any) -> Any:
    """A workbook holds every number as a float."""
    return int(cell) if type(cell) is float and cell.is_integer() else cell
