"""What a report is about: one model, at one point of its path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.model.details import Details
from service.model.model import Model
from service.model.points import Point
from service.model.summary import Summary
from service.reports.geometry import Contour, contour
from service.schema import Floats, Ints

_SMOOTH_STEPS = 145  # Correlated terms make a narrow valley, which a coarser grid draws with a ragged edge.


@dataclass
class ColumnEffect:
    name: str
    size: float  # The standard deviation of the column's contribution to predictions.
    terms: Ints  # Those that are not 0, strongest first.
    has_levels: bool


@dataclass
class Subject:
    model: Model
    details: Details
    summary: Summary
    point: Point
    x: str | None = None
    y: str | None = None

    @property
    def is_logged(self) -> bool:
        return self.model.path.smearing is not None

    @property
    def is_chosen(self) -> bool:
        return self.point == self.model.point(None)

    @property
    def fitted_target(self) -> str:
        return f"log {self.summary.target}" if self.is_logged else self.summary.target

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
    def textbook(self) -> dict[str, Floats]:
        """The textbook strengths along the path."""
        curve = self.model.curve
        if curve is None:
            return {"l1": np.array([self.summary.l1]), "l2": np.array([self.summary.l2])}
        on_path = slice(curve.path_start, curve.path_start + len(self.model.path.lambdas))
        return {"l1": curve.l1[on_path], "l2": curve.l2[on_path]}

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
        for column in np.unique(model.terms.column[self.standardized != 0]).tolist():
            terms = np.arange(*model.first_terms[column : column + 2])
            sizes = np.abs(self.standardized[terms])
            size = sizes[0]
            has_levels = column in model.lookups and model.lookups[column].encoder == "onehot"
            if has_levels:  # A row has exactly one level, and a term's mean is its level's share of rows.
                shares, coefs = model.terms.mean[terms], self.coefficients[terms]
                size = np.sqrt(np.abs(shares) @ np.square(coefs - shares @ coefs))
            strongest = terms[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
            effects.append(ColumnEffect(model.columns[column].name, float(size), strongest, has_levels))
        return sorted(effects, key=lambda effect: -effect.size)
