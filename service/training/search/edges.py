"""Whether the best score lies at an end of the grid, and is still improving there."""

from typing import Literal, NamedTuple

import numpy as np

from service.schema import Floats
from service.training.search.search import Search

_MATERIAL_GAIN = 0.01
_EXACT = 1e-10  # A fit that leaves this share of the response's variance has nothing left to gain.
_SEPARATED = 1e-2  # With less of the deviance left, weaker penalties only make a likelihood's fit more extreme.


class Edge(NamedTuple):
    end: Literal["smallest", "largest"]
    axis: str
    strength: float


def improving_edge(search: Search) -> Edge | None:
    is_empty = search.best == 0 and not search.fit.coefs[0].any()  # No larger penalty could do more.
    if search.validation is None or is_empty:
        return None
    candidate, losses = search.candidate, search.by_candidate(search.validation.losses)
    if not candidate.is_textbook:
        return _edge(search, "lambda", candidate.lambdas, losses[search.winner], search.best)
    axis, strengths = ("l1", candidate.l1) if candidate.l1.any() else ("l2", candidate.l2)
    # Across the paths of a textbook grid, l2 varies.
    paths = [place for place, other in enumerate(search.candidates) if other.variant == candidate.variant]
    l2 = np.array([search.candidates[place].l2[0] for place in paths])
    along = _edge(search, axis, strengths, losses[search.winner], search.best)
    return along or _edge(search, "l2", l2, losses[paths].min(axis=1), paths.index(search.winner))


def _edge(search: Search, axis: str, strengths: Floats, losses: Floats, best: int) -> Edge | None:
    """Compare an end of the falling `strengths` with the nearest one that is at least a factor of two from it."""
    last = len(strengths) - 1
    if best == last > 0 and strengths[best] > 0:
        inside = max(int((strengths >= 2 * strengths[best]).sum()) - 1, 0)
        scorer, final = search.scorer, search.final
        left = scorer.unexplained(search.fit.at(search.best), final)
        least = scorer.unexplained(final.unpenalized, final) if final.unpenalized else _SEPARATED
        if left <= (1 + _MATERIAL_GAIN) * least + _EXACT:
            return None  # It is already as close as a fit with no penalty.
        # A model that explains almost nothing yet improves by little, but by much of what it has.
        edge, material = Edge("smallest", axis, strengths[best]), _MATERIAL_GAIN * min(1, (1 - left) / left)
    elif best == 0 < last:
        inside = min(int((strengths > strengths[0] / 2).sum()), last)
        edge, material = Edge("largest", axis, strengths[best]), _MATERIAL_GAIN
    else:
        return None
    return edge if (1 + material) * losses[best] < losses[inside] < np.inf else None
