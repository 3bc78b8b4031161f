"""The coefficients: along the path, and by column."""

import numpy as np

from service.errors import NotFound
from service.model.model import Model
from service.reports.drawing.callouts import call_out
from service.reports.drawing.canvas import BLUE, FAINT, MUTED, ORANGE, PALETTE, Canvas
from service.reports.drawing.strength import StrengthAxis, mark_choices, point_marker, require_path
from service.reports.subject import Subject
from service.reports.wording import compact, counted, distinct_labels, number, shortened, text_width
from service.schema import Floats, Ints

_GREY_PATHS = 40
_NAME_WIDTH = 24
_BARS = 15
_Y_LABEL = "Standardized coefficient"


def draw_path(canvas: Canvas, subject: Subject) -> str:
    _require_movement(subject)
    axis = StrengthAxis(subject)
    which = _draw_paths(canvas, subject, axis.path_places)
    axis.draw(canvas, _Y_LABEL)
    if subject.is_flexible:
        which += " A curve or a pair is many terms, so no one line shows its strength."
    return f"Each line is a term's coefficient, per standard deviation, as the penalty weakens. {which}"


def draw_shrinkage(canvas: Canvas, subject: Subject) -> str:
    _require_movement(subject)
    order = 1 if subject.model.path.l1_ratios.any() else 2
    if subject.details.least_squares_norms is None:
        raise NotFound("The shrinkage ratio is measured against least squares, so only gaussian models have it.")
    if subject.has_learned_weights:
        raise NotFound("With learned weights, least squares is fitted on other terms, so there is no shrinkage ratio.")
    unshrunk = subject.details.least_squares_norms[order - 1]
    if not unshrunk:
        raise NotFound("The least-squares coefficients are all 0, so there is no shrinkage ratio.")
    ratios = np.linalg.norm(subject.model.standardized, order, axis=1) / unshrunk
    _draw_paths(canvas, subject, ratios)
    mark_choices(canvas, subject, ratios, subject.point.of(ratios))
    canvas.label(f"L{order} norm over that of least squares (shaded: {number(subject.point.of(ratios), 3)})", _Y_LABEL)
    return (
        "The same paths against the size of the coefficients: at 0 the model predicts the mean, and at 1 "
        "they are as large as those of least squares (the smallest in L2, if several fit equally well)."
    )


def _require_movement(subject: Subject) -> None:
    require_path(subject)
    if not len(subject.model.path.terms):
        raise NotFound("Every coefficient is 0 along the whole path, so there are no paths to draw.")


def _draw_paths(canvas: Canvas, subject: Subject, places: Floats) -> str:
    """A few named, more in grey, and the rest as one band, so that size does not grow with the terms."""
    model, axes = subject.model, canvas.axes
    coefs, peaks = model.standardized, np.abs(model.standardized).max(axis=0)
    ranked = np.lexsort((peaks, np.abs(subject.point.of(coefs))))[::-1]
    named, others = np.split(ranked, [len(PALETTE)])
    grey, banded = np.split(others[np.argsort(-peaks[others])], [_GREY_PATHS])
    which = f"The {len(named)} strongest at the shaded point are named." if len(others) else ""
    if len(banded):
        rest = coefs[:, banded]
        axes.fill_between(places, rest.min(axis=1), rest.max(axis=1), color="#e3e7eb", linewidth=0)
        which += f" {len(grey)} more are grey, and the band holds the other {len(banded):,}."
    if len(grey):
        breaks = np.vstack([coefs[:, grey], np.full(len(grey), np.nan)])
        axes.plot(np.tile([*places, np.nan], len(grey)), breaks.T.ravel(), color=FAINT, linewidth=0.7)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    for term, colour in zip(named, PALETTE, strict=False):
        axes.plot(places, coefs[:, term], color=colour, marker=point_marker(len(places)), markersize=3)
    ends = np.column_stack([np.full(len(named), places[-1]), coefs[-1, named]])
    call_out(canvas, _term_labels(model, model.path.terms[named]), ends, PALETTE)
    return which


def _term_labels(model: Model, terms: Ints) -> list[str]:
    """Where a term's name does not fit, a long level that no other column has says more than scraps of both parts."""
    names, levels = [], model.terms.level
    for term in terms:
        name, level = model.term_names[term], levels[term] or ""
        stands_alone = text_width(name) > _NAME_WIDTH and text_width(level) > _NAME_WIDTH / 2
        names.append(level if stands_alone and levels.count(level) == 1 else name)
    return distinct_labels(names, [*model.term_names, *filter(None, levels)], _NAME_WIDTH)


def draw_columns(canvas: Canvas, subject: Subject) -> str:
    effects = subject.effects[:_BARS]
    if not effects:
        raise NotFound("Every coefficient is 0 at this lambda, so no column has an effect to draw.")
    axes, sizes = canvas.axes, np.array([effect.size for effect in effects])
    signs = np.array([np.sign(subject.coefficients[e.terms[0]]) if e.has_direction else 0 for e in effects])
    undirected = "Curve, levels or pair" if subject.is_flexible else "By level"
    for sign, colour, meaning in ((1, BLUE, "Raises"), (-1, ORANGE, "Lowers"), (0, "#8a949e", undirected)):
        if len(rows := np.flatnonzero(signs == sign)):
            axes.hlines(rows, 0, sizes[rows], colour, linewidth=9, label=meaning)
    for row, size in enumerate(sizes):
        axes.text(size + sizes[0] / 70, row, compact(size), va="center", color=MUTED, size=9)
    names, columns = [effect.name for effect in effects], [column.name for column in subject.model.columns]
    axes.set_yticks(range(len(effects)), distinct_labels(names, columns, _NAME_WIDTH))
    axes.set(xlim=(0, 1.2 * sizes[0] or 1), ylim=(len(effects) - 0.4, -0.6))
    canvas.height = 84 + 17 * len(effects)
    axes.yaxis.grid(False)
    canvas.legend(3)
    canvas.label(f"Effect on {shortened(subject.fitted_target, 40)}", "")
    hidden = len(subject.effects) - len(effects)
    if subject.is_flexible:
        caption = (
            "How far each effect moves predictions: its standard deviation over the training rows. A column's pairs, "
            "gaps and parts of the calendar are counted apart from it."
        )
    else:
        caption = (
            "How far each column moves predictions: the standard deviation of its contribution, which for a "
            "number is the size of its standardized coefficient."
        )
    weaker = counted(hidden, "weaker effect" if subject.is_flexible else "weaker column")
    return f"{caption} Correlated columns share credit." + (f" Not drawn: {weaker}." if hidden else "")
