"""What the forms of a column's dates suggest: which century two-digit years are in, and where the year stands."""

import re
from datetime import date

import numpy as np

from service.schema import Floats, Ints
from service.tables.cells.dates import USUAL_LATEST_YEAR, find_time, full_year
from service.tables.cells.shapes import Alike

_YEARS_AHEAD = 15  # A column whose middle would lie further ahead than this is taken to be about the past.
_CLEAR_GAP = 10
_SAMPLED_DATES = 100
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d")
_YEAR_AT_EITHER_END = re.compile(r"(\d\d)[-/.](\d\d?)[-/.](\d\d)(?!\d)", re.ASCII)  # As in 24-01-19.


class DateForms:
    def __init__(self) -> None:
        self.short_years: set[int] = set()  # Those written with two digits, as read by the usual rule.
        self.has_dots = False
        self._full_years: list[int] = []  # A sample.
        self._year_may_lead = True
        self._fields: list[set[float]] = [set(), set(), set()]

    def add(self, days: Floats, alike: Alike | None) -> None:
        """Dates of one shape, or else in ISO 8601."""
        shape = alike.shape if alike else "1111-11-11"
        time = find_time(shape.lower())
        if re.search(r"\d{4}", shape[: time.start()] if time else shape):
            self._full_years += _years_of(days[:: len(days) // _SAMPLED_DATES + 1]).tolist()
        else:
            self.short_years.update(np.unique(_years_of(days)).tolist())
        self.has_dots |= bool(_DOTTED.match(shape))
        if alike and (fields := _YEAR_AT_EITHER_END.match(shape)):
            for group, seen in enumerate(self._fields, 1):
                seen.update(np.unique(alike.integers(range(*fields.span(group)))).tolist())
        else:
            self._year_may_lead = False

    @property
    def look_year_first(self) -> bool:
        """Whether the first field hardly moves, while the last ranges as days do."""
        first, middle, last = self._fields
        if not (self._year_may_lead and first) or max(middle) > 12 or min(last) < 1 or max(last) > 31:
            return False
        return max(first) - min(first) <= 4 and max(last) - min(last) >= 10 and len(last) > len(first)

    def latest_year(self) -> int:
        """The last of a hundred years that have the column in their middle."""
        if self.short_years:
            first, last = _span(self.short_years, date.today().year)
            return last + (99 - (last - first)) // 2
        return int(np.clip(np.median(self._full_years) + 50, 100, 9999)) if self._full_years else USUAL_LATEST_YEAR


def _years_of(days: Floats) -> Ints:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970


def _span(years: set[int], this_year: int) -> tuple[int, int]:
    """The first and last year. None is in the future, unless the years then fall into two far-apart groups."""
    past = sorted(full_year(year, this_year) for year in years)
    gaps = np.diff([*past, past[0] + 100])
    widest = int(gaps.argmax())
    if gaps[widest] >= max(2 * gaps[-1], _CLEAR_GAP):
        first, last = past[widest + 1], past[widest] + 100
    else:
        first, last = past[0], past[-1]
    middle = (first + last) // 2
    shift = 100 * ((this_year + _YEARS_AHEAD - middle) // 100)
    return first + shift, last + shift
