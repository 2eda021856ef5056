"""Decide what each column of the warm-up is, and say why."""

import datetime
import ipaddress
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from novelstream.arrays import Integers
from novelstream.errors import InputError, check_choice
from novelstream.io.names import snake_case
from novelstream.io.stamps import HEAD, STAMP
from novelstream.io.words import LOG_LINE, MISSING_WORDS
from novelstream.storage.state import Stored
from novelstream.tables.date_parts import date_parts
from novelstream.tables.masking import MASK, masked
from novelstream.tables.network import layout_of
from novelstream.tables.times import are_packed, are_times, epoch_unit, is_time
from novelstream.tables.values import share_of_numbers, to_measurement, to_number
from novelstream.tables.vectors import are_vectors
from novelstream.wording import counted, listed

MODELLED = ("number", "category", "text", "sequence", "address", "vector", "log")
WORDED = ("text", "sequence", "log")  # the kinds that are modelled by their tokens
KINDS = (*MODELLED, "id", "time", "context")
EMPTY = "empty"  # no value yet; it is treated as a new column once it has one

_DATES = "dates or times"
_ENOUGH = 20  # values, before their order or their variety means anything
_MOST_RUNS = 4  # of rows, on average, for each value that names a session
_SAMPLE = 500  # strings looked at per column
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid)|^(row.?)?(index|seq))$|[a-z](Id|ID)$")
_TIME_NAME = re.compile(
    r"(?i)time|date|epoch|(^|[\W_])(t|ts|at|elapsed)$"
    r"|^(created|modified|expires|(first|last).?seen)(.?(at|on|utc|ms))?$"
)
_CODE_NAME = re.compile(  # of whole numbers that name something, and measure nothing
    r"(?:^|_)(?:(?:s|ds?|src|dst|dest|destination|source|l4|local|remote|client|server|target)?port"
    r"(?:_?(?:no|num|number|src|dst))?|(?:orig|resp)_p|(?:src|dst)_as|dscp|qclass|facility|sku|mcc"
    r"|[sd]pt|(?:icmp|q|ether)?type|tcp_?flags|syscall"
    r"|(?<!of_)(?:[a-z]{0,9})code|status|proto(?:col)?|errno|signal_?n(?:o|um)|zip|asn|vlan|[pt]id)$"
)
_FLEETING = 0.5  # distinct codes per row, past which they are drawn afresh like a client's port
_COINCIDING = 0.005  # of pairs of rows share a code, if some are favoured like a server's port
# Scripts written without spaces, in which a word is about two characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,2}")
_ABRIDGED = re.compile(r"\[[-+\d.e\s,]+\s\.\.\.[-+\d.e\s,]+\]")  # as NumPy prints a long array
_LOG_NAME = re.compile(r"(?i)(^|[\W_])(message|msg|log|line|raw)$")
_NAMED_FORMS, _FORMS = 0.6, 0.1  # at most, per line of a log: with such a name, and without
_DATED = re.compile(  # a year, a time of day, or milliseconds since 1970
    r"(?<![\d.])(?:\d\d?\.\d\d?\.)?(?:19|20)\d\d(?:\d{4}|\d{10})?(?!\d)"
    r"|(?<![\w:.])\d\d?:\d\d(?::\d\d)?(?![\w:])|\(1\d{12}"
)
_YEAR_AND_CLOCK = r"\b(?:19|20)\d\d\b.*\d[:.]\d\d\b"
_SHORT_TIME = r"^\d\d(?:[/-]\d\d|\.\d\d\.(?:\d\d)?)$"  # a day without a year, or 10.15.00
_JOINERS = re.compile(r"[|;&,]")


@dataclass(frozen=True)
class Column(Stored, tag="tables.column"):
    name: str
    kind: str
    note: str = ""  # why it has that kind


