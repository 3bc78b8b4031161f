"""The few eigen-directions of a large Gram matrix that one target needs, by Lanczos's method.

Every lambda's ridge solution lies in the same Krylov space. Unless the terms are badly conditioned
that space is small, and costs a few dozen products where a full decomposition costs thousands.
"""

from collections.abc import Callable

import numpy as np

from service.schema import Floats
from service.solvers.cholesky import factored, solved
from service.solvers.problem import Gram

_FEWEST_TERMS = 400
_STEPS_PER_TERM = 1 / 8  # Beyond this, the full decomposition is the better buy.
_RESIDUAL = 1e-12
_FEWEST_TERMS_TO_INVERT, _NARROW, _STEPS_INVERTED = 200, 2000, 120


def needed_eigenpairs(gram: Gram, weakest_l2: float) -> tuple[Floats, Floats] | None:
    """Values, and vectors as columns, that solve ridge from `weakest_l2` up. None if it does not pay."""
    terms = len(gram.cross)
    if terms < _FEWEST_TERMS:
        return None
    if not (found := _lanczos(gram.matrix.dot, gram.cross, [weakest_l2], int(terms * _STEPS_PER_TERM))):
        return None
    values, vectors, basis, _ = found
    return values[values > 0], basis.T @ vectors[:, values > 0]


def is_narrow(gram: Gram, l2: Floats) -> bool:
    return len(gram.cross) >= _FEWEST_TERMS_TO_INVERT and l2.max() < _NARROW * l2.min()


def narrow_path(gram: Gram, l2: Floats) -> Floats | None:
    """Ridge's coefficients at strengths within a few powers of ten of each other. None if they are not found.

    With A the inverse of (gram + a middle strength), they are A (1 + (l2 - middle) A)^-1 cross. That system is well
    conditioned, whatever the terms.
    """
    middle = np.sqrt(l2.min()) * np.sqrt(l2.max())
    factor = factored(gram.matrix, np.full(len(gram.cross), middle))
    shifts = [1 / (end - middle) for end in (l2.min() * 0.99, l2.max() * 1.01)]
    if not (found := _lanczos(lambda vector: solved(factor, vector), gram.cross, shifts, _STEPS_INVERTED)):
        return None
    values, vectors, _, images = found
    return (np.linalg.norm(gram.cross) * vectors[0] / (1 + (l2[:, None] - middle) * values)) @ vectors.T @ images


def _lanczos(
    times: Callable[[Floats], Floats], start: Floats, shifts: list[float], most_steps: int
) -> tuple[Floats, Floats, Floats, Floats] | None:
    """Grow a basis until it solves (matrix + shift) x = start for each shift.

    Returns the matrix's eigenvalues and eigenvectors in that basis, the basis, and the matrix times it.
    """
    if not (length := np.linalg.norm(start)):
        return None
    basis, images = np.empty((2, most_steps + 1, len(start)))
    basis[0] = start / length
    diagonal, beside = [], [0.0]
    pivots, residuals = np.ones(len(shifts)), np.full(len(shifts), length / np.abs(start).max())
    for steps in range(1, len(basis)):
        known = basis[:steps]
        images[steps - 1] = image = times(known[-1])
        diagonal.append(image @ known[-1])
        for _ in range(2):  # Once leaves round-off that would grow.
            image -= (known @ image) @ known
        # These recurrences give the residuals that conjugate gradients would have.
        pivots = diagonal[-1] - beside[-1] ** 2 / pivots + shifts
        beside.append(float(np.linalg.norm(image)))
        residuals *= beside[-1] / abs(pivots)
        if residuals.max() <= _RESIDUAL:
            return *np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1)), known, images[:steps]
        basis[steps] = image / beside[-1]
    return None
