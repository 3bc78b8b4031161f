"""Ridge and least squares at every lambda from one decomposition."""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats
from service.solvers.krylov import is_narrow, narrow_path, needed_eigenpairs
from service.solvers.problem import Data, Gram, LostDigits, Rows

# Shares of the largest eigenvalue. Below the first two, moments leave too few digits.
_WEAKEST_FOR_LEAST_SQUARES = 1e-5
_WEAKEST_FOR_RIDGE = 1e-10
_NULL_EIGENVALUE = 1e-14
_NULL_SINGULAR_VALUE = 1e-12
# Stands in for lambda 0 where least squares is only a yardstick: it tames singular designs.
NEGLIGIBLE_RIDGE = 1e-9


@dataclass
class Spectrum:
    """Directions in coefficient space whose fitted values are orthonormal, and that ridge only shortens."""

    directions: Floats  # (rank, terms)
    values: Floats  # Eigenvalues; infinite where there is no penalty.
    loads: Floats  # The least-squares length along each.

    def shrinkage(self, l2: Floats) -> Floats:
        return 1 / (1 + l2[:, None] / self.values)

    def coefs(self, l2: Floats) -> Floats:
        return (self.shrinkage(l2) * self.loads) @ self.directions


def ridge_path(data: Data, weights: Floats, l2: Floats, redundant: int) -> Floats:
    # Uneven weights spread the eigenvalues, so that plain Lanczos would take too many steps.
    is_uneven = (weights != 1).any() and l2.min() * weights.min() >= NEGLIGIBLE_RIDGE
    if isinstance(data, Gram) and is_uneven and is_narrow(data, l2):
        stretch = weights**-0.5
        matrix = data.matrix * stretch
        matrix *= stretch[:, None]
        if (coefs := narrow_path(Gram(matrix, data.cross * stretch), l2)) is not None:
            return coefs * stretch
    return decompose(data, weights, l2.min(), redundant, complete=False).coefs(l2)


def decompose(data: Data, weights: Floats, weakest_l2: float, redundant: int, *, complete: bool) -> Spectrum:
    """`redundant` counts known dependences. Unless `complete`, directions the target lacks may be left out."""
    if (weights == 1).all():
        return _decompose_plain(data, weakest_l2, redundant, complete)
    free, held = np.flatnonzero(weights == 0), np.flatnonzero(weights)
    stretch = weights[held] ** -0.5
    # Fit the unpenalized terms first, and give the others what those leave unexplained.
    first = _decompose_plain(data.subset(free), 0.0, 0, complete)
    overlap = first.directions @ data.products(free)[:, held]
    rest = data.subset(held)
    if isinstance(rest, Gram):
        matrix = (rest.matrix - overlap.T @ overlap) * np.outer(stretch, stretch)
        rest = Gram(matrix, (rest.cross - first.loads @ overlap) * stretch)
    elif isinstance(data, Rows):
        rest = Rows((rest.x - overlap.T @ (first.directions @ data.x[free])) * stretch[:, None], rest.y)
    second = _decompose_plain(rest, weakest_l2, 0 if len(free) else redundant, complete, stretch.max(initial=0.0) ** 2)
    directions = np.zeros((len(first.loads) + len(second.loads), len(weights)))
    above, below = np.split(directions, [len(first.loads)])
    above[:, free] = first.directions
    below[:, held] = second.directions * stretch
    below[:, free] = -below[:, held] @ overlap.T @ first.directions
    values = np.concatenate([np.full(len(first.loads), np.inf), second.values])
    return Spectrum(directions, values, np.concatenate([first.loads, second.loads]))


def _decompose_plain(data: Data, weakest_l2: float, redundant: int, complete: bool, size: float = 1.0) -> Spectrum:
    """`size` is the squared norm of the longest term before any projection: the scale of round-off."""
    if not len(data.cross):
        return Spectrum(np.empty((0, 0)), np.empty(0), np.empty(0))
    if isinstance(data, Rows) and weakest_l2 < 10 * _WEAKEST_FOR_RIDGE * size * len(data.cross):
        directions, singular, fitted = np.linalg.svd(data.x, full_matrices=False)
        kept = singular > _NULL_SINGULAR_VALUE * max(singular[0], size**0.5)
        return Spectrum((directions[:, kept] / singular[kept]).T, singular[kept] ** 2, fitted[kept] @ data.y)
    if isinstance(data, Rows) and data.is_wide:
        values, vectors = _eigen(data.row_products(), 0, size)
        return Spectrum((vectors / values).T @ data.x.T, values, data.y @ vectors)
    gram = data.as_gram()
    if not complete and weakest_l2 >= NEGLIGIBLE_RIDGE * size and (pairs := needed_eigenpairs(gram, weakest_l2)):
        return _spectrum(gram, *pairs)
    values, vectors = _eigen(gram.matrix, redundant, size)
    weakest = values[0] if len(values) and len(values) + redundant == len(data.cross) else 0.0
    needed = _WEAKEST_FOR_RIDGE if weakest_l2 else _WEAKEST_FOR_LEAST_SQUARES
    if weakest + weakest_l2 < needed * values.max(initial=size):
        raise LostDigits
    return _spectrum(gram, values, vectors)


def _spectrum(gram: Gram, values: Floats, vectors: Floats) -> Spectrum:
    directions = (vectors / np.sqrt(values)).T
    return Spectrum(directions, values, directions @ gram.cross)


def rough_least_squares(data: Data) -> Floats:
    """Cheaply, with a negligible ridge in place of any care for rank."""
    if isinstance(data, Rows) and data.is_wide:
        return data.x @ _solve_with_ridge(data.row_products(), data.y)
    gram = data.as_gram()
    if pairs := needed_eigenpairs(gram, NEGLIGIBLE_RIDGE):
        return _spectrum(gram, *pairs).coefs(np.array([NEGLIGIBLE_RIDGE]))[0]
    return _solve_with_ridge(gram.matrix, gram.cross)


def _solve_with_ridge(matrix: Floats, right: Floats) -> Floats:
    ridged = matrix.copy()
    ridged.flat[:: len(matrix) + 1] += NEGLIGIBLE_RIDGE
    return np.asarray(np.linalg.solve(ridged, right), np.float64)


def _eigen(matrix: Floats, redundant: int, size: float) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    null = max(redundant, int(np.searchsorted(values, _NULL_EIGENVALUE * max(values[-1], size))))
    return values[null:], vectors[:, null:]
