"""Count distinct values in bounded memory."""

import numpy as np

from service.schema import Floats

EXACT_UP_TO = 2**16
_ROUGHLY_EXACT_UP_TO = 2**11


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
