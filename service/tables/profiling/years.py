"""Choose the hundred years that a column's two-digit years stand for."""

from collections import Counter
from datetime import date

import numpy as np

from service.schema import Floats, Ints
from service.tables.cells.dates import USUAL_LATEST_YEAR, full_year

_YEARS_AHEAD = 15  # A column whose middle would lie further ahead than this is taken to be about the past.
_CLEAR_GAP = 10
_SAMPLED_DATES = 100


class Years:
    """The years of a column's dates."""

    def __init__(self) -> None:
        self.short: set[int] = set()  # Those written with two digits, as read by the usual rule.
        self._counts: Counter[int] = Counter()

    def add(self, days: Floats, *, are_short: bool) -> None:
        if are_short:
            self.short.update(np.unique(_years_of(days)).tolist())
        else:
            self._counts.update(_years_of(days[:: len(days) // _SAMPLED_DATES + 1]).tolist())

    def latest(self) -> int:
        """The last of a hundred years that have the column in their middle."""
        if self.short:
            first, last = _span(self.short, date.today().year)
            return last + (99 - (last - first)) // 2
        if not self._counts:
            return USUAL_LATEST_YEAR
        return int(np.clip(np.median(list(self._counts.elements())) + 50, 100, 9999))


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
