"""The textbook picture of a fit: the RSS over two coefficients, and the penalty's region that it touches."""

from difflib import get_close_matches

import numpy as np
from pydantic import ConfigDict, Field

from service.errors import InvalidInput, NotFound, quoted
from service.model.details import Details, Surface
from service.model.model import Model
from service.model.points import Point
from service.reports.region import Region, Shape
from service.schema import Floats, Notice, Schema
from service.tables.names import Names

INTERCEPT = "intercept"

_COLLINEAR = 1e-9  # How near a correlation is to 1 in size when only round-off separates two terms.
_WINDOW_MARGIN = 1.3


class ContourPoint(Schema):
    """A pair of standardized coefficients."""

    x: float
    """The coefficient on the horizontal axis."""
    y: float
    """The coefficient on the vertical axis."""
    rss: float
    """The residual sum of squares there."""


class ContourAxis(Schema):
    """One of the two coefficients that vary."""

    name: str
    """The term's name, or `intercept`."""
    is_intercept: bool
    """Whether this is the intercept. Terms are centred, so it is fitted at the target's mean."""
    values: list[float]
    """The grid, evenly spaced and rising: coefficients per standard deviation of the term."""


class Contour(Schema):
    """The training RSS over two standardized coefficients, with all others held at their fitted values."""

    model_config = ConfigDict(validate_by_name=True)

    lambda_: float = Field(alias="lambda")
    """The strength of the penalty."""
    l1_ratio: float
    """The mix of the penalty: 0 is ridge, 1 is lasso."""
    x: ContourAxis
    """The horizontal axis."""
    y: ContourAxis
    """The vertical axis. It spans as much as the horizontal one."""
    rss: list[list[float]]
    """`rss[i][j]` is at `y.values[i]` and `x.values[j]`: training rows times the mean squared error, on the
    scale that was fitted, weighted if rows are."""
    correlation: float
    """Between the two terms on the training rows, which tilts the contours. 0 with the intercept."""
    region: Shape
    """The constraint region's shape before any bounds cut it. It is a `band` if one coefficient is
    unpenalized, the whole `plane` if both are, and a `point` if the solution is the origin."""
    boundary: list[tuple[float, float]]
    """The region's outline as a closed polygon of [x, y]: the penalty's level set through the solution,
    cut by the bounds. An open region is cut at the edge of the grid."""
    least_squares: ContourPoint | None
    """Where the RSS is least over these two coefficients. Null if the terms are collinear."""
    solution: ContourPoint
    """The penalized fit, where a contour touches the region."""
    warnings: list[Notice]
    """`lambda_interpolated`, if the lambda lies between two points of the path. The picture is then approximate."""


def contour(model: Model, details: Details, point: Point, x: str | None, y: str | None, *, steps: int = 61) -> Contour:
    if not model.family.is_least_squares:
        raise NotFound(f"Contours of the squared error are for gaussian models, and this one is {model.family.name}.")
    if (surface := details.surface) is None:
        raise NotFound("A relaxed fit or a group lasso has no constraint region over two coefficients to draw.")
    coefs = (model.coefficients(point) * model.terms.scale)[surface.terms]
    first, second = _choose_pair(model, surface, coefs, x, y)

    def pair(values: Floats, of_intercept: float) -> Floats:
        return np.array([of_intercept if first is None else values[first], values[second]])

    solution, gradient = pair(coefs, point.of(model.path.bases)), pair(point.of(surface.gradients), 0)
    correlation = 0.0 if first is None else float(np.clip(surface.correlations[first, second], -1, 1))
    mse, l1_ratio = _mse(model, surface, point), point.of(model.path.l1_ratios)

    def rss(at_x: Floats, at_y: Floats) -> Floats:
        dx, dy = at_x - solution[0], at_y - solution[1]
        rise = dx * (dx - 2 * gradient[0]) + dy * (dy - 2 * gradient[1]) + 2 * correlation * dx * dy
        return model.training_rows * np.maximum(mse + rise, 0)

    def located(at: Floats) -> ContourPoint:
        return ContourPoint(x=at[0], y=at[1], rss=float(rss(*at)))

    lowest = None
    if 1 - abs(correlation) > _COLLINEAR:
        lowest = solution + (gradient - correlation * gradient[::-1]) / (1 - correlation**2)
    region = Region(
        l1=l1_ratio * pair(surface.l1_weights, 0),
        l2=(1 - l1_ratio) * pair(surface.l2_weights, 0),
        lower=pair(surface.lower, -np.inf),
        upper=pair(surface.upper, np.inf),
        solution=solution,
    )
    # Collinear terms have a valley of least squares, and half the gradient leads to its nearest point.
    window = _window(region, solution + gradient / 2 if lowest is None else lowest, np.sqrt(mse))
    xs, ys = np.linspace(window[0], window[1], steps).T

    def axis(place: int | None, values: Floats) -> ContourAxis:
        name = INTERCEPT if place is None else model.term_names[surface.terms[place]]
        return ContourAxis(name=name, is_intercept=place is None, values=values.tolist())

    return Contour(
        lambda_=point.lambda_,
        l1_ratio=l1_ratio,
        x=axis(first, xs),
        y=axis(second, ys),
        rss=rss(xs, ys[:, None]).tolist(),
        correlation=correlation,
        region=region.shape,
        boundary=region.outline(window).tolist(),
        least_squares=None if lowest is None else located(lowest),
        solution=located(solution),
        warnings=point.notices(),
    )


