"""The survey's shortcut: text such as 12.5 and NA, without units or grouping, is cast to floats a batch at a time."""

from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.schema import Floats
from service.tables.cells.arrays import EXACT_INTEGERS, offsets
from service.tables.cells.gaps import without_gap_words
from service.tables.cells.numbers import cast_plain, parse_number
from service.tables.profiling.tally import Example

_SAMPLED_ROWS = 32
_NO_WORDS = pa.array([], pa.string())


def cast_bare(cells: pa.Array, mark: str, *, expects_gap_words: bool) -> tuple[Floats, pa.Array, pa.Array] | None:
    """The values, their text, and the gap words that were taken out of it. None unless all cells are bare."""
    values, gap_words = None if expects_gap_words else cast_plain(cells, mark), _NO_WORDS
    if values is None and cast_plain(without_gap_words(cells[:_SAMPLED_ROWS])[0], mark) is None:
        return None
    if values is None or np.isnan(values).sum() > cells.null_count:  # The cast takes the word NaN for a number.
        cells, gap_words = without_gap_words(cells)
        values = cast_plain(cells, mark)
    return None if values is None or _may_be_codes(cells, values) else (values, cells, gap_words)


def proof_of_mark(mark: str, cells: pa.Array, values: Floats, first_row: int) -> Example | None:
    """An early cell such as 1.5, where the mark cannot separate thousands as it could in 1.500."""
    for row in chain(range(min(len(cells), 5)), np.flatnonzero(np.floor(values) < values)[:50].tolist()):
        number = parse_number(text := cells[row].as_py() or "")
        if number and np.isnan(number.with_point if mark == "," else number.with_comma):
            return Example(first_row + row, text)
    return None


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