def infer_columns(frame: pl.DataFrame, overrides: Mapping[str, str] | None = None) -> list[Column]:
    """One `Column` for each of the frame's. At most one is the `id`, and one the `time`."""
    overrides = {str(name): kind for name, kind in (overrides or {}).items()}
    for name, kind in overrides.items():
        check_choice(f"kind of column {name!r}:", kind, KINDS)
        if name not in frame.columns:
            raise InputError(f"there is no column {name!r} to treat as {kind}")
    # A raw log's two columns, as its reader names them, are beyond doubt.
    given = {"time": "time", LOG_LINE: "log"} if LOG_LINE in frame.columns else {}
    given |= layout.kinds if (layout := layout_of(frame.columns)) else {}
    parts = date_parts(frame)
    columns = [
        Column(series.name, overrides[series.name], "as you set it")
        if series.name in overrides
        else Column(series.name, given[series.name])
        if series.name in given
        else Column(series.name, "context", "part of a date")
        if series.name in parts
        else Column(series.name, *_kind_of(series))
        for series in frame
    ]
    if not any(column.kind in MODELLED for column in columns):
        columns = [
            column if column.name in overrides else _modelled(column, frame[column.name])
            for column in columns
        ]
    for kind, names in [("id", _ID_NAME), ("time", _TIME_NAME)]:
        rivals = [column for column in columns if column.kind == kind]
        rivals.sort(
            key=lambda rival: (
                rival.name not in overrides,
                not (names.search(rival.name) or rival.note == _DATES),
            )
        )
        for rival in rivals[1:]:
            columns[columns.index(rival)] = Column(rival.name, "context", rival.note)
    return columns


def _modelled(column: Column, series: pl.Series) -> Column:
    """With nothing else to go on, a sorted number is a measurement, and a unique word is text."""
    if series.dtype.is_numeric():
        return Column(column.name, "number")
    if column.kind == "id" and not _ID_NAME.search(column.name):
        return Column(column.name, "text", column.note)
    return column


def is_bookkeeping(name: str, cell: Any) -> bool:
    """Whether a column that the warm-up did not have looks like an id or a clock."""
    if _ID_NAME.search(name) or isinstance(cell, datetime.date | datetime.time):
        return True
    if isinstance(cell, str) and is_time(cell.strip()):
        return True
    return bool(_TIME_NAME.search(name)) and bool(epoch_unit(to_number(cell)))


def _kind_of(series: pl.Series) -> tuple[str, str]:
    # Polars would take some names for patterns.
    name, dtype, series = series.name, series.dtype, series.alias("cells")
    if dtype in (pl.Int64, pl.UInt64):  # as floats, 19-digit ids would run together
        return _kind_of_numbers(name, series.drop_nulls().to_numpy())
    if dtype.is_numeric() or dtype == pl.Boolean:
        return _kind_of_numbers(name, series.cast(pl.Float64).to_numpy())
    if series.null_count() == len(series):
        return _kind_of_numbers(name, np.empty(0))
    if dtype == pl.Duration:
        return "number", "seconds"
    if dtype.is_temporal():
        return "time", _DATES
    if isinstance(dtype, pl.List | pl.Array):
        if are_vectors(series):
            return "vector", "lists of numbers"
        if dtype.inner.is_float():
            return "context", "lists of numbers that differ in length"
        return "sequence", "lists of tokens"
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return "context", "nested or binary values"
    values = series.drop_nulls().cast(pl.String).str.strip_chars()
    values = values.filter(~values.str.to_lowercase().is_in(MISSING_WORDS))
    kind, note = _kind_of_strings(name, values)
    is_log = kind == "log" and bool(
        _LOG_NAME.search(name) or re.search(rf"^\W?(?:{STAMP})", values[0])
    )
    if kind in ("category", "text", "log") and not is_log and hold_dates(name, values):
        return "context", "dates or times in an unknown spelling"
    if kind == "number" and dtype in (pl.Categorical, pl.Enum):
        return "category", "as its type says"
    return kind, note


