"""Decide each column's type and spelling from the survey of all its cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

from service.errors import quoted
from service.schema import Notice
from service.tables.cells.arrays import clean, level_of
from service.tables.cells.dates import full_year
from service.tables.cells.levels import as_levels, level_key
from service.tables.cells.numbers import BOOLEAN_WORDS, is_currency
from service.tables.cells.reading import MEND_CELL, SETTLE_DAY_FIRST, SETTLE_DECIMAL, ColumnType, cell_fault
from service.tables.names import loose
from service.tables.options import CellOptions, Decimal, ReadOptions
from service.tables.profiling.profile import Column
from service.tables.profiling.survey import ColumnSurvey
from service.tables.profiling.tally import Example, Tally

KEEP_AS_TEXT = "To use its values as levels, set its entry in `types` to 'categorical'."
_YEAR_FIRST = (
    "may start with a two-digit year: the column's first field hardly changes, while its last ranges as days do. "
    "Write four-digit years. If the year does come last, set the read option `day_first`."
)
_FEW_LEVELS = 10
_MARKS: dict[bool | None, Decimal] = {False: ".", True: ","}


class _Fault(NamedTuple):
    cell: Example
    reason: str

    def message(self, column: Column) -> str:
        return cell_fault(column.name, *self.cell, self.reason)


def shared_conventions(surveys: Sequence[ColumnSurvey], options: ReadOptions) -> ReadOptions:
    """Fill in the conventions that the table's columns show and agree on."""
    typed = [(survey, _infer_type(survey)) for survey in surveys]
    comma = _agreed([survey.numbers for survey, kind in typed if kind == "numeric"])
    day_first = _agreed([survey.dates for survey, kind in typed if kind == "date" and not _looks_year_first(survey)])
    return options.model_copy(
        update={"decimal": options.decimal or _MARKS.get(comma), "day_first": _first(options.day_first, day_first)}
    )


def points_may_group(names: Sequence[str], surveys: Sequence[ColumnSurvey]) -> bool:
    """Whether the table has a euro sign or dotted day-first dates, and nothing that shows a decimal point."""
    is_european = any("€" in name for name in names) or any(
        "€" in survey.units or (survey.has_dotted_dates and not survey.dates.needs[0] and _infer_type(survey) == "date")
        for survey in surveys
    )
    return is_european and not any(survey.numbers.needs[0] and _infer_type(survey) == "numeric" for survey in surveys)


def _looks_year_first(survey: ColumnSurvey) -> bool:
    return survey.short_dates.look_year_first(survey.dates.count)


def _agreed(tallies: list[Tally]) -> bool | None:
    needed = {side for tally in tallies for side in (False, True) if tally.needs[side]}
    return needed.pop() if len(needed) == 1 else None


def _first(*choices: bool | None) -> bool | None:
    return next((choice for choice in choices if choice is not None), None)


def describe(
    name: str, position: int, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions, *, may_group: bool
) -> Column:
    """`given` binds every column; `shared` settles only those that show nothing themselves.

    `may_group` is the table's `points_may_group`.
    """
    column = Column(
        name=name,
        position=position,
        type=survey.forced or _infer_type(survey),
        missing_values=tuple(map(clean, given.missing)),
        missing=survey.blanks + survey.gaps,
        distinct=min(survey.values.total(), survey.filled),
    )
    if column.type == "numeric":
        _describe_numbers(column, survey, given, shared, may_group)
    elif column.type == "date":
        _describe_dates(column, survey, given, shared)
    else:
        _describe_levels(column, survey, given, shared)
    return column


