"""The geometry of two coefficients: the RSS as contours and as a surface, with the constraint region."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from service.reports.drawing.canvas import BLUE, FAINT, GREEN, INK, MUTED, ORANGE, Canvas, number_ticks
from service.reports.geometry import Contour
from service.reports.subject import Subject
from service.reports.wording import compact, distinct_labels, number
from service.schema import Floats

_HEIGHT = 340
_RINGS = 7
_FACETS = 18
_SOLUTION: dict[str, Any] = {"marker": "o", "color": ORANGE, "ms": 6, "mec": "white", "mew": 0.8, "zorder": 6}
_LEAST_SQUARES: dict[str, Any] = {"marker": "+", "color": INK, "ms": 10, "mew": 1.3, "zorder": 5}
_HEIGHTS = LinearSegmentedColormap.from_list("heights", ["#4d94cc", "#f3f8fc"])
_REGIONS = {
    "diamond": "The region is a diamond, and a contour that meets a corner sets a coefficient to 0.",
    "rounded_diamond": "The region lies between the lasso's diamond and ridge's circle.",
    "circle": "The region is a circle: ridge shrinks both coefficients, and has no corners to stop at 0.",
    "ellipse": "The region is an ellipse, since the two terms are penalized unequally.",
    "band": "The region is a band, since only one of the two is penalized.",
    "point": "Both coefficients are 0, so the region is just the origin.",
    "plane": "Neither is penalized, so only bounds can limit the region.",
}


def draw_contour(canvas: Canvas, subject: Subject) -> str:
    picture, axes = subject.contour, canvas.axes
    xs, ys, rss = _grid(picture)
    solution, lowest = picture.solution, picture.least_squares
    axes.axhline(0, color=FAINT, linewidth=0.8)
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.fill(*np.array(picture.boundary).T, facecolor=f"{GREEN}26", edgecolor=GREEN, label="Constraint region")
    # Even steps in the root of the rise are evenly spaced rings.
    floor = rss.min()
    distance = np.sqrt(rss - floor)
    if distance.any():
        levels = np.linspace(0, distance.max(), _RINGS + 2)[1:-1]
        rings = axes.contour(xs, ys, distance, levels, colors=BLUE, linewidths=0.7, alpha=0.55)
        for path in rings.get_paths():
            path.should_simplify = True
        if solution.rss > floor:
            axes.contour(xs, ys, distance, [np.sqrt(solution.rss - floor)], colors=ORANGE, linewidths=1.3)
    axes.plot([], [], color=BLUE, linewidth=0.7, label="Equal RSS")
    _mark_points(canvas, picture, in_space=False)
    axes.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    axes.grid(False)
    canvas.height, canvas.is_square = _HEIGHT, True
    canvas.legend(2)
    canvas.label(*_axis_names(subject, 34))
    if lowest is None:
        relation = "The terms are collinear, so least squares is a whole valley and not a point."
    elif np.hypot(solution.x - lowest.x, solution.y - lowest.y) < (xs[-1] - xs[0]) / 50:
        relation = "The penalty holds these two back so little that the solution is about at least squares."
    elif subject.point.share:
        relation = "The solution is interpolated, so the orange contour only about touches it."
    else:
        relation = "The solution is where the orange contour touches it."
    return (
        "The residual sum of squares (RSS) over two standardized coefficients, with any others held at their "
        f"fitted values. {_REGIONS[picture.region]} {relation}"
    )


def draw_surface(canvas: Canvas, subject: Subject) -> str:
    picture = subject.contour
    xs, ys, rss = _grid(picture)
    canvas.height = _HEIGHT
    axes: Any = canvas.figure.add_axes((0.08, 0.05, 0.84, 0.86), projection="3d", computed_zorder=False)
    axes.view_init(elev=32, azim=_viewpoint(picture))
    axes.set_box_aspect((4, 4, 2.6))
    facets = {"rcount": _FACETS, "ccount": _FACETS, "edgecolor": f"{BLUE}55", "linewidth": 0.3}
    coarse = slice(None, None, (len(xs) - 1) // _FACETS)
    axes.plot_surface(*np.meshgrid(xs[coarse], ys[coarse]), rss[coarse, coarse], cmap=_HEIGHTS, **facets)
    axes.plot(*_draped(picture), color=GREEN, zorder=4)
    _mark_points(canvas, picture, in_space=True)
    x_name, y_name = _axis_names(subject, 22)
    axes.set_xlabel(x_name, labelpad=1)
    axes.set_ylabel(y_name, labelpad=1)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        number_ticks(axis, 5)
        axis.set_ticks(_inner_ticks(axis))
        axis.set_pane_color("white")
    axes.tick_params(labelsize=8.5, pad=0, color=FAINT, labelcolor=MUTED)
    axes.tick_params("z", pad=3)
    canvas.legend(2)
    return "The height is the same RSS. Green is the region's edge, laid on the surface."


def _viewpoint(picture: Contour) -> float:
    """The azimuth with the lowest corner in front, so that no wall of the bowl hides its bottom."""
    rss = picture.rss
    return min((rss[0][-1], -55), (rss[0][0], -125), (rss[-1][-1], 55), (rss[-1][0], 125))[1]


def _inner_ticks(axis: Any) -> Floats:
    """Labels at the ends of two axes would collide where they meet."""
    ticks, (low, high) = axis.get_majorticklocs(), axis.get_view_interval()
    return ticks[np.abs(ticks - (low + high) / 2) < 0.43 * (high - low)]


def _grid(picture: Contour) -> tuple[Floats, Floats, Floats]:
    return np.array(picture.x.values), np.array(picture.y.values), np.array(picture.rss)


def _axis_names(subject: Subject, width: int) -> tuple[str, str]:
    picture = subject.contour
    x, y = distinct_labels([picture.x.name, picture.y.name], subject.model.term_names, width)
    return "Intercept (terms centred)" if picture.x.is_intercept else x, y


def _mark_points(canvas: Canvas, picture: Contour, *, in_space: bool) -> None:
    marks = [("Solution", picture.solution, _SOLUTION), ("Least squares", picture.least_squares, _LEAST_SQUARES)]
    for name, point, style in marks:
        if point:
            place = [[point.x], [point.y], [point.rss]][: 2 + in_space]
            rss = compact(point.rss, 4) if point.rss >= 1e6 else number(point.rss)
            canvas.figure.axes[0].plot(*place, linestyle="", label=f"{name}, RSS {rss}", **style)


def _draped(picture: Contour) -> tuple[Floats, Floats, Floats]:
    """The boundary at the surface's height, with its straight edges divided so that they can bend."""
    corners = np.array(picture.boundary)
    along = np.linspace(0, len(corners) - 1, (len(corners) - 1) * -(-100 // len(corners)) + 1)
    x, y = (np.interp(along, np.arange(len(corners)), values) for values in corners.T)
    xs, ys, rss = _grid(picture)
    across = np.array([np.interp(x, xs, row) for row in rss])
    return x, y, np.array([np.interp(at, ys, heights) for at, heights in zip(y, across.T, strict=True)])
