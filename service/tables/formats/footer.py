"""Recognise the notes and totals below a table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats
from service.tables.cells.arrays import clean, factorize, level_of
from service.tables.cells.numbers import cast_plain, parse_number
from service.tables.formats.layout import SAMPLED_COLUMNS, Row

FOOTER_ROWS = 16
NOTES_SKIPPED = ("notes_skipped", "Notes below the table were left out.")

_NOTE = re.compile(
    r"\(\d[\d,]* (rows?|records?)( affected)?\)$|\d[\d,]* (rows?|records?) (selected|in set|returned)|[#*†]+ |©"
    r"|((data )?sources?|(foot)?notes?|quelle|hinweis|fuente|출처|자료|"
    r"(last )?updated|generated|exported)( on| at)? ?:",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|합계|총계):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min(imum)?|max(imum)?|count|std|mittelwert|평균):?", re.IGNORECASE)
_TOLERANCE = 1e-3  # Totals are often taken before rounding.
_ROWS_TO_SUSPECT = 6  # In fewer, as in 1, 2, 3, a sum is easily chance.
_COLUMNS_TO_SUSPECT = 10


def is_note(text: str) -> bool:
    """Only wordings that a row cut short would not have."""
    return bool(_NOTE.match(clean(text)))


@dataclass
class Footer:
    rows: list[Row]  # The table's last ones, in its sampled columns.
    rows_above: int
    batches: Callable[[], Iterator[list[pa.Array]]]  # The whole table again, to check a sum.

    def drop_notes(self) -> bool:
        count = len(self.rows)
        while len(self.rows) > 1 and _is_lone(self.rows[-1]) and is_note(_label(self.rows[-1])):
            self.rows.pop()
        return len(self.rows) < count

    def drop_totals(self) -> bool:
        """A label such as Total, found nowhere above it, beside a column's sum; and the statistics around it."""
        first = len(self.rows)
        while first and (_is_lone(row := self.rows[first - 1]) or _is_summary(row)):
            first -= 1
        total = next((at for at in range(first, len(self.rows)) if _TOTAL.fullmatch(_label(self.rows[at]))), None)
        if total is None or self.rows_above + total < 2:
            return False
        row = self.rows[total]
        label, places = _label(row), _number_places(row)
        if not places or self._occurs(label, row.index(label), total):
            return False
        # Max above Total may be a statistic or a person. The sum tells which.
        starts = [total]
        while starts[-1] > first and _is_summary(self.rows[starts[-1] - 1]):
            starts.append(starts[-1] - 1)
        errors = self._sum_errors(total, places, starts)
        if errors.min() > _TOLERANCE:
            return False
        del self.rows[starts[errors.sum(axis=1).argmin()] :]
        return True

    def ends_in_sums(self) -> bool:
        """Whether the last row, whatever its label, sums at least half of the columns where it has numbers."""
        if len(self.rows) < _ROWS_TO_SUSPECT or not (places := _number_places(self.rows[-1])[:_COLUMNS_TO_SUSPECT]):
            return False
        # A sum outweighs the rows just above it, and an ordinary table is spared a second pass.
        values = np.nan_to_num(self._values(places))
        above, sizes = np.abs(values[:-1]).sum(axis=0), np.abs(values[-1])
        outweighs = ((above > 0) & (sizes >= (1 - _TOLERANCE) * above)).any(axis=1)
        if self.rows_above and 2 * outweighs.sum() < len(places):
            return False
        fits = (self._sum_errors(-1, places, [-1])[0] <= _TOLERANCE) & sizes.any(axis=1)
        return bool(fits.any() and 2 * fits.sum() >= len(places))

    def _values(self, places: list[int]) -> Floats:
        """(rows, places, decimal marks), NaN where a cell does not fit the mark."""
        return np.array([[_readings(row[place]) for place in places] for row in self.rows])

    def _sum_errors(self, total: int, places: list[int], starts: list[int]) -> Floats:
        """(starts, places): by what share, up to 1, the row `total` misses the sum of all rows above each start."""
        above = np.zeros((len(places), 2))
        for batch in self._batches_above():
            above += [_sum(batch[place]) for place in places]
        values = self._values(places)
        sums = np.array([above + values[:start].sum(axis=0) for start in starts])
        given = values[total]
        errors: Floats = np.fmin.reduce(np.abs(sums - given) / np.maximum(np.abs(given), 1e-5), axis=2, initial=1)
        return errors

    def _occurs(self, label: str, place: int, before: int) -> bool:
        return any(row[place] == label for row in self.rows[:before]) or any(
            label in map(level_of, batch[place].unique().to_pylist()) for batch in self._batches_above()
        )

    def _batches_above(self) -> Iterator[list[pa.Array]]:
        left, batches = self.rows_above, self.batches()
        while left > 0:
            batch = next(batches)
            yield [cells[:left] for cells in batch[:SAMPLED_COLUMNS]]
            left -= len(batch[0])


def _label(row: Row) -> str:
    return next(filter(None, row), "")


def _is_lone(row: Row) -> bool:
    return sum(map(bool, row)) == 1


def _is_summary(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(_label(row)) or _STATISTIC.fullmatch(_label(row)))


def _number_places(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if parse_number(cell)]


def _readings(cell: str) -> tuple[float, float]:
    number = parse_number(cell)
    return number[:2] if number else (0, 0)


def _sum(cells: pa.Array) -> Floats:
    """Under each decimal mark."""
    distinct, places = factorize(cells)
    counts = np.bincount(places, minlength=len(distinct))[: len(distinct)]
    # Only with three digits after it could a point separate thousands.
    may_group = pa.types.is_string(distinct.type) and pc.match_substring_regex(distinct, r"\.\d{3}$").true_count
    if not may_group and (values := cast_plain(distinct, ".")) is not None:
        return np.full(2, np.nansum(counts * values))
    readings = np.array([_readings(level_of(cell) or "") for cell in distinct.to_pylist()]).reshape(-1, 2)
    sums: Floats = counts @ np.nan_to_num(readings)
    return sums
