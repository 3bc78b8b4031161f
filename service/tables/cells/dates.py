"""Dates as people write them, as days since 1970-01-01 UTC."""

import math
import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats
from service.tables.cells.arrays import clean, factorize, level_of, try_cast
from service.tables.cells.shapes import Alike

USUAL_LATEST_YEAR = 2068  # POSIX's rule for two-digit years.

_EPOCH = date(1970, 1, 1)
_NO_DATE = (math.nan, math.nan)
MICROSECONDS_A_DAY = 86_400e6
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])} | {
    "sept": 9
}

_TWO_DIGITS = re.compile(r"\d\d", re.ASCII)
_ZONE = r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
_TIME = re.compile(
    r"(?:(?:t|,? +)(?=\d\d?:)|(?<=\d{4}-\d\d-\d\d)[t ])"  # Only ISO 8601 may stop at the hour.
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?" + _ZONE,
    re.ASCII,
)
_COMPACT_TIME = re.compile(
    r"(?:(?<=^\d{8})(?:t|[ _](?=\d{6}))|(?<=^\d{4}-\d\d-\d\d)t)"
    r"(?P<hour>\d\d)(?:(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?" + _ZONE,
    re.ASCII,
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d\d?)?", re.ASCII)
_DATE_AND_CLOCK_DIGITS = re.compile(
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])(?:[0-5]\d){,2}"
)
_EPOCH_DAYS = (-25_567, 47_847)  # 1900 to 2100: narrow enough for a number's size to tell its unit.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_NAMED = r"(?P<m>[a-z]{3,9})\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})[-/.년] ?(?P<m>\d\d?|[a-z]{3})[-/.월] ?(?P<d>\d\d?)[.일]?",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAMED},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_NAMED}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"{_NAMED}[- ](?P<y>\d{{4}})",
        r"(?P<m>[a-z]{3,4})-(?P<y>\d\d)",  # Excel's month. With a space, 24 would be a day.
    )
]
_LONGEST = 80
# 1.2.10 is a version, so dots need padding or a full year.
_EITHER_ORDER = re.compile(r"(?!.*\b\d\.(?!.*\d{4}))(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", re.ASCII)


def parse_date(text: str, latest_year: int = USUAL_LATEST_YEAR) -> tuple[float, float] | None:
    """The days when read month first and day first, NaN where it cannot be read that way."""
    if not _may_be_date(text):
        return None
    text = text.lower()
    if _NUMBER.fullmatch(text):
        days = (_number_as_days(float(text), latest_year),) * 2
    elif time := find_time(text):
        clock, is_valid = _clock(time, lambda part: int(time[part] or 0))
        month_first, day_first = _midnight(text[: time.start()], latest_year) if is_valid else _NO_DATE
        days = _at(month_first, clock), _at(day_first, clock)
    else:
        days = _midnight(text, latest_year)
    return None if math.isnan(days[0]) and math.isnan(days[1]) else days


def parse_dates(alike: Alike, latest_year: int = USUAL_LATEST_YEAR) -> Floats | None:
    """`parse_date` of each cell, as (2, cells). None if no cell is a date."""
    if not _may_be_date(alike.shape):
        return None
    # One character for each byte, so that positions in the match are positions in the cells.
    time = find_time(alike.shape.encode().lower().decode("latin-1"))
    cells = pc.binary_slice(alike.cells.cast(pa.binary()), 0, time.start()).cast(pa.string()) if time else alike.cells
    dates, places = factorize(cells)
    days = np.array([parse_date(clean(text), latest_year) or _NO_DATE for text in dates.to_pylist()]).T[:, places]
    if time:
        clock, is_valid = _clock(time, lambda part: alike.integers(range(*time.span(part))))
        days = np.where(is_valid, _at(days, clock), np.nan)
    return None if np.isnan(days).all() else days


def full_year(year: int, latest_year: int) -> int:
    """The last year up to `latest_year` that ends in the same two digits."""
    return latest_year - (latest_year - year) % 100


def _may_be_date(text: str) -> bool:
    return len(text) <= _LONGEST and (text == "0" or bool(_TWO_DIGITS.search(text)))


def find_time(text: str) -> re.Match[str] | None:
    return _TIME.search(text) or _COMPACT_TIME.search(text)


def _number_as_days(number: float, latest_year: int) -> float:
    """20240131 and 20240131235959 spell dates. Other large numbers count seconds since 1970, or parts of them."""
    digits = level_of(number) or ""
    if len(digits) == 8 and not math.isnan(days := _midnight(digits, latest_year)[0]):
        return days
    if _DATE_AND_CLOCK_DIGITS.fullmatch(digits):
        # With ten digits it could as well be seconds.
        moment = len(digits) > 10 and parse_date(f"{digits[:8]}t{digits[8:]}")
        return moment[0] if moment else math.nan
    # Small numbers are dates only as midnights in a column that lies around 1970. pandas counts milliseconds.
    is_around_1970 = latest_year < 2050
    if is_around_1970 and abs(number) < 1e11 and number % 86_400_000 == 0:
        return number / 86_400_000
    if abs(number) < 1e8 and (number == 0 or number % 86_400):
        return math.nan
    for units_a_second in (1, 1e3, 1e6, 1e9):
        days = number / (86_400 * units_a_second)
        if _EPOCH_DAYS[0] <= days < _EPOCH_DAYS[1]:
            # Milliseconds past 2100, such as the 9999-12-31 that means never, would pass for microseconds near 1970.
            return days if units_a_second < 1e6 or is_around_1970 or abs(days) > 3_000 else math.nan
    return math.nan


def _clock(time: re.Match[str], number: Callable[[str], Any]) -> tuple[Any, Any]:
    """Microseconds past midnight UTC, and whether that is a time. `number` gives a part of one cell, or of many."""
    hour, minute, second = number("hour"), number("minute"), number("second")
    is_valid = (hour <= (12 if time["half"] else 24)) & (minute <= 59) & (second <= 60)
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    zone = (60 * number("zone_hour") + number("zone_minute")) * (-1 if time["sign"] == "-" else 1)
    fraction = number("fraction") * 10 ** (6 - len(time["fraction"] or ""))
    return ((60 * hour + minute - zone) * 60 + second) * 10**6 + fraction, is_valid


def _at(midnight: Any, clock: Any) -> Any:
    return (midnight * MICROSECONDS_A_DAY + clock) / MICROSECONDS_A_DAY


@lru_cache(maxsize=2**14)  # Each batch of a column brings the same days again.
def _midnight(text: str, latest_year: int) -> tuple[float, float]:
    if parts := _EITHER_ORDER.fullmatch(text):
        first, _, second, year = parts.groups()
        return _days(year, first, second, latest_year), _days(year, second, first, latest_year)
    if parts := next(filter(None, (form.fullmatch(text) for form in _UNAMBIGUOUS)), None):
        days = _days(parts["y"], parts["m"], parts.groupdict().get("d", "1"), latest_year)
        return days, days
    return _NO_DATE


def _days(year: str, month: str, day: str, latest_year: int) -> float:
    number = int(year) if len(year) == 4 else full_year(int(year), latest_year)
    try:
        return float((date(number, _MONTHS.get(month) or int(month), int(day)) - _EPOCH).days)
    except ValueError:
        return math.nan


def cast_iso(cells: pa.Array) -> Floats | None:
    """The days of text that is all ISO 8601 and nulls, else None. A shortcut past `parse_date`."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (moments := try_cast(cells, kind)) is not None:
            return moments.cast(pa.int64()).to_numpy(zero_copy_only=False) / MICROSECONDS_A_DAY
    return None


def format_days(days: float) -> str:
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00")
