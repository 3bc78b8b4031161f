"""Distinct cells: those of one batch, and a count of a whole column's in bounded memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Flags, Floats, Ints
from service.tables.cells.arrays import BLANKS, clean, factorize
from service.tables.profiling.tally import Example

EXACT_UP_TO = 2**16
_ROUGHLY_EXACT_UP_TO = 2**11


@dataclass
class DistinctCells:
    """In order of appearance, with how often each occurs and where it first does."""

    texts: pa.Array
    counts: Ints
    first_rows: Ints

    @classmethod
    def of(cls, cells: pa.Array, first_row: int) -> "DistinctCells":
        texts, places = factorize(cells)
        first_rows = np.empty(len(texts) + 1, np.int64)
        first_rows[places[::-1]] = np.arange(first_row, first_row + len(places))[::-1]  # The last write wins.
        counts = np.bincount(places, minlength=len(first_rows))
        return cls(pc.utf8_trim(texts, BLANKS), counts[:-1], first_rows[:-1])

    def __getitem__(self, places: Ints | Flags) -> "DistinctCells":
        places = np.flatnonzero(places) if places.dtype == bool else places
        if len(places) == len(self.counts):
            return self
        return DistinctCells(self.texts.take(places), self.counts[places], self.first_rows[places])

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def example(self, place: int) -> Example:
        return Example(int(self.first_rows[place]), clean(self.texts[place].as_py()))

    def first_of(self, flags: Flags) -> Example | None:
        return self.example(int(flags.argmax())) if flags.any() else None


class DistinctCount:
    """Keeps the smallest hashes: exact up to 65,536 values, and within about 1% beyond."""

    def __init__(self) -> None:
        self._smallest = np.empty(0, np.uint64)
        self._kept = EXACT_UP_TO

    def make_rough(self) -> None:
        """Use a thirtieth of the memory from now on: exact up to 2,048 values, and within about 5% beyond."""
        self._kept = _ROUGHLY_EXACT_UP_TO
        self._smallest = self._smallest[: self._kept].copy()

    def add_numbers(self, values: Floats) -> None:
        self._add((values + 0.0).view(np.uint64))  # Adding 0 turns -0 into 0.

    def add_texts(self, texts: list[str]) -> None:
        self._add(np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64))

    def _add(self, bits: np.ndarray) -> None:
        hashes = bits ^ (bits >> 32)
        hashes *= 0x9E3779B97F4A7C15
        hashes ^= hashes >> 29
        hashes *= 0xBF58476D1CE4E5B9
        if len(self._smallest) == self._kept:
            hashes = hashes[hashes < self._smallest[-1]]
        if len(hashes):
            merged = np.concatenate([self._smallest, hashes])
            merged.sort()
            self._smallest = merged[np.concatenate([[True], merged[1:] != merged[:-1]])][: self._kept].copy()

    def total(self) -> int:
        if len(self._smallest) < self._kept:
            return len(self._smallest)
        return round((self._kept - 1) * 2**64 / int(self._smallest[-1]))
