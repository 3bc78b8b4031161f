"""A model at one lambda as plain JSON: a base value, and what each column adds to it."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from service.exports.grids import Axes
from service.exports.links import LINKS, Link
from service.families import Tweedie
from service.families.family import Label
from service.features.axis import Axis
from service.features.gap import Missing
from service.features.grid import Grid
from service.features.levels import Lookup
from service.features.numeric import Lines
from service.features.offset import Offset
from service.model.inputs import level_index
from service.model.model import Model
from service.model.points import Point
from service.model.predictor import Predictor
from service.schema import Floats, Notice, Schema
from service.tables.cells.arrays import level_of
from service.tables.cells.gaps import declared_values
from service.tables.cells.levels import spelling_of
from service.tables.cells.reading import LevelNumbers, Reading

NO_NODE = -1
Limits = tuple[float | None, float | None]


def _if_any(default: Any) -> Any:
    """A field that a model of straight lines does not have."""
    return Field(default, exclude_if=lambda value: value == default)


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
    """The training mean, or 0 if the column has no straight line."""
    coefficient: float
    """The change in the fitted value for each unit of the column."""
    limits: Limits | None = _if_any(None)
    """What the value is held within before it is multiplied. Null for no limit on that side."""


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


class ExportedGap(Schema):
    """What a number or a date adds by being there, or not."""

    column: str
    """The column's name."""
    present_effect: float
    """What any value adds."""
    missing_effect: float
    """What a gap adds."""


class ExportedAxis(Schema):
    """Places a row at or between nodes, which are counted from 0. It has `knots` or `nodes`."""

    column: str
    """The name of one of `columns`."""
    part: str | None = _if_any(None)
    """The part of a date that stands for its value: `hour`, `weekday` or `season`."""
    knots: list[float] | None = _if_any(None)
    """The value at each node. One beyond the ends is at the end."""
    nodes: dict[str, int] | None = _if_any(None)
    """The node of each level. Any other level has none."""
    missing_node: int | None = _if_any(None)
    """The node of a gap among levels, if it has one."""


class ExportedGrid(Schema):
    """A curve, a part of the calendar or a pair. It is straight between two nodes."""

    axes: list[int]
    """One or two places in the document's `axes`."""
    values: list[float] | list[list[float]]
    """What it adds at each node. For a pair, `values[i][j]` is at node i of the first axis and j of the second."""
    missing_effect: float
    """What it adds to a row that has no place on an axis."""


class ExportedModel(Schema):
    """Everything needed to predict. The fitted value is `base` plus what each column, offset, gap and grid adds."""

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
    gaps: list[ExportedGap] = _if_any([])
    """The terms for a column's being missing."""
    axes: list[ExportedAxis] = _if_any([])
    """Those of the `grids`."""
    grids: list[ExportedGrid] = _if_any([])
    """The curves, calendar terms and pairs."""
    held_within: Limits | None = _if_any(None)
    """What the prediction is held within, as the last step. Null for no limit on that side."""
    warnings: list[Notice] = Field([], exclude_if=lambda warnings: not warnings)
    """`lambda_interpolated`, if the lambda lies between two points of the path."""


def export_document(model: Model, point: Point) -> ExportedModel:
    fit, family = Predictor(model, point), model.family
    entries = [entry for effect in model.effects for entry in ENTRIES[type(effect)](fit, effect)]
    named = {entry.name: entry for entry in entries if isinstance(entry, (_NumberReading, ExportedLevels))}
    columns = [  # One that has only a curve, say, must still say how it is read.
        named.get(reading.name) or ExportedNumbers(**_number_reading(reading), mean=0, coefficient=0)
        for reading in compress(model.columns, fit.has_weight)
    ]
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
        columns=[entry for entry in columns if not isinstance(entry, ExportedOffset)],
        offsets=[entry for entry in columns if isinstance(entry, ExportedOffset)],
        gaps=[entry for entry in entries if isinstance(entry, ExportedGap)],
        axes=[_axis(model, axis) for axis in Axes(fit).distinct],
        grids=[entry for entry in entries if isinstance(entry, ExportedGrid)],
        held_within=_limits(model.held_within or ()),
    )


