"""The constraint region of two coefficients: where the penalty is at most what it is at the solution."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.schema import Floats

Shape = Literal["diamond", "rounded_diamond", "circle", "ellipse", "band", "point", "plane"]

_STEPS_A_QUADRANT = 45
_QUADRANTS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])


@dataclass
class Region:
    """The penalty is sum(l1 |b| + l2 b^2 / 2). Every array holds x, then y."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats
    solution: Floats

    @property
    def penalized(self) -> list[bool]:
        return (self.l1 + self.l2 > 0).tolist()

    @property
    def shape(self) -> Shape:
        if not all(self.penalized):
            return "band" if any(self.penalized) else "plane"
        if not self._level:
            return "point"
        if self.l1.any():
            return "rounded_diamond" if self.l2.any() else "diamond"
        return "circle" if self.l2[0] == self.l2[1] else "ellipse"

    @property
    def box(self) -> Floats:
        """The least and the greatest corner around the region; infinite where it is open."""
        reach = np.where(self.penalized, self._sizes(np.full(2, self._level)), np.inf)
        return np.clip([-reach, reach], self.lower, self.upper)

    def outline(self, window: Floats) -> Floats:
        """(vertices, 2), counterclockwise and closed. An open region ends at the window's corners."""
        low, high = np.clip(self.box, *window)
        corners = np.where(_QUADRANTS > 0, high, low)
        if all(self.penalized) and self._level:
            corners = np.vstack([self._arc(signs, corner) for signs, corner in zip(_QUADRANTS, corners, strict=True)])
        moves = np.diff(corners, axis=0, prepend=np.nan).any(axis=1)
        vertices = corners[moves]
        return (vertices if (vertices[0] == vertices[-1]).all() else np.vstack([vertices, vertices[0]])) + 0.0

    def _arc(self, signs: Floats, corner: Floats) -> Floats:
        """One quadrant, traced by y's share of the penalty. The solution and the bounds are vertices."""
        evenly = np.sin(np.linspace(0, np.pi / 2, _STEPS_A_QUADRANT + 1)) ** 2
        at_solution, at_corner = self._costs(np.array([self.solution, corner])) / self._level
        shares = np.unique(np.clip([*evenly, at_solution[1], 1 - at_corner[0], at_corner[1]], 0, 1))
        sizes = np.minimum(self._sizes(self._level * np.column_stack([1 - shares, shares])), np.abs(corner))
        return signs * sizes[:: int(signs.prod())]

    @property
    def _level(self) -> float:
        return float(self._costs(self.solution).sum())

    def _costs(self, coefs: Floats) -> Floats:
        return (self.l1 + self.l2 * np.abs(coefs) / 2) * np.abs(coefs)

    def _sizes(self, costs: Floats) -> Floats:
        """The inverse of `_costs`, in the form of the quadratic's root that stays exact as l2 vanishes."""
        divisor = self.l1 + np.hypot(self.l1, np.sqrt(2 * self.l2) * np.sqrt(costs))
        return np.divide(2 * costs, divisor, out=np.zeros_like(costs), where=divisor > 0)
