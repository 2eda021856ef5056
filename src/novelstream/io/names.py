"""Column names as people write them: padded, repeated, or in another letter case."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from novelstream.errors import InputError


def tidy_names(header: Iterable[str]) -> list[str]:
    """Trimmed and distinct: a second `size` is `size_2`, an unnamed third column `column_3`."""
    written = [literal(name.strip()) or f"column_{place}" for place, name in enumerate(header, 1)]
    taken, counts, names = set(written), dict.fromkeys(written, 0), []
    for name in written:
        counts[name] += 1
        distinct = name
        if counts[name] > 1:
            while (distinct := f"{name}_{counts[name]}") in taken:
                counts[name] += 1
            taken.add(distinct)
        names.append(distinct)
    return names


def literal(name: str) -> str:
    """With an underscore added if Polars would take the name for a pattern."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


@lru_cache(maxsize=1 << 14)  # every batch asks about every column
def folded(name: str) -> str:
    """Equal for two spellings of one name."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def find_column(columns: Sequence[str], wanted: str, source: object) -> str:
    """The column that `wanted` means, or an error that names `source` and what it has."""
    if wanted in columns:
        return wanted
    spellings = {folded(name): name for name in reversed(columns)}
    if folded(wanted) in spellings:
        return spellings[folded(wanted)]
    if close := get_close_matches(folded(wanted), spellings, 1):
        hint = f"did you mean {spellings[close[0]]!r}?"
    else:
        hint = "it has " + ", ".join(
            columns if len(columns) <= 10 else [*columns[:5], "...", *columns[-4:]]
        )
    raise InputError(f"{source}: no column {wanted!r}; {hint}")