def _suits_format_1(fit: Predictor) -> bool:
    model = fit.model
    readings = compress(model.columns, fit.has_weight)
    return (
        model.family.name == "gaussian"
        and model.held_within is None
        and all(isinstance(own, Lookup) or (isinstance(own, Lines) and own.limits is None) for own in model.effects)
        and not any(reading.irregular_spellings or reading.fill is not None for reading in readings)
    )


def _number_reading(reading: Reading) -> dict[str, Any]:
    declared = declared_values(reading.missing_values, dates=False) if reading.type == "numeric" else []
    return {field: getattr(reading, field) for field in Reading.model_fields} | {"missing_numbers": declared}


def _limits(ends: Iterable[float]) -> Limits | None:
    """JSON has no infinity."""
    finite = [end if math.isfinite(end) else None for end in ends]
    return (finite[0], finite[1]) if any(end is not None for end in finite) else None


def _lines(fit: Predictor, lines: Lines) -> Iterator[ExportedNumbers]:
    for column, term, ends in zip(lines.columns.tolist(), lines.terms.tolist(), lines.held_within().T, strict=True):
        if fit.has_weight[column]:
            reading, mean = _number_reading(fit.model.columns[column]), fit.model.terms.mean[term]
            yield ExportedNumbers(**reading, mean=mean, coefficient=fit.coefs[term], limits=_limits(ends))


def _missing(fit: Predictor, missing: Missing) -> Iterator[ExportedGap]:
    [term] = missing.terms
    if step := fit.coefs[term]:
        name, share = fit.model.columns[missing.column].name, fit.model.terms.mean[term]
        yield ExportedGap(column=name, present_effect=-step * share, missing_effect=step * (1 - share))


def _grid(fit: Predictor, grid: Grid) -> Iterator[ExportedGrid]:
    if fit.coefs[grid.terms].any():
        values, at_gap = grid.values(fit.coefs[grid.terms], fit.model.terms.mean[grid.terms])
        yield ExportedGrid(axes=list(map(Axes(fit).place, grid.axes)), values=values.tolist(), missing_effect=at_gap)


def _axis(model: Model, axis: Axis) -> ExportedAxis:
    name = model.columns[axis.column].name
    if axis.node_of_code is None:
        return ExportedAxis(column=name, part=axis.part, knots=axis.knots.tolist())
    by_level = level_nodes(model, axis)
    nodes = {level: int(node) for level, node in by_level.effects.items() if node != NO_NODE}
    missing_node = None if by_level.missing_effect == NO_NODE else int(by_level.missing_effect)
    return ExportedAxis(column=name, nodes=nodes, missing_node=missing_node)


def level_nodes(model: Model, axis: Axis) -> ExportedLevels:
    """With each level's node in place of its effect."""
    assert axis.node_of_code is not None
    return _by_level(model, model.lookups[axis.column], np.nan_to_num(axis.node_of_code, nan=NO_NODE))


def _lookup(fit: Predictor, lookup: Lookup) -> Iterator[ExportedLevels]:
    if fit.has_weight[lookup.column]:
        yield level_effects(fit, lookup)


def _offset(fit: Predictor, offset: Offset) -> Iterator[ExportedOffset]:
    yield ExportedOffset(**_number_reading(fit.model.columns[offset.column]), is_exposure=offset.is_exposure)


def level_effects(fit: Predictor, lookup: Lookup) -> ExportedLevels:
    amounts = lookup.effects(fit.coefs[lookup.terms], fit.model.terms.mean[lookup.terms])
    return _by_level(fit.model, lookup, amounts)


def _by_level(model: Model, lookup: Lookup, amounts: Floats) -> ExportedLevels:
    """`amounts` has one for each of the lookup's levels, and last one for an unseen level."""
    reading = level_index(model, lookup.column, None).reading
    *seen, unseen = amounts.tolist()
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
ENTRIES: dict[type, Callable[[Predictor, Any], Iterator[object]]] = {
    Lines: _lines,
    Lookup: _lookup,
    Missing: _missing,
    Grid: _grid,
    Offset: _offset,
}
