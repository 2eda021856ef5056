"""Find a date that is spread over columns. Modelled, each new month would make rows strange."""

import re
from collections import defaultdict

import polars as pl

from novelstream.io.names import snake_case

_LARGEST = {  # by a part's name; those of the date come first
    "year|yr|yyyy": 2100,
    "quarter": 4,
    "month|mon?|mnth": 12,
    "week|week_?of_?year": 53,
    "day|dy|day_?of_?month": 31,
    "day_?of_?year|doy": 366,
    "hour|hr": 24,
    "minute": 59,
    "second": 60,
    "weekday|day_?of_?week|dow": 7,
}
_YEAR, _HOUR, _WEEKDAY = 0, 6, 9
_NAME = re.compile(rf"(?:(\w+?)_)??(?:{'|'.join(f'({names})' for names in _LARGEST)})")


def date_parts(frame: pl.DataFrame) -> set[str]:
    """The names of such columns. An `hour` or a `weekday` without a date is an ordinary feature."""
    dates: dict[str | None, dict[int, pl.Series]] = defaultdict(dict)
    for series in frame:
        if (found := _NAME.fullmatch(snake_case(series.name))) and found.lastindex:
            part = found.lastindex - 2
            if _fits(series.drop_nulls(), [*_LARGEST.values()][part]):
                dates[found[1]][part] = series
    return {
        series.name
        for prefix, parts in dates.items()
        if _make_a_date(parts, prefix)
        for series in parts.values()
    }


def _fits(cells: pl.Series, largest: int) -> bool:
    """Small whole numbers, or a few names such as those of months."""
    if not cells.dtype.is_numeric():
        return cells.dtype == pl.String and 0 < cells.n_unique() <= min(largest + 1, 61)
    return len(cells) > 0 and (cells.is_between(0, largest) & (cells == cells.round())).all()


def _make_a_date(parts: dict[int, pl.Series], prefix: str | None) -> bool:
    if len(parts.keys() - {_WEEKDAY}) > 1:
        return not prefix or _YEAR in parts  # unlike `visits_per_day` and `visits_per_hour`
    # Alone, it is the stream's own if no value comes back, unlike the year a car was built.
    cells = parts[min(parts)].drop_nulls()
    return not prefix and min(parts) < _HOUR and cells.rle_id()[-1] <= cells.n_unique()
