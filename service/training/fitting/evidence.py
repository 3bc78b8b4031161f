"""Learn how much each block of terms should be penalized, from one split's training rows alone.

Ridge is the Bayesian fit in which each block's coefficients have a prior variance of their own. MacKay's update moves
those variances, and the noise's, towards the values that make the rows most likely. The response is standardized.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from service.schema import Floats, Ints
from service.solvers.cholesky import factored, inverse_diagonal, solved
from service.solvers.problem import Gram

_FIRST_NOISE = 0.2
_FIRST_VARIANCES = {"line": 0.5, "levels": 0.5, "curve": 0.1, "pair": 0.0}  # Over the number of columns.
_POOLING = 0.3  # The degrees of freedom that a block borrows from the others of its kind.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-9, 10
_LEAST_RIDGE, _MOST_RIDGE = 1e-7, 1e3  # Beyond these, solvers would lose digits and fits gain nothing.
_LEAST_UNEXPLAINED = 1e-6


class Prior(NamedTuple):
    variances: Floats  # By block. At 0, the block is left out.
    noise: float

    @classmethod
    def first_guess(cls, kinds: list[str], columns: int) -> "Prior":
        return cls(np.array([_FIRST_VARIANCES[kind] for kind in kinds]) / columns, _FIRST_NOISE)

    def ridges(self, blocks: Ints, rows: int) -> Floats:
        """The l2 strength of each of these blocks, for the mean squared error."""
        return np.clip(self.noise / rows / self.variances[blocks], _LEAST_RIDGE, _MOST_RIDGE)


@dataclass
class Regression:
    """One split's standardized terms."""

    gram: Gram  # With the response standardized too.
    sizes: Floats  # What turns each coefficient into that of its block, which is scaled as a whole.
    blocks: Ints
    kinds: list[str]  # By block.
    rows: int

    def factor(self, prior: Prior) -> tuple[Floats, Floats]:
        """The Cholesky factor of the penalized Gram matrix, and each term's ridge in it."""
        ridges = prior.ridges(self.blocks, self.rows) * self.sizes**2
        return factored(self.gram.matrix, ridges), ridges

    def update(self, prior: Prior) -> tuple[Prior, Floats]:
        """A better prior, and the coefficients under this one."""
        factor, ridges = self.factor(prior)
        coefs = solved(factor, self.gram.cross)
        freedom = np.maximum(1 - ridges * inverse_diagonal(factor), 1e-12)
        unexplained = max(float(1 - coefs @ self.gram.cross - ridges @ coefs**2), _LEAST_UNEXPLAINED)
        noise = unexplained * self.rows / max(self.rows - 1 - freedom.sum(), 1)

        count, kinds = len(self.kinds), np.unique(self.kinds, return_inverse=True)[1]
        squares = np.bincount(self.blocks, (self.sizes * coefs) ** 2, count)
        freedoms = np.bincount(self.blocks, freedom, count)
        of_kind = (np.bincount(kinds, squares) / np.maximum(np.bincount(kinds, freedoms), 1e-12))[kinds]
        variances = np.clip((squares + _POOLING * of_kind) / (freedoms + _POOLING), _LEAST_VARIANCE, _MOST_VARIANCE)
        return Prior(np.where(prior.variances > 0, variances, 0), noise), coefs
