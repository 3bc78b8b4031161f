"""Which cells of a categorical column are one level. Training, prediction and exports all ask `level_key`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from service.schema import Ints
from service.tables.cells.arrays import clean, factorize, level_of
from service.tables.cells.reading import Reading

# Letter case tells codes apart: mA and MA, mPa and MPa, a0Bc7 and a0bC7. Any other level with a word in it folds.
CASE_BLIND = re.compile(r"(?!(?=.{,4}$|(?=.*\d)\S*$)(?=.*[a-z]).+[A-Z]).*?[^\W\d_]{3}")
# Numbers that a dataset may have stored as floats. 007 and +44 are codes, and a long integer keeps its digits.
STORED_AS_FLOAT = re.compile(r"(?!0\d|-?\d{16,}$)-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LONGEST_NUMBER = 400


def spelling_of(cell: str | float | None, reading: Reading) -> str | None:
    """How a cell is shown as a level. None is a gap."""
    level = level_of(cell)
    if level is None or not isinstance(cell, str):
        return level
    if reading.level_numbers == "by_value" and len(level) < _LONGEST_NUMBER and STORED_AS_FLOAT.fullmatch(level):
        return level_of(float(level))
    # The exponent e0 marks what was sent as a number, and so never had a spelling.
    if reading.level_numbers == "as_written" and "." in cell and not cell.endswith("e0"):
        return clean(cell)
    return level


def level_key(cell: str | float | None, reading: Reading) -> str | None:
    """What all spellings of one level have in common."""
    if reading.fold_levels and isinstance(cell, str):
        cell = " ".join(unicodedata.normalize("NFKC", clean(cell)).split())
        cell = cell.casefold() if CASE_BLIND.match(cell) else cell
    return spelling_of(cell, reading)


def as_levels(spellings: Iterable[str | float | None], reading: Reading) -> list[str | None]:
    """Each cell as it is shown, or None if it is a gap or one of the caller's own values for missing."""
    levels = [spelling_of(cell, reading) for cell in spellings]
    if not reading.missing_values:
        return levels
    declared = {level_of(level_key(value, reading)) for value in reading.missing_values}
    return [None if level_of(level_key(level, reading)) in declared else level for level in levels]


def read_levels(cells: pa.Array, reading: Reading) -> tuple[list[str | None], Ints]:
    """`as_levels` of the distinct cells, and each row's place among them. A level may be listed twice."""
    distinct, places = factorize(cells)
    return [*as_levels(distinct.to_pylist(), reading), None], places


class Vocabulary:
    """Numbers a column's levels as they appear. Each is named by its commonest spelling in the first batch it is in."""

    def __init__(self, reading: Reading, listed: list[str | None] | None = None) -> None:
        """With `listed` levels it is closed: any other gets the code after theirs."""
        self._reading, self._index = reading, LevelIndex(listed, reading) if listed else None
        self.is_closed = bool(listed)
        self.codes: dict[str | None, int] = {level: code for code, level in enumerate(listed or [])}
        self._code_of_key: dict[str | None, int] = {}

    @property
    def levels(self) -> list[str | None]:
        return list(self.codes)

    def encode(self, cells: pa.Array) -> Ints:
        if self._index:
            return self._index.codes(cells)
        levels, places = read_levels(cells, self._reading)
        keys = {level: level_key(level, self._reading) for level in levels if level not in self.codes}
        newcomers = list(keys)
        if len(set(keys.values())) < len(keys):
            rows = dict(zip(levels, np.bincount(places, minlength=len(levels)).tolist(), strict=True))
            newcomers.sort(key=lambda level: -rows[level])
        for level in newcomers:
            if keys[level] not in self._code_of_key:
                self._code_of_key[keys[level]] = self.codes[keys[level] and level] = len(self.codes)
        codes = [self._code_of_key[keys[level]] if level in keys else self.codes[level] for level in levels]
        return np.array(codes, np.int32)[places]


class LevelIndex:
    """Finds cells among known levels. The code after theirs means any other."""

    def __init__(self, known: Sequence[str | None], reading: Reading) -> None:
        self.unknown = len(known)
        self.reading = _loosened(reading, known)
        pairs = zip(known, as_levels(known, reading) if reading.missing_values else known, strict=True)
        self._codes = {level: code for code, (level, kept) in enumerate(pairs) if kept or level is None}
        keys = (level_key(level, self.reading) for level in self._codes)
        self._code_of_key = {
            key: code for key, (level, code) in zip(keys, self._codes.items(), strict=True) if key != level
        }

    def exact_codes(self, cells: list[object]) -> Ints | None:
        """A shortcut past `codes`, if every cell is spelled just as a known level is."""
        try:
            return np.fromiter(map(self._codes.__getitem__, cells), np.intp, len(cells))  # type: ignore[arg-type]
        except (KeyError, TypeError):
            return None

    def codes(self, cells: pa.Array) -> Ints:
        levels, places = read_levels(cells, self.reading)
        return np.array([self._codes[level] if level in self._codes else self._find(level) for level in levels])[places]

    def _find(self, level: str | None) -> int:
        key = level_key(level, self.reading)
        if key is None:
            return self._codes.get(None, self.unknown)
        return self._code_of_key.get(key, self._codes.get(key, self.unknown))


def _loosened(reading: Reading, known: Sequence[str | None]) -> Reading:
    """Trailing zeros count only where they tell known levels apart. Elsewhere 2.5 must still find 2.50."""
    if reading.level_numbers != "as_written":
        return reading
    trimmed = [level_of(level) if level and "." in level else level for level in known]
    return reading if len(set(trimmed)) < len(known) else reading.model_copy(update={"level_numbers": "trimmed"})
