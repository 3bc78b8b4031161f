"""Stability selection: how often each column had been picked, as the penalty weakens."""

import numpy as np

from service.errors import NotFound
from service.reports.drawing.callouts import call_out
from service.reports.drawing.canvas import FAINT, INK, PALETTE, Canvas
from service.reports.subject import Subject
from service.reports.wording import compact, distinct_labels

_NAME_WIDTH = 24
_TICKS = 4


def draw_stability(canvas: Canvas, subject: Subject) -> str:
    stability, axes = subject.details.stability, canvas.axes
    if stability is None:
        raise NotFound('This plot needs stability selection. Train with `"stability": true`.')
    steps = np.arange(len(stability.lambdas))  # The lambdas are evenly spaced in their logarithm.
    named = min(len(PALETTE), len(stability.plotted))
    for rank, path in enumerate(stability.paths):
        colour, width, layer = (PALETTE[rank], 1.5, 3) if rank < named else (FAINT, 0.7, 2)
        axes.plot(steps, path, color=colour, linewidth=width, zorder=layer)
    axes.axhline(stability.threshold, color=INK, linewidth=1, linestyle="--")
    axes.set_ylim(-0.02, 1.02)
    ticks = steps[:: -(-len(steps) // _TICKS)]
    axes.set_xticks(ticks, [compact(value, 2) for value in stability.lambdas[ticks]])
    columns = [column.name for column in subject.model.columns]
    names = distinct_labels([columns[column] for column in stability.plotted[:named]], columns, _NAME_WIDTH)
    call_out(canvas, names, np.column_stack([np.full(named, steps[-1]), stability.paths[:named, -1]]), PALETTE)
    canvas.label("The halves' λ, weaker to the right", "Share of halves")
    drawn = len(stability.plotted)
    which = f"The {drawn} most frequent are drawn. " if drawn < len(stability.frequencies) else ""
    return (
        "Each line is a column: the share of the halves whose lasso had picked it by that penalty. "
        f"{which}Those that reach the dashed threshold are selected."
    )
