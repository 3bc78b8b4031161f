"""Gather, batch by batch, the evidence on what a column holds. `describe` draws the conclusions.

A batch of bare numbers or ISO dates is cast whole. Any other is reduced to its distinct cells, which
are then read one shape at a time.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Flags, Floats, Ints
from service.tables.cells.arrays import BLANKS, EXACT_INTEGERS, characters, clean, factorize, level_of, offsets, to_text
from service.tables.cells.dates import ShortDates, cast_iso, has_short_year, parse_date, parse_dates
from service.tables.cells.gaps import is_declared, without_declared, without_gap_words
from service.tables.cells.numbers import (
    BOOLEAN_WORDS,
    GAP_WORDS,
    cast_plain,
    in_range,
    is_too_large,
    parse_number,
    parse_numbers,
)
from service.tables.cells.reading import ColumnType
from service.tables.cells.shapes import group_by_shape
from service.tables.options import CellOptions
from service.tables.profiling.distinct import DistinctCount
from service.tables.profiling.tally import Example, Tally, earliest
from service.tables.profiling.years import Years

_CODE = re.compile(r"0\d+")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d")
_WORDS_KEPT = 1_000
_SAMPLED_ROWS = 32


@dataclass
class _Distinct:
    """Different cells of one batch, with how often each occurs and where it first does."""

    texts: pa.Array
    counts: Ints
    first_rows: Ints

    @classmethod
    def of(cls, cells: pa.Array, first_row: int) -> "_Distinct":
        texts, places = factorize(cells)
        first_rows = np.empty(len(texts) + 1, np.int64)
        first_rows[places[::-1]] = np.arange(first_row, first_row + len(places))[::-1]
        counts = np.bincount(places, minlength=len(first_rows))
        return cls(pc.utf8_trim(texts, BLANKS), counts[:-1], first_rows[:-1])

    def __getitem__(self, places: Ints | Flags) -> "_Distinct":
        places = np.flatnonzero(places) if places.dtype == bool else places
        if len(places) == len(self.counts):
            return self
        return _Distinct(self.texts.take(places), self.counts[places], self.first_rows[places])

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def example(self, place: int = 0) -> Example:
        return Example(int(self.first_rows[place]), clean(self.texts[place].as_py()))

    def first_of(self, flags: Flags) -> Example:
        return self.example(int(flags.argmax()))


class ColumnSurvey:
    def __init__(self, options: CellOptions, forced: ColumnType | None = None) -> None:
        self.forced = forced
        self._decimal = options.decimal
        self._declared = tuple(map(clean, options.missing))
        self.fits_floats = True  # Whether float64 holds every cell so far, with nothing of its spelling lost.

        # Each row is a blank, a gap, a number, a date, a boolean, too large, or else a word.
        self.rows = 0
        self.blanks = 0  # Missing in a column of any type.
        self.gaps = 0  # Missing only among numbers and dates.
        self.numbers, self.dates = Tally(), Tally()
        self.booleans = 0
        self.too_large = 0

        self.values, self.texts = DistinctCount(), DistinctCount()
        self.boolean_words: set[str] = set()
        self.words: set[str] = set()  # Only the first ones.
        self.spellings: Counter[str] = Counter()  # The rows of each text, likewise.
        self.not_number: Example | None = None
        self.not_date: Example | None = None

        # How the numbers are written.
        self.units: dict[str, Example] = {}
        self.without_unit: Example | None = None  # Zero aside, which needs none.
        self.marks: set[str] = set()  # Points and commas in numbers that are not bare.
        self.has_codes = False

        # How the dates are written.
        self.short_dates = ShortDates()
        self.has_dotted_dates = False
        self.years = Years()

    @property
    def filled(self) -> int:
        return self.rows - self.blanks - self.gaps

    @property
    def has_all_spellings(self) -> bool:
        return len(self.spellings) < _WORDS_KEPT

    def add(self, cells: pa.Array) -> Floats | None:
        """Take in a batch. Returns its values if they can be stored in place of its cells."""
        values = None
        if self.forced in (None, "numeric") and pa.types.is_floating(cells.type):
            values = self._try_floats(cells)
        elif self.forced in (None, "numeric") and not (self.words or self.booleans or self.dates.count or self.units):
            values = self._try_bare_numbers(to_text(cells))
        if values is None:
            self.fits_floats = False
            self._add_text(to_text(cells))
        self.rows += len(cells)
        return values if self.fits_floats else None

    def _try_floats(self, cells: pa.Array) -> Floats | None:
        values: Floats = cells.to_numpy(zero_copy_only=False)
        if not in_range(values):
            return None
        self._add_values(values, cells)
        return values

    def _try_bare_numbers(self, cells: pa.Array) -> Floats | None:
        mark = self._decimal or ("," if b"," in characters(cells) else ".")
        bare, gaps = cells, 0
        values = None if self.gaps else cast_plain(cells, mark)
        if values is None and cast_plain(without_gap_words(cells[:_SAMPLED_ROWS])[0], mark) is None:
            return None
        if values is None or np.isnan(values).sum() > cells.null_count:
            bare, gap_words = without_gap_words(cells)
            gaps = len(gap_words) - int(is_declared(gap_words, self._declared).sum())
            values = cast_plain(bare, mark)
        if values is None or _may_be_codes(bare, values) or not self._is_decimal_mark(mark, bare, values):
            return None
        self._add_values(values, bare, gaps)
        # A job may yet ask for levels, and those must be spelled as they will be in predictions.
        self.fits_floats &= not gaps and not self.numbers.needs[1]
        return values

    def _is_decimal_mark(self, mark: str, cells: pa.Array, values: Floats) -> bool:
        """Whether the mark is absent, or some cell shows that it does not separate thousands."""
        side = mark == ","
        if self.numbers.needs[side] or mark.encode() not in characters(cells):
            return True
        for row in chain(range(min(len(cells), 5)), np.flatnonzero(np.floor(values) < values)[:50].tolist()):
            number = parse_number(text := cells[row].as_py() or "")
            if number and np.isnan(number.with_point if side else number.with_comma):
                self.numbers.needs[side] = Example(self.rows + row, text)
                return True
        return False

    def _add_values(self, values: Floats, cells: pa.Array, gaps: int = 0) -> None:
        values = without_declared(values, self._declared)
        present = values[~np.isnan(values)]
        self.gaps += gaps
        self.blanks += len(values) - len(present) - gaps
        self.numbers.add_certain(present)
        self.values.add_numbers(present)
        if not self.without_unit and present.any():
            row = int((np.abs(values) > 0).argmax())
            self.without_unit = Example(self.rows + row, level_of(cells[row].as_py()) or "")
            self.not_date = earliest(self.not_date, self.without_unit)

    def _add_text(self, cells: pa.Array) -> None:
        distinct = _Distinct.of(cells, self.rows)
        distinct = distinct[~is_declared(distinct.texts, ("", *self._declared))]
        self.blanks += len(cells) - distinct.rows
        if not distinct.rows:
            return
        self._add_spellings(distinct)
        if _is_free_text(distinct):
            self._add_free_text(distinct)
        elif self.forced != "categorical" and not self.words and (days := cast_iso(distinct.texts)) is not None:
            self._add_dates(distinct, np.array([days, days]), has_short_years=False)
        else:
            self._add_by_shape(distinct)

    def _add_spellings(self, distinct: _Distinct) -> None:
        if len(self.spellings) < _WORDS_KEPT:
            for text, count in zip(distinct.texts[:_WORDS_KEPT].to_pylist(), distinct.counts, strict=False):
                self.spellings[text] += int(count)

    def _add_free_text(self, distinct: _Distinct) -> None:
        texts = distinct.texts.to_pylist()
        self.texts.add_texts(texts)
        self.words.update(texts[: max(_WORDS_KEPT - len(self.words), 0)])
        if not (self.not_number and self.not_date):
            place = next(place for place, text in enumerate(texts) if _is_word(text))
            self._add_word(distinct.example(place), 0)

    def _add_by_shape(self, distinct: _Distinct) -> None:
        self.texts.add_texts(distinct.texts.to_pylist())
        for alike in group_by_shape(distinct.texts):
            if self.forced != "date" and (numbers := parse_numbers(alike)):
                self._add_numbers(distinct[alike.places], *numbers)
            elif (days := parse_dates(alike)) is not None:
                dates = distinct[alike.places]
                self._add_dates(dates, days, has_short_years=has_short_year(alike.shape))
                self.short_dates.add(alike, dates.rows)
                self.has_dotted_dates |= bool(_DOTTED_DATE.match(alike.shape))
            else:
                self._add_words(distinct, alike.places)

    def _add_numbers(self, distinct: _Distinct, readings: Floats, unit: str | None) -> None:
        distinct, readings = self._add_readings(self.numbers, distinct, readings)
        if not distinct.rows:
            return
        example = distinct.example()
        self.not_date = earliest(self.not_date, example)
        self.has_codes |= bool(_CODE.fullmatch(example.text))
        self.marks.update(mark for mark in ".," if mark in example.text)
        if unit and len(self.units) < _WORDS_KEPT:
            self.units.setdefault(unit, example)
        elif not unit and (is_not_zero := np.fmax(*np.abs(readings)) > 0).any():
            self.without_unit = earliest(self.without_unit, distinct.first_of(is_not_zero))

    def _add_dates(self, distinct: _Distinct, readings: Floats, *, has_short_years: bool) -> None:
        distinct, readings = self._add_readings(self.dates, distinct, readings)
        if distinct.rows:
            self.years.add(np.fmin(*readings), are_short=has_short_years)
            self.not_number = earliest(self.not_number, distinct.example())

    def _add_readings(self, tally: Tally, distinct: _Distinct, readings: Floats) -> tuple[_Distinct, Floats]:
        """Returns the cells that were tallied: those that do read, and are not declared missing."""
        values = np.where(np.isnan(readings[0]), readings[1], readings[0])
        is_word = np.isnan(values)
        self._add_words(distinct, np.flatnonzero(is_word))
        kept = ~np.isnan(without_declared(values, self._declared, dates=tally is self.dates))
        self.blanks += int(distinct.counts[~kept & ~is_word].sum())
        distinct, readings = distinct[kept], readings[:, kept]
        tally.add_readings(readings, distinct.rows, distinct.first_of)
        self.values.add_numbers(values[kept])
        return distinct, readings

    def _add_words(self, distinct: _Distinct, places: Ints) -> None:
        for place in places.tolist():
            self._add_word(distinct.example(place), int(distinct.counts[place]))

    def _add_word(self, example: Example, count: int) -> None:
        word = example.text.lower()
        if word in GAP_WORDS:
            self.gaps += count
            return
        self.not_number, self.not_date = earliest(self.not_number, example), earliest(self.not_date, example)
        if word in BOOLEAN_WORDS:
            self.booleans += count
            self.boolean_words.add(word)
        elif is_too_large(word):
            self.too_large += count
        elif len(self.words) < _WORDS_KEPT:
            self.words.add(example.text)


def _is_free_text(distinct: _Distinct) -> bool:
    """Whether rows drawn from all over the batch are nearly all words, so that reading the rest would tell nothing."""
    if len(distinct.counts) <= _SAMPLED_ROWS:
        return False
    rows = random.Random(0).sample(range(distinct.rows), _SAMPLED_ROWS)
    sample = distinct.texts.take(np.searchsorted(distinct.counts.cumsum(), rows, side="right"))
    return sum(map(_is_word, sample.to_pylist())) >= 0.9 * _SAMPLED_ROWS


def _is_word(text: str) -> bool:
    text = clean(text)
    return not (text.lower() in GAP_WORDS or text.lower() in BOOLEAN_WORDS or parse_number(text) or parse_date(text))


def _may_be_codes(cells: pa.Array, values: Floats) -> bool:
    """Whether some cell starts as 007 or +44 does, or is a whole number with more digits than a float keeps."""
    bounds = offsets(cells)
    starts = bounds[:-1][bounds[1:] - bounds[:-1] > 1]
    if not len(starts):
        return False
    text = np.frombuffer(cells.buffers()[2], np.uint8)
    first = text[starts]
    if (first == ord("+")).any() or (text[starts[first == ord("0")] + 1] - ord("0") < 10).any():
        return True
    is_long = np.abs(values) >= EXACT_INTEGERS
    return bool(is_long.any() and pc.match_substring_regex(cells.filter(is_long), r"^-?\d+$").true_count)
