"""The few eigen-directions of a large Gram matrix that one target needs, by Lanczos's method.

Every lambda's ridge solution lies in the same Krylov space. Unless the terms are badly conditioned
that space is small, and costs a few dozen products where a full decomposition costs thousands.
"""

import numpy as np

from service.schema import Floats
from service.solvers.problem import Gram

_FEWEST_TERMS = 400
_STEPS_PER_TERM = 1 / 8  # Beyond this, the full decomposition is the better buy.
_RESIDUAL = 1e-12


def needed_eigenpairs(gram: Gram, weakest_l2: float) -> tuple[Floats, Floats] | None:
    """Values, and vectors as columns, that solve ridge from `weakest_l2` up. None if it does not pay."""
    terms, length = len(gram.cross), np.linalg.norm(gram.cross)
    if terms < _FEWEST_TERMS or not length:
        return None
    basis = np.empty((int(terms * _STEPS_PER_TERM) + 1, terms))
    basis[0] = gram.cross / length
    diagonal, beside = [], [0.0]
    pivot, residual = 1.0, length / np.abs(gram.cross).max()
    for steps in range(1, len(basis)):
        known = basis[:steps]
        image = gram.matrix @ known[-1]
        diagonal.append(image @ known[-1])
        for _ in range(2):  # Once leaves round-off that would grow.
            image -= (known @ image) @ known
        # These recurrences give the residual that conjugate gradients would have at the weakest lambda.
        pivot = diagonal[-1] + weakest_l2 - beside[-1] ** 2 / pivot
        beside.append(float(np.linalg.norm(image)))
        residual *= beside[-1] / abs(pivot)
        if residual <= _RESIDUAL:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
            return values[values > 0], known.T @ vectors[:, values > 0]
        basis[steps] = image / beside[-1]
    return None
