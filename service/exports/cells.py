"""The pipeline's first step: any DataFrame to typed columns, of floats or of levels in one spelling.

Text is only respelled for `float` and `to_datetime`. A spelling that is not known here reaches them, and fails there.
"""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from operator import itemgetter, methodcaller

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

from service.errors import quoted
from service.exports.stock import Step, compose
from service.tables.cells.arrays import BARE_DECIMAL, BLANKS, level_of
from service.tables.cells.dates import full_year
from service.tables.cells.gaps import declared_values
from service.tables.cells.levels import CASE_BLIND, STORED_AS_FLOAT
from service.tables.cells.numbers import BOOLEAN_WORDS, GAP_WORDS, is_currency
from service.tables.cells.reading import LevelNumbers, Reading

_SPACES = " \u00a0\u202f"
_AS_TEXT, _AS_FLOAT = methodcaller("astype", "string"), methodcaller("astype", float)
_DISTINCT = methodcaller("astype", "category")  # Then `map` visits each text once.
_CLEAN = [methodcaller("strip", BLANKS), partial(unicodedata.normalize, "NFC"), methodcaller("replace", "\u00a0", " ")]


def typed_columns(readings: list[Reading], levels: dict[str, list[str | None]]) -> FunctionTransformer:
    names = [reading.name for reading in readings]
    alike = defaultdict(list)  # Thousands of columns are read in only a few ways.
    for reading in readings:
        alike[reading.model_dump_json(exclude={"name"})].append(reading)
    readers = [(_read(group), [reading.name for reading in group]) for group in alike.values()]
    readers += _guards({name: levels[name] for name in names if name in levels})
    parts = [(str(place), FunctionTransformer(step), columns) for place, (step, columns) in enumerate(readers)]
    typed = ColumnTransformer(parts, verbose_feature_names_out=False).set_output(transform="pandas")
    typed.fit(pd.DataFrame("", [0], names, object))

    pick: list[Step] = [methodcaller("rename", columns=step) for step in (str, *_CLEAN)]
    if optional := [reading.name for reading in readings if reading.fill is not None]:
        pick += [methodcaller("align", pd.DataFrame(columns=optional), axis=1), itemgetter(0)]
    return FunctionTransformer(
        compose(*pick, itemgetter(names), methodcaller("reset_index", drop=True), typed.transform)
    )


def level_codes(levels: list[str | None], reading: Reading) -> dict[str, int]:
    """Each level's place in `levels`, under the spelling that `typed_columns` gives it. Gaps may have none: -1."""
    spelled = _spell(reading.fold_levels, reading.level_numbers)(pd.Series([*levels, "", *reading.missing_values]))
    codes = dict(zip(spelled, range(len(levels)), strict=False))
    return codes | dict.fromkeys(spelled[len(levels) :], codes.get("", -1))


def _read(alike: list[Reading]) -> Step:
    """Works on one long Series, since pandas takes seconds to visit thousands of columns."""
    way, names = alike[0], [reading.name for reading in alike]
    if way.type == "categorical":
        steps = [_spell(way.fold_levels, way.level_numbers)]
    else:
        steps = _date_steps(way) if way.type == "date" else _number_steps(way)
    start: list[Step] = [np.ravel] if way.type == "numeric" else [_AS_TEXT, np.ravel]
    as_table: list[Step] = [np.asarray, methodcaller("reshape", -1, len(names)), partial(pd.DataFrame, columns=names)]
    return compose(*start, pd.Series, *steps, *as_table)


def _number_steps(way: Reading) -> list[Step]:
    steps = _gap_steps(way)
    if way.boolean:
        steps += [_replace(f"(?i)^{word}$", str(int(value))) for word, value in BOOLEAN_WORDS.items()]
    if way.unit:
        sign, space = re.escape(way.unit), f"[{_SPACES}]*"
        if is_currency(way.unit):
            steps.append(_replace(rf"^(?:{sign}{space}[-–]|[-–]{space}{sign})$", "0"))
            steps.append(_replace(rf"^([-+(]?){space}{sign}{space}", r"\1"))
        steps.append(_replace(rf"(?<=\d){space}{sign}(?=\)?$)", "e-2" if way.unit == "%" else ""))
        steps.append(_replace(r"^\((\d.*)\)$", r"-\1"))
    # Only whole groups of three are joined, so 1,5 is never 15.
    decimal, other = (",", ".") if way.decimal == "," else (".", ",")
    group = rf"(?:[{_SPACES}'’{other if way.grouped else ''}](\d{{3}}))"
    steps.append(_replace(rf"^([-+]?[1-9]\d{{0,2}}){group}{f'{group}?' * 4}(?=[{decimal}]|e-2$|$)", r"\1\2\3\4\5\6"))
    if way.decimal == ",":  # Here a point may separate thousands, so it must not reach `float`.
        steps += [_replace(r"^[-+]?[1-9]\d{0,2}\.\d{3}$", r"\g<0> (has a thousands separator)"), _replace(",", ".")]
    declared = methodcaller("replace", declared_values(way.missing_values, dates=False), np.nan)
    fill = methodcaller("fillna", np.nan if way.fill is None else way.fill)
    return [*steps, methodcaller("fillna", np.nan), _AS_FLOAT, declared, fill]


