"""Decide each column's type and spelling from the survey of all its cells.

A convention, such as the decimal mark, is settled by the first of these that says anything: the options that the
caller has `given`, the column's own cells, and what the table's columns have `shared`.
"""

from collections.abc import Sequence

from service.errors import quoted
from service.tables.cells.arrays import clean, level_of
from service.tables.cells.dates import full_year
from service.tables.cells.levels import as_levels, level_key
from service.tables.cells.numbers import BOOLEAN_WORDS, is_currency
from service.tables.cells.reading import MEND_CELL, SETTLE_DAY_FIRST, SETTLE_DECIMAL, ColumnType, cell_fault
from service.tables.options import CellOptions, Decimal, ReadOptions
from service.tables.profiling.profile import Column
from service.tables.profiling.survey import TEXTS_KEPT, ColumnSurvey
from service.tables.profiling.tally import Example, Tally, earliest

KEEP_AS_TEXT = "To use its values as levels, set its entry in `types` to 'categorical'."
_YEAR_FIRST = (
    "may start with a two-digit year: the column's first field hardly changes, while its last ranges as days do. "
    "Write four-digit years. If the year does come last, set the read option `day_first`."
)
_MARKS: dict[bool | None, Decimal] = {False: ".", True: ","}

_Fault = tuple[Example, str] | None  # A cell that would stop a job, and why.


def shared_conventions(
    names: list[str], surveys: Sequence[ColumnSurvey], given: ReadOptions
) -> tuple[ReadOptions, bool]:
    """The options, with the conventions that the columns agree on; and whether 1.234 may be over a thousand.

    It may in a table that looks European and has nothing that shows a decimal point.
    """
    types = list(map(_infer_type, surveys))
    numbers = [survey.numbers for survey, kind in zip(surveys, types, strict=True) if kind == "numeric"]
    dated = [survey for survey, kind in zip(surveys, types, strict=True) if kind == "date"]
    day_first = _agreed([survey.dates for survey in dated if not survey.date_forms.look_year_first])
    agreed = {"decimal": given.decimal or _MARKS.get(_agreed(numbers)), "day_first": _first(given.day_first, day_first)}
    has_euros = any("€" in name for name in names) or any("€" in survey.units for survey in surveys)
    has_dotted_dates = any(survey.date_forms.has_dots and not survey.dates.usual.proof for survey in dated)
    may_group = (has_euros or has_dotted_dates) and not any(tally.usual.proof for tally in numbers)
    return given.model_copy(update=agreed), may_group


def _agreed(tallies: list[Tally]) -> bool | None:
    """Whether they use the other convention. None if they prove both, or neither."""
    usual, other = any(tally.usual.proof for tally in tallies), any(tally.other.proof for tally in tallies)
    return None if usual == other else other


def _first(*choices: bool | None) -> bool | None:
    return next((choice for choice in choices if choice is not None), None)


def describe(
    name: str, position: int, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions, *, may_group: bool
) -> Column:
    column = Column(
        name=name,
        position=position,
        type=survey.forced or _infer_type(survey),
        missing_values=tuple(map(clean, given.missing)),
        missing=survey.rows - survey.filled,
        distinct=min(survey.values.total(), survey.filled),
    )
    if column.type == "categorical":
        _describe_levels(column, survey, exact=bool(_first(given.exact_levels, shared.exact_levels)))
        return column
    if column.type == "date":
        fault = _describe_dates(column, survey, given, shared)
    else:
        fault = _describe_numbers(column, survey, given, shared, may_group)
    if fault:
        column.problem = cell_fault(name, *fault[0], fault[1])
    return column


def _infer_type(survey: ColumnSurvey) -> ColumnType:
    if survey.filled == survey.too_large or _is_boolean(survey):
        return "numeric"
    if survey.has_codes and survey.numbers.whole:
        return "categorical"
    # Several units after numbers, as in "2 days" and "4 weeks", make labels.
    if _dominates(survey.numbers, survey) and sum(unit.isalpha() for unit in survey.units) < 2:
        return "numeric"
    return "date" if _dominates(survey.dates, survey) else "categorical"


def _dominates(tally: Tally, survey: ColumnSurvey) -> bool:
    """Whether the other cells look like slips rather than like levels."""
    share = tally.count / (survey.filled - survey.too_large)
    strays = len(survey.words) + len(survey.booleans)
    return share >= 0.9 or (share > 0.5 and 4 * strays <= survey.values.total())


def _is_boolean(survey: ColumnSurvey) -> bool:
    numbers, words = survey.numbers, survey.booleans
    are_bits = all(read.whole and read.low >= 0 and read.high <= 1 for read in (numbers.usual, numbers.other))
    if not are_bits or words.total() + numbers.count < survey.filled:
        return False
    # Letters count only in their pairs: a lone F is more likely female, and F, N and Y are three codes.
    return all(len(word) > 1 for word in words) or {word[0] for word in words} in ({"t", "f"}, {"y", "n"})


