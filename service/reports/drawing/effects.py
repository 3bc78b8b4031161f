"""One effect: a curve over its data's density, a bar for each level, or a pair's heat map."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from service.errors import NotFound
from service.reports.drawing.canvas import BLUE, FAINT, MUTED, ORANGE, Canvas, date_ticks
from service.reports.effects import ListedEffect
from service.reports.subject import Subject
from service.reports.wording import compact, counted, distinct_labels, number, shortened
from service.schema import Floats

_LEVELS = 15
_NAME_WIDTH = 22
_TICKS = 7
_DENSITY_HEIGHT = 0.2  # Of the plot.
_DENSITY_BINS = 40
_STEPS_A_SEGMENT = 4  # Of a heat map, between two knots.
_SHADES = 15
_COLOURS = LinearSegmentedColormap.from_list("effect", [ORANGE, "white", BLUE], _SHADES)


def effect_at(subject: Subject, rank: int) -> ListedEffect:
    """Counted from 1."""
    if rank > len(subject.effects):
        raise NotFound(f"At this lambda the model has {counted(len(subject.effects), 'effect')}.")
    return subject.effects[rank - 1]


def draw_effect(canvas: Canvas, subject: Subject, effect: ListedEffect) -> str:
    kind, canvas.height = effect.shown.kind, 250
    draw = _draw_pair if kind == "pair" else _draw_levels if kind in ("levels", "gap") else _draw_curve
    return f"Standard deviation {number(effect.size, 3)}. {draw(canvas, subject, effect)}"


def _added(subject: Subject) -> str:
    return f"Added to {shortened(subject.fitted_target, 26)}"


def _places(nodes: list[float] | list[str]) -> Floats:
    return np.arange(len(nodes), dtype=float) if isinstance(nodes[0], str) else np.array(nodes)


def _mark(axis: Any, subject: Subject, column: str, nodes: list[Any], at_most: int, width: float) -> None:
    """Ticks for names or for dates. Numbers have them already."""
    if isinstance(nodes[0], str):
        step = -(-len(nodes) // at_most)
        axis.set_ticks(range(0, len(nodes), step), distinct_labels(nodes[::step], nodes, width))
    elif any(reading.name == column and reading.type == "date" for reading in subject.model.columns):
        date_ticks(axis)


def _draw_curve(canvas: Canvas, subject: Subject, effect: ListedEffect) -> str:
    shown, axes, x = effect.shown, canvas.axes, _places(effect.shown.x)
    is_stepped = shown.parts in (["hour"], ["weekday"])
    if not shown.parts:  # Limits lie beyond the training rows, at values that may make no sense, such as -1 rooms.
        x = x.clip(*subject.model.ranges[:, subject.model.terms.column[effect.terms[0]]])
    values = np.interp(x, _places(shown.x), np.array(shown.values))
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.plot(x, values, "o" if is_stepped else "-", color=BLUE, linewidth=2, markersize=5)
    names = [str(name)[:3] for name in shown.x] if shown.parts == ["weekday"] else shown.x
    _mark(axes.xaxis, subject, shown.columns[0], names, _TICKS, _NAME_WIDTH)
    canvas.label(shortened(effect.name, 44), _added(subject))
    if shown.density is None:
        return "A straight line."
    # A node's share of the rows is spread halfway to its neighbours. Even bins keep a common value from towering.
    edges = np.concatenate([[x[0] - is_stepped / 2], (x[:-1] + x[1:]) / 2, [x[-1] + is_stepped / 2]])
    bins = edges if is_stepped else np.linspace(x[0], x[-1], _DENSITY_BINS + 1)
    shares = np.diff(np.interp(bins, edges, np.cumsum([0, *shown.density])))
    low, high = axes.get_ylim()
    room = (high - low) * _DENSITY_HEIGHT / (1 - _DENSITY_HEIGHT)
    axes.stairs(low - room + room * shares / shares.max(), bins, baseline=low - room, fill=True, color=FAINT)
    axes.set_ylim(low - room, high)
    return "Grey shows where the training rows lie."


def _draw_levels(canvas: Canvas, subject: Subject, effect: ListedEffect) -> str:
    shown, axes, values = effect.shown, canvas.axes, np.array(effect.shown.values)
    weights = np.square(values) * (shown.density or 1)
    drawn = np.argsort(-weights, kind="stable")[:_LEVELS]
    drawn = drawn[np.argsort(-values[drawn], kind="stable")]
    levels = [str(level) for level in shown.x]
    names = distinct_labels([levels[level] for level in drawn], levels, _NAME_WIDTH)
    if shown.density:
        names = [f"{name} ({number(100 * shown.density[at], 2)}%)" for name, at in zip(names, drawn, strict=True)]
    axes.axvline(0, color=MUTED, linewidth=0.6)
    axes.hlines(range(len(drawn)), 0, values[drawn], [BLUE if own > 0 else ORANGE for own in values[drawn]], lw=9)
    axes.set_yticks(range(len(drawn)), names)
    axes.set_ylim(len(drawn) - 0.4, -0.6)
    axes.yaxis.grid(False)
    canvas.height = 70 + 15 * len(drawn)
    canvas.label(_added(subject), "")
    caption = "Beside each level is its share of the training rows." if shown.density else ""
    hidden = len(levels) - len(drawn)
    return caption + (f" Not drawn: {counted(hidden, 'level')} of less account." if hidden else "")


def _draw_pair(canvas: Canvas, subject: Subject, effect: ListedEffect) -> str:
    shown, axes, values = effect.shown, canvas.axes, np.array(effect.shown.values)
    assert shown.y is not None
    sides = list(zip(effect.sides, shown.columns, (shown.x, shown.y), shown.parts or (None, None), strict=True))
    if isinstance(shown.x[0], str) and (not isinstance(shown.y[0], str) or len(shown.x) > len(shown.y)):
        sides, values = sides[::-1], values.T  # Names are easier to read down the side.
    (x_name, x_column, x, x_part), (y_name, y_column, y, y_part) = sides
    (x_edges, x_weights), (y_edges, y_weights) = _cells(x, x_part), _cells(y, y_part)
    largest = np.abs(values).max()
    _fill_cells(canvas, x_edges, y_edges, x_weights @ values @ y_weights.T / largest)
    axes.set(xlim=x_edges[[0, -1]], ylim=y_edges[[-1, 0] if isinstance(y[0], str) else [0, -1]])
    axes.grid(False)
    _mark(axes.xaxis, subject, x_column, x, _TICKS, 44 / min(len(x), _TICKS))
    _mark(axes.yaxis, subject, y_column, y, len(y), _NAME_WIDTH)
    canvas.height = max(canvas.height, 84 + 12 * len(y))
    shares = (-1, -0.5, 0, 0.5, 1)
    key = [Patch(facecolor=_COLOURS((own + 1) / 2), edgecolor=FAINT, label=compact(own * largest, 2)) for own in shares]
    canvas.legend(len(key), key)
    canvas.label(shortened(x_name, 40), shortened(y_name, 28))
    return f"What the two add to {shortened(subject.fitted_target, 40)} together, beyond their own effects."


def _cells(nodes: list[float] | list[str], part: str | None) -> tuple[Floats, Floats]:
    """The edges of a heat map's cells along one side, and (cells, nodes): each node's weight in each cell."""
    places = _places(nodes)
    if isinstance(nodes[0], str) and part != "season":
        return np.append(places, len(nodes)) - 0.5, np.eye(len(nodes))
    steps = np.linspace(0, len(nodes) - 1, _STEPS_A_SEGMENT * (len(nodes) - 1) + 1)
    edges = np.interp(steps, np.arange(len(nodes)), places)
    centres = (edges[:-1] + edges[1:]) / 2
    return edges, np.column_stack([np.interp(centres, places, node) for node in np.eye(len(nodes))])


def _fill_cells(canvas: Canvas, x_edges: Floats, y_edges: Floats, values: Floats) -> None:
    """For values from -1 to 1. One path for each shade is far smaller in SVG than one for each cell."""
    shades = np.clip((values + 1) / 2 * _SHADES, 0, _SHADES - 1).astype(int)
    for shade in np.unique(shades).tolist():
        x, y = np.nonzero(shades == shade)
        corners = np.array([x_edges[[x, x + 1, x + 1, x]], y_edges[[y, y, y + 1, y + 1]]]).T
        path = Path.make_compound_path_from_polys(corners)
        canvas.axes.add_artist(PathPatch(path, color=_COLOURS(shade), linewidth=0.4))
