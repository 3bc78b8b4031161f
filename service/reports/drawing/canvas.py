"""A figure in the house style. Its layout is fixed: matplotlib's automatic one costs more than drawing."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from service.reports.wording import compact, number, text_width

INK, MUTED, FAINT = "#1f2933", "#59636e", "#c3cad1"
BLUE, ORANGE, GREEN = "#0b63a8", "#c8550a", "#0b8465"
PALETTE = (BLUE, ORANGE, GREEN, "#a8438a", "#9a7400", "#2a93b8", "#6246b5", "#b3263a")

# Lengths are in points. At this width, text is still legible when a phone scales the figure to fit.
WIDTH = 360
LETTER = 5.3
_LEGEND_ROW = 14

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The reader's browser has fonts for the reader's language; a server may not.
    "svg.hashsalt": "shrinkage",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#edf0f2",
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.pad": 1,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.4,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Styles and warning filters belong to the whole process, so only helper processes draw, one plot at a time."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class TickLabels(Formatter):
    """Just enough digits to tell the ticks apart, and no offset for the reader to add."""

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        if len(values) < 2:
            return [number(value) for value in values]
        step, largest = abs(values[1] - values[0]), max(abs(values[0]), abs(values[-1]))
        digits = min(math.ceil(math.log10(largest / step)) + 2, 16)
        write = compact if largest >= 1e4 and digits <= 5 else number
        return [write(value if abs(value) > step / 1e3 else 0.0, digits) for value in values]

    def __call__(self, value: float, pos: int | None = None) -> str:
        return number(value)


def number_ticks(axis: Any, at_most: int) -> None:
    axis.set_major_locator(MaxNLocator(at_most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(TickLabels())


def date_ticks(axis: Any) -> None:
    """Matplotlib counts days from 1970 too."""
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))


def _widest_tick(axis: Any) -> float:
    return LETTER * max(map(text_width, axis.get_major_formatter().format_ticks(axis.get_majorticklocs())))


class Canvas:
    def __init__(self, title: str) -> None:
        self.figure = Figure(dpi=72)
        self.height = 280.0
        self.right_margin = 14.0
        self.is_square = False
        self.top_margin = 24.0
        self._title = title
        self._labels: tuple[str, str] | None = None

    @cached_property
    def axes(self) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        for axis, ticks in ((axes.xaxis, 6), (axes.yaxis, 7)):
            number_ticks(axis, ticks)
            axis.set_label_coords(0, 0)  # Otherwise every tick is measured to place a label that is empty.
        return axes

    def _write(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x / WIDTH, y / self.height, text, rotation_mode="anchor", **style)

    def label(self, x: str, y: str) -> None:
        self._labels = x, y

    def legend(self, columns: int, handles: Sequence[Any] = ()) -> None:
        """Under the title, where it hides no data."""
        handles = handles or self.figure.axes[0].get_legend_handles_labels()[0]
        labels = [str(handle.get_label()) for handle in handles]
        corner = (2 / WIDTH, 1 - 22 / self.height)
        self.figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns)
        self.top_margin += _LEGEND_ROW * math.ceil(len(labels) / columns) + 2

    def svg(self) -> bytes:
        self.figure.set_size_inches(WIDTH / 72, self.height / 72)
        self._write(2, self.height - 13, self._title, size=11.5, weight="bold")
        if self._labels:
            self._lay_out(*self._labels)
        output = io.BytesIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(self.figure).print_svg(output, metadata=blank)
        return output.getvalue()

    def _lay_out(self, x_label: str, y_label: str) -> None:
        axes = self.axes
        y_width, x_width = (_widest_tick(axes.yaxis), _widest_tick(axes.xaxis))
        left, bottom = y_width + (26 if y_label else 10), 36
        width, height = WIDTH - left - max(self.right_margin, x_width / 2), self.height - self.top_margin - bottom
        shift = 0.0
        if self.is_square:
            side = min(width, height)
            shift, width, height = (width - side) / 2, side, side
        left += shift
        if isinstance(axes.xaxis.get_major_formatter(), TickLabels):
            number_ticks(axes.xaxis, int(np.clip(width // (1.5 * x_width + 2), 1, 7)))
        axes.set_position((left / WIDTH, bottom / self.height, width / WIDTH, height / self.height))
        reach = min(LETTER * text_width(x_label), WIDTH) / 2
        self._write(np.clip(left + width / 2, reach, WIDTH - reach), 6, x_label, ha="center")
        self._write(shift + 11, bottom + height / 2, y_label, ha="center", rotation=90)
