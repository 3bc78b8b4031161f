"""What a report is about: one model, at one point of its path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.features.encoders import ENCODERS
from service.features.encoders.ordinal import OrdinalEncoder
from service.features.levels import ONE_HOT
from service.model.details import Details
from service.model.model import Model
from service.model.points import Point
from service.model.summary import Summary
from service.reports.geometry import Contour, contour
from service.reports.wording import distinct_labels
from service.schema import Floats, Ints
from service.tables.cells.reading import Reading

_CLASS_WIDTH = 14
_SMOOTH_STEPS = 145  # Correlated terms make a narrow valley, which a coarser grid draws with a ragged edge.
_ENCODED_UNITS = {ONE_HOT: "added for the row's level"} | {
    encoder.name: encoder.unit for encoder in (OrdinalEncoder, *ENCODERS.values())
}


@dataclass
class ColumnEffect:
    name: str
    size: float  # The standard deviation of the column's contribution to predictions.
    terms: Ints  # Those that are not 0, strongest first.
    encoder: str | None
    unit: str  # What its coefficients are per.

    @property
    def has_direction(self) -> bool:
        """Whether the column has more and less, so that a coefficient's sign says something."""
        return self.encoder in (None, "ordinal")


@dataclass
class Subject:
    model: Model
    details: Details
    summary: Summary
    point: Point
    x: str | None = None
    y: str | None = None

    @property
    def is_chosen(self) -> bool:
        return self.point == self.model.point(None)

    @property
    def point_name(self) -> str | None:
        """`min` or `1se`, if the point is one of them."""
        names = {self.model.path.within_one_se: "1se", self.model.path.best: "min"}
        return None if self.point.share else names.get(self.point.place)

    @property
    def has_share_by_fold(self) -> bool:
        """Whether the validated share explained is a mean over folds, as always in format 1, which has no range."""
        cv, share = self.summary.config["cv"], "r2" if self.model.family.is_least_squares else "deviance_explained"
        return bool(cv) and cv["folds"] != "loo" and (cv["metric"] == share or self.model.target_range is None)

    @property
    def trusted_rows(self) -> str:
        """The rows that say most about new ones, as `metrics` names them."""
        metrics = self.summary.metrics
        return "test" if metrics.test else "cv" if metrics.cv else "train"

    @property
    def class_names(self) -> list[str]:
        """The negative and the positive, fit for a sentence."""
        names = [str(label).lower() if isinstance(label, bool) else str(label) for label in self.summary.classes or ()]
        return [f"“{name}”" for name in distinct_labels(names, names, _CLASS_WIDTH)]

    @property
    def offset_name(self) -> str:
        """`offset`, `exposure`, both, or empty."""
        return " and ".join("exposure" if offset.is_exposure else "offset" for offset in self.model.offsets)

    @property
    def fitted_target(self) -> str:
        family, target = self.model.family, self.summary.target
        return family.scale.format(f"{target} = {self.class_names[1]}" if family.labels else target)

    @cached_property
    def coefficients(self) -> Floats:
        return self.model.coefficients(self.point)

    @cached_property
    def standardized(self) -> Floats:
        return self.coefficients * self.model.terms.scale

    @cached_property
    def contour(self) -> Contour:
        return contour(self.model, self.details, self.point, self.x, self.y, steps=_SMOOTH_STEPS)

    @property
    def on_path(self) -> slice:
        """The chosen path's points among the validation curve's."""
        start = self.model.curve.path_start if self.model.curve else 0
        return slice(start, start + len(self.model.path.lambdas))

    @property
    def textbook(self) -> dict[str, Floats]:
        """The textbook strengths along the path."""
        curve = self.model.curve
        if curve is None:
            return {"l1": np.array([self.summary.l1]), "l2": np.array([self.summary.l2])}
        return {"l1": curve.l1[self.on_path], "l2": curve.l2[self.on_path]}

    @property
    def strength_name(self) -> str:
        """What varies along the path. On a textbook grid, lambda is a sum that may hardly move."""
        penalty = self.summary.config["penalty"]
        return "l1" if penalty["l1"] else "l2" if penalty["l2"] else "λ"

    @property
    def strengths(self) -> Floats:
        return self.textbook.get(self.strength_name, self.model.path.lambdas)

    @cached_property
    def effects(self) -> list[ColumnEffect]:
        """Of the columns that have any, strongest first."""
        model, effects = self.model, []
        sizes = np.abs(self.standardized)
        ranked = np.lexsort((-sizes, model.terms.column))  # Strongest first within each column.
        in_use = np.bincount(model.terms.column[sizes != 0], minlength=len(model.columns))
        first_terms = np.searchsorted(model.terms.column, np.arange(len(model.columns) + 1)).tolist()
        for column in np.flatnonzero(in_use).tolist():
            first, end = first_terms[column : column + 2]
            size, strongest = sizes[first], ranked[first : first + in_use[column]]
            encoder = model.lookups[column].encoder if column in model.lookups else None
            if encoder == ONE_HOT:  # A row has exactly one level, and a term's mean is its level's share of rows.
                shares, coefs = model.terms.mean[first:end], self.coefficients[first:end]
                size = np.sqrt(np.abs(shares) @ np.square(coefs - shares @ coefs))
            reading = model.columns[column]
            unit = _ENCODED_UNITS[encoder] if encoder else _unit(reading)
            effects.append(ColumnEffect(reading.name, float(size), strongest, encoder, unit))
        return sorted(effects, key=lambda effect: -effect.size)


def _unit(column: Reading) -> str:
    if column.type == "date":
        return "per day"
    if column.boolean:
        return "if true"
    return "per 100%" if column.unit == "%" else f"per {column.unit or 'unit'}"
