"""Gather, batch by batch, the evidence on what a column holds. `describe` draws the conclusions.

A batch of bare numbers is cast whole. Any other is reduced to its distinct cells, which are sorted into numbers, dates
and words. Cells of one shape, such as `$1,111.11`, are read together.
"""

import random
import re
from collections import Counter

import numpy as np
import pyarrow as pa

from service.schema import Floats, Ints
from service.tables.cells.arrays import characters, clean, level_of, to_text
from service.tables.cells.dates import cast_iso, parse_dates
from service.tables.cells.gaps import is_declared, without_declared
from service.tables.cells.numbers import BOOLEAN_WORDS, GAP_WORDS, in_range, is_too_large, parse_numbers
from service.tables.cells.reading import ColumnType, kind_of
from service.tables.cells.shapes import Alike, group_by_shape
from service.tables.options import CellOptions
from service.tables.profiling.bare_numbers import cast_bare, proof_of_mark
from service.tables.profiling.dates import DateForms
from service.tables.profiling.distinct import DistinctCells, DistinctCount
from service.tables.profiling.tally import Example, Tally, earliest

TEXTS_KEPT = 1_000
_CODE = re.compile(r"0\d+")
_SAMPLED_ROWS = 32


class ColumnSurvey:
    def __init__(self, options: CellOptions, forced: ColumnType | None = None) -> None:
        self.forced = forced  # The type, if the caller chose it.
        self._decimal = options.decimal
        self._declared = tuple(map(clean, options.missing))
        self.fits_floats = True  # Whether float64 holds every cell so far, with nothing of its spelling lost.

        # Each row counts as one of these, or else it is an ordinary word.
        self.rows = 0
        self.blanks = 0  # Empty or declared missing, which is a gap in a column of any type.
        self.gap_words = 0  # Such as NA, which is a gap only among numbers and dates.
        self.numbers, self.dates = Tally(), Tally()
        self.booleans: Counter[str] = Counter()  # By word.
        self.too_large = 0

        self.values, self.texts = DistinctCount(), DistinctCount()  # 1.0 and 1 are one value, and two texts.
        self.spellings: Counter[str] = Counter()  # The rows of each text, for about the first TEXTS_KEPT.
        self.words: set[str] = set()  # The first TEXTS_KEPT ordinary ones.
        self.first_word: Example | None = None  # Booleans and numbers that are too large count as words here.

        # How the numbers and dates are written.
        self.units: dict[str, Example] = {}
        self.without_unit: Example | None = None  # Zero aside, which needs none.
        self.marks: set[str] = set()  # Points and commas in numbers that are not bare.
        self.has_codes = False  # Such as 007.
        self.date_forms = DateForms()

    @property
    def filled(self) -> int:
        return self.rows - self.blanks - self.gap_words

    @property
    def not_number(self) -> Example | None:
        return earliest(self.first_word, self.dates.first)

    def add(self, cells: pa.Array) -> Floats | None:
        """Take in a batch. Returns its values if they can be stored in place of its cells."""
        values = self._try_bare_numbers(cells) if self.forced in (None, "numeric") else None
        if values is None:
            self.fits_floats = False
            self._add_text(to_text(cells))
        self.rows += len(cells)
        return values if self.fits_floats else None

    def _try_bare_numbers(self, cells: pa.Array) -> Floats | None:
        if pa.types.is_floating(cells.type):
            values = cells.to_numpy(zero_copy_only=False)
            return self._add_values(values, cells, gap_words=0) if in_range(values) else None
        if self.words or self.booleans or self.dates.count or self.units:
            return None
        text = characters(cells := to_text(cells))
        mark = self._decimal or ("," if b"," in text else ".")
        if not (cast := cast_bare(cells, mark, expects_gap_words=self.gap_words > 0)):
            return None
        values, cells, removed = cast
        convention = self.numbers.under(mark == ",")
        if not convention.proof and mark.encode() in (characters(cells) if len(removed) else text):
            convention.proof = proof_of_mark(mark, cells, values, self.rows)
            if not convention.proof:
                return None
        gap_words = len(removed) and int((~is_declared(removed, self._declared)).sum())
        # A job may yet ask for levels, and those must be spelled as they will be in predictions.
        self.fits_floats &= not gap_words and not self.numbers.other.proof
        return self._add_values(values, cells, gap_words)

    def _add_values(self, values: Floats, cells: pa.Array, gap_words: int) -> Floats:
        kept = without_declared(values, self._declared)
        present = kept[~np.isnan(kept)]
        self.gap_words += gap_words
        self.blanks += len(values) - len(present) - gap_words
        self.numbers.add_certain(present)
        self.values.add_numbers(present)
        if not self.without_unit and present.any():
            row = int((np.abs(kept) > 0).argmax())
            self.without_unit = Example(self.rows + row, level_of(cells[row].as_py()) or "")
            self.numbers.first = self.numbers.first or self.without_unit
        return values

    def _add_text(self, cells: pa.Array) -> None:
        distinct = DistinctCells.of(cells, self.rows)
        distinct = distinct[~is_declared(distinct.texts, ("", *self._declared))]
        self.blanks += len(cells) - distinct.rows
        if not distinct.rows:
            return
        if len(self.spellings) < TEXTS_KEPT:
            for text, count in zip(distinct.texts[:TEXTS_KEPT].to_pylist(), distinct.counts, strict=False):
                self.spellings[text] += int(count)
        is_free_text = _is_free_text(distinct)
        may_be_iso = not (is_free_text or self.words or self.forced == "categorical")
        if may_be_iso and (days := cast_iso(distinct.texts)) is not None:
            self._add_dates(distinct, np.array([days, days]), None)
            return
        self.texts.add_texts(texts := distinct.texts.to_pylist())
        if is_free_text:
            self.words.update(texts[: max(TEXTS_KEPT - len(self.words), 0)])
            self.first_word = self.first_word or distinct.example(texts.index(next(filter(_is_word, texts))))
        else:
            self._add_by_shape(distinct)

    def _add_by_shape(self, distinct: DistinctCells) -> None:
        for alike in group_by_shape(distinct.texts):
            if self.forced != "date" and (numbers := parse_numbers(alike)):
                self._add_numbers(distinct[alike.places], *numbers)
            elif (days := parse_dates(alike)) is not None:
                self._add_dates(distinct[alike.places], days, alike)
            else:
                self._add_words(distinct, alike.places)

    def _add_numbers(self, distinct: DistinctCells, readings: Floats, unit: str | None) -> None:
        distinct, readings = self._tally(self.numbers, distinct, readings)
        if distinct.rows:
            example = distinct.example(0)  # One tells for all, since they have one shape.
            self.has_codes |= bool(_CODE.fullmatch(example.text))
            self.marks.update(mark for mark in ".," if mark in example.text)
            if not unit:
                self.without_unit = earliest(self.without_unit, distinct.first_of(np.fmax(*np.abs(readings)) > 0))
            elif len(self.units) < TEXTS_KEPT:
                self.units.setdefault(unit, example)

    def _add_dates(self, distinct: DistinctCells, readings: Floats, alike: Alike | None) -> None:
        distinct, readings = self._tally(self.dates, distinct, readings)
        if distinct.rows:
            self.date_forms.add(np.fmin(*readings), alike)

    def _tally(self, tally: Tally, distinct: DistinctCells, readings: Floats) -> tuple[DistinctCells, Floats]:
        """`readings` is as a `Tally` takes it. Returns the cells that do read, and are not declared missing."""
        values = np.where(np.isnan(readings[0]), readings[1], readings[0])
        is_word = np.isnan(values)
        self._add_words(distinct, np.flatnonzero(is_word))
        kept = ~np.isnan(without_declared(values, self._declared, dates=tally is self.dates))
        self.blanks += int(distinct.counts[~kept & ~is_word].sum())
        tally.first = earliest(tally.first, distinct.first_of(kept))
        distinct, readings = distinct[kept], readings[:, kept]
        tally.add_readings(readings, distinct.rows, distinct.first_of)
        self.values.add_numbers(values[kept])
        return distinct, readings

    def _add_words(self, distinct: DistinctCells, places: Ints) -> None:
        for place in places.tolist():
            example, rows = distinct.example(place), int(distinct.counts[place])
            word = example.text.lower()
            if word in GAP_WORDS:
                self.gap_words += rows
                continue
            self.first_word = earliest(self.first_word, example)
            if word in BOOLEAN_WORDS:
                self.booleans[word] += rows
            elif is_too_large(word):
                self.too_large += rows
            elif len(self.words) < TEXTS_KEPT:
                self.words.add(example.text)


def _is_free_text(distinct: DistinctCells) -> bool:
    """Whether rows drawn from all over the batch are nearly all words, so that reading the rest would tell nothing."""
    if len(distinct.counts) <= _SAMPLED_ROWS:
        return False
    rows = random.Random(0).sample(range(distinct.rows), _SAMPLED_ROWS)
    sample = distinct.texts.take(np.searchsorted(distinct.counts.cumsum(), rows, side="right"))
    return sum(map(_is_word, sample.to_pylist())) >= 0.9 * _SAMPLED_ROWS


def _is_word(text: str) -> bool:
    return kind_of(text := clean(text)) == "word" and text.lower() not in BOOLEAN_WORDS
