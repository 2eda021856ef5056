"""Read one cell the same way whichever kind of table it came in."""

import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from novelstream.errors import InputError
from novelstream.io.quantities import read_quantity, share_a_unit, without_unit
from novelstream.io.words import MISSING_WORDS, TRUTHS

DEEPEST_CELL = 16  # lists and mappings inside one another
_KEPT = {str, int, bool, type(None), datetime.datetime, datetime.date, datetime.time}


def plain(value: Any, depth: int = 0) -> Any:
    """A private copy of a cell in built-in types that a model file can hold; None if missing."""
    if type(value) in _KEPT:
        return value
    if depth > DEEPEST_CELL:
        raise InputError(f"a cell is nested more than {DEEPEST_CELL} levels deep")
    match value:
        case float():
            return None if math.isnan(value) else float(value)
        case np.datetime64() | np.timedelta64():
            return plain(value.astype(f"{value.dtype.kind}8[us]").item())
        case np.generic() | np.ndarray():
            return plain(value.tolist(), depth + 1)
        case list() | tuple():
            return [plain(item, depth + 1) for item in value]
        case Mapping():
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        case _ if type(value).__name__ in ("NAType", "NaTType"):  # pandas, without importing it
            return None
        case datetime.datetime():
            return datetime.datetime.combine(value.date(), value.timetz())
        case datetime.timedelta():
            return value.total_seconds()
        case bytes():
            return value.decode(errors="replace")
    return str(value)


def to_number(value: Any) -> float:
    """The cell as a number, or NaN if it is missing or is no number."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError):
        if isinstance(value, datetime.timedelta):
            return value.total_seconds()
        if not isinstance(value, str):
            return math.nan
        truth = TRUTHS.get(value.strip().lower())
        return read_quantity(value) if truth is None else truth


def to_measurement(value: Any) -> float:
    """Like `to_number`, in a column that is known to hold numbers: any unit will do."""
    if math.isnan(number := to_number(value)) and isinstance(value, str):
        return to_number(f"{without_unit(value)}x")  # with a unit, 1,5 is not a list
    return number


def share_of_numbers(texts: list[str]) -> float:
    """How many of a column's texts are numbers. Any unit counts if they have it in common."""
    unread = [text for text in texts if math.isnan(to_number(text))]
    return 1.0 if not unread or share_a_unit(unread) else 1 - len(unread) / len(texts)


def to_key(value: Any) -> str | None:
    """One spelling for a category or an id, so that 7, 7.0 and " 7" agree; None if missing."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    key = "" if value is None else str(value).strip()
    return key or None


def to_category(value: Any) -> str | None:
    """Like `to_key`, and None too for the words that files write for a missing value."""
    key = to_key(value)
    return None if key is None or key.lower() in MISSING_WORDS else key
