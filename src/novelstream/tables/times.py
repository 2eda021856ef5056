"""The one parser of times, in whichever spelling.

Polars splits each cell into a day, a time of day and a zone. dateutil reads the days, which are
few. Whether `01.03.24` has its day or its month first is settled by the order of the rows.
"""

import re
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl

from novelstream.arrays import Floats
from novelstream.errors import InputError
from novelstream.storage.state import Stored

DAY = 86_400  # seconds
ORDERS = ("dmy", "mdy", "ymd")
_LONGEST = 80  # characters
_EPOCH_UNITS = (1.0, 1e3, 1e6, 1e9)  # in a second
_EARLIEST, _LATEST = 9e8, 4e9  # seconds since 1970 that are taken for such: 1998 to 2096
_SERIAL_1970 = 25_569  # a spreadsheet counts days, and this many by 1970
_PACKED = re.compile(r"(?:19[7-9]|20[0-9])[0-9]{5}(?:[0-9]{4}|[0-9]{6}|[0-9]{9})?")
_ISO = "%Y-%m-%d %H:%M:%S%.f"
_ORDERLY = 0.05  # the share of steps that may go against the others
_ROUGHER = 3  # times: how much less regular a reading's steps must be to rule it out
_NEXT_DAY, _OTHER_MONTH = 4 * DAY, 24 * DAY

