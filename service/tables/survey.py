"""Gather, batch by batch, the evidence on what a column holds."""

import math
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats
from service.tables.cells import BLANKS, EXACT_INTEGERS, clean, factorize, level_of, to_text
from service.tables.dates import cast_iso, parse_date
from service.tables.distinct import DistinctCount
from service.tables.numbers import (
    BOOLEAN_WORDS,
    GAP_WORDS,
    cast_plain,
    characters,
    in_range,
    offsets,
    parse_number,
)
from service.tables.options import CellOptions
from service.tables.reading import ColumnType, without_declared

_CODE = re.compile(r"0\d+")
_GAP_WORDS = pa.array(sorted(GAP_WORDS))
_WORDS_THAT_SETTLE_TEXT = 1_000


class Example(NamedTuple):
    row: int
    text: str


class Tally:
    """Cells that read as one kind of value, under either of two conventions."""

    def __init__(self) -> None:
        self.count = 0
        self.only: list[Example | None] = [None, None]  # The first cell that needs each convention.
        self.ambiguous: Example | None = None
        self.low, self.high = [math.inf, math.inf], [-math.inf, -math.inf]
        self.whole = [True, True]

    def note(self, first: float, second: float, example: Example) -> None:
        if math.isnan(first) or math.isnan(second):
            side = math.isnan(first)
            self.only[side] = self.only[side] or example
        elif first != second:
            self.ambiguous = self.ambiguous or example

    def widen(self, values: Floats, sides: tuple[int, ...] = (0, 1)) -> None:
        if not len(values):
            return
        low, high = float(values.min()), float(values.max())
        whole = any(self.whole) and low.is_integer() and bool((np.floor(values) == values).all())
        for side in sides:
            self.low[side], self.high[side] = min(self.low[side], low), max(self.high[side], high)
            self.whole[side] &= whole


