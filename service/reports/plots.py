"""Each plot of a model, by name, as SVG."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from service.errors import NotFound, quoted
from service.reports import EFFECT_PLOT_NAMES, PLOT_NAMES
from service.reports.drawing import bowl, coefficients, effects, ranked, rows, stability, validation
from service.reports.drawing.canvas import Canvas, house_style
from service.reports.subject import Subject
from service.reports.wording import shortened

_PLOTS: dict[str, tuple[str, Callable[[Canvas, Subject], str]]] = {
    "fit": ("The data and the fitted line", rows.draw_fit),
    "roc": ("ROC curve", ranked.draw_roc),
    "calibration": ("Calibration: observed against expected", ranked.draw_calibration),
    "lift": ("Lift", ranked.draw_lift),
    "predicted": ("Predicted against actual", rows.draw_predicted),
    "residuals": ("Residuals", rows.draw_residuals),
    "cv": ("Validation curve", validation.draw_curve),
    "tradeoff": ("Bias and variance (estimated)", validation.draw_tradeoff),
    "path": ("Coefficient paths", coefficients.draw_path),
    "shrinkage": ("Paths by shrinkage ratio", coefficients.draw_shrinkage),
    "coefficients": ("Effect of each column", coefficients.draw_columns),
    "stability": ("Stability selection", stability.draw_stability),
    "contour": ("RSS contours and the constraint", bowl.draw_contour),
    "surface": ("RSS surface", bowl.draw_surface),
}


@dataclass
class Plot:
    title: str
    caption: str
    svg: bytes


def draw_plot(name: str, subject: Subject) -> Plot:
    if name in PLOT_NAMES:
        title, draw = _PLOTS[name]
    elif name in EFFECT_PLOT_NAMES:
        effect = effects.effect_at(subject, EFFECT_PLOT_NAMES.index(name) + 1)
        title, draw = shortened(effect.name, 50), partial(effects.draw_effect, effect=effect)
    else:
        names = f"{', '.join(PLOT_NAMES)}, and {EFFECT_PLOT_NAMES[0]} to {EFFECT_PLOT_NAMES[-1]}"
        raise NotFound(f"There is no plot {quoted(name)}. The plots are {names}.")
    with house_style():
        canvas = Canvas(title)
        caption = draw(canvas, subject)
        return Plot(title, caption, canvas.svg())
