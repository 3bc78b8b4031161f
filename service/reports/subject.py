"""What a report is about: one model, at one point of its path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.features.gap import Missing
from service.features.grid import Grid
from service.model import views
from service.model.details import Details
from service.model.model import Model
from service.model.points import Point
from service.model.summary import Summary
from service.reports.effects import ListedEffect, listed_effects
from service.reports.geometry import Contour, contour
from service.reports.wording import distinct_labels
from service.schema import Floats

_CLASS_WIDTH = 14
_SMOOTH_STEPS = 145  # Correlated terms make a narrow valley, which a coarser grid draws with a ragged edge.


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
    def effects(self) -> list[ListedEffect]:
        return listed_effects(self.model, self.point)

    @cached_property
    def is_flexible(self) -> bool:
        """Whether the model has more than straight lines and levels."""
        return any(isinstance(effect, (Grid, Missing)) for effect in self.model.effects)

    @property
    def has_learned_weights(self) -> bool:
        """If so, least squares was fitted on straight lines only."""
        return self.is_flexible and self.summary.config["terms"]["weights"] == "learned"

    @property
    def stable_columns(self) -> list[tuple[str, float]]:
        """Those that stability selection chose, with their frequencies, highest first."""
        columns = views.stability(self.model, self.details.stability)["columns"]
        return [(column["name"], column["frequency"]) for column in columns if column["selected"]]

    @property
    def has_bound_on_false_positives(self) -> bool:
        return self.details.stability is not None and bool(np.isfinite(self.details.stability.false_positives))

    @property
    def least_squares_name(self) -> str:
        return "least squares on straight lines" if self.has_learned_weights else "least squares"
