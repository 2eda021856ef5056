"""Labels from files and command lines, which come back as they were written."""

import re
from collections.abc import Sequence

import polars as pl

from novelstream.errors import InputError

_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"  # those that print as they were written


def read_labels(column: pl.Series, source: object = "table") -> pl.Series:
    """Integers if every label is plainly one, otherwise text. A blank is null."""
    text = label_texts(column, source)
    return text.cast(pl.Int64) if text.str.contains(_INTEGER).all() else text


def label_texts(column: pl.Series, source: object = "table") -> pl.Series:
    """Each label as text, the same whichever type its batch gave the column."""
    if column.dtype.is_nested():
        raise InputError(f"{source}: column {column.name!r} holds lists, not words or integers")
    if column.dtype.is_float():  # as pandas stores integers with gaps
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars().replace("", None)


def match_labels(texts: Sequence[str | int], classes: Sequence[str | int]) -> list[str | int]:
    """For each, the class that is written so, or else a new one of the same type as the others."""
    new = set(texts).difference(classes) if int in map(type, classes) else ()
    numbers = {text: int(text) for text in new if re.fullmatch(_INTEGER, str(text))}
    return [numbers.get(text, text) for text in texts]
