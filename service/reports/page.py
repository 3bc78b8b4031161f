"""A model's report."""

from service.model.details import Details
from service.model.model import Model
from service.model.summary import Summary


def report_page(model_id: str, model: Model, details: Details, summary: Summary, point: int) -> str:
    return "<!doctype html>"


def warm_up() -> None:
    """Load what the first report would wait for."""