def _mse(model: Model, surface: Surface, point: Point) -> float:
    """Between two points the loss is a parabola, which sags below the straight line that joins them."""
    mse = point.of(surface.mse)
    if point.share:
        start, end = (model.coefficients(model.path.point(point.place + step)) for step in (0, 1))
        move = ((end - start) * model.terms.scale)[surface.terms]
        curvature = move @ (surface.gradients[point.place] - surface.gradients[point.place + 1])
        mse -= point.share * (1 - point.share) * curvature
    return max(mse, 0.0)


def _window(region: Region, lowest: Floats, residual_size: float) -> Floats:
    """The corners of a square, so that a circle looks like one, around all that there is to see."""
    box = np.where(np.isfinite(region.box), region.box, region.solution)
    landmarks = np.vstack([box, region.solution, lowest])
    low, high = landmarks.min(axis=0), landmarks.max(axis=0)
    span = (high - low).max() or residual_size or 1.0
    span = max(span, 1e-9 * np.abs(landmarks).max())  # A far intercept must not swallow the grid's steps.
    return (low + high) / 2 + _WINDOW_MARGIN * span / 2 * np.array([[-1], [1]])


def _choose_pair(model: Model, surface: Surface, coefs: Floats, x: str | None, y: str | None) -> tuple[int | None, int]:
    """Places among the surface's terms. None is the intercept."""
    if not len(surface.terms):
        raise NotFound("Every term of this model is constant, so there are no coefficients to vary.")
    ranked = np.argsort(-np.abs(coefs), kind="stable").tolist()

    def partner(place: int) -> int | None:
        # The two terms of a two-level column are equally strong, and together they show only a valley.
        others = [other for other in ranked if other != place]
        distinct = (other for other in others if 1 - abs(surface.correlations[place, other]) > _COLLINEAR)
        return next(distinct, others[0] if others else None)

    second = None if y is None else _place(model, surface, "y", y)
    if x == INTERCEPT:
        return None, ranked[0] if second is None else second
    first = None if x is None else _place(model, surface, "x", x)
    if second is not None:
        if first == second:
            raise InvalidInput(f"`x` and `y` are both {quoted(x)}. Send two terms, or `x` as intercept.")
        return partner(second) if first is None else first, second
    first = ranked[0] if first is None else first
    second = partner(first)
    return (None, first) if second is None else (first, second)


def _place(model: Model, surface: Surface, parameter: str, name: str) -> int:
    names = [model.term_names[term] for term in surface.terms.tolist()]
    name = Names(model.term_names).find(name) or name
    if name in names:
        return names.index(name)
    if name in model.term_names:
        term = model.term_names.index(name)
        if not model.terms.scale[term]:
            fault = "is constant on the training rows"
        elif model.terms.selected is not None and not model.terms.selected[term]:
            fault = "was left out by `select_k_best`"
        else:
            fault = f"is not among the {len(names)} strongest terms, whose geometry is kept"
    else:
        fault = "only `x` can be" if name == INTERCEPT else "is not a term of this model"
    examples = ", ".join(map(quoted, get_close_matches(name[:100], names) or names[:3]))
    raise InvalidInput(f"`{parameter}` is {quoted(name)}, which {fault}. Send a term such as {examples}.")
