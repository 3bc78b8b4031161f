"""The cells that mean missing: the usual words, and the caller's own values."""

import math
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Flags, Floats
from service.tables.cells.arrays import BLANKS
from service.tables.cells.dates import parse_date
from service.tables.cells.numbers import GAP_WORDS, parse_number

_GAP_WORDS = pa.array(sorted(GAP_WORDS))


def without_gap_words(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The cells trimmed, with null for blanks and gap words; and the gap words that were taken out."""
    cells = pc.utf8_trim(cells, BLANKS)
    is_gap = pc.is_in(pc.ascii_lower(cells), _GAP_WORDS)
    removed = cells.filter(is_gap)
    return pc.if_else(is_gap, None, cells), removed.filter(pc.not_equal(removed, ""))


def is_declared(cells: pa.Array, tokens: tuple[str, ...]) -> Flags:
    return pc.is_in(cells, pa.array(tokens, pa.string())).to_numpy(zero_copy_only=False)


def without_declared(values: Floats, tokens: tuple[str, ...], *, dates: bool = False) -> Floats:
    """Declared numbers and dates match by value, so -200 also covers -200,0."""
    return np.where(np.isin(values, declared_values(tokens, dates)), np.nan, values) if tokens else values


@lru_cache(maxsize=256)
def declared_values(tokens: tuple[str, ...], dates: bool) -> list[float]:
    readings = [parse_date(token) if dates else parse_number(token) for token in tokens]
    return [reading[1] if math.isnan(reading[0]) else reading[0] for reading in readings if reading]
