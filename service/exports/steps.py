"""The service's rules for reading cells, restated as steps that any scikit-learn can unpickle.

A pickle holds functions by name, so every step is a function of pandas, NumPy or the standard library.
A spelling that these steps do not know reaches `float` or `to_datetime` as it is, and fails there.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from service.exports.document import ExportedLevels, ExportedNumbers
from service.tables.cells.arrays import BLANKS
from service.tables.cells.dates import full_year
from service.tables.cells.levels import CASE_BLIND, STORED_AS_FLOAT
from service.tables.cells.numbers import BOOLEAN_WORDS, GAP_WORDS, is_currency

Step = Callable[[Any], Any]

GAP_LEVEL = ""

_INTEGER = r"-?(?:0|[1-9]\d*)"
_SPACES = " \u00a0\u202f"
_AS_TEXT = methodcaller("astype", "string")
_AS_FLOAT = methodcaller("astype", float)
# What `clean` does to one text.
_CLEAN: list[Step] = [
    methodcaller("strip", BLANKS),
    partial(unicodedata.normalize, "NFC"),
    methodcaller("replace", "\u00a0", " "),
]


def chain(*steps: Step) -> Pipeline:
    """Steps give what they give, whatever output the caller has configured scikit-learn for."""
    return make_pipeline(*map(FunctionTransformer, steps)).set_output(transform="default")


def select_columns(names: list[str], optional: list[str]) -> list[Step]:
    """The service cleans a table's names, and pandas does not."""
    steps: list[Step] = [methodcaller("rename", columns=step) for step in (str, *_CLEAN)]
    if optional:
        steps += [methodcaller("align", pd.DataFrame(columns=optional), axis=1), itemgetter(0)]
    return [*steps, itemgetter(names)]


def read_numbers(way: ExportedNumbers, width: int) -> list[Step]:
    """For `width` columns that are all read as `way` is."""
    steps = _read_gaps(way)
    if way.boolean:
        for value in (0, 1):
            words = (word for word, meaning in BOOLEAN_WORDS.items() if meaning == value)
            steps.append(_replace(f"(?i){_any_of(words)}", str(value)))
    steps += [*_read_unit(way.unit), _ungroup(way)]
    if way.decimal == ",":
        # Here a point may separate thousands, so it must not reach `float`.
        steps.append(_replace(r"^[-+]?[1-9]\d{0,2}\.\d{3}$", r"\g<0> (has a thousands separator)"))
        steps.append(_replace(",", "."))
    steps += [methodcaller("fillna", np.nan), _AS_FLOAT]
    if way.missing_numbers:
        steps.append(methodcaller("replace", way.missing_numbers, np.nan))
    if way.fill is not None:
        steps.append(methodcaller("fillna", way.fill))
    return _on_all_cells(steps, width)


def read_dates(way: ExportedNumbers, width: int) -> list[Step]:
    """Only ISO 8601 is parsed, since pandas otherwise guesses the order of day and month row by row."""
    steps = [_replace(r"^(-?\d+)\.0$", r"\1"), *_read_gaps(way)]  # Gaps make 20240131 a float.
    if way.day_first is not None:
        day_and_month = r"^(\d\d?)([-/.])(\d\d?)\2"
        month_and_day = r"\3-\1" if way.day_first else r"\1-\3"
        years = defaultdict(list, {"": [r"\d{4}"]})
        for short in range(100):
            years[f"{full_year(short, way.latest_year) // 100:02}"].append(f"{short:02}")
        for century, spellings in years.items():
            year = "|".join(spellings)
            steps.append(_replace(rf"{day_and_month}({year})\b", rf"{century}\g<4>-{month_and_day}"))
    steps += [
        partial(pd.to_datetime, format="ISO8601", utc=True),
        methodcaller("sub", datetime(1970, 1, 1, tzinfo=UTC)),
        methodcaller("div", timedelta(days=1)),
    ]
    return [_AS_TEXT, *_on_all_cells(steps, width)]


