"""A model's report: one page that needs nothing else."""

from base64 import b64encode
from contextlib import suppress
from urllib.parse import urlencode

from service.errors import NotFound
from service.reports import EFFECT_PLOT_NAMES, PLOT_NAMES
from service.reports.drawing.canvas import Canvas, house_style
from service.reports.effects import ListedEffect
from service.reports.findings import baseline_name, comparisons, ordered_warnings, usage, verdict, vocabulary
from service.reports.plots import Plot, draw_plot
from service.reports.subject import Subject
from service.reports.templating import templates
from service.schema import Ints

_LISTED_TERMS = 5_000


def report_page(model_id: str, subject: Subject) -> str:
    plots = {}
    for name in (*PLOT_NAMES, *(EFFECT_PLOT_NAMES if subject.is_flexible else ())):
        with suppress(NotFound):
            plots[name] = draw_plot(name, subject)
    return templates.get_template("report.html").render(
        model_id=model_id,
        subject=subject,
        model=subject.model,
        summary=subject.summary,
        verdict=verdict(subject),
        usage=usage(subject),
        comparisons=comparisons(subject),
        measures=vocabulary(subject).measures,
        baseline=baseline_name(subject),
        listed=_listed(subject.effects),
        warnings=ordered_warnings(subject),
        plots=plots,
        effect_plots=[name for name in EFFECT_PLOT_NAMES if name in plots],
        query="" if subject.is_chosen else "?" + urlencode({"lambda": subject.point_name or subject.point.lambda_}),
        data_uri=_data_uri,
    )


def _listed(effects: list[ListedEffect]) -> list[tuple[ListedEffect, Ints]]:
    """Each effect's terms for the table. If there are too many, every effect gets a line before any gets a second."""
    listed, spare = [], max(_LISTED_TERMS - len(effects), 0)
    for effect in effects[:_LISTED_TERMS]:
        terms = effect.terms[: 1 if effect.shown.kind == "pair" else 1 + spare]  # A pair gets only a heading.
        spare -= len(terms) - 1
        listed.append((effect, terms))
    return listed


def _data_uri(plot: Plot) -> str:
    """Each plot is an image of its own, because inline ones would share ids and styles."""
    return f"data:image/svg+xml;base64,{b64encode(plot.svg).decode()}"


def warm_up() -> None:
    """Load the templates, fonts and SVG writer that the first report would wait for."""
    for name in templates.list_templates():
        templates.get_template(name)
    with house_style():
        canvas = Canvas("Warm")
        canvas.axes.contour([[0, 1], [1, 2]])
        canvas.label("x", "y")
        canvas.svg()
