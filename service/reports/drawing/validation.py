"""The error along the path: the validation curve, and its split into bias and variance."""

from typing import Any

import numpy as np

from service.errors import NotFound
from service.families.metrics import METRICS, Metric
from service.families.metrics.errors import MSE
from service.model.model import Curve
from service.reports.drawing.canvas import BLUE, FAINT, GREEN, INK, ORANGE, Canvas
from service.reports.drawing.strength import StrengthAxis, point_marker, require_path
from service.reports.subject import Subject
from service.reports.wording import counted, number, ratio, shortened
from service.schema import Floats

_NO_VALIDATION = "This plot needs validation, and the job had `cv` null. Train with `cv`."
_KINDS = {False: "Straight lines", True: "Flexible terms"}
_RIVALS = 12
_ERROR_BARS = 50
_HEADROOM = 3


def draw_curve(canvas: Canvas, subject: Subject) -> str:
    curve, length = subject.model.curve, len(subject.model.path.lambdas)
    if curve is None:
        raise NotFound(_NO_VALIDATION)
    axes, chosen = canvas.axes, curve.path_start // length
    strengths = {"l1": curve.l1, "l2": curve.l2, "λ": curve.lambdas}[subject.strength_name]
    tried, means, errors, train = (
        _finite(values).reshape(-1, length) for values in (strengths, curve.mean, curve.se, curve.train)
    )
    metric = METRICS[curve.metric]
    losses = np.abs(means - metric.score(np.zeros(1)))  # How far from a perfect score.
    ranked = np.argsort(np.fmin.reduce(losses, axis=1))
    rivals = ranked[ranked != chosen][:_RIVALS]
    axis = StrengthAxis(subject, tried[rivals])
    places, mean, error = axis.path_places, means[chosen], errors[chosen]

    dots: dict[str, Any] = {"marker": point_marker(length), "markersize": 4}
    axes.plot(places, mean, color=BLUE, label="Validation ± 1 se", zorder=3, **dots)
    bars = slice(None, None, -(-length // _ERROR_BARS))
    axes.vlines(places[bars], (mean - error)[bars], (mean + error)[bars], BLUE, linewidth=1, alpha=0.7, zorder=3)
    axes.plot(places, train[chosen], color=ORANGE, linestyle="--", label="Training", **dots)
    kinds, named = curve.axes.get("flexible", [None] * len(curve.mean))[::length], set()
    for rival in rivals:
        name, colour = ("Other paths", FAINT) if kinds[rival] == kinds[chosen] else (_KINDS[kinds[rival]], GREEN)
        label = None if name in named else name
        named.add(name)
        axes.plot(axis.places(tried[rival]), means[rival], color=colour, lw=1, zorder=1.5, label=label, **dots)
    cut = _cut_off_blow_up(canvas, losses[chosen], metric=metric)
    canvas.legend(3 if len(named) < 2 else 2)
    axis.draw(canvas, _error_label(subject, metric))
    return (
        f"The mean score over {counted(curve.folds, 'fold')}. min is the best score, and 1se the strongest "
        f"penalty within one standard error of it.{_describe_paths(subject, curve, len(rivals))}{cut}"
    )


def _describe_paths(subject: Subject, curve: Curve, rivals: int) -> str:
    if not rivals:
        return ""
    is_grid = subject.strength_name == "l1"
    winner = f"l2 {number(subject.summary.l2)}" if is_grid else f"l1_ratio {ratio(subject.summary.l1_ratio)}"
    if subject.summary.k:
        winner += f" and k {subject.summary.k}"
    if subject.summary.gamma is not None:
        winner += f" and gamma {number(subject.summary.gamma)}"
    others = len(curve.lambdas) // len(subject.strengths) - 1
    among = f"the best {rivals} of " if rivals < others else ""
    if (is_flexible := subject.summary.flexible) is not None:
        return (
            f" Blue is the winning path, of {_KINDS[is_flexible].lower()} with {winner}; the thin lines are {among}the "
            f"{counted(others, 'other')} tried. Compare their heights only, since each has its own scale of lambda."
        )
    return f" Blue is the winning path, with {winner}; grey is {among}the {counted(others, 'other')} tried."


def draw_tradeoff(canvas: Canvas, subject: Subject) -> str:
    details = subject.details
    if not subject.model.family.is_least_squares:
        raise NotFound("Only squared error splits into bias and variance, so only gaussian models have this plot.")
    if details.validated_mse is None or details.variance is None:
        raise NotFound(_NO_VALIDATION)
    require_path(subject)
    axis = StrengthAxis(subject)
    total, variance = _finite(details.validated_mse), _finite(details.variance)
    overshoots = variance > total
    for values, colour, label in (
        (total, INK, "Validation error"),
        (np.where(overshoots, np.nan, total - variance), ORANGE, "Bias² + noise"),
        (variance, GREEN, "Variance"),
    ):
        dashes = "--" if colour == ORANGE else "-"
        marker = point_marker(len(values))
        canvas.axes.plot(axis.path_places, values, dashes, color=colour, label=label, marker=marker, ms=4)
    cut = _cut_off_blow_up(canvas, total, metric=MSE)
    canvas.legend(3)
    axis.draw(canvas, _error_label(subject, MSE))
    rough = " Where the estimated variance exceeds the whole error, no remainder is drawn."
    return (
        "A rough estimate from this one table. Variance is how much predictions would change with another "
        "training set of this size; the rest of the error is squared bias and noise, which the data cannot "
        f"tell apart.{rough if overshoots.any() else ''}{cut}"
    )


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _error_label(subject: Subject, metric: Metric) -> str:
    is_own = not subject.model.family.needs_smearing  # Only a transformed target is validated on another scale.
    return metric.label + ("" if is_own else f" of {shortened(subject.fitted_target, 18)}")


def _cut_off_blow_up(canvas: Canvas, losses: Floats, metric: Metric) -> str:
    """Near lambda 0 an error can be so large that the rest of the curve would be a flat line."""
    known = losses[~np.isnan(losses)]
    note = " Points whose score is undefined are left out." if len(known) < len(losses) else ""
    ceiling = _HEADROOM * known[0] if len(known) else 0
    if not ceiling or known.max() <= ceiling:
        return note
    limits = np.array([-0.03, 1]) * ceiling
    canvas.axes.set_ylim(*np.sort(metric.score(np.zeros(1)) + (-limits if metric.higher_is_better else limits)))
    return f"{note} The worst scores are off the scale."
