"""Work that needs the plotting or scikit-learn libraries, which only helper processes import."""

from service.model.points import Point
from service.model.summary import Summary
from service.reports import page, plots
from service.store.cache import LoadedModel


def warm_up() -> None:
    page.warm_up()


def report(loaded: LoadedModel, summary: Summary, point: Point) -> str:
    return page.report_page(loaded.id, loaded.model, loaded.details, summary, point)


def plot(loaded: LoadedModel, summary: Summary, point: Point, name: str, x: str | None, y: str | None) -> bytes:
    return plots.plot_svg(name, loaded.model, loaded.details, summary, point, x, y)


def pipeline(loaded: LoadedModel, point: Point) -> bytes:
    from service.exports.pipeline import export_pipeline  # Takes seconds to import, and is seldom asked for.

    return export_pipeline(loaded.model, point)
