"""For each kind of `Effect`, the SQL expressions that it adds to the average row's linear predictor."""

from collections.abc import Callable, Iterator
from typing import Any

from service.exports.document import level_effects
from service.exports.sql import cells
from service.exports.sql.dialects import Dialect, number
from service.features.gap import Missing
from service.features.grid import Grid
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.predictor import Predictor


def addends(dialect: Dialect, fit: Predictor) -> Iterator[str]:
    """All but the grids', which need subqueries of their own."""
    model, without_line = fit.model, fit.has_weight.copy()
    without_line[[*model.lookups, *(offset.column for offset in model.offsets)]] = False
    for effect in model.effects:
        yield from ADDENDS[type(effect)](dialect, fit, effect)
        if isinstance(effect, Lines):
            without_line[effect.columns[fit.coefs[effect.terms] != 0]] = False
    # SQLite reads a word among numbers as NULL. As in a line, that must spoil the prediction and not pass for a gap.
    for column in without_line.nonzero()[0].tolist():
        yield f"0 * {cells.column_value(dialect, model, column, 0)}"


def _lines(dialect: Dialect, fit: Predictor, lines: Lines) -> Iterator[str]:
    for column, term, limits in zip(lines.columns, lines.terms, lines.held_within().T, strict=True):
        if fit.coefs[term]:
            mean = fit.model.terms.mean[term]
            value = dialect.held(cells.column_value(dialect, fit.model, column, mean), *limits)
            yield f"{number(fit.coefs[term])} * ({value} - {number(mean)})"


def _lookup(dialect: Dialect, fit: Predictor, lookup: Lookup) -> Iterator[str]:
    if fit.has_weight[lookup.column]:
        yield cells.by_level(dialect, level_effects(fit, lookup))


def _missing(dialect: Dialect, fit: Predictor, missing: Missing) -> Iterator[str]:
    [term] = missing.terms
    if fit.coefs[term]:
        is_gap = f"CASE WHEN {cells.column_value(dialect, fit.model, missing.column, None)} IS NULL THEN 1 ELSE 0 END"
        yield f"{number(fit.coefs[term])} * ({dialect.as_number(is_gap)} - {number(fit.model.terms.mean[term])})"


def _offset(dialect: Dialect, fit: Predictor, offset: Offset) -> Iterator[str]:
    """NULL for a row that the service would refuse."""
    value = cells.value(dialect, fit.model.columns[offset.column], None)
    yield f"CASE WHEN {value} > 0 THEN ln({value}) END" if offset.is_exposure else value


ADDENDS: dict[type, Callable[[Dialect, Predictor, Any], Iterator[str]]] = {
    Lines: _lines,
    Lookup: _lookup,
    Missing: _missing,
    Grid: lambda *_: iter(()),  # See grids.py.
    Offset: _offset,
}