def _describe_levels(column: Column, survey: ColumnSurvey, *, exact: bool) -> None:
    column.fold_levels = not exact
    # Beside V58.6, 250.10 is a code. A column of numbers alone may be stored without their spellings.
    column.level_numbers = "as_written" if survey.not_number else "by_value"
    levels = dict(zip(survey.spellings, as_levels(survey.spellings, column), strict=True))
    keys = {text: level_key(level, column) for text, level in levels.items() if level}
    column.missing = survey.blanks + sum(rows for text, rows in survey.spellings.items() if text not in keys)
    repeats = len(levels) - len(set(keys.values()))
    column.distinct = min(max(survey.texts.total() - repeats, column.distinct), survey.rows - column.missing)
    # Regular spellings are joined and parted just as `level_of` alone would.
    pairs = {(level_of(text), key) for text, key in keys.items()}
    regroups = any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))
    column.irregular_spellings = regroups or len(levels) >= TEXTS_KEPT  # Past those that were kept, any might.


def _describe_numbers(
    column: Column, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions, may_group: bool
) -> _Fault:
    tally = survey.numbers
    # If nothing settles it, 1.234 has a decimal point, unless such files often have commas. 1,234 stays open.
    is_open = tally.ambiguous and (may_group or shared.delimiter == ";" or "," in tally.ambiguous.text)
    column.decimal = given.decimal or _MARKS.get(tally.shows_other) or shared.decimal or (None if is_open else ".")
    use_comma = None if column.decimal is None else column.decimal == ","
    column.grouped = bool(given.decimal) or ("." if use_comma else ",") in survey.marks
    column.unit = next(iter(survey.units), None)
    column.boolean = _is_boolean(survey)
    _set_range(column, tally, use_comma)
    if column.has_long_integers:
        column.distinct = min(max(column.distinct, survey.texts.total()), survey.filled)
    if column.boolean and survey.booleans:
        truths = {BOOLEAN_WORDS[word] for word in survey.booleans} | ({column.min, column.max} - {None})
        column.min, column.max, column.distinct = float(0 not in truths), float(1 in truths), len(truths)
    elif stray := survey.not_number:
        return stray, f"is not a finite number. {MEND_CELL} {KEEP_AS_TEXT}"
    return _unit_fault(survey) or _convention_fault(tally, use_comma, SETTLE_DECIMAL)


def _describe_dates(column: Column, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> _Fault:
    tally, forms = survey.dates, survey.date_forms
    column.day_first = _first(given.day_first, tally.shows_other, shared.day_first)
    column.latest_year = given.latest_year or shared.latest_year or forms.latest_year()
    column.irregular_spellings = any(full_year(year, column.latest_year) != year for year in forms.short_years)
    _set_range(column, tally, column.day_first)
    if may_be_year_first := given.day_first is None and forms.look_year_first:
        column.day_first = None
    if stray := earliest(survey.first_word, survey.numbers.first):
        return stray, f"is not a date such as 2024-01-31. {MEND_CELL} {KEEP_AS_TEXT}"
    if may_be_year_first and tally.first:
        return tally.first, _YEAR_FIRST
    return _convention_fault(tally, column.day_first, SETTLE_DAY_FIRST)


def _set_range(column: Column, tally: Tally, use_other: bool | None) -> None:
    read = tally.under(use_other)
    column.whole = read.whole
    if read.low <= read.high:
        column.min, column.max = read.low, read.high


def _unit_fault(survey: ColumnSurvey) -> _Fault:
    """Only a currency sign may come and go: 1.5 M beside 900000, or 12% beside 0.12, is on another scale."""
    cells = list(survey.units.values())
    if survey.without_unit and not all(map(is_currency, survey.units)):
        cells.append(survey.without_unit)
    if len(cells) < 2:
        return None
    first, second = sorted(cells)[:2]
    return second, f"is not in the unit of {quoted(first.text)} in row {first.row}. Convert it. {KEEP_AS_TEXT}"


def _convention_fault(tally: Tally, use_other: bool | None, advice: str) -> _Fault:
    if use_other is None:
        return (tally.ambiguous, f"can be read in two ways. {advice}") if tally.ambiguous else None
    fit, misfit = tally.under(use_other).proof, tally.under(not use_other).proof
    if misfit and fit:
        return misfit, f"is not written like {quoted(fit.text)} in row {fit.row}. Write them one way."
    return (misfit, f"does not fit the read options. {advice}") if misfit else None
