"""Plots of the sampled training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from service.errors import NotFound
from service.features.effect import Inputs
from service.model.details import DominantRows
from service.model.points import Point
from service.model.predictor import Predictor
from service.reports.drawing.callouts import call_out
from service.reports.drawing.canvas import BLUE, INK, MUTED, ORANGE, PALETTE, Canvas, date_ticks
from service.reports.subject import Subject
from service.reports.wording import counted, distinct_numbers, number, shortened
from service.schema import Flags, Floats

_LAYERS = 12
_LINES = 5
_ROWS_A_BIN = 50
_BINS = 12
_DESCRIBED = 3
_SHORT_NUMBER = 10
_FAR = 2  # A value is far if it lies this many spans beyond the span of the central 98%.
_RED = PALETTE[-1]
_DASHES = ((5, 2), (1, 1.5), (6, 2, 1, 2), (2.5, 2.5), (10, 2), (4, 1.5, 1, 1.5, 1, 1.5))
_APART = 0.1  # Of the range of slopes. Nearer lines are hard to tell apart.


def draw_predicted(canvas: Canvas, subject: Subject) -> str:
    target = shortened(subject.summary.target, 28)
    *_, rows = _draw_rows(canvas, subject, lambda actual, predicted: (actual, predicted))
    ends = canvas.axes.get_xlim()
    canvas.axes.plot(ends, ends, color=INK, linewidth=0.9, scalex=False)
    canvas.label(f"Actual {target}", f"Predicted {target}")
    if not subject.model.family.is_least_squares:
        return f"{rows} Even under the true model, single rows scatter widely around the line."
    return f"{rows} A perfect model would put every dot on the line."


def draw_residuals(canvas: Canvas, subject: Subject) -> str:
    family = subject.model.family

    @np.errstate(all="ignore")  # A prediction may have rounded to 0.
    def place(actual: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        return predicted, np.nan_to_num((actual - predicted) / np.sqrt(family.variance(predicted)))

    canvas.axes.axhline(0, color=INK, linewidth=0.9, zorder=3)
    predicted, residuals, rows = _draw_rows(canvas, subject, place)
    if family.is_least_squares:
        y_label, funnel = "Actual minus predicted", "errors grow with the prediction"
    else:
        y_label, funnel = "Pearson residual", "another family may suit better"
        rows += " Each error is divided by the spread that the family expects of it."
    canvas.label(f"Predicted {shortened(subject.summary.target, 40)}", y_label)
    caption = f"{rows} A curve means that the model misses something; a funnel, that {funnel}."
    bins = min(len(predicted) // _ROWS_A_BIN, _BINS)
    if bins < 4:
        return caption
    canvas.axes.plot(*_group_means(predicted, residuals, bins), color=ORANGE, marker="o", markersize=3)
    return f"{caption} Orange joins the means of {bins} equal groups."


def _group_means(x: Floats, y: Floats, count: int) -> Floats:
    """Of x and of y, in equal groups by rising x."""
    groups = np.array_split(np.argsort(x), count)
    return np.array([(x[group].mean(), y[group].mean()) for group in groups]).T


def _draw_rows(
    canvas: Canvas, subject: Subject, place: Callable[[Floats, Floats], tuple[Floats, Floats]]
) -> tuple[Floats, Floats, str]:
    """Draw rows where `place` puts their actual and predicted values. Returns the dots' x and y, and a caption."""
    if subject.model.family.labels:
        raise NotFound("A binomial target has only two values, so this plot shows little. See `roc` and `calibration`.")
    sample, dominant, axes = subject.details.sample, subject.details.dominant, canvas.axes
    actual, predicted = _known(sample.actual, sample.predicted)
    caption = _describe_sample(subject, len(actual))
    named = np.empty((0, 2))
    is_named = np.zeros(len(actual), bool)
    if dominant:
        named = np.column_stack(place(dominant.actual, dominant.predicted))
        same_actual = np.isclose(actual[:, None], dominant.actual, rtol=1e-12, atol=0)
        is_named |= (same_actual & np.isclose(predicted[:, None], dominant.predicted, rtol=1e-12, atol=0)).any(axis=1)
        caption += f" {_describe_dominant(dominant)}"
    dots = np.column_stack(place(actual[~is_named], predicted[~is_named]))
    far, named_far = _are_far(dots, dots), _are_far(named, dots)
    x, y = dots[~far].T
    _scatter(axes, x, y, BLUE)
    axes.plot(*named[~named_far].T, "o", color=_RED, markersize=5, zorder=4)
    if not dominant and not far.any():
        return x, y, caption

    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    for points, colour in ((dots[far], BLUE), (named[named_far], _RED)):
        axes.plot(*np.clip(points, low, high).T, "D", color=colour, markersize=5, clip_on=False, zorder=4)
    if dominant:
        call_out(canvas, [f"row {row}" for row in dominant.rows], np.clip(named, low, high), [_RED] * len(named))
    if off_scale := np.count_nonzero(far) + np.count_nonzero(named_far):
        caption += f" Off the scale, and drawn as diamonds at its edge: {counted(int(off_scale), 'row')}."
    return x, y, caption


def _are_far(points: Floats, others: Floats) -> Flags:
    """Whether each point lies so far from the others that a scale which held it would squash them."""
    low, high = np.quantile(others, [0.01, 0.99], axis=0)
    reach = _FAR * np.where(high > low, high - low, np.inf)
    return ((points < low - reach) | (points > high + reach)).any(axis=1)


