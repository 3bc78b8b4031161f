"""Each plot of a model, as SVG."""

from service.errors import NotFound
from service.model.details import Details
from service.model.model import Model
from service.model.summary import Summary


def plot_svg(
    name: str, model: Model, details: Details, summary: Summary, point: int, x: str | None, y: str | None
) -> bytes:
    raise NotFound("No plots yet.")
