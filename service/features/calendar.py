"""The parts of a date that come round again. Dates are days since 1970-01-01 UTC, and a gap stays NaN."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.schema import Floats

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
DAYS_A_YEAR = 365.2425
YEAR_START = 0.25  # Makes the average year begin within a day of 1 January, from 1950 to 2090.


class Part(NamedTuple):
    of_days: Callable[[Floats], Floats]  # A row's position among the nodes, which are at 0, 1, 2, ...
    labels: list[str]  # Of the nodes.
    is_stepped: bool
    period: float  # In days.


def _hour(days: Floats) -> Floats:
    return np.floor(days * 24 + 1e-6) % 24  # Round-off must not put 14:00 in the hour before.


def _weekday(days: Floats) -> Floats:
    return (np.floor(days) + 3) % 7


def _season(days: Floats) -> Floats:
    """In half months."""
    return (days - YEAR_START) % DAYS_A_YEAR * (24 / DAYS_A_YEAR)


_HALF_MONTHS = [f"{day} {month}" for month in _MONTHS for day in (1, 16)]
CALENDAR = {
    "hour": Part(_hour, [str(hour) for hour in range(24)], True, 1),
    "weekday": Part(_weekday, _WEEKDAYS, True, 7),
    "season": Part(_season, [*_HALF_MONTHS, "31 Dec"], False, DAYS_A_YEAR),
}