def _kind_of_numbers(name: str, values: np.ndarray) -> tuple[str, str]:
    values = values[np.isfinite(values)]
    if not len(values):
        return EMPTY, "ignored until it has a value"
    distinct, ranks = np.unique(values, return_inverse=True)
    since_1970, time_name = epoch_unit(distinct[0]), bool(_TIME_NAME.search(name))
    if since_1970 and time_name:
        return "time", "a timestamp"
    if (len(distinct) > 1 or time_name) and not _ID_NAME.search(name) and are_packed(distinct):
        return "time", _DATES
    whole = bool((distinct == distinct.round()).all())
    is_flag = distinct[0] >= 0 and distinct[-1] <= 1
    if whole and not is_flag and _CODE_NAME.search(snake_case(name)):
        counts = np.bincount(ranks)
        has_favourites = counts @ (counts - 1) > _COINCIDING * len(values) ** 2
        if len(distinct) > max(_FLEETING * len(values), _ENOUGH) and not has_favourites:
            return "context", "codes that seldom repeat"
        return "category", "codes, by their name"
    if len(distinct) == 1:
        return "number", "constant so far"
    unique = len(distinct) > 0.9 * len(values)
    if whole and _ID_NAME.search(name):
        if unique:
            return "id", "named like an id"
        if _keeps_changing(ranks):
            return "context", "named like an id"
        return "category", "codes, named like an id"
    if len(values) >= _ENOUGH and len(distinct) >= _ENOUGH // 2:
        if (since_1970 or time_name) and (_counts(ranks, unique) or _roughly_sorted(ranks)):
            return "time", "follows the row order"
        if _counts(ranks, unique):
            return "id" if whole and unique else "context", "follows the row order, like a counter"
    span = float(distinct[-1]) - float(distinct[0])
    if whole and len(distinct) == len(values) >= 100 and span < 2 * len(values):
        return "id", "whole numbers that never repeat"
    return "number", ""


def _counts(ranks: Integers, unique: bool) -> bool:
    """Nearly every step goes one way, even if the warm-up was joined from several stretches.

    A measurement that climbs from class to class of a sorted warm-up wavers within each.
    """
    steps = np.diff(ranks)
    against = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    share = against / np.count_nonzero(steps)
    return bool(not against or (unique and share < 0.1) or (share < 0.3 and _roughly_sorted(ranks)))


def _roughly_sorted(ranks: Integers) -> bool:
    """As nearly as a log whose entries are written when they end."""
    order, centred = np.arange(len(ranks)) - (len(ranks) - 1) / 2, ranks - ranks.mean()
    return bool((order @ centred) ** 2 > 0.98 * (order @ order) * (centred @ centred))


def _keeps_changing(ranks: Integers) -> bool:
    """Many of the later rows have values that the earlier ones lack, as with sessions.

    In a warm-up that is sorted by class, each comes back, but only for a run in each class.
    """
    (early, late), runs = np.array_split(ranks, 2), np.count_nonzero(np.diff(ranks))
    comes_in_runs = runs < min(len(ranks) / 2, _MOST_RUNS * int(np.ptp(ranks)))
    return bool(
        np.ptp(ranks) >= _ENOUGH // 2 and (comes_in_runs or np.isin(late, early).mean() < 0.5)
    )


