"""Plots of the most trusted rows in the order of their predictions, for the families other than gaussian."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from service.errors import NotFound
from service.model.details import Ranked
from service.reports.drawing.canvas import BLUE, INK, Canvas
from service.reports.subject import Subject
from service.reports.wording import counted, number, score, shortened
from service.schema import Floats

_GROUPS, _ROWS_A_GROUP = 10, 20
_TOP = 0.1  # The share of rows whose lift is quoted.


def draw_roc(canvas: Canvas, subject: Subject) -> str:
    if not subject.model.family.labels:
        raise NotFound(f"The ROC curve is for binomial models, and this one is {subject.summary.family}.")
    ranked, (negative, positive) = _ranked(subject), subject.class_names
    false_alarms, found = _shares_from_top(ranked.weight - ranked.actual), _shares_from_top(ranked.actual)
    _draw_shares(canvas, false_alarms, found)
    canvas.label(f"{negative} rows labelled {positive}", f"{positive} rows labelled {positive}")
    area = float(np.trapezoid(found, false_alarms))
    pooled = " The table's AUC is the mean of each fold's own." if subject.trusted_rows == "cv" else ""
    return (
        f"{_describe_rows(subject)} Lowering the threshold moves along the curve: more {positive} rows are found, "
        f"with more false alarms. The area under it is {score(area)}.{pooled}"
    )


def draw_lift(canvas: Canvas, subject: Subject) -> str:
    ranked = _ranked(subject)
    rows, found = _shares_from_top(ranked.weight), _shares_from_top(ranked.actual)
    _draw_shares(canvas, rows, found)
    total = f"{subject.class_names[1]} rows" if subject.model.family.labels else shortened(subject.summary.target, 28)
    canvas.label("Share of rows, highest predictions first", f"Share of all {total}")
    in_top = float(np.interp(_TOP, rows, found))
    offset = f" Predictions include the {subject.offset_name}, which alone gives lift." if subject.offset_name else ""
    return (
        f"{_describe_rows(subject)} The {_TOP:.0%} with the highest predictions hold {in_top:.0%} of all {total}: "
        f"a lift of {in_top / _TOP:.1f}.{offset}"
    )


def draw_calibration(canvas: Canvas, subject: Subject) -> str:
    ranked, axes = _ranked(subject), canvas.axes
    expected, observed = _group_means(ranked, int(np.clip(_count_rows(subject) // _ROWS_A_GROUP, 2, _GROUPS)))
    [all_expected], [all_observed] = _group_means(ranked, 1)
    limits = np.array([-0.03, 1.06]) * (max(expected.max(), observed.max()) or 1)
    axes.plot(limits, limits, color=INK, linewidth=0.9)
    axes.plot(expected, observed, color=BLUE, marker="o", markersize=4)
    axes.set(xlim=limits, ylim=limits)
    if subject.model.family.labels:
        canvas.label(f"Predicted probability of {subject.class_names[1]}", "Observed share")
    else:
        canvas.label(f"Expected mean {shortened(subject.summary.target, 36)}", "Observed mean")
    return (
        f"{_describe_rows(subject)} Each dot is a group of rows with similar predictions. Above the line, the model "
        f"predicts too little. Over all of them, the mean is {number(all_observed)} observed, and "
        f"{number(all_expected)} expected."
    )


def _ranked(subject: Subject) -> Ranked:
    if subject.details.ranked is None:
        raise NotFound("This plot is for the families other than gaussian. See `predicted` and `residuals`.")
    return subject.details.ranked


def _shares_from_top(amounts: Floats) -> Floats:
    """From 0 to 1: the share of the total that the groups with the highest predictions hold."""
    if not amounts.sum() > 0:
        raise NotFound("The rows that this plot is drawn from all have the same target, so there is nothing to rank.")
    return np.append(0, amounts[::-1].cumsum()) / amounts.sum()


def _draw_shares(canvas: Canvas, x: Floats, y: Floats) -> None:
    axes = canvas.axes
    axes.plot(x, y, color=BLUE, label="This model", zorder=3, clip_on=False)
    axes.plot([0, 1], [0, 1], color=INK, linewidth=0.9, linestyle="--", label="Chance")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.legend(2)


def _group_means(ranked: Ranked, count: int) -> tuple[Floats, Floats]:
    """Expected and observed, in up to `count` groups of about equal weight."""
    middles = (ranked.weight.cumsum() - ranked.weight / 2) / ranked.weight.sum()
    _, group = np.unique(np.floor(middles * count).clip(max=count - 1), return_inverse=True)
    weight = np.bincount(group, ranked.weight)
    return np.bincount(group, ranked.expected) / weight, np.bincount(group, ranked.actual) / weight


def _count_rows(subject: Subject) -> int:
    return subject.summary.rows.test or subject.summary.rows.train


def _describe_rows(subject: Subject) -> str:
    rows = {
        "test": f"The {counted(subject.summary.rows.test, 'test row')}",
        "cv": "The validated rows, each predicted without its own fold",
        "train": "The training rows, predicted by the fit to them",
    }[subject.trusted_rows]
    where = "" if subject.is_chosen else f", at the job's chosen lambda, {number(subject.summary.lambda_)}"
    return f"{rows}{', by weight' if subject.model.weight else ''}{where}."