def _date_steps(way: Reading) -> list[Step]:
    """Only ISO 8601 is parsed, since pandas otherwise guesses the order of day and month row by row."""
    steps = [_replace(r"^(-?\d+)\.0$", r"\1"), *_gap_steps(way)]  # Gaps make 20240131 a float.
    if way.day_first is not None:
        month_and_day = r"\3-\1" if way.day_first else r"\1-\3"
        years = defaultdict(list, {"": [r"\d{4}"]})  # By the century that goes before them.
        for short in range(100):
            years[f"{full_year(short, way.latest_year) // 100:02}"].append(f"{short:02}")
        for century, spellings in years.items():
            written = rf"^(\d\d?)([-/.])(\d\d?)\2({'|'.join(spellings)})\b"
            steps.append(_replace(written, rf"{century}\g<4>-{month_and_day}"))
    as_days = [methodcaller("sub", datetime(1970, 1, 1, tzinfo=UTC)), methodcaller("div", timedelta(days=1))]
    return [*steps, partial(pd.to_datetime, format="ISO8601", utc=True), *as_days]


@cache
def _spell(fold_levels: bool, level_numbers: LevelNumbers) -> Step:
    """Give each level one spelling, as `level_key` does. A gap is empty text."""
    fold = [partial(unicodedata.normalize, "NFKC"), partial(re.sub, r"\s+", " "), str.strip]
    respell = [*_CLEAN, *fold] if fold_levels else _CLEAN
    steps: list[Step] = [_DISTINCT, *(methodcaller("map", step) for step in respell), _AS_TEXT]
    if fold_levels:
        steps.append(_where(CASE_BLIND.match, methodcaller("map", str.casefold, na_action="ignore")))
    if level_numbers != "as_written":
        number = STORED_AS_FLOAT if level_numbers == "by_value" else BARE_DECIMAL
        without_minus_zero = methodcaller("add", 0.0)
        steps.append(_where(number.fullmatch, _AS_FLOAT, without_minus_zero, _AS_TEXT, _replace(r"\.0$", "")))
    return compose(methodcaller("fillna", ""), *steps, _replace("(?i)^true$", "true"), _replace("(?i)^false$", "false"))


def _guards(levels: dict[str, list[str | None]]) -> Iterator[tuple[Step, list[str]]]:
    """Refuse what `read_csv` leaves of levels such as NA and 007, rather than take it for another level."""
    written = pd.Series(list({level for own in levels.values() for level in own if level}), name="level", dtype=object)
    text = pd.read_csv(io.StringIO(written.to_csv(quoting=csv.QUOTE_ALL)), dtype=str)["level"]
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    is_lost = text.isna() | (numbers.notna() & (numbers.map(level_of) != written.map(level_of)))
    remains = dict(zip(written[is_lost], numbers[is_lost], strict=True))
    for name, own in levels.items():
        if lost := [level for level in own if level in remains]:
            reason = (
                f"Column {quoted(name)} has levels such as {quoted(lost[0])}, which pandas turns "
                "into gaps or numbers. Use read_csv(dtype=str, keep_default_na=False); a gap is then ''."
            )
            find = [methodcaller("astype", object), methodcaller("isin", [remains[level] for level in lost])]
            yield compose(*find, methodcaller("map", {True: reason, False: 0}.get), _AS_FLOAT, itemgetter([])), [name]


def _gap_steps(way: Reading) -> list[Step]:
    gaps = f"(?i:{_any_of(GAP_WORDS)})|{_any_of(way.missing_values)}"
    return [_replace(rf"^[{BLANKS}]+|[{BLANKS}]+\Z", ""), _replace(gaps, np.nan)]


def _where(match: Step, *steps: Step) -> Step:
    """Only the cells that match go through these steps."""
    matches = compose(_DISTINCT, methodcaller("map", match), methodcaller("notna"))
    return methodcaller("mask", matches, compose(methodcaller("where", matches), *steps))


def _replace(pattern: str, replacement: str | float) -> Step:
    """Cells that are not text pass through."""
    return methodcaller("replace", re.compile(pattern, re.ASCII), replacement, regex=True)


def _any_of(words: Iterable[str]) -> str:
    return f"^(?:{'|'.join(map(re.escape, sorted(words)))})$"