def _kind_of_strings(name: str, values: pl.Series) -> tuple[str, str]:
    sample = values.gather_every(len(values) // _SAMPLE + 1).to_list()
    if share_of_numbers(sample) >= 0.9:
        return _kind_of_numbers(name, np.array([to_measurement(text) for text in values]))
    if are_vectors(values):
        return "vector", "lists of numbers"
    if all(_ABRIDGED.fullmatch(text) for text in sample):
        return "context", "lists of numbers that were saved with their middles left out"
    if _are_keyed_by_data(sample):
        return "context", "objects whose keys are data"
    if are_times(pl.Series(sample)) >= 0.9:
        return "time", _DATES
    if np.mean([_is_address(text) for text in sample]) >= 0.9:
        return "address", "IP addresses"
    if _are_log_lines(name, sample):
        return "log", "lines that a program wrote"
    distinct = values.n_unique()
    tokens = [token for text in sample for token in text.split()[:_SAMPLE]]
    words = len(tokens) / len(sample)
    if words >= 5 or (words >= 1.5 and distinct > max(_ENOUGH, 0.2 * len(values))):
        if words >= 10 and len(set(tokens)) < min(500, len(tokens) / 20):
            return "sequence", f"about {words:.0f} tokens a row"
        return "text", f"about {words:.0f} words a row"
    id_name = _ID_NAME.search(name)
    if not id_name and distinct > max(_ENOUGH, 0.2 * len(values)):
        if np.mean([len(_UNSPACED.findall(text)) for text in sample]) >= 2.5:
            return "text", "a script without spaces"
        if np.mean([len(_JOINERS.findall(text)) for text in sample]) >= 2:
            return "text", "fields joined into a line"
    is_path = not id_name and np.mean(["/" in text for text in sample]) >= 0.9
    if is_path and distinct > max(_ENOUGH, 0.2 * len(values)):
        return "text", "paths or URLs"
    if distinct > 0.9 * len(values) and (distinct >= _ENOUGH or id_name):
        return "id", "different in nearly every row"
    if id_name and (
        distinct > max(0.3 * len(values), _ENOUGH)
        or _keeps_changing(values.rank("dense").to_numpy())
    ):
        return "context", "named like an id"
    return "category", counted(distinct, "value")


def hold_dates(name: str, values: pl.Series) -> bool:
    """Modelled, a time would make every later row strange, however it is spelled."""
    sample = values.gather_every(len(values) // _SAMPLE + 1)
    digits, letters = (sample.str.count_matches(signs) for signs in (r"\d", r"\pL"))
    is_likely = _TIME_NAME.search(name) or sample.str.contains(_YEAR_AND_CLOCK).all()
    is_brief = (letters <= digits * (2 if is_likely else 1)) & (digits >= 6)
    is_dated = pl.Series([bool(_DATED.search(text)) for text in sample])
    is_short = sample.str.contains(_SHORT_TIME) & bool(_TIME_NAME.search(name))
    others = sample.filter(~(is_short | (is_brief & is_dated)))
    has_placeholder = others.n_unique() == 1  # such as "never"
    return len(others) <= (0.8 if has_placeholder else 0.1) * len(sample)


def _are_log_lines(name: str, texts: list[str]) -> bool:
    """People seldom repeat themselves; a program's lines do once their variables are masked."""
    forms = masked(texts)
    wordy = np.mean([len(words := form.split()) - words.count(MASK) >= 2 for form in forms])
    if len(texts) < _ENOUGH or wordy < 0.5:
        return False
    if _LOG_NAME.search(name):
        return len(set(forms)) < _NAMED_FORMS * len(texts)
    is_stamped = pl.Series(texts).str.head(HEAD).str.contains(rf"^\W?(?:{STAMP})").sum()
    return is_stamped > 0.9 * len(texts) or len(set(forms)) < _FORMS * len(set(texts))


def _are_keyed_by_data(texts: list[str]) -> bool:
    """Whether these are JSON objects with few keys in common, as a reader leaves such objects."""
    try:
        objects = [json.loads(text) for text in texts if text.startswith("{")]
    except (ValueError, RecursionError):
        return False
    keys = {key for each in objects for key in each}
    entries = sum(map(len, objects))
    return len(objects) >= 0.9 * len(texts) and len(keys) * len(objects) > 20 * entries


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def summarise(columns: list[Column]) -> str:
    """One line for each way in which columns were read."""
    names: dict[tuple[str, str], list[str]] = {}
    for column in columns:
        names.setdefault((column.kind, column.note), []).append(column.name)
    lines = []
    for (kind, note), members in names.items():
        remarks = "; ".join(filter(None, [note, "not modelled" * (kind in KINDS[-3:])]))
        lines.append(f"{kind}{f' ({remarks})' * bool(remarks)}: {listed(members, 12)}")
    return "\n".join(lines)
