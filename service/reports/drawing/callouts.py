"""Names in a plot's right margin, each joined to its point by a dotted line."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection

from service.reports.drawing.canvas import LETTER, Canvas
from service.reports.wording import text_width
from service.schema import Floats

_LINE = 12  # The height of a line of text, in points.
_MARGINS = 70  # Above and below the axes.


def call_out(canvas: Canvas, names: list[str], points: Floats, colours: Sequence[str]) -> None:
    """`points` is (names, 2), in the axes' data. Their limits must be final."""
    axes = canvas.axes
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    shares = (points - low) / (high - low)
    canvas.height = max(canvas.height, _MARGINS + _LINE * (len(names) + 1))
    heights = _spaced(shares[:, 1], _LINE / (canvas.height - _MARGINS))
    leaders = [[(x, y), (1, y), (1.04, height)] for (x, y), height in zip(shares, heights, strict=True)]
    lines = LineCollection(leaders, colors=colours, lw=0.6, ls=":", clip_on=False, transform=axes.transAxes)
    axes.add_collection(lines, autolim=False)
    for name, height, colour in zip(names, heights, colours, strict=False):
        axes.text(1.05, height, name, transform=axes.transAxes, color=colour, va="center", size=9)
    canvas.right_margin = 20 + 0.95 * LETTER * max(map(text_width, names))


def _spaced(heights: Floats, gap: float) -> Floats:
    """The mean of pushing crowded labels up and pushing them down, which keeps each cluster centred."""
    order = np.argsort(heights)
    stack = gap * np.arange(len(heights))
    slack = heights[order] - stack
    level = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return (np.clip(level, 0.02, 0.98 - stack[-1]) + stack)[np.argsort(order)]
