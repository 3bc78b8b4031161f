"""A table's cells in SQL, as numbers or as levels, whatever type the database gives them."""

import re

import numpy as np

from service.exports.document import ExportedLevels
from service.exports.sql.dialects import ASCII_LOWER, Dialect, identifier, number
from service.model.model import Model
from service.tables.cells.arrays import BLANKS
from service.tables.cells.gaps import declared_values
from service.tables.cells.levels import CASE_BLIND, STORED_AS_FLOAT
from service.tables.cells.numbers import BOOLEAN_WORDS
from service.tables.cells.reading import Reading

ROW = "t"  # Columns are named through it, since SQLite takes a bare quoted name that it lacks for text.
_TRUTHS = {"true": "1", "false": "0"}


def cell(name: str) -> str:
    return f"{ROW}.{identifier(name)}"


def _as_text(dialect: Dialect, name: str) -> str:
    """Empty for a gap."""
    blanks = " || ".join(f"{dialect.character}({ord(blank)})" for blank in BLANKS if blank != "\0")
    trimmed = f"trim(COALESCE(CAST({cell(name)} AS TEXT), ''), {blanks})"
    return f"replace({trimmed}, {dialect.character}(160), ' ')"  # A no-break space is a space.


def value(dialect: Dialect, reading: Reading, gap: float | None, *, may_be_boolean: bool = False) -> str:
    """A number, or a date in days. A gap is the column's `fill`, or else `gap`."""
    own, is_date = cell(reading.name), reading.type == "date"
    text = f"lower(trim(CAST({own} AS TEXT)))"
    if is_date:
        read = f"{dialect.as_seconds(own)} / 86400e0"
    elif reading.boolean or may_be_boolean:  # PostgreSQL casts a boolean to text, but not to a float.
        read = f"COALESCE({dialect.look_up(text, BOOLEAN_WORDS)}, {dialect.as_number(text)})"
    else:
        read = dialect.as_number(own)

    words = dict.fromkeys(["", "nan", *(word.translate(ASCII_LOWER) for word in reading.missing_values)])
    gap_tests = [f"{own} IS NULL OR {text} IN ({', '.join(map(dialect.text, words))})"]
    if declared := declared_values(reading.missing_values, dates=is_date):
        gap_tests.append(f"{read} IN ({', '.join(map(number, declared))})")
    gap = gap if reading.fill is None else reading.fill
    cases = " ".join(f"WHEN {test} THEN {'NULL' if gap is None else number(gap)}" for test in gap_tests)
    return f"CASE {cases} ELSE {read} END"


def column_value(dialect: Dialect, model: Model, column: int, gap: float | None) -> str:
    return value(dialect, model.columns[column], gap, may_be_boolean=model.ranges[:, column].tolist() == [0, 1])


def by_level(dialect: Dialect, column: ExportedLevels) -> str:
    """What a row's level adds. It is sought as it is written, then without trailing zeros, then in lower case."""
    effects = column.effects | dict.fromkeys(["", *column.missing_values], column.missing_effect)
    if column.effects.keys() <= _TRUTHS.keys():  # SQLite stores booleans as 1 and 0.
        effects = {_TRUTHS[level]: effect for level, effect in column.effects.items()} | effects
    written: dict[str, float] = {}
    trimmed: dict[str, float] = {}
    lowered: dict[str, float] = {}
    for level, effect in effects.items():
        if level in _TRUTHS or (column.fold_levels and CASE_BLIND.match(level)):
            lowered |= dict.fromkeys(_lower_cases(level), effect)
            continue
        written[level] = effect
        if column.level_numbers != "as_written" and STORED_AS_FLOAT.fullmatch(level):
            trimmed |= dict.fromkeys(_number_spellings(level), effect)

    text = _as_text(dialect, column.name)
    without_zeros = (
        f"CASE WHEN {text} LIKE '%.%0' AND {text} NOT LIKE '%e%' THEN rtrim(rtrim({text}, '0'), '.') ELSE {text} END"
    )
    tables = {text: written, without_zeros: trimmed, f"lower(replace({text}, '  ', ' '))": lowered}
    tries = [dialect.look_up(key, table) for key, table in tables.items() if table]
    return f"COALESCE({', '.join(tries)}, {number(column.unseen_effect)})"


def _lower_cases(level: str) -> list[str]:
    """What `lower` makes of the level's usual spellings. In some databases it knows only ASCII."""
    spellings = (level, level.lower(), level.upper(), level.title(), level.capitalize())
    lowered = [*(text.lower() for text in spellings), *(text.translate(ASCII_LOWER) for text in spellings)]
    return [spaced for text in lowered for spaced in (text.replace("  ", " "), " ".join(text.split()))]


def _number_spellings(level: str) -> list[str]:
    """How the databases write this number as text, once trailing zeros are gone."""
    amount = float(level)
    if amount == 0:
        return [level, "-0"]
    if repr(amount) != level:  # It is whole, and may have more digits than a float.
        return [level]
    of_sqlite = re.sub(r"^(-?\d)e", r"\1.0e", f"{amount:.15g}")
    return [level, np.format_float_positional(amount, trim="-"), of_sqlite]
