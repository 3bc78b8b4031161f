"""What curves, calendar terms and pairs share in every export: their axes, each listed once."""

from service.features.axis import Axis
from service.features.grid import Grid
from service.model.predictor import Predictor


class Axes:
    """Those of the grids that the fit gives weight to. A column's side is the same in all of its pairs."""

    def __init__(self, fit: Predictor) -> None:
        self.grids = [own for own in fit.model.effects if isinstance(own, Grid) and fit.coefs[own.terms].any()]
        by_key = {_key(axis): axis for grid in self.grids for axis in grid.axes}
        self.distinct = list(by_key.values())
        self._places = {key: place for place, key in enumerate(by_key)}

    def place(self, axis: Axis) -> int:
        return self._places[_key(axis)]


def _key(axis: Axis) -> tuple[int, str | None, bytes]:
    return axis.column, axis.part, axis.knots.tobytes()
