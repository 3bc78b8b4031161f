"""A model at one lambda as plain JSON: a base value, and what each column adds to it."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from service.exports.links import LINKS, Link
from service.families import Tweedie
from service.families.family import Label
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.inputs import level_index
from service.model.model import Model
from service.model.points import Point
from service.model.predictor import Predictor
from service.schema import Notice, Schema
from service.tables.cells.arrays import level_of
from service.tables.cells.gaps import declared_values
from service.tables.cells.levels import spelling_of
from service.tables.cells.reading import LevelNumbers, Reading


class _NumberReading(Reading):
    type: Literal["numeric", "date"]
    """`numeric` includes booleans, as 0 and 1. A `date` counts days since 1970-01-01 UTC."""
    fold_levels: SkipJsonSchema[bool] = Field(False, exclude=True)
    level_numbers: SkipJsonSchema[LevelNumbers] = Field("trimmed", exclude=True)
    irregular_spellings: SkipJsonSchema[bool] = Field(False, exclude=True)
    missing_numbers: list[float]
    """The numbers among `missing_values`. They mean missing however they are spelled."""


class ExportedOffset(_NumberReading):
    """A column that is added without a coefficient. It may not have gaps."""

    is_exposure: bool
    """Whether its logarithm is added, in place of its value."""


class ExportedNumbers(_NumberReading):
    """A number or date. It adds `coefficient * (value - mean)`. A gap counts as `fill`, or else adds nothing."""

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
    """Everything needed to predict. The fitted value is `base` plus what each column and offset adds."""

    model_config = ConfigDict(validate_by_name=True)

    format_version: Literal[1, 2]
    """The earliest format whose readers predict rightly from cells that are spelled as in training."""
    target: str
    """The column that the model predicts."""
    family: str
    """How the target is modelled: gaussian, binomial, poisson, gamma or tweedie."""
    link: Link
    """The prediction is the fitted value, `1 / (1 + exp(-fitted value))` or `exp(fitted value)`. But see `smearing`."""
    classes: tuple[Label, Label] | None
    """For binomial, the negative class and the positive one, whose probability is predicted."""
    power: float | None
    """For tweedie, the power of the mean that the variance grows as. Predicting does not need it."""
    lambda_: float = Field(alias="lambda")
    """The strength of the penalty that was exported."""
    l1_ratio: float
    """Its mix: 0 is ridge, 1 is lasso."""
    base: float
    """The fitted value of the average training row, before any offset."""
    smearing: float | None
    """Under a log target, the prediction is `smearing * exp(fitted value)`. Otherwise null."""
    columns: list[Annotated[ExportedNumbers | ExportedLevels, Field(discriminator="type")]]
    """The columns that the fit gives weight to."""
    offsets: list[ExportedOffset]
    """The job's offset and exposure columns."""
    warnings: list[Notice] = Field([], exclude_if=lambda warnings: not warnings)
    """`lambda_interpolated`, if the lambda lies between two points of the path."""


def export_document(model: Model, point: Point) -> ExportedModel:
    fit, family = Predictor(model, point), model.family
    entries = [entry for effect in model.effects for entry in ENTRIES[type(effect)](fit, effect)]
    place_of = {reading.name: place for place, reading in enumerate(model.columns)}
    entries.sort(key=lambda entry: place_of[entry.name])
    return ExportedModel(
        format_version=1 if _suits_format_1(fit) else 2,
        target=model.target.name,
        family=family.name,
        link=LINKS[family.name],
        classes=family.labels,
        power=family.power if isinstance(family, Tweedie) and family.name == "tweedie" else None,
        lambda_=fit.lambda_,
        l1_ratio=point.of(model.path.l1_ratios),
        base=fit.base,
        warnings=point.notices(),
        smearing=fit.smearing,
        columns=[entry for entry in entries if not isinstance(entry, ExportedOffset)],
        offsets=[entry for entry in entries if isinstance(entry, ExportedOffset)],
    )


def _suits_format_1(fit: Predictor) -> bool:
    model = fit.model
    readings = compress(model.columns, fit.has_weight)
    return (
        model.family.name == "gaussian"
        and all(type(effect) in (Lines, Lookup) for effect in model.effects)
        and not any(reading.irregular_spellings or reading.fill is not None for reading in readings)
    )


def _number_reading(reading: Reading) -> dict[str, Any]:
    declared = declared_values(reading.missing_values, dates=False) if reading.type == "numeric" else []
    return {field: getattr(reading, field) for field in Reading.model_fields} | {"missing_numbers": declared}


def _lines(fit: Predictor, lines: Lines) -> Iterator[ExportedNumbers]:
    for column, term in zip(lines.columns.tolist(), lines.terms.tolist(), strict=True):
        if fit.has_weight[column]:
            reading = _number_reading(fit.model.columns[column])
            yield ExportedNumbers(**reading, mean=fit.model.terms.mean[term], coefficient=fit.coefs[term])


def _lookup(fit: Predictor, lookup: Lookup) -> Iterator[ExportedLevels]:
    if fit.has_weight[lookup.column]:
        yield exported_levels(fit, lookup)


def _offset(fit: Predictor, offset: Offset) -> Iterator[ExportedOffset]:
    yield ExportedOffset(**_number_reading(fit.model.columns[offset.column]), is_exposure=offset.is_exposure)


def exported_levels(fit: Predictor, lookup: Lookup) -> ExportedLevels:
    reading = level_index(fit.model, lookup.column, None).reading
    *seen, unseen = lookup.effects(fit.coefs[lookup.terms], fit.model.terms.mean[lookup.terms]).tolist()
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


# For each kind of `Effect`, the entries that describe it.
ENTRIES: dict[type, Callable[[Predictor, Any], Iterator[ExportedNumbers | ExportedLevels | ExportedOffset]]] = {
    Lines: _lines,
    Lookup: _lookup,
    Offset: _offset,
}
