"""The files that an input stands for, oldest first, and the names that rotation gives them."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from novelstream.tables.times import MONTH, read_days

_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$")
_STAMP = r"[._-]\d[\d._:T-]*"  # a number, a date or Zeek's span of time
_ROTATED = re.compile(rf"(.+?)(?:{_STAMP}|\.old|{_STAMP}(\.[A-Za-z]\w*))")
_NUMBERED = re.compile(r"(.+\.[A-Za-z]\w*|[^.]+)\.(\d{1,3})")  # by logrotate: higher is older
_EDITORS = re.compile(r"^~\$|~$")  # Excel's mark on an open workbook, and a backup
_DATE = re.compile(  # one that begins with its year is in order already. A time may follow
    r"\d{4}[-._]?\d\d[-._]?\d\d[-._T\d]*|(?<!\d)(?P<day>\d\d?([-._])\d\d?\2(?:\d\d){1,2}"
    rf"|(?:\d{{1,4}}[-._ ]?)?(?<![^\W\d_])(?:{MONTH})"
    r"[-._ ]?(?:\d\d?[-._, ]+)?(?:\d\d){1,2})(?!\d)(?P<rest>[-._T\d]*)",
    re.IGNORECASE,
)
_LAST = "\U0010ffff"


def expand(given: Path) -> list[Path]:
    """A file itself, a folder's files at any depth, or a pattern's. Hidden ones are left out."""
    if given.is_dir():
        pattern = str(Path(glob.escape(str(given)), "**", "*"))
    elif given.exists() or not is_pattern(given):
        return [given]
    else:
        pattern = str(given)
    found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (it skips hidden files)
    return _oldest_first(p for p in found if p.is_file() and not _EDITORS.search(p.name))


def is_pattern(given: Path) -> bool:
    return any(sign in str(given) for sign in "*?[")


def live_name(name: str) -> str:
    """`app.log` for `app.log.1`, `app.log-20240301.gz` or `app.2024-03-01.log`."""
    name = _COMPRESSED.sub("", name)
    match = _ROTATED.fullmatch(name)
    return match[1] + (match[2] or "") if match else name


def is_rotation(name: str, of: str) -> bool:
    """Whether a file of this name may be a rotated or compressed copy of the other."""
    if _COMPRESSED.search(name) and not _COMPRESSED.search(of):
        return live_name(name) == live_name(of)
    return name != of and live_name(name) == of


def rotated_files(folder: Path) -> dict[str, list[Path]]:
    """A folder's files by the name that each may have been rotated from, oldest first."""
    paths: list[Path] = []
    with suppress(OSError):
        paths = _oldest_first(folder.iterdir())
    if (here := folder.absolute()).name == "current":  # Zeek archives to a folder for each day
        paths = [*_oldest_first(here.parent.glob("[0-9]*/*")), *paths]
    found = defaultdict(list)
    for path in paths:
        if (name := live_name(path.name)) != path.name:
            found[name].append(path)
    return found


def key_of(path: Path, folder: Path) -> str:
    """A path as a model keeps it: relative to the model's `folder`, so that both can be moved."""
    try:
        return os.path.relpath(path.resolve(), folder)
    except ValueError:  # on another drive
        return str(path.resolve())


def _oldest_first(paths: Iterable[Path]) -> list[Path]:
    listed = list(paths)
    days = _sortable(
        frozenset(m["day"] for p in listed for m in _DATE.finditer(str(p)) if m["day"])
    )

    def respelt(date: re.Match[str]) -> str:
        return days[date["day"]] + date["rest"] if date["day"] in days else date[0]

    return sorted(listed, key=lambda p: _age(Path(_DATE.sub(respelt, str(p))) if days else p))


@lru_cache(maxsize=64)  # a follower lists the same files again and again
def _sortable(dates: frozenset[str]) -> dict[str, str]:
    """`2024-02-28` for `28.02.2024` or `28Feb2024`."""
    written = sorted(dates)
    spaced = [re.sub(r"_|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)", "-", date) for date in written]
    seconds = zip(written, read_days(spaced) if dates else (), strict=True)
    return {date: str(np.datetime64(int(n), "s"))[:10] for date, n in seconds if np.isfinite(n)}


def _age(path: Path) -> Any:
    """By name, with 9 before 10, and with a log after its rotated predecessors."""
    name = _COMPRESSED.sub("", path.name)
    if match := _NUMBERED.fullmatch(name):
        name = f"{match[1]}.{1000 - int(match[2])}"
    return [
        [
            int(piece) if place % 2 else piece
            for place, piece in enumerate(re.split("([0-9]+)", part))
        ]
        for part in (*path.parent.parts, name + _LAST)
    ]
