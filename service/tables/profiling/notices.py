"""Point out what is doubtful about a described column."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date

from service.errors import quoted
from service.schema import Notice
from service.tables.cells.arrays import level_of
from service.tables.cells.dates import full_year
from service.tables.cells.levels import as_levels, level_key
from service.tables.cells.reading import cell_fault
from service.tables.names import loose
from service.tables.profiling.profile import Column
from service.tables.profiling.survey import ColumnSurvey

_FEW_LEVELS = 10


def column_notices(column: Column, survey: ColumnSurvey, *, guessed_century: bool) -> list[Notice]:
    """At most one: the most serious."""
    doubt = None
    if column.problem:
        doubt = "unreadable_column", column.problem
    elif column.type == "date" and guessed_century:
        doubt = _doubt_of_century(column, survey)
    elif column.type == "categorical":
        doubt = _doubt_of_levels(column, survey)
    return [Notice(code=doubt[0], message=doubt[1], column=column.name)] if doubt else []


def _doubt_of_century(column: Column, survey: ColumnSurvey) -> tuple[str, str] | None:
    years = [full_year(year, column.latest_year) for year in survey.date_forms.short_years]
    if all(1969 <= year <= date.today().year for year in years):  # As anyone would take them.
        return None
    span = f"The two-digit years of column {quoted(column.name)} are read as {min(years)} to {max(years)}."
    return "century_guessed", f"{span} If they are not, set the read option `latest_year`."


def _doubt_of_levels(column: Column, survey: ColumnSurvey) -> tuple[str, str] | None:
    if survey.not_number and survey.numbers.count > survey.filled / 2:
        fault = "is not a number, so the column is read as levels although most are."
        return "mostly_numbers", cell_fault(column.name, *survey.not_number, fault)
    if column.distinct > survey.rows / 2 >= _FEW_LEVELS:
        return None  # An identifier.
    name, levels = quoted(column.name), sorted(set(filter(None, as_levels(survey.spellings, column))))
    by_key = {level_key(level, column): level for level in levels}
    if alike := _first_alike(by_key.values(), lambda level: loose(level_of(level) or "").rstrip(".")):
        return "similar_levels", f"Column {name} has the separate levels {alike}. If they are one, spell them alike."
    if alike := _first_alike(levels, lambda level: level_key(level, column)):
        mend = "To keep them apart, set the read option `exact_levels` to true."
        return "levels_merged", f"In column {name}, spellings such as {alike} are one level. {mend}"
    return None


def _first_alike(levels: Iterable[str], key: Callable[[str], object]) -> str:
    """The first levels that share a key, listed for a message."""
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    alike = next((group for group in groups.values() if len(group) > 1), [])
    return " and ".join(map(quoted, alike[:5]))