def _describe_levels(column: Column, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> None:
    column.fold_levels = not _first(given.exact_levels, shared.exact_levels)
    # Beside V58.6, 250.10 is a code. A column of numbers alone may be stored without their spellings.
    column.level_numbers = "as_written" if survey.not_number else "by_value"
    levels = as_levels(survey.spellings, column)
    respelled_gaps = sum(rows for rows, level in zip(survey.spellings.values(), levels, strict=True) if level is None)
    column.missing = survey.blanks + respelled_gaps
    respellings = len(levels) - len({level_key(level, column) for level in levels if level})
    column.irregular_spellings = not survey.has_all_spellings or _regroups(survey.spellings, column)
    column.distinct = min(max(survey.texts.total() - respellings, column.distinct), survey.rows - column.missing)


def _regroups(spellings: Iterable[str], column: Column) -> bool:
    """Whether the column's rules join or part any spellings otherwise than `level_of` alone would."""
    pairs = {(level_of(spelling), level_key(spelling, column)) for spelling in spellings}
    return any(len(set(levels)) < len(pairs) for levels in zip(*pairs, strict=True))


def _infer_type(survey: ColumnSurvey) -> ColumnType:
    if survey.filled == survey.too_large or _is_boolean(survey):
        return "numeric"
    if survey.has_codes and all(survey.numbers.whole):
        return "categorical"
    # Several units after numbers, as in "2 days" and "4 weeks", make labels.
    if _dominates(survey.numbers, survey) and sum(unit.isalpha() for unit in survey.units) < 2:
        return "numeric"
    return "date" if _dominates(survey.dates, survey) else "categorical"


def _dominates(tally: Tally, survey: ColumnSurvey) -> bool:
    """Whether the other cells look like slips rather than like levels."""
    share = tally.count / (survey.filled - survey.too_large)
    strays = len(survey.words) + len(survey.boolean_words)
    return share >= 0.9 or (share > 0.5 and 4 * strays <= survey.values.total())


def _is_boolean(survey: ColumnSurvey) -> bool:
    numbers, words = survey.numbers, survey.boolean_words
    if survey.booleans + numbers.count < survey.filled:
        return False
    if numbers.count and not (all(numbers.whole) and min(numbers.low) >= 0 and max(numbers.high) <= 1):
        return False
    # Letters count only in their pairs: a lone F is more likely female, and F, N and Y are three codes.
    initials = {word[0] for word in words}
    return all(len(word) > 1 for word in words) or initials in ({"t", "f"}, {"y", "n"})


def _describe_numbers(
    column: Column, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions, may_group: bool
) -> None:
    tally = survey.numbers
    column.decimal = given.decimal or _MARKS.get(tally.shown) or shared.decimal or _usual_mark(tally, shared, may_group)
    use_comma = None if column.decimal is None else column.decimal == ","
    column.grouped = bool(given.decimal) or ("." if use_comma else ",") in survey.marks
    column.unit = next(iter(survey.units), None)
    column.boolean = _is_boolean(survey)
    _set_range(column, tally, bool(use_comma))
    if column.has_long_integers:
        column.distinct = min(max(column.distinct, survey.texts.total()), survey.filled)
    if column.boolean and survey.booleans:
        truths = {BOOLEAN_WORDS[word] for word in survey.boolean_words} | ({column.min, column.max} - {None})
        column.min, column.max, column.distinct = float(0 not in truths), float(1 in truths), len(truths)
    stray = None if column.boolean else _stray(survey.not_number, "a finite number")
    if fault := stray or _unit_fault(survey) or _convention_fault(tally, use_comma, SETTLE_DECIMAL):
        column.problem = fault.message(column)


def _usual_mark(tally: Tally, shared: ReadOptions, may_group: bool) -> Decimal | None:
    """1.234 has a decimal point, unless the file is of a kind that often has decimal commas. 1,234 stays open."""
    is_open = tally.ambiguous and (may_group or shared.delimiter == ";" or "," in tally.ambiguous.text)
    return None if is_open else "."


def _describe_dates(column: Column, survey: ColumnSurvey, given: CellOptions, shared: ReadOptions) -> None:
    tally = survey.dates
    column.day_first = _first(given.day_first, tally.shown, shared.day_first)
    column.latest_year = given.latest_year or shared.latest_year or survey.years.latest()
    column.irregular_spellings = any(full_year(year, column.latest_year) != year for year in survey.years.short)
    _set_range(column, tally, bool(column.day_first))
    stray = _stray(survey.not_date, "a date such as 2024-01-31")
    year_first = None
    if given.day_first is None and survey.not_number and _looks_year_first(survey):
        column.day_first, year_first = None, _Fault(survey.not_number, _YEAR_FIRST)
    if fault := stray or year_first or _convention_fault(tally, column.day_first, SETTLE_DAY_FIRST):
        column.problem = fault.message(column)


def _set_range(column: Column, tally: Tally, side: bool) -> None:
    column.whole = tally.whole[side]
    if tally.low[side] <= tally.high[side]:
        column.min, column.max = tally.low[side], tally.high[side]


def _stray(cell: Example | None, wanted: str) -> _Fault | None:
    return _Fault(cell, f"is not {wanted}. {MEND_CELL} {KEEP_AS_TEXT}") if cell else None


def _unit_fault(survey: ColumnSurvey) -> _Fault | None:
    """Only a currency sign may come and go: 1.5 M beside 900000, or 12% beside 0.12, is on another scale."""
    cells = list(survey.units.values())
    if survey.without_unit and not all(map(is_currency, survey.units)):
        cells.append(survey.without_unit)
    if len(cells) < 2:
        return None
    first, second = sorted(cells)[:2]
    return _Fault(second, f"is not in the unit of {quoted(first.text)} in row {first.row}. Convert it. {KEEP_AS_TEXT}")


def _convention_fault(tally: Tally, use_second: bool | None, advice: str) -> _Fault | None:
    if use_second is None:
        return _Fault(tally.ambiguous, f"can be read in two ways. {advice}") if tally.ambiguous else None
    misfit, fit = tally.needs[not use_second], tally.needs[use_second]
    if misfit and fit:
        return _Fault(misfit, f"is not written like {quoted(fit.text)} in row {fit.row}. Write them one way.")
    return _Fault(misfit, f"does not fit the read options. {advice}") if misfit else None


def column_notice(column: Column, survey: ColumnSurvey, *, guessed_century: bool) -> Notice | None:
    def notice(code: str, message: str) -> Notice:
        return Notice(code=code, message=message, column=column.name)

    name = quoted(column.name)
    if column.problem:
        return notice("unreadable_column", column.problem)
    if column.type == "date" and guessed_century and (years := _doubtful_years(column, survey)):
        return notice(
            "century_guessed",
            f"The two-digit years of column {name} are read as {min(years)} to {max(years)}. "
            "If they are not, set the read option `latest_year`.",
        )
    if column.type != "categorical":
        return None
    if survey.not_number and survey.numbers.count > survey.filled / 2:
        fault = _Fault(survey.not_number, "is not a number, so the column is read as levels although most are.")
        return notice("mostly_numbers", fault.message(column))
    if column.distinct > survey.rows / 2 >= _FEW_LEVELS:
        return None  # An identifier.
    levels = sorted(set(filter(None, as_levels(survey.spellings, column))))
    by_key = {level_key(level, column): level for level in levels}
    if alike := _first_alike(by_key.values(), lambda level: loose(level_of(level) or "").rstrip(".")):
        return notice(
            "similar_levels", f"Column {name} has the separate levels {alike}. If they are one, spell them alike."
        )
    if alike := _first_alike(levels, lambda level: level_key(level, column)):
        return notice(
            "levels_merged",
            f"In column {name}, spellings such as {alike} are one level. "
            "To keep them apart, set the read option `exact_levels` to true.",
        )
    return None


def _doubtful_years(column: Column, survey: ColumnSurvey) -> list[int]:
    """Its two-digit years in full, unless they all lie between 1969 and now, as anyone would take them to."""
    years = [full_year(year, column.latest_year) for year in survey.years.short]
    return [] if all(1969 <= year <= date.today().year for year in years) else years


def _first_alike(levels: Iterable[str], key: Callable[[str], object]) -> str:
    """The first levels that share a key, listed for a message."""
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    alike = next((group for group in groups.values() if len(group) > 1), [])
    return " and ".join(map(quoted, alike[:5]))
