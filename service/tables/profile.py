"""Decide each column's type from the survey of all its cells."""

from collections import Counter
from collections.abc import Sequence

from service.errors import quoted
from service.schema import Notice, Schema
from service.tables.cells import clean, level_of
from service.tables.names import loose
from service.tables.numbers import BOOLEAN_WORDS
from service.tables.options import CellOptions, Decimal, ReadOptions
from service.tables.reading import (
    MEND_CELL,
    SETTLE_DAY_FIRST,
    SETTLE_DECIMAL,
    ColumnType,
    Reading,
    cell_fault,
)
from service.tables.survey import ColumnSurvey, Example, Tally

_KEEP_AS_TEXT = "To use its values as levels, set its entry in `types` to 'categorical'."


class Column(Reading):
    """A column of a dataset, and how it is read."""

    position: int
    """Its place in the table as sent, counted from 0."""
    missing: int
    """Cells without a value."""
    distinct: int
    """Different values, gaps aside. Above 65,536 it is an estimate, within about 1%."""
    min: float | None = None
    """The smallest number, or the earliest date in days."""
    max: float | None = None
    """The largest number, or the latest date in days."""
    whole: bool = False
    """Whether every value is a whole number."""
    unnamed: bool = False
    """Whether the header left this column's name empty."""
    problem: str | None = None
    """Why a job that uses this column would be refused, and what settles it."""


class Profile(Schema):
    """What a table holds."""

    rows: int
    """Data rows."""
    columns: list[Column]
    """The columns, in the table's order."""
    read: ReadOptions
    """The options that were given or worked out. Sent back, they read the table the same way."""
    warnings: list[Notice]
    """Guesses and oddities worth a look."""


def shared_conventions(surveys: Sequence[ColumnSurvey], options: ReadOptions) -> ReadOptions:
    """Fill in the conventions that the table's columns show and agree on."""
    marks = _shown([survey.numbers for survey in surveys if _infer_type(survey) == "numeric"])
    orders = _shown([survey.dates for survey in surveys if _infer_type(survey) == "date"])
    shown: dict[str, object] = {}
    if options.decimal is None and len(marks) == 1:
        shown["decimal"] = "," if marks == {1} else "."
    if options.day_first is None and len(orders) == 1:
        shown["day_first"] = orders == {1}
    return options.model_copy(update=shown)


def _shown(tallies: list[Tally]) -> set[int]:
    return {side for tally in tallies for side in (0, 1) if tally.only[side]}