def read_levels(way: ExportedLevels, width: int) -> list[Step]:
    """Give each level one spelling, as `level_key` does."""
    steps: list[Step] = [methodcaller("fillna", GAP_LEVEL), *(methodcaller("map", step) for step in _CLEAN)]
    if way.fold_levels:
        respell = (partial(unicodedata.normalize, "NFKC"), str.split, " ".join)
        is_case_blind = chain(methodcaller("map", CASE_BLIND.match), methodcaller("notna")).transform
        steps += [methodcaller("map", step) for step in respell]
        steps.append(methodcaller("mask", is_case_blind, methodcaller("map", str.casefold)))
    if way.level_numbers != "as_written":
        # Only these numbers change by more than trailing zeros on their way through a float, which is slow.
        unusual = rf"^(?=-?0\.0000|.{{17}}|.*e0$){_INTEGER}\.\d+(?:e0)?$"
        if way.level_numbers == "by_value":
            unusual += rf"|^(?!{_INTEGER}(?:\.\d+)?$){STORED_AS_FLOAT.pattern}$|^-0$"
        through_float = chain(itemgetter(0), float, repr).transform
        steps += [
            attrgetter("str"),
            methodcaller("replace", re.compile(unusual, re.ASCII), through_float, regex=True),
            _replace(r"^-0\.0+$", "0"),
            _replace(rf"^({_INTEGER})(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2"),
        ]
    steps += [_replace("(?i)^true$", "true"), _replace("(?i)^false$", "false")]
    return [_AS_TEXT, *_on_all_cells(steps, width)]


def refuse(cells: list[Any], reason: str) -> list[Step]:
    """Raise a ValueError that quotes `reason` on any of these cells. Otherwise give zeros."""
    return [
        methodcaller("astype", object),
        methodcaller("isin", cells),
        methodcaller("map", {True: reason, False: 0}.get),
        _AS_FLOAT,
    ]


def _on_all_cells(steps: list[Step], width: int) -> list[Step]:
    """Work on one long Series, since pandas takes seconds to visit thousands of columns."""
    return [np.ravel, pd.Series, *steps, np.asarray, methodcaller("reshape", -1, width)]


def _read_gaps(way: ExportedNumbers) -> list[Step]:
    return [
        _replace(rf"^[{BLANKS}]+|[{BLANKS}]+\Z", ""),
        _replace(f"(?i:{_any_of(GAP_WORDS)})|{_any_of(way.missing_values)}", np.nan),
    ]


def _read_unit(unit: str | None) -> list[Step]:
    if unit is None:
        return []
    sign, space = re.escape(unit), f"[{_SPACES}]*"
    if unit == "%":
        steps = [_replace(rf"(?<=\d){space}%(?=\)?$)", "e-2")]
    elif is_currency(unit):
        steps = [
            _replace(rf"^(?:{sign}{space}[-–]|[-–]{space}{sign})$", "0"),
            _replace(rf"^([-+(]?){space}{sign}{space}|{space}{sign}(?=\)?$)", r"\1"),
        ]
    else:
        steps = [_replace(rf"(?<=\d){space}{sign}(?=\)?$)", "")]
    return [*steps, _replace(r"^\((\d.*)\)$", r"-\1")]


def _ungroup(way: ExportedNumbers) -> Step:
    """Only whole groups of three are joined, so 1,5 is never 15."""
    decimal, other = (",", ".") if way.decimal == "," else (".", ",")
    mark = f"[{_SPACES}'’{other if way.grouped else ''}]"
    group = rf"(?:{mark}(\d{{3}}))"
    return _replace(rf"^([-+]?[1-9]\d{{0,2}}){group}{f'{group}?' * 4}(?=[{decimal}]|e-2$|$)", r"\1\2\3\4\5\6")


def _replace(pattern: str, replacement: str | float) -> Step:
    """Cells that are not text pass through."""
    return methodcaller("replace", re.compile(pattern, re.ASCII), replacement, regex=True)


def _any_of(words: Iterable[str]) -> str:
    return f"^(?:{'|'.join(map(re.escape, sorted(words)))})$"
