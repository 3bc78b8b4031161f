"""Dates as people write them, as days since 1970-01-01 UTC."""

import math
import re
from datetime import datetime, timedelta

import pyarrow as pa

from service.schema import Floats

_EPOCH = datetime(1970, 1, 1)
_MICROSECONDS_A_DAY = 86_400e6
_MONTHS = (
    {
        spelling: number
        for number, name in enumerate(
            "january february march april may june july august september october november december".split(),  # noqa: SIM905
            1,
        )
        for spelling in (name, name[:3])
    }
    | {"sept": 9}
)

_TIME = re.compile(
    r"(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)? ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?$"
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
    )
]
# 1.2.10 is a version, so dots need padding or a full year.
_EITHER_ORDER = re.compile(r"(?!.*\b\d\.(?!.*\d{4}))(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", re.ASCII)


def parse_date(text: str) -> tuple[float, float] | None:
    """The days when read month first and day first, NaN where it cannot be read that way."""
    text = text.lower()
    clock: timedelta | None = timedelta()
    if ":" in text and (time := _TIME.search(text)):
        text, clock = text[: time.start()], _clock(time)
    if clock is None:
        return None
    if parts := _EITHER_ORDER.fullmatch(text):
        first, _, second, year = parts.groups()
        days = _days(year, first, second, clock), _days(year, second, first, clock)
    elif parts := next(filter(None, (form.fullmatch(text) for form in _UNAMBIGUOUS)), None):
        days = (_days(parts["y"], parts["m"], parts.groupdict().get("d", "1"), clock),) * 2
    else:
        return None
    return None if math.isnan(days[0]) and math.isnan(days[1]) else days


def _clock(time: re.Match[str]) -> timedelta | None:
    hour, minute, second = int(time[1]), int(time[2]), int(time[3] or 0)
    if hour > (12 if time[5] else 24) or minute > 59 or second > 60:
        return None
    if time[5]:
        hour = hour % 12 + 12 * (time[5] == "pm")
    zone = timedelta(hours=int(time[7] or 0), minutes=int(time[8] or 0)) * (-1 if time[6] == "-" else 1)
    fraction = int((time[4] or "")[:6].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=fraction) - zone


def _days(year: str, month: str, day: str, clock: timedelta) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        midnight = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    return (midnight - _EPOCH + clock) // timedelta(microseconds=1) / _MICROSECONDS_A_DAY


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
    moment = _EPOCH + timedelta(milliseconds=round(days * 86_400_000))
    return moment.isoformat().removesuffix("T00:00:00")
