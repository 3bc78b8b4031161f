"""An upper Cholesky factor R, in the top-left corner of a buffer, that grows and shrinks by one term."""

import numpy as np

from service.schema import Floats
from service.solvers.compiled import kernel

# Added to the diagonal, so that a dependent term still has a pivot. The next step then runs far along
# the null direction, until some coefficient reaches 0 and leaves: the exchange a singular lasso needs.
_JITTER = 1e-12


@kernel
def subtract_rows(out: Floats, rows: tuple[Floats, ...], weights: tuple[float, ...]) -> None:
    """out -= weights @ rows, for four rows: one pass over `out` instead of four."""
    first, second, third, fourth = rows
    a, b, c, d = weights
    for j in range(len(out)):
        out[j] -= a * first[j] + b * second[j] + c * third[j] + d * fourth[j]


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@kernel
def _forward(r: Floats, size: int, x: Floats) -> None:
    """Solve R'x = x in place."""
    for i in range(0, size, 4):
        end = min(i + 4, size)
        for k in range(i, end):
            x[k] /= r[k, k]
            for j in range(k + 1, end):
                x[j] -= x[k] * r[k, j]
        if end < size:
            rows = (r[i, end:size], r[i + 1, end:size], r[i + 2, end:size], r[i + 3, end:size])
            subtract_rows(x[end:size], rows, (x[i], x[i + 1], x[i + 2], x[i + 3]))


@kernel
def solve(r: Floats, size: int, x: Floats) -> None:
    """Solve R'Rx = x in place."""
    _forward(r, size, x)
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - dot(r[i, i + 1 : size], x[i + 1 : size])) / r[i, i]


@kernel
def append(r: Floats, size: int, column: Floats, diagonal: float) -> None:
    """Add a term whose products with the others are in `column`, which is overwritten."""
    _forward(r, size, column)
    for i in range(size):
        r[i, size] = column[i]
    r[size, size] = np.sqrt(max(diagonal + _JITTER - dot(column[:size], column[:size]), _JITTER))


@kernel
def remove(r: Floats, size: int, place: int) -> None:
    for i in range(size):
        row = r[i, max(i - 1, place) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, size - 1):
        upper, lower = r[i, i : size - 1], r[i + 1, i : size - 1]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cosine * upper[j] + sine * lower[j], cosine * lower[j] - sine * upper[j]