def describe(name: str, position: int, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> Column:
    """`given` binds every column; `shared` settles only those that show nothing themselves."""
    kind = survey.forced or _infer_type(survey)
    common: dict = {
        "name": name,
        "position": position,
        "type": kind,
        "missing_values": tuple(map(clean, given.missing)),
    }
    if kind == "categorical":
        distinct = max(survey.levels.total(), survey.values.total())
        return Column(**common, missing=survey.blanks, distinct=min(distinct, survey.rows - survey.blanks))
    tally = survey.dates if kind == "date" else survey.numbers
    spelling = _date_spelling(survey, given, shared) if kind == "date" else _number_spelling(survey, given, shared)
    side = bool(spelling.get("day_first") or spelling.get("decimal") == ",")
    truths = [BOOLEAN_WORDS[word] for word in survey.boolean_words]
    low, high = min([tally.low[side], *truths]), max([tally.high[side], *truths])
    fault = spelling.pop("fault")
    return Column(
        **common,
        **spelling,
        missing=survey.blanks + survey.gaps,
        distinct=min(max(survey.values.total(), len(set(truths))), survey.filled),
        min=low if low <= high else None,
        max=high if low <= high else None,
        whole=tally.whole[side],
        problem=fault and cell_fault(name, *fault[0], fault[1]),
    )


def _infer_type(survey: ColumnSurvey) -> ColumnType:
    if _is_boolean(survey) or not survey.filled:
        return "numeric"
    if survey.has_codes and all(survey.numbers.whole):
        return "categorical"
    # Several words after numbers, as in "2 door" and "4 wheel", are labels rather than units.
    if _dominates(survey.numbers, survey) and sum(unit.isalpha() for unit in survey.units) < 2:
        return "numeric"
    return "date" if _dominates(survey.dates, survey) else "categorical"


def _dominates(tally: Tally, survey: ColumnSurvey) -> bool:
    """Whether the other cells look like slips rather than like levels."""
    share = tally.count / survey.filled
    strays = len(survey.words) + len(survey.boolean_words)
    return share >= 0.9 or (share > 0.5 and 4 * strays <= survey.values.total())


def _is_boolean(survey: ColumnSurvey) -> bool:
    numbers = survey.numbers
    if survey.booleans + numbers.count < survey.filled:
        return False
    if numbers.count and not (numbers.whole[0] and numbers.low[0] >= 0 and numbers.high[0] <= 1):
        return False
    words = survey.boolean_words
    # A lone F or N is more likely female or north.
    return not words or len({BOOLEAN_WORDS[word] for word in words}) == 2 or max(map(len, words)) > 1


def _number_spelling(survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> dict:
    tally = survey.numbers
    # 1.234 has a decimal point unless the file is of a kind that often has decimal commas.
    usual: Decimal | None = None
    if shared.delimiter != ";" and not (tally.ambiguous and "," in tally.ambiguous.text):
        usual = "."
    mark = given.decimal or _own(tally, (".", ",")) or shared.decimal or (usual if tally.ambiguous else ".")
    boolean = _is_boolean(survey)
    units = list(survey.units.items())
    fault = _convention_fault(tally, None if mark is None else mark == ",", SETTLE_DECIMAL)
    if survey.not_number and not boolean:
        fault = survey.not_number, f"is not a finite number. {MEND_CELL} {_KEEP_AS_TEXT}"
    elif len(units) > 1:
        fault = (
            units[1][1],
            f"is not in {quoted(units[0][0])} as earlier rows are. Convert it. {_KEEP_AS_TEXT}",
        )
    separator = "." if mark == "," else ","
    return {
        "decimal": mark,
        "grouped": bool(given.decimal) or separator in survey.marks,
        "unit": units[0][0] if units else None,
        "boolean": boolean,
        "fault": fault,
    }


def _date_spelling(survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> dict:
    choices = (given.day_first, _own(survey.dates, (False, True)), shared.day_first)
    day_first = next((choice for choice in choices if choice is not None), None)
    fault = _convention_fault(survey.dates, day_first, SETTLE_DAY_FIRST)
    if survey.not_date:
        fault = survey.not_date, f"is not a date such as 2024-01-31. {MEND_CELL} {_KEEP_AS_TEXT}"
    return {"day_first": day_first, "fault": fault}


def _own(tally: Tally, conventions: tuple) -> object:
    """The convention that the column's first telling cell needs."""
    shown = sorted((example.row, side) for side, example in enumerate(tally.only) if example)
    return conventions[shown[0][1]] if shown else None


def _convention_fault(tally: Tally, use_second: bool | None, advice: str) -> tuple[Example, str] | None:
    if use_second is None:
        return (tally.ambiguous, f"can be read in two ways. {advice}") if tally.ambiguous else None
    misfit, fit = tally.only[not use_second], tally.only[use_second]
    if misfit and fit:
        return misfit, f"is not written like {quoted(fit.text)} in row {fit.row}. Write them one way."
    return (misfit, f"does not fit the read options. {advice}") if misfit else None


def column_notices(column: Column, survey: ColumnSurvey) -> list[Notice]:
    if column.problem:
        return [Notice(code="unreadable_column", message=column.problem, column=column.name)]
    if column.type != "categorical" or survey.forced:
        return []
    if survey.not_number and survey.numbers.count > survey.filled / 2:
        fault = "is not a number, so the column is read as levels although it is mostly numbers."
        message = cell_fault(column.name, *survey.not_number, fault)
        return [Notice(code="mostly_numbers", message=message, column=column.name)]
    levels = sorted({level_of(word) or word for word in survey.words} | survey.boolean_words)
    keys = [loose(level).rstrip(".") for level in levels]
    repeated = [key for key, count in Counter(keys).items() if count > 1]
    if not repeated or column.distinct > survey.rows / 2:
        return []
    alike = " and ".join(quoted(level) for level, key in zip(levels, keys, strict=True) if key == repeated[0])
    message = f"Column {quoted(column.name)} has the separate levels {alike}. If they are one, spell them alike."
    return [Notice(code="similar_levels", message=message, column=column.name)]