def _describe_dominant(dominant: DominantRows) -> str:
    rows = [
        f"row {row} is {number(actual)}, predicted at {number(predicted)}"
        for row, actual, predicted in zip(dominant.rows, dominant.actual, dominant.predicted, strict=True)
    ]
    if len(rows) > _DESCRIBED:
        rows[_DESCRIBED:] = [f"and {len(rows) - _DESCRIBED} more"]
    return f"Red marks the held-out rows that make most of the error, counted from 0: {'; '.join(rows)}."


def draw_fit(canvas: Canvas, subject: Subject) -> str:
    model, sample, axes = subject.model, subject.details.sample, canvas.axes
    if sample.feature is None:
        raise NotFound("This plot is for a model whose only feature is a number or a date, and that has no offset.")
    feature, actual = _known(sample.feature, sample.actual)
    _scatter(axes, feature, actual, MUTED)
    along = np.linspace(feature.min(), feature.max(), 240 if subject.is_flexible else 60)
    points = _distinct_points(subject)
    strengths = distinct_numbers([point.of(subject.strengths) for point in points])
    styles = ({"color": colour, "dashes": dashes, "lw": 1.3} for colour, dashes in zip(PALETTE, _DASHES, strict=False))
    for point, strength in zip(points, strengths, strict=True):
        line = _predict_along(Predictor(model, point), along)
        style: dict[str, Any] = {"color": INK, "lw": 2, "zorder": 1.9} if point == subject.point else next(styles)
        axes.plot(along, line, label=f"{subject.strength_name} = {strength}", **style)
    if model.columns[0].type == "date":
        axes.margins(x=0)
        date_ticks(axes.xaxis)
    canvas.legend(3 if max(map(len, strengths)) <= _SHORT_NUMBER else 2)
    y_label = (
        f"Probability of {subject.class_names[1]}" if model.family.labels else shortened(subject.summary.target, 34)
    )
    canvas.label(shortened(model.columns[0].name, 44), y_label)
    shape = "line" if model.family.is_linear and not subject.is_flexible else "curve"
    caption = (
        f"{_count_rows(subject, len(actual))}, and the fitted {shape}, "
        "solid at this report's penalty. A stronger penalty flattens it toward the mean."
    )
    terms = subject.summary.config.get("terms")
    if isinstance(terms, dict) and terms["clip"] is not None:
        caption += " A row beyond the column's limits is drawn at the limit."
    bins = min(len(feature) // _ROWS_A_BIN, _BINS)
    if model.family.is_least_squares or bins < 2:
        return caption
    # Classes and counts lie in bands, which hide where their mean is.
    axes.plot(*_group_means(feature, actual, bins), "o", color=INK, markerfacecolor="white", markersize=4, zorder=4)
    return f"{caption} Rings are the means of {bins} equal groups."


def _predict_along(fit: Predictor, values: Floats) -> Floats:
    """At these values of the only column, a date's being days."""
    inputs, added = Inputs(values[None], False, {}, lambda *_: None, lambda *_: None), np.zeros((1, len(values)))
    for effect in fit.model.effects:
        if contribute := effect.at(fit.coefs[effect.terms], fit.model.terms.mean[effect.terms], np.zeros(1, int)):
            contribute(inputs, added)
    return fit.predict(fit.base + added[0])


def _distinct_points(subject: Subject) -> list[Point]:
    """Evenly spread in slope, since most of a logarithmic grid gives nearly the same line."""
    slopes = np.abs(subject.model.standardized).sum(axis=1)
    places = np.arange(len(slopes))
    if len(slopes) > _LINES + 1:
        wanted = np.linspace(slopes[0], slopes[-1], _LINES)
        places = np.abs(slopes - wanted[:, None]).argmin(axis=1)
        places = places[np.abs(slopes[places] - subject.point.of(slopes)) > _APART * np.ptp(slopes)]
    return sorted({*map(subject.model.path.point, places.tolist()), subject.point}, key=lambda point: -point.lambda_)


def _known(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        raise NotFound("None of the sampled training rows has the values that this plot needs.")
    return x[known], y[known]


def _scatter(axes: Axes, x: Floats, y: Floats, colour: str) -> None:
    """Dots as round-ended strokes of no length, a third the size of markers in SVG. Layers show density."""
    size, opacity = (6, 0.8) if len(x) <= 50 else (4.5, 0.5) if len(x) <= 500 else (3, 0.3)
    strokes = np.repeat(np.column_stack([x, y])[:, None], 3, axis=1)
    strokes[:, 2] = np.nan
    for layer in range(min(_LAYERS, len(x))):
        dots = strokes[layer::_LAYERS].reshape(-1, 2).T
        (line,) = axes.plot(*dots, color=colour, lw=size, alpha=opacity, solid_capstyle="round", snap=False)
        line.get_path().should_simplify = False


def _count_rows(subject: Subject, rows: int) -> str:
    total = subject.model.training_rows
    return f"All {total:,} training rows" if rows == total else f"{rows:,} of the {total:,} training rows"


def _describe_sample(subject: Subject, rows: int) -> str:
    how = "each predicted without its own fold" if subject.model.curve else "predicted by the fit to them"
    where = "" if subject.is_chosen else f", at the job's chosen lambda, {number(subject.summary.lambda_)}"
    return f"{_count_rows(subject, rows)}, {how}{where}."