_MONTHS = (  # English, German, French, Spanish, Italian, Portuguese and Dutch
    "jan january januar jän janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr février febrero febbraio fev fevereiro februari",
    "mar march mär märz mrz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
MONTH = "|".join(" ".join(_MONTHS).split())
# Hours east. Any other name counts as 0, which is right for every difference within its zone.
_ZONES = {"west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9}
_ZONES |= {"kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "akst": -9}
_ZONES |= {"akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5}
_ZONES |= {"est": -5, "edt": -4, "ast": -4, "adt": -3, "mez": 1, "mesz": 2}
_RESPELLINGS = (  # to lower-case text, in turn
    (r"\s*\([^)]*\)|^\[|\]$|\sm=[+-][\d.]+$", ""),  # the last is Go's monotonic clock
    (r"(\d)\s([a-z])[a-z.]+\s([sd])(?:tandard|aylight)\stime$", "$1 ${2}${3}t"),
    (r"\scentral european (?:(s)ummer )?time$", " ce${1}t"),
    (r"(\d)(?:\s[a-z]+){1,4}\stime$", "$1"),  # any other zone that is spelled out
    (r"(\d)\s?([ap])\.\sm\.", "$1 ${2}m"),
    (r"^'|·", ""),  # a spreadsheet marks text with the first
    (r"(\d)h(\d\d)\b", "$1:$2"),
    (r"^(\d{4}):(\d\d):(\d\d)\s", "$1-$2-$3 "),  # Exif's
    (r"^(\d{4}-\d\d-\d\d[t ]\d\d)$", "$1:00"),
    (r"^(\d\d?)([a-z]{3})(\d\d)", "$1 $2 $3"),  # SAS's
    (r"(\d)\s*[年월月년]\s*", "$1-"),
    (r"(\d)\s*[日일]\s*(?:(?:星期|周).|.曜日)?", "$1 "),
    (r"(\d)\s*[時时시]\s*(\d+)\s*[分분]\s*(\d+)\s*[秒초]", "$1:$2:$3"),
    (r"(\d)\s*[時时시]\s*(\d+)\s*[分분]", "$1:$2"),
    (r"(?:午前|上午|오전)\s*([\d:.]+)", "$1 am"),
    (r"(?:午後|下午|오후)\s*([\d:.]+)", "$1 pm"),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|^[^\W\d]+\.?,\s+", ""),  # a weekday
    (r"\b(?:at|of|de|um|à|klo?\.?)\s|\suhr$", ""),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"^(\d{8}[t_ -]?|\d{6}[t_ -]|[\d-]{10}t)(\d\d)(\d\d)(\d\d)($|[.,z+-])", "$1 $2:$3:$4$5"),
    (r"^(\d{8}[t_])(\d\d)(\d\d)($|z)", "$1 $2:$3$4"),
    (r"^(\d+[-./]\w+[-./]\d+),?[-t_ ](\d\d?)[.-](\d\d)[.-](\d\d)", "$1 $2:$3:$4"),
    (r"^(\d+[-./]\w+[-./]\d+,? \d\d?)\.(\d\d)$", "$1:$2"),
)
_PARTS = (
    r"^(?:(?<day>.*?)[\st:_@,-]+)??(?<hour>\d\d?):(?<minute>\d\d?)"
    r"(?::(?<second>\d\d?)(?:[.,:](?<fraction>\d+))?)?(?:\s*(?<half>[ap])\.?m\b\.?)?"
    r"\s*(?:utc|gmt|z)?(?:\s*(?<sign>[+-])(?<east>\d\d?):?(?<past>\d\d)?)?"
    r"\s*\[?(?<zone>[a-z]+/[a-z\d_/+-]+|(?:[a-z]{1,4}t|utc|msk|mes?z)\b)?(?<rest>.*)$"
)
_OFFSET = r":\d\d(?:[.,]\d+)? ?(?:UTC|GMT)?(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?$"
_NUMERIC_DAY = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)(?:\2 ?(\d\d(?:\d\d)?)\.?)?")
_UNCLEAR = r"(^|[^\d:./-])\d\d?[-/.] ?\d"
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_CLEAR_DAY = re.compile(
    r"\d{4}([-/.]) ?\d\d?\1 ?\d\d?\.?|\d{8}|\d{6}|\d{4}-\d\d-?"
    rf"|(?:[1-9]\d{{3}}[-/ ])?(?:\d\d?[-/. ]*)?(?:{MONTH})\b"
    r"[-/., ]*(?:\d\d?\b[-/, ]*)?(?:\d\d|[1-9]\d{3})?"  # dateutil makes 2001 of 0001
)
_COULD_BE_TIME = re.compile(
    r"\d\s*[-/.:年년]\s*\d|\d{6}[tT_ -]?\d{6}|\d{8}[T_]\d|[^\W\d]{3}.*\d|\d.*[^\W\d]{3}"
)


def epoch_unit(number: float) -> float | None:
    """The ticks in a second, if the number looks like a time since 1970."""
    return next((unit for unit in _EPOCH_UNITS if _EARLIEST < number / unit < _LATEST), None)


def are_packed(numbers: Floats) -> bool:
    """Whether these are all a calendar's digits run together, as in 20240301 or 20240301101500."""
    is_likely = len(numbers) > 0 and bool(_PACKED.fullmatch(f"{numbers[0]:.0f}"))
    return is_likely and bool(np.isfinite(_unpacked(numbers)).all())


def _unpacked(numbers: Floats) -> Floats:
    """Seconds since 1970, or NaN."""
    digits = pl.Series(np.where(numbers == np.round(numbers), numbers, np.nan))
    digits = digits.cast(pl.Int64, strict=False).cast(pl.String)
    padded = digits.str.extract(f"^({_PACKED.pattern})$").str.pad_end(17, "0")
    return _numbers(padded.str.to_datetime("%Y%m%d%H%M%S%3f", strict=False))


def are_times(cells: pl.Series) -> float:
    """The share of these texts that are dates or times. Plain numbers are not."""
    cells = cells.cast(pl.String)
    likely = cells.filter(pl.Series([_could_be_time(text) for text in cells], dtype=pl.Boolean))
    if likely.is_empty():
        return 0.0
    return float(np.isfinite(_readings(likely, list(ORDERS))).any(axis=0).sum() / len(cells))


def is_time(text: str) -> bool:
    """Whether one text is spelled like a date or a time."""
    return _could_be_time(text) and _has_time_shape(re.sub(r"\d", "1", text))


def _could_be_time(text: str | None) -> bool:
    return text is not None and len(text) <= _LONGEST and bool(_COULD_BE_TIME.search(text))


@lru_cache(maxsize=1 << 12)
def _has_time_shape(shape: str) -> bool:
    has_parts = re.search(rf"(?i)1\s*[:年년]|1[-/.]1+[-/.]1|1{{6}}|\b(?:{MONTH})\b", shape)
    return bool(has_parts and are_times(pl.Series([shape])))


def read_times(cells: pl.Series, form: str | None = None, zones: bool = True) -> pl.Series:
    """A column as datetimes, null where a cell is none. Refuses to guess between day and month.

    `form` is a format of `strptime`. Without `zones`, times are as the local clock showed them.

    >>> read_times(pl.Series(["28.02.24 23:00 CET", "01.03.24 07:30 CET"])).to_list()
    [datetime.datetime(2024, 2, 28, 22, 0), datetime.datetime(2024, 3, 1, 6, 30)]
    """
    if form and cells.dtype == pl.String:
        times = {text: _formatted(text, form) for text in cells.drop_nulls().unique()}
        return cells.replace_strict(times, default=None, return_dtype=pl.Datetime("us"))
    if not zones and isinstance(cells.dtype, pl.Datetime):
        cells = cells.dt.replace_time_zone(None)
    if cells.dtype.is_integer():  # perhaps as 20240305
        cells = cells.cast(pl.String)
    clock = Clock(cells)
    if unclear := clock.unclear(cells):
        raise InputError(
            f"the date {unclear} could have its day or its month first; "
            "give a date format, such as %d/%m/%Y"
        )
    seconds = clock.read(cells, zones, dates_only=True)
    microseconds = pl.Series(cells.name, np.round(seconds * 1e6)).cast(pl.Int64, strict=False)
    return microseconds.cast(pl.Datetime("us"))


def read_days(texts: list[str]) -> Floats:
    """Dates in no order, as seconds: by the reading that suits the most and keeps them closest."""
    readings = _readings(pl.Series(texts), list(ORDERS))

    def misfit(seconds: Floats) -> tuple[int, float]:
        read = seconds[np.isfinite(seconds)]
        return -len(read), np.ptp(read) if len(read) else 0

    return min(readings, key=misfit)


def zone_offsets(times: pl.Series) -> Floats:
    """Seconds east of Greenwich, where the cells say: days follow the local clock."""
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        east = (times.dt.base_utc_offset() + times.dt.dst_offset()).dt.total_seconds()
    elif times.dtype == pl.String and times.str.contains(_OFFSET).any():
        hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
        seconds = (3600 * hours + 60 * minutes) * (1 - 2 * (pl.col("sign") == "-"))
        east = times.str.extract_groups(_OFFSET).struct.unnest().select(seconds).to_series()
    else:
        return np.zeros(len(times))
    return east.fill_null(0).to_numpy().astype(np.float64)


def _formatted(text: str, form: str) -> datetime | None:
    try:
        return datetime.strptime(text.strip(), form).replace(tzinfo=None)
    except ValueError:
        return None


class Clock(Stored, tag="tables.clock"):
    """Reads a stream's time column as seconds, the way its warm-up was written.

    Attributes:
        orders: The readings of a numeric date that are still possible, likeliest first.
        unit: The ticks in a second, if the cells are numbers.
        is_dated: Whether seconds count from 1970, and not from midnight or from nowhere.
    """

    orders: list[str]
    unit: float
    is_dated: bool
    last: str | None  # the latest readable cell, while the order is open
    shift: float  # keeps `follow` continuous, though the order was first taken wrongly
    is_packed: bool = False  # see `are_packed`

    def __init__(self, cells: pl.Series) -> None:
        numbers = _numbers(cells)
        finite = numbers[np.isfinite(numbers)]
        unit = epoch_unit(float(np.median(finite))) if len(finite) else None
        self.unit, self.is_dated = unit or 1.0, bool(unit) or cells.dtype in (pl.Datetime, pl.Date)
        if "date" in cells.name.lower() and len(finite) and not self.is_dated:
            self.unit = 1 / DAY if epoch_unit((finite[0] - _SERIAL_1970) * DAY) == 1 else 1.0
        if are_packed(finite):
            self.unit, self.is_dated, self.is_packed = 1.0, True, True
        self.orders = list(ORDERS[:2])
        self.last, self.shift = None, 0.0
        if _is_text(cells) and (texts := cells.cast(pl.String).drop_nulls()).len():
            readings = _readings(texts, list(ORDERS))
            self.orders = _plausible(readings)[: None if texts.str.contains(_UNCLEAR).any() else 1]
            self.is_dated |= bool((np.abs(readings) > 2 * DAY).any())

    def read(self, cells: pl.Series, zones: bool = True, dates_only: bool = False) -> Floats:
        """Seconds, or NaN where a cell is no time."""
        seconds = _numbers(cells)
        if self.is_packed and not cells.dtype.is_temporal():
            return _unpacked(seconds)
        if dates_only and not cells.dtype.is_temporal():
            units = [epoch_unit(number) or np.nan for number in seconds.tolist()]
            is_serial = (seconds > _SERIAL_1970) & (seconds < _SERIAL_1970 + _LATEST / DAY)
            seconds = np.where(is_serial, np.round((seconds - _SERIAL_1970) * DAY), seconds / units)
        elif not cells.dtype.is_temporal():
            seconds = seconds / self.unit
        if _is_text(cells) and not self.orders:  # from format 1, which then read only ISO 8601
            iso = cells.cast(pl.String).str.replace("T", " ").str.to_datetime(_ISO, strict=False)
            seconds = np.where(iso.is_null().to_numpy(), seconds, _numbers(iso))
        elif _is_text(cells):
            texts = cells.cast(pl.String)
            written = _readings(texts, self.orders[:1], zones, dates_only)[0]
            seconds = np.where(np.isnan(written), seconds, written)
        return seconds

    def follow(self, cells: pl.Series) -> Floats:
        """Like `read`, for the next rows. The first turn of the day may settle the order."""
        if len(self.orders) < 2 or not _is_text(cells):
            return self.read(cells) + self.shift
        texts = pl.concat([pl.Series([self.last], dtype=pl.String), cells.cast(pl.String)])
        readings = _readings(texts, self.orders)
        if not len(places := np.flatnonzero(np.isfinite(readings).any(axis=0))):
            return self.read(cells) + self.shift
        self.last = texts[int(places[-1])]
        steps = np.abs(np.diff(readings[:, places]))
        fits = np.where((steps < _NEXT_DAY).any(axis=0), steps < _OTHER_MONTH, np.isfinite(steps))
        seconds = self.read(cells) + self.shift
        if len(telling := np.flatnonzero(fits.sum(axis=0) == 1)):
            before, winner = places[telling[0]], int(fits[:, telling[0]].argmax())
            self.shift += float(np.nan_to_num(readings[0, before] - readings[winner, before]))
            self.orders, self.last = [self.orders[winner]], None
            seconds[before:] = self.read(cells[int(before) :]) + self.shift
        return seconds

    def unclear(self, cells: pl.Series) -> str | None:
        """A cell that the possible orders read differently, if there is one."""
        if len(self.orders) < 2 or not _is_text(cells):
            return None
        readings = _readings(cells.cast(pl.String), self.orders)
        places = np.flatnonzero(np.ptp(readings, axis=0) > 0)
        return cells[int(places[0])] if len(places) else None


def _is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def _numbers(cells: pl.Series) -> Floats:
    """Seconds for a temporal type; any other cell as the number that it is, or NaN."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return cells.dt.epoch("us").to_numpy() / 1e6
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds().to_numpy() / 1e6
    if cells.dtype == pl.Time:
        return cells.to_physical().to_numpy() / 1e9
    if _is_text(cells):
        cells = cells.cast(pl.String).str.strip_chars()
    elif not cells.dtype.is_numeric():
        return np.full(len(cells), np.nan)
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _plausible(readings: Floats) -> list[str]:
    """The orders that read the most cells, unless the rows are in order under only some."""
    counts = np.isfinite(readings).sum(axis=1)
    ranks: dict[str, tuple[float, float, float]] = {}
    for order, seconds, count in zip(ORDERS, readings, counts, strict=True):
        if count == counts.max():
            seconds = seconds[np.isfinite(seconds)]
            steps = np.diff(seconds)
            steps = steps[steps != 0] if steps.any() else np.ones(1)
            days = np.diff(seconds // DAY)
            disorder = min((days > 0).sum(), (days < 0).sum()) / max(np.count_nonzero(days), 1)
            longest = np.abs(steps).max()
            ranks[order] = disorder, longest / np.median(np.abs(steps)), longest
    least, smoothest, _ = min(ranks.values())
    if least <= _ORDERLY:
        ranks = {
            order: rank
            for order, rank in ranks.items()
            if rank[0] == least and rank[1] < _ROUGHER * smoothest
        }
    if len(ranks) > 1:  # a short year comes first only when nothing else will do
        ranks.pop("ymd", None)
    return sorted(ranks, key=lambda order: ranks[order][2])


def _readings(
    texts: pl.Series, orders: list[str], zones: bool = True, dates_only: bool = False
) -> Floats:
    """(orders, cells) seconds, NaN where a cell is no time in that order. ISO 8601 is quickest."""
    if zones and len(texts) and (iso := _ISO_START.fullmatch(texts[0] or "")):
        form = _ISO.replace(" ", iso[1]) + "%#z" * bool(iso[2])
        if not (times := texts.str.to_datetime(form, time_unit="us", strict=False)).has_nulls():
            return np.tile(_numbers(times), (len(orders), 1))
    distinct = texts.fill_null("").unique(maintain_order=True)
    tidy = distinct.str.strip_chars().str.head(_LONGEST).str.normalize("NFKC").str.to_lowercase()
    for pattern, respelt in _RESPELLINGS:
        tidy = tidy.str.replace_all(pattern, respelt)
    parts = tidy.str.extract_groups(_PARTS).struct.unnest()
    is_timed = parts["hour"].is_not_null()
    days = (
        (parts["day"].fill_null("") + " " + parts["rest"]).fill_null(tidy).str.strip_chars(" ,_-")
    )
    pairs = pl.DataFrame({"day": days.str.replace(r"(\d)t$", "$1"), "is_timed": is_timed})
    kinds = pairs.unique(maintain_order=True)
    codes = pairs.join(kinds.with_row_index(), on=pairs.columns, maintain_order="left")["index"]
    starts = np.array(
        [[_day(*kind, order, dates_only) for kind in kinds.iter_rows()] for order in orders]
    ).reshape(len(orders), -1)
    seconds = starts[:, codes.to_numpy()] + _time_of_day(parts)
    if zones:
        seconds -= _offsets(parts, seconds)
    return seconds[:, texts.fill_null("").cast(pl.Enum(distinct)).to_physical().to_numpy()]


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)


def _time_of_day(parts: pl.DataFrame) -> Floats:
    hour, minute, second = map(_number, ("hour", "minute", "second"))
    of_half = hour % 12 + 12 * (pl.col("half") == "p")
    hours = pl.when(pl.col("half").is_null()).then(hour).otherwise(of_half)
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64, strict=False).fill_null(0)
    seconds = 3600 * hours + 60 * minute + second + fraction
    is_valid = (hour <= 24) & (minute < 60) & (second <= 60)
    return parts.select(pl.when(is_valid).then(seconds)).to_series().to_numpy()


def _offsets(parts: pl.DataFrame, local: Floats) -> Floats:
    """Seconds east of Greenwich, for each of the local times."""
    written = (3600 * _number("east") + 60 * _number("past")) * (1 - 2 * (pl.col("sign") == "-"))
    named = 3600.0 * pl.col("zone").replace_strict(_ZONES, default=0)
    offsets = parts.select(written.fill_null(named).fill_null(0)).to_series().to_numpy()
    offsets = np.tile(offsets, (len(local), 1))
    cities = parts["zone"].zip_with(parts["sign"].is_null(), parts["zone"].clear(len(parts)))
    for city in cities.filter(cities.str.contains("/")).unique():
        if zone := _zones_by_city().get(city):
            places = cities.eq_missing(city).to_numpy()
            for seconds, found in zip(local, offsets, strict=True):
                naive = pl.from_epoch(pl.Series(seconds[places]).cast(pl.Int64, strict=False))
                aware = naive.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
                found[places] = (naive.dt.epoch("s") - aware.dt.epoch("s")).to_numpy()
    return offsets


@cache
def _zones_by_city() -> dict[str, str]:
    from zoneinfo import available_timezones

    return {name.lower(): name for name in available_timezones() if name.split("/")[0] != "SystemV"}


@lru_cache(maxsize=1 << 14)
def _day(text: str, is_timed: bool, order: str, needs_year: bool) -> float:
    """Seconds from 1970 to the start of the day. One without a year is in 2000, a leap year."""
    if not text:
        return 0.0 if is_timed and not needs_year else np.nan
    if numeric := _NUMERIC_DAY.fullmatch(text):
        first, mark, second, third = numeric.groups()
        if third is None and not is_timed:
            return np.nan
        if third is None:  # as Android and others write it, whatever the country
            order, third = "mdy" if order == "ymd" else order, "" if needs_year else "2000"
        elif len(third) == 2 and mark == "." and len(first + second) < 4 and not is_timed:
            return np.nan  # a version number
        fields = dict(zip(order, (first, second, third), strict=True))
        if len(fields["d"]) > 2 or len(fields["y"]) < 2 or int(fields["m"]) > 12:
            return np.nan
        text = f"{fields['m']}/{fields['d']}/{fields['y']}"
    elif not _CLEAR_DAY.fullmatch(text) or (re.fullmatch(r"\d{6}|\D+", text) and not is_timed):
        return np.nan
    try:
        # dateutil fills in what a text lacks. Two fillings agree only if it lacks nothing.
        day, other = (
            _parser().parse(
                text, datetime(2000 + 4 * n, 1 + 2 * n, 1 + n), yearfirst=text.isdigit()
            )
            for n in (0, 1)
        )
    except (ValueError, OverflowError):
        return np.nan
    if needs_year and day != other:
        return np.nan
    return float((day.date() - date(1970, 1, 1)).days * DAY)


@cache
def _parser() -> Any:
    from dateutil import parser

    class Months(parser.parserinfo):
        MONTHS = [tuple(names.split()) for names in _MONTHS]  # noqa: RUF012

    return parser.parser(Months())
