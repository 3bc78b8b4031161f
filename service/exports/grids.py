"""What curves, calendar terms and pairs share in every export: their axes, each listed once."""

from service.features.axis import Axis
from service.model.predictor import Predictor


class Axes:
    """Those of the grids that the fit gives weight to."""

    def __init__(self, fit: Predictor) -> None:
        self.grids = fit.model.grids_in_use(fit.coefs)
        by_key = {axis.key: axis for grid in self.grids for axis in grid.axes}
        self.distinct = list(by_key.values())
        self._places = {key: place for place, key in enumerate(by_key)}

    def place(self, axis: Axis) -> int:
        return self._places[axis.key]
