"""The SELECT: inner ones add up the linear predictor, and the outer one turns it into the prediction."""

import math
from collections.abc import Sequence
from itertools import compress

from service.errors import InvalidInput, quoted
from service.exports.grids import Axes
from service.exports.links import LINKS, Link
from service.exports.sql.cells import ROW, cell
from service.exports.sql.dialects import DIALECTS, DialectName, identifier, number
from service.exports.sql.grids import grid_effect, place_rows, read_columns
from service.exports.sql.terms import addends
from service.model.model import Model
from service.model.points import Point
from service.model.predictor import Predictor

_LINEAR, _PREDICTION = "linear_predictor", "prediction"
_ADDENDS_A_GROUP = 50

# PostgreSQL's exp() raises an error where it would overflow or underflow.
_MEANS: dict[Link, str] = {
    "identity": "{0}",
    "logit": "CASE WHEN {0} < -709 THEN 0e0 WHEN {0} > 709 THEN 1e0 ELSE 1 / (1 + exp(-{0})) END",
    "log": "CASE WHEN {0} < -709 THEN 0e0 WHEN {0} < 709.78 THEN exp({0}) END",
}


def export_sql(model: Model, point: Point, dialect_name: DialectName, table: Sequence[str], keep: Sequence[str]) -> str:
    """`table` is the table's name, after its schema's if it has one. Columns in `keep` come before the prediction."""
    fit, dialect = Predictor(model, point), DIALECTS[dialect_name]
    dialect.require_distinct(reading.name for reading in compress(model.columns, fit.has_weight))
    link, base = LINKS[model.family.name], fit.base
    if fit.smearing is not None:
        link, base = "log", base + math.log(fit.smearing)
    prediction = _MEANS[link].format(_LINEAR)
    if model.held_within:
        prediction = f"CASE WHEN {prediction} IS NOT NULL THEN {dialect.held(prediction, *model.held_within)} END"

    # Each stage is a SELECT from the one before: its expressions, by name.
    stages = [{_LINEAR: _sum([f"CAST({number(base)} AS DOUBLE PRECISION)", *addends(dialect, fit)])}]
    if (axes := Axes(fit)).grids:
        stages[0] |= read_columns(dialect, fit, axes)
        stages.append({_LINEAR: cell(_LINEAR)} | place_rows(dialect, axes))
        stages.append({_LINEAR: _sum([cell(_LINEAR), *(grid_effect(dialect, fit, own, axes) for own in axes.grids)])})
    for name in keep:
        if dialect.stored_name(name) in {_PREDICTION}.union(*stages):
            raise InvalidInput(f"`keep` has {quoted(name)}, a name that the query needs for itself. Leave it out.")

    source, kept = ".".join(map(identifier, table)), list(dict.fromkeys(keep))
    for stage in stages:
        selected = ",\n    ".join(
            [*map(cell, kept), *(f"{expression} AS {name}" for name, expression in stage.items())]
        )
        source = f"(\n  SELECT {selected}\n  FROM {source} AS {ROW}{dialect.fence}\n)"
    outer = ", ".join([*map(identifier, kept), f"{prediction} AS {_PREDICTION}"])
    return f"SELECT {outer}\nFROM {source} AS scored\n"


def _sum(addends: list[str]) -> str:
    """In nested groups, since SQLite and DuckDB refuse an expression that is 1,000 levels deep."""
    if len(addends) <= _ADDENDS_A_GROUP:
        return "\n    + ".join(addends)
    starts = range(0, len(addends), _ADDENDS_A_GROUP)
    return _sum([f"({_sum(addends[start : start + _ADDENDS_A_GROUP])})" for start in starts])
