"""Plots of the sampled training rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from service.errors import NotFound
from service.model.points import Point
from service.reports.drawing.sheet import BLUE, INK, MUTED, ORANGE, PALETTE, Sheet
from service.reports.subject import Subject
from service.reports.wording import number, shortened
from service.schema import Floats

_LAYERS = 12
_LINES = 5
_ROWS_A_BIN = 50
_BINS = 12


def draw_predicted(sheet: Sheet, subject: Subject) -> str:
    sample, target = subject.details.sample, shortened(subject.summary.target, 28)
    actual, predicted = _known(sample.actual, sample.predicted)
    _scatter(sheet.axes, actual, predicted, BLUE)
    ends = [actual.min(), actual.max()]
    sheet.axes.plot(ends, ends, color=INK, linewidth=0.9)
    sheet.label(f"Actual {target}", f"Predicted {target}")
    return f"{_describe_sample(subject, len(actual))} A perfect model would put every dot on the line."


def draw_residuals(sheet: Sheet, subject: Subject) -> str:
    sample = subject.details.sample
    predicted, residuals = _known(sample.predicted, sample.actual - sample.predicted)
    _scatter(sheet.axes, predicted, residuals, BLUE)
    sheet.axes.axhline(0, color=INK, linewidth=0.9)
    sheet.label(f"Predicted {shortened(subject.summary.target, 40)}", "Actual minus predicted")
    caption = (
        f"{_describe_sample(subject, len(predicted))} A curve means that a straight line misses something; "
        "a funnel, that errors grow with the prediction."
    )
    bins = min(len(predicted) // _ROWS_A_BIN, _BINS)
    if bins < 4:
        return caption
    groups = np.array_split(np.argsort(predicted), bins)
    means = np.array([(predicted[rows].mean(), residuals[rows].mean()) for rows in groups])
    sheet.axes.plot(*means.T, color=ORANGE, marker="o", markersize=3)
    return f"{caption} Orange joins the means of {bins} equal groups."


def draw_fit(sheet: Sheet, subject: Subject) -> str:
    model, sample, axes = subject.model, subject.details.sample, sheet.axes
    if sample.feature is None:
        raise NotFound("This plot is for a model whose only feature is a number or a date.")
    feature, actual = _known(sample.feature, sample.actual)
    _scatter(axes, feature, actual, MUTED)
    along = np.linspace(feature.min(), feature.max(), 60)
    name, values = subject.strength_name, subject.strengths
    for point, colour in zip(_distinct_points(subject), PALETTE, strict=False):
        line = point.of(model.intercepts) + model.coefficients(point)[0] * along
        if model.path.smearing is not None:
            line = np.exp(line) * point.of(model.path.smearing)
        colour, dashes, width = (INK, "-", 2) if point == subject.point else (colour, "--", 1.1)
        axes.plot(along, line, dashes, color=colour, lw=width, label=f"{name} = {number(point.of(values), 3)}")
    if model.columns[0].type == "date":  # Matplotlib counts days from 1970 too.
        axes.margins(x=0)
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    sheet.legend(3)
    sheet.label(shortened(model.columns[0].name, 44), shortened(subject.summary.target, 34))
    return (
        f"{_count_rows(subject, len(actual))}, and the fitted line, solid at this report's penalty. "
        "A stronger penalty flattens it toward the mean."
    )


def _distinct_points(subject: Subject) -> list[Point]:
    """Evenly spread in slope, since most of a logarithmic grid gives nearly the same line."""
    slopes = subject.model.standardized.sum(axis=1)
    if len(slopes) <= _LINES + 1:
        return list(map(subject.model.path.point, range(len(slopes))))
    wanted = np.linspace(slopes[0], slopes[-1], _LINES)
    points = np.abs(slopes - wanted[:, None]).argmin(axis=1)
    return sorted({*map(subject.model.path.point, points.tolist()), subject.point}, key=lambda point: -point.lambda_)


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
