"""Numbers that are written with a unit, such as `42.5%`, `$42.50`, `1.2M` and `1m30s`.

Exports change the unit with the size, from `950 ms` to `1.2 s`, so durations are read in
milliseconds and sizes in bytes. Any other unit is dropped.
"""

import math
import re
import unicodedata
from collections import Counter

_SIZES = {
    f"{prefix}{suffix}": float(base**power)
    for power, prefix in enumerate("kmgtp", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("i", 1024))
}
_RATES = {
    f"{prefix}{unit}": 1000.0**power
    for power, prefix in enumerate(["", "k", "m", "g"])
    for unit in ("bps", "bit/s", "hz")
}
_DURATIONS = {"ns": 1e-6, "μs": 1e-3, "us": 1e-3, "ms": 1.0, "s": 1e3, "sec": 1e3, "min": 6e4}
_DURATIONS |= {"secs": 1e3, "seconds": 1e3, "mins": 6e4, "minutes": 6e4}
_DURATIONS |= {"usec": 1e-3, "msec": 1.0, "millis": 1.0, "day": 8.64e7, "days": 8.64e7}
_DURATIONS |= {"microseconds": 1e-3, "milliseconds": 1.0, "second": 1e3, "minute": 6e4}
_DURATIONS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3.6e6)
_CURRENCY = "[a-z]{0,3}[$]|[€£¥฿\u20a0-\u20bf]|rs\\.?|rp|kr\\.?|zł|kč|元|円"
_CURRENCY += "|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|brl|mxn"
_AS_WRITTEN = "% ‰ ° °c °f kg mg km cm mm km/h m/s mph rpm hpa kpa bar psi kw kwh mv ma db dbm ppm"
_AS_WRITTEN += " bytes ops/s req/s rps qps iops px req/min pa ω lb lbs ft ml m2 m3 μg/m3 v w x"
FACTORS = _SIZES | {f"{unit}/s": size for unit, size in _SIZES.items()} | _RATES | _DURATIONS
FACTORS |= dict.fromkeys([*_AS_WRITTEN.split(), "b/s"], 1.0) | {"k": 1e3, "bn": 1e9}

# For lower-case text in NFKC form, and for both Python's `re` and Polars. Other single letters
# count only after a space: `5g` and `2b` are names.
_UNITS = "|".join(sorted(FACTORS, key=len, reverse=True))
QUANTITY = (
    rf"^(?P<before>[-+(\u2212]?) ?(?:(?:{_CURRENCY}|%) ?)?"
    r"(?P<number>[-+(\u2212]?\.?\d(?:[\d.,' ]*\d)?)"
    rf"(?: ?(?P<unit>{_UNITS})| ?(?:{_CURRENCY})| [abglmn])?(?P<after>\)?)$"
)
_QUANTITY = re.compile(QUANTITY)
# For text in its own letter case, since `1.2M` is a million and `1.2 m` a length. `5G` and `2B`
# are names, and `512 B` is bytes.
_MAGNITUDES = {"M": 1e6, "G": 1e9, "B": 1e9, "T": 1e12}
_MAGNITUDE = r"^.*(?:\d ?M|[\d.,]\d ?[GT]|[.,]\d+B)$"
_PARTS = {"d": 8.64e7, "h": 3.6e6, "m(?:in)?": 6e4, "s": 1e3, "ms": 1.0}  # of a duration
_COMPOUND = r"^-?(?:[\d.]+(?:d|h|min|m|s|ms) ?){2,5}$"
ABBREVIATED = f"{_MAGNITUDE}|{_COMPOUND}"
_ABBREVIATED = re.compile(ABBREVIATED)
_DURATION = re.compile("-?" + "".join(rf"(?:(\d+(?:\.\d+)?){unit} ?)?" for unit in _PARTS))
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_LONGEST = 40  # characters
# By itself, `200 OK` looks like `41 bpm`. So such a unit counts only in a column of numbers.
ANY_UNIT = r"^([-+]?\d+(?:[.,]\d+)*)\s?([^\d\s.,:+-][^\d\s]{0,11}[23]?)$"
NO_UNIT = r"^\d+[a-zA-Z]$|^[-+\d.,]+[eE][23]$"  # a name, or an exponent
_ANY_UNIT = re.compile(f"(?!{NO_UNIT}){ANY_UNIT}")
_VARIED = 10  # different numbers


def share_a_unit(texts: list[str]) -> bool:
    """Whether nearly all of these are numbers, of many sizes, before one and the same word."""
    found = [match for text in texts if (match := _ANY_UNIT.fullmatch(text))]
    commonest = max(Counter(match[2] for match in found).values(), default=0)
    return commonest >= 0.9 * len(texts) and len({match[1] for match in found}) >= _VARIED


def without_unit(text: str) -> str:
    found = _ANY_UNIT.fullmatch(text.strip())
    return found[1] if found else text


def read_quantity(text: str) -> float:
    """The number in a lone cell, or NaN. With nothing else to go by, a point is decimal."""
    if len(text) > _LONGEST:
        return math.nan
    tidy = unicodedata.normalize("NFKC", text).strip()
    if not _ABBREVIATED.match(tidy):
        return _read_plain(tidy.lower())
    if tidy[-1] in _MAGNITUDES:
        return _read_plain(f"{tidy[:-1].lower()}x") * _MAGNITUDES[tidy[-1]]
    if not (found := _DURATION.fullmatch(tidy)):
        return math.nan
    total = sum(float(n) * size for n, size in zip(found.groups("0"), _PARTS.values(), strict=True))
    return -total if tidy[0] == "-" else total


def _read_plain(tidy: str) -> float:
    if not (found := _QUANTITY.match(tidy)):
        return math.nan
    if found[0] == found["number"] and not _GROUPED.fullmatch(found[0]):
        return math.nan  # without a unit, "1,2" and "12 345" may as well be lists
    number = re.sub("[(\u2212]", "-", found["number"])
    if _GROUPED.fullmatch(number):
        number = number.replace(",", "")
    elif re.search(r",\d+$", number):
        number = number.replace(".", "").replace(",", ".")
    try:
        value = float(re.sub("[ ']", "", number)) * FACTORS.get(found["unit"], 1)
    except ValueError:
        return math.nan
    return value if found["before"] in ("", "+") else -value
