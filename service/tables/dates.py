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
from service.tables.cells import clean, factorize
from service.tables.shapes import Alike

_EPOCH = date(1970, 1, 1)
_NO_DATE = (math.nan, math.nan)
_MICROSECONDS_A_DAY = 86_400e6
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])} | {
    "sept": 9
}

_TWO_DIGITS = re.compile(r"\d\d", re.ASCII)
_TIME = re.compile(
    r"(?:(?:t|,? +)(?=\d\d?:)|(?<=\d{4}-\d\d-\d\d)[t ])"  # Only ISO 8601 may stop at the hour.
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$",
    re.ASCII,
)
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
_SHORT = re.compile(r"(\d\d)[-/.](\d\d?)[-/.](\d\d)(?!\d)", re.ASCII)
# 1.2.10 is a version, so dots need padding or a full year.
_EITHER_ORDER = re.compile(r"(?!.*\b\d\.(?!.*\d{4}))(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", re.ASCII)


class ShortDates:
    """The fields of dates such as 24-01-19, where the year could be at either end."""

    def __init__(self) -> None:
        self._rows = 0
        self._fields: list[set[float]] = [set(), set(), set()]

    def add(self, alike: Alike, rows: int) -> None:
        if parts := _SHORT.match(alike.shape):
            self._rows += rows
            for seen, group in zip(self._fields, (1, 2, 3), strict=True):
                seen.update(np.unique(alike.integers(range(*parts.span(group)))).tolist())

    def look_year_first(self, dates: int) -> bool:
        """Whether all `dates` are short, and their first field hardly moves while the last ranges as days do."""
        first, middle, last = self._fields
        if not first or self._rows < dates or max(middle) > 12 or min(last) < 1 or max(last) > 31:
            return False
        return max(first) - min(first) <= 4 and max(last) - min(last) >= 10 and len(last) > len(first)


def parse_date(text: str) -> tuple[float, float] | None:
    """The days when read month first and day first, NaN where it cannot be read that way."""
    if not _may_be_date(text):
        return None
    text = text.lower()
    if time := _TIME.search(text):
        clock, is_valid = _clock(time, lambda part: int(time[part] or 0))
        month_first, day_first = _midnight(text[: time.start()]) if is_valid else _NO_DATE
        days = _at(month_first, clock), _at(day_first, clock)
    else:
        days = _midnight(text)
    return None if math.isnan(days[0]) and math.isnan(days[1]) else days


def parse_dates(alike: Alike) -> Floats | None:
    """`parse_date` of each cell, as (2, cells). None if no cell is a date."""
    if not _may_be_date(alike.shape):
        return None
    # One character for each byte, so that positions in the match are positions in the cells.
    time = _TIME.search(alike.shape.encode().lower().decode("latin-1"))
    cells = pc.binary_slice(alike.cells.cast(pa.binary()), 0, time.start()).cast(pa.string()) if time else alike.cells
    dates, places = factorize(cells)
    days = np.array([parse_date(clean(text)) or _NO_DATE for text in dates.to_pylist()]).T[:, places]
    if time:
        clock, is_valid = _clock(time, lambda part: alike.integers(range(*time.span(part))))
        days = np.where(is_valid, _at(days, clock), np.nan)
    return None if np.isnan(days).all() else days


def _may_be_date(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_TWO_DIGITS.search(text))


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
    return (midnight * _MICROSECONDS_A_DAY + clock) / _MICROSECONDS_A_DAY


@lru_cache(maxsize=2**14)  # Each batch of a column brings the same days again.
def _midnight(text: str) -> tuple[float, float]:
    if parts := _EITHER_ORDER.fullmatch(text):
        first, _, second, year = parts.groups()
        return _days(year, first, second), _days(year, second, first)
    if parts := next(filter(None, (form.fullmatch(text) for form in _UNAMBIGUOUS)), None):
        days = _days(parts["y"], parts["m"], parts.groupdict().get("d", "1"))
        return days, days
    return _NO_DATE


def _days(year: str, month: str, day: str) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return float((date(century + int(year), _MONTHS.get(month) or int(month), int(day)) - _EPOCH).days)
    except ValueError:
        return math.nan


def cast_iso(cells: pa.Array) -> Floats | None:
    """The days of text that is all ISO 8601 and nulls, else None. A shortcut past `parse_date`."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            cells[:16].cast(kind)
            microseconds = cells.cast(kind).cast(pa.int64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        return microseconds / _MICROSECONDS_A_DAY
    return None


def format_days(days: float) -> str:
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00")
