"""For each kind of `Effect`, the SQL expressions that it adds to the average row's linear predictor."""

from collections.abc import Callable, Iterator
from typing import Any

from service.exports.document import exported_levels
from service.exports.sql import cells
from service.exports.sql.dialects import Dialect, number
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.predictor import Predictor


def _lines(dialect: Dialect, fit: Predictor, lines: Lines) -> Iterator[str]:
    model = fit.model
    for column, term in zip(lines.columns, lines.terms, strict=True):
        if fit.coefs[term]:
            mean, is_zero_to_one = model.terms.mean[term], model.ranges[:, column].tolist() == [0, 1]
            value = cells.value(dialect, model.columns[column], mean, may_be_boolean=is_zero_to_one)
            yield f"{number(fit.coefs[term])} * ({value} - {number(mean)})"


def _lookup(dialect: Dialect, fit: Predictor, lookup: Lookup) -> Iterator[str]:
    if fit.has_weight[lookup.column]:
        yield cells.by_level(dialect, exported_levels(fit, lookup))


def _offset(dialect: Dialect, fit: Predictor, offset: Offset) -> Iterator[str]:
    """NULL for a row that the service would refuse."""
    value = cells.value(dialect, fit.model.columns[offset.column], None)
    yield f"CASE WHEN {value} > 0 THEN ln({value}) END" if offset.is_exposure else value


ADDENDS: dict[type, Callable[[Dialect, Predictor, Any], Iterator[str]]] = {
    Lines: _lines,
    Lookup: _lookup,
    Offset: _offset,
}