class ColumnSurvey:
    def __init__(self, options: CellOptions, forced: ColumnType | None = None) -> None:
        self.forced = forced
        self._decimal = options.decimal
        self._declared = tuple(map(clean, options.missing))
        self.rows = 0
        self.plain = True  # Whether float64 has held every cell without loss.
        self.blanks = 0  # Missing in a column of any type.
        self.gaps = 0  # Missing only among numbers and dates.
        self.numbers, self.dates = Tally(), Tally()
        self.booleans = 0
        self.boolean_words: set[str] = set()
        self.words: set[str] = set()  # The first of the cells that are none of these.
        self.values, self.levels = DistinctCount(), DistinctCount()
        self.units: dict[str, Example] = {}
        self.has_codes = False
        self.marks: set[str] = set()  # Points and commas in numbers that are not bare.
        self.not_number: Example | None = None
        self.not_date: Example | None = None

    @property
    def filled(self) -> int:
        return self.rows - self.blanks - self.gaps

    def add(self, cells: pa.Array) -> Floats | None:
        """Take in a batch. Returns its values if they are bare numbers."""
        values = self._as_bare_numbers(cells) if self.forced in (None, "numeric") else None
        if values is None:
            self.plain = False
            self._add_text(to_text(cells))
        self.rows += len(cells)
        return values

    def _as_bare_numbers(self, cells: pa.Array) -> Floats | None:
        gap_words: list[str] = []
        if pa.types.is_floating(cells.type):
            values = cells.to_numpy(zero_copy_only=False)
            values = values if in_range(values) else None
        elif self.words or self.dates.count or self.booleans:
            return None
        else:
            cells = to_text(cells)
            values = None if self.gaps else self._cast(cells)
            if values is None:
                cells = pc.utf8_trim(cells, BLANKS)
                is_gap = pc.is_in(pc.ascii_lower(cells), _GAP_WORDS)
                gap_words = [word for word in cells.filter(is_gap).to_pylist() if word]
                values = self._cast(pc.if_else(is_gap, None, cells))
        if values is not None:
            present = without_declared(values, self._declared)
            present = present[~np.isnan(present)]
            gap_words = [word for word in gap_words if word not in self._declared]
            self.gaps += len(gap_words)
            self.blanks += len(values) - len(present) - len(gap_words)
            self.numbers.count += len(present)
            self.numbers.widen(present)
            self.values.add_numbers(present)
        return values

    def _cast(self, cells: pa.Array) -> Floats | None:
        """Bare numbers whose spelling holds nothing that their values lose."""
        text = characters(cells)
        mark = self._decimal or ("," if b"," in text else ".")
        values = cast_plain(cells, mark)
        if values is None:
            return None
        if mark.encode() not in text:
            return None if _has_codes(cells, text) or (np.abs(values) >= EXACT_INTEGERS).any() else values
        side = mark == ","
        for row in range(min(len(cells), 50)):
            if self.numbers.only[side]:
                break
            if (cell := cells[row].as_py()) and (number := parse_number(cell)):
                self.numbers.note(number.with_point, number.with_comma, Example(self.rows + row, cell))
        return values if self.numbers.only[side] else None

    def _add_text(self, cells: pa.Array) -> None:
        distinct, places = factorize(pc.utf8_trim(cells, BLANKS))
        counts = np.bincount(places, minlength=len(distinct) + 1)
        self.blanks += int(counts[-1])
        may_be_iso = len(distinct) and not (self._declared or self.words or self.forced == "categorical")
        if may_be_iso and (days := cast_iso(distinct)) is not None:
            self.not_number = self.not_number or Example(self.rows + int(np.argmax(places == 0)), distinct[0].as_py())
            self.dates.count += int(counts[:-1].sum())
            self.dates.widen(days)
            self.values.add_numbers(days)
            return
        first_rows = np.empty(len(counts), np.int64)
        first_rows[places[::-1]] = np.arange(self.rows + len(places) - 1, self.rows - 1, -1)
        self._classify(distinct.to_pylist(), counts.tolist(), first_rows.tolist())

    def _classify(self, texts: list[str], counts: list[int], rows: list[int]) -> None:
        found: dict[Tally, list[tuple[float, float, int]]] = {self.numbers: [], self.dates: []}
        levels: list[str] = []
        for place, (text, count, row) in enumerate(zip(texts, counts, rows, strict=False)):
            if len(self.words) >= _WORDS_THAT_SETTLE_TEXT and self._mostly_words(row, found):
                levels += filter(None, texts[place:])
                self.blanks += sum(n for cell, n in zip(texts[place:], counts[place:], strict=False) if not cell)
                break
            text = clean(text)
            example = Example(row, text)
            if not text or text in self._declared:
                self.blanks += count
                continue
            levels.append(level_of(text) or text)
            if text.lower() in GAP_WORDS:
                self.gaps += count
            elif self.forced != "date" and (number := parse_number(text)):
                self._note_spelling(example, number.unit)
                self.numbers.note(number.with_point, number.with_comma, example)
                found[self.numbers].append((number.with_point, number.with_comma, count))
            elif days := parse_date(text):
                self.not_number = self.not_number or example
                self.dates.note(*days, example)
                found[self.dates].append((*days, count))
            else:
                self._note_word(example, count)
        self.levels.add_texts(levels)
        for tally, readings in found.items():
            self._add_readings(tally, np.array(readings).reshape(-1, 3))

    def _mostly_words(self, row: int, found: dict[Tally, list[tuple[float, float, int]]]) -> bool:
        return sum(tally.count + len(readings) for tally, readings in found.items()) < row / 4

    def _note_spelling(self, example: Example, unit: str | None) -> None:
        self.not_date = self.not_date or example
        if unit and len(self.units) < 3:
            self.units.setdefault(unit, example)
        self.has_codes |= bool(_CODE.fullmatch(example.text))
        self.marks.update(mark for mark in ".," if mark in example.text)

    def _note_word(self, example: Example, count: int) -> None:
        self.not_number, self.not_date = self.not_number or example, self.not_date or example
        if example.text.lower() in BOOLEAN_WORDS:
            self.booleans += count
            self.boolean_words.add(example.text.lower())
        elif len(self.words) < _WORDS_THAT_SETTLE_TEXT:
            self.words.add(example.text)

    def _add_readings(self, tally: Tally, readings: Floats) -> None:
        """`readings` has a row for each distinct cell: its two values, and how often it occurs."""
        either = np.where(np.isnan(readings[:, 0]), readings[:, 1], readings[:, 0])
        present = ~np.isnan(without_declared(either, self._declared if tally is self.numbers else ()))
        self.blanks += int(readings[~present, 2].sum())
        tally.count += int(readings[present, 2].sum())
        self.values.add_numbers(either[present])
        for side in (0, 1):
            values = readings[present, side]
            tally.widen(values[~np.isnan(values)], (side,))


def _has_codes(cells: pa.Array, text: bytes) -> bool:
    """Whether some whole number starts with a zero."""
    bounds = offsets(cells)
    starts = bounds[:-1][np.diff(bounds) > 1] - bounds[0]
    return bool((np.frombuffer(text, np.uint8)[starts] == ord("0")).any())
