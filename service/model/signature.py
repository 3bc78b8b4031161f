"""What a model accepts, as a JSON Schema of one row."""

import math
from typing import Any

from service.model.distributions import Distributions
from service.model.model import Model
from service.model.predictor import Predictor
from service.tables.cells.dates import format_days

LEVELS_LISTED = 1_000
_MEDIAN = 4  # Its place among the deciles.

JsonSchema = dict[str, Any]


def signature(predictor: Predictor, distributions: Distributions | None, *, strict: bool) -> JsonSchema:
    """It admits what gets a prediction. If `strict`, only what is within the training levels and ranges."""
    model, typical = predictor.model, _typical_values(distributions)
    exposures = {offset.column: offset.is_exposure for offset in model.offsets}
    properties = {}
    for column, reading in enumerate(model.columns):
        if column in exposures:
            described = _offset(is_exposure=exposures[column])
        elif column in model.lookups:
            described = _levels(model.lookups[column].levels, typical.get(column), strict)
        else:
            described = _number_or_date(model, column, typical.get(column), strict)
        properties[reading.name] = described
    needed = zip(model.columns, predictor.has_weight, strict=True)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": properties,
        "required": [reading.name for reading, has_weight in needed if has_weight and reading.fill is None],
        "examples": [{name: described["examples"][0] for name, described in properties.items()}],
        "x-target": model.target.name,
        "x-family": model.family.name,
        **({"x-classes": model.family.labels} if model.family.labels else {}),
    }


def _typical_values(distributions: Distributions | None) -> dict[int, Any]:
    """By column, its median or its commonest level."""
    if distributions is None:
        return {}
    medians = zip(distributions.numeric_columns.tolist(), distributions.deciles[:, _MEDIAN].tolist(), strict=True)
    commonest = {column: next(filter(None, shares), None) for column, shares in distributions.levels.items()}
    return {column: median for column, median in medians if not math.isnan(median)} | commonest


def _offset(*, is_exposure: bool) -> JsonSchema:
    if is_exposure:
        return {"type": "number", "exclusiveMinimum": 0, "x-type": "exposure", "examples": [1]}
    return {"type": "number", "x-type": "offset", "examples": [0]}


def _levels(known: list[str | None], typical: str | None, strict: bool) -> JsonSchema:
    levels = sorted(filter(None, known))
    described = {
        "type": ["string", "null"],
        "x-type": "categorical",
        "x-levels": levels[:LEVELS_LISTED],
        "x-level-count": len(levels),
        "examples": [typical or next(iter(levels), None)],
    }
    if strict and len(levels) <= LEVELS_LISTED:
        described["enum"] = [*levels, None] if None in known else levels
    return described


def _number_or_date(model: Model, column: int, typical: float | None, strict: bool) -> JsonSchema:
    reading, (least, greatest) = model.columns[column], model.ranges[:, column].tolist()
    is_date, has_range = reading.type == "date", math.isfinite(greatest - least)
    spell = format_days if is_date else bool if reading.boolean else float
    described: JsonSchema = {
        "type": ["string" if is_date else "boolean" if reading.boolean else "number", "null"],
        "x-type": reading.type,
        "examples": [spell(least if typical is None else typical) if has_range else None],
    }
    if has_range and not reading.boolean:
        described |= {"x-minimum": spell(least), "x-maximum": spell(greatest)}
        if strict and not is_date:  # JSON Schema has no bounds for text.
            described |= {"minimum": least, "maximum": greatest}
    given = {"x-unit": reading.unit, "default": reading.fill}
    return described | {key: value for key, value in given.items() if value is not None}
