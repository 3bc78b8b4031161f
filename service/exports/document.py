"""A model at one lambda as plain JSON: a base value, and what each column adds to it."""

from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from service.model.inputs import level_index
from service.model.model import Model
from service.model.points import Point
from service.model.predictor import Predictor
from service.schema import Notice, Schema
from service.tables.cells.arrays import level_of
from service.tables.cells.gaps import declared_values
from service.tables.cells.levels import spelling_of
from service.tables.cells.reading import LevelNumbers, Reading


class ExportedNumbers(Reading):
    """A number or date. It adds `coefficient * (value - mean)`. A gap counts as `fill`, or else adds nothing."""

    type: Literal["numeric", "date"]
    """`numeric` includes booleans, as 0 and 1. A `date` counts days since 1970-01-01 UTC."""
    fold_levels: SkipJsonSchema[bool] = Field(False, exclude=True)
    level_numbers: SkipJsonSchema[LevelNumbers] = Field("trimmed", exclude=True)
    irregular_spellings: SkipJsonSchema[bool] = Field(False, exclude=True)
    missing_numbers: list[float]
    """The numbers among `missing_values`. They mean missing however they are spelled."""
    mean: float
    """The training mean."""
    coefficient: float
    """The change in the fitted value for each unit of the column."""


class ExportedLevels(Schema):
    """A categorical column. Whatever its encoder, each level adds a fixed amount."""

    name: str
    """The column's name."""
    type: Literal["categorical"] = "categorical"
    """The kind of column."""
    encoder: str
    """How levels became terms in training. The effects already account for it."""
    missing_values: list[str]
    """The caller's own levels that mean missing."""
    fold_levels: bool = False
    """Whether levels that differ only by letter case, spacing or character width are one."""
    level_numbers: LevelNumbers = "trimmed"
    """Numbers as levels: without trailing zeros, `by_value` (1e5 is 100000), or `as_written` (2.10 is not 2.1)."""
    effects: dict[str, float]
    """What each level seen in training adds."""
    missing_effect: float
    """What a gap adds."""
    unseen_effect: float
    """What any other level adds."""


class ExportedModel(Schema):
    """Everything needed to predict. The fitted value is `base` plus what each column adds."""

    model_config = ConfigDict(validate_by_name=True)

    format_version: Literal[1, 2]
    """The earliest format whose readers predict rightly from cells that are spelled as in training."""
    target: str
    """The column that the model predicts."""
    lambda_: float = Field(alias="lambda")
    """The strength of the penalty that was exported."""
    l1_ratio: float
    """Its mix: 0 is ridge, 1 is lasso."""
    base: float
    """The fitted value of the average training row."""
    smearing: float | None
    """Under a log target, the prediction is `smearing * exp(fitted value)`. If null, the fitted value."""
    columns: list[Annotated[ExportedNumbers | ExportedLevels, Field(discriminator="type")]]
    """The columns that the fit gives weight to."""
    warnings: list[Notice] = Field([], exclude_if=lambda warnings: not warnings)
    """`lambda_interpolated`, if the lambda lies between two points of the path."""


def export_document(model: Model, point: Point) -> ExportedModel:
    predictor = Predictor(model, point)
    columns = np.flatnonzero(predictor.has_weight).tolist()
    readings = [model.columns[column] for column in columns]
    return ExportedModel(
        format_version=2 if any(reading.irregular_spellings or reading.fill is not None for reading in readings) else 1,
        target=model.target.name,
        lambda_=predictor.lambda_,
        l1_ratio=point.of(model.path.l1_ratios),
        base=predictor.base,
        warnings=point.notices(),
        smearing=model.path.smearing_at(point),
        columns=[(_levels if column in model.lookups else _numbers)(predictor, column) for column in columns],
    )


def _numbers(predictor: Predictor, column: int) -> ExportedNumbers:
    model = predictor.model
    reading, term = model.columns[column], int(np.searchsorted(model.terms.column, column))
    return ExportedNumbers(
        **{field: getattr(reading, field) for field in Reading.model_fields},
        missing_numbers=declared_values(reading.missing_values, dates=False) if reading.type == "numeric" else [],
        mean=model.terms.mean[term],
        coefficient=predictor.coefs[term],
    )


def _levels(predictor: Predictor, column: int) -> ExportedLevels:
    reading, lookup = level_index(predictor.model, column, None).reading, predictor.model.lookups[column]
    *seen, unseen = lookup.effects(predictor.coefs[lookup.terms], predictor.model.terms.mean[lookup.terms]).tolist()
    effects = {spelling_of(level, reading): effect for level, effect in zip(lookup.levels, seen, strict=True)}
    declared = [level for level in map(level_of, reading.missing_values) if level is not None]
    return ExportedLevels(
        name=reading.name,
        encoder=lookup.encoder,
        missing_values=declared,
        fold_levels=reading.fold_levels,
        level_numbers=reading.level_numbers,
        effects={level: effect for level, effect in effects.items() if level and level not in declared},
        missing_effect=effects.get(None, unseen),
        unseen_effect=unseen,
    )
