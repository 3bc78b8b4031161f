"""The horizontal axis of plots along a path: the penalty's strength, logarithmic, weaker to the right."""

import math

import numpy as np
from matplotlib.ticker import MaxNLocator

from service.errors import NotFound
from service.reports.drawing.canvas import MUTED, Canvas
from service.reports.subject import Subject
from service.reports.wording import compact, number
from service.schema import Floats

_MARKED_POINTS = 15


def require_path(subject: Subject) -> None:
    if len(subject.model.path.lambdas) < 2:
        raise NotFound("This plot follows a path, and the job had one lambda. Train with several.")


def point_marker(points: int) -> str:
    """On a coarse grid, dots tell what was computed from the lines that join them."""
    return "o" if points <= _MARKED_POINTS else ""


def mark_choices(canvas: Canvas, subject: Subject, places: Floats, shown: float) -> None:
    axes, path = canvas.axes, subject.model.path
    axes.axvline(shown, color="#fbe7a6", linewidth=6, solid_capstyle="butt", zorder=1)
    if path.best is None or path.within_one_se is None:
        return
    marks = [(path.within_one_se, "1se", "right"), (path.best, "min", "left")]
    if path.best == path.within_one_se:
        marks = [(path.best, "min = 1se", "center")]
    for point, name, side in marks:
        axes.axvline(places[point], color=MUTED, linewidth=0.8, linestyle=(0, (3, 3)))
        shift = {"right": -2, "left": 2, "center": 0}[side]
        axes.annotate(
            name, (places[point], 1), (shift, 3), axes.get_xaxis_transform(), "offset points", ha=side, color=MUTED
        )
    canvas.top_margin += 10


class StrengthAxis:
    """Positions are -log10 on a linear axis, which leaves a place for 0 and avoids slow minor ticks."""

    def __init__(self, subject: Subject, also: Floats | None = None) -> None:
        self._subject = subject
        self._name, self._path = subject.strength_name, subject.strengths
        self._values = np.unique(self._path if also is None else np.append(self._path, also))
        positive = self._values[self._values > 0]
        self._low, self._high = (math.log10(positive[0]), math.log10(positive[-1])) if len(positive) else (0.0, 0.0)
        self._zero = self._low - ((self._high - self._low) / 6 or 1.0)
        self.path_places = self.places(self._path)

    def places(self, values: Floats) -> Floats:
        return -np.log10(values, out=np.full(len(values), self._zero), where=values > 0)

    def draw(self, canvas: Canvas, y_label: str) -> None:
        ticks = self._ticks()
        canvas.axes.set_xticks(self.places(ticks), [compact(tick, 6) for tick in ticks])
        strength = self._subject.point.of(self._path)
        place = min(self.places(np.array([strength]))[0], self.path_places[-1])  # 0 is drawn at a finite place.
        mark_choices(canvas, self._subject, self.path_places, place)
        canvas.label(f"{self._name}, weaker to the right (shaded: {number(strength)})", y_label)

    def _ticks(self) -> Floats:
        if np.count_nonzero(self._values) < 2:
            return self._values
        low, high = self._low - 1e-9, self._high + 1e-9
        if high - low >= 2:
            ticks = 10.0 ** np.arange(math.ceil(low), high, math.ceil((high - low) / 6))
        elif high - low >= 0.8:
            ticks = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
        else:
            ticks = np.asarray(MaxNLocator(4).tick_values(10**low, 10**high))
        return np.append(self._values[self._values == 0], ticks[(ticks >= 10**low) & (ticks <= 10**high)])
