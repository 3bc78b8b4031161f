"""Two columns together: each term of one's side times each of the other's.

A side is coarse, since the terms multiply. It is centred, so that a pair adds only what the columns cannot say alone.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from service.features.axis import Axis
from service.features.grid import GridFeature, touched_nodes
from service.features.levels import OTHER_LEVELS, level_suffix
from service.features.slots import Columns, Slots
from service.schema import Floats, Ints

SIDE_KNOTS, SIDE_LEVELS = 7, 32


class Pair(GridFeature):
    kind, takes_bounds = "pair", False

    def __init__(self, sides: tuple[Axis, Axis], slots: Slots, known_codes: dict[int, Ints], second_name: str) -> None:
        super().__init__(list(sides), slots, known_codes)
        self.partner, self._second_name = sides[1].column, second_name

    def term_labels(self) -> list[tuple[str, str | None]]:
        names = product(*(axis.names for axis in self.axes))
        return [(f"{first} × {self._second_name}{second}", None) for first, second in names]


def level_axis(column: int, levels: list[str | None], counts: Ints) -> Axis:
    """A node for each of the commonest levels, and one for the others."""
    names = [level_suffix(level) for level in levels]
    common = np.lexsort((np.array(names), -counts))[: min(SIDE_LEVELS, np.count_nonzero(counts))]
    node_of_code = np.where(counts > 0, len(common), np.nan)
    node_of_code[common] = np.arange(len(common))
    labels = [names[code][1:] for code in common] + [OTHER_LEVELS] * bool(np.count_nonzero(counts) > len(common))
    terms = 1 if len(labels) == 2 else len(common)  # Once centred, one of two levels says it all.
    knots, basis = np.arange(len(labels), dtype=float), np.eye(terms, len(labels))
    return Axis(column, knots, labels, True, basis, [names[code] for code in common[:terms]], None, node_of_code)


def as_side(axis: Axis, sample: Columns) -> Axis:
    """With its terms centred, and scaled as a whole to a variance of 1. A number gains a line, for half of that."""

    def standardized(basis: Floats) -> Floats:
        values = term_values(replace(axis, basis=basis), sample, axis)
        present = sum(share for _, share in touched_nodes(axis, sample)) > 0
        values = values.compress(present, axis=1)
        return (basis - values.mean(axis=1, keepdims=True)) / (np.sqrt(values.var(axis=1).sum()) or 1.0)

    if axis.is_stepped:
        return replace(axis, basis=standardized(axis.basis))
    line, ramps = axis.basis.sum(axis=0, keepdims=True), axis.basis / np.diff(axis.knots)[:, None]
    whole = f" {axis.part}" if axis.part else ""
    if len(ramps) == 1:
        return replace(axis, basis=standardized(line), names=[whole])
    basis = np.vstack([standardized(line), standardized(ramps)]) / np.sqrt(2)
    return replace(axis, basis=basis, names=[whole, *axis.names])


def term_values(axis: Axis, columns: Columns, placed_as: Axis | None = None) -> Floats:
    """(terms, rows), and 0 at a gap."""
    first, *second = (axis.basis[:, nodes] * shares for nodes, shares in touched_nodes(placed_as or axis, columns))
    return first + second[0] if second else first
