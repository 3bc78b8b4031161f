"""An upper Cholesky factor R, in the top-left corner of a buffer, that grows and shrinks by one term."""

import numpy as np

from service.schema import Floats
from service.solvers.blas import dsyrk, dtrsm, dtrtri
from service.solvers.compiled import kernel

# Added to the diagonal, so that a dependent term still has a pivot. The next step then runs far along
# the null direction, until some coefficient reaches 0 and leaves: the exchange a singular lasso needs.
_JITTER = 1e-12
_PANEL = 96
_FLAGS, _SIGNS = np.array(list(b"RLTN"), np.uint8), np.array([1.0, -1.0])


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
def copy(source: Floats, out: Floats) -> None:
    """Assigning to a slice would need the runtime, and take seconds to compile."""
    for j in range(len(out)):
        out[j] = source[j]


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
def extend(r: Floats, size: int, new_size: int, scratch: Floats) -> None:
    """Add terms, whose products with all before them and with themselves stand in r's next columns."""
    if new_size - size < 4 or new_size < _PANEL:
        _extend_one_by_one(r, size, new_size, scratch)
        return
    for start in range(size, new_size, _PANEL):
        count = min(_PANEL, new_size - start)
        _reduce_panel(r, start, count, scratch)
        for i in range(count):  # What is left is a small factorization of its own.
            row = r[start + i, start + i : start + count]
            pivot = np.sqrt(max(row[0] + _JITTER, _JITTER))
            for j in range(len(row)):
                row[j] /= pivot
            row[0] = pivot
            for k in range(1, len(row)):
                below, along = r[start + i + k, start + i + k : start + count], row[k:]
                for j in range(len(below)):
                    below[j] -= along[0] * along[j]


@kernel
def _extend_one_by_one(r: Floats, size: int, new_size: int, column: Floats) -> None:
    for place in range(size, new_size):
        for i in range(place):
            column[i] = r[i, place]
        _forward(r, place, column)
        for i in range(place):
            r[i, place] = column[i]
        r[place, place] = np.sqrt(max(r[place, place] + _JITTER - dot(column[:place], column[:place]), _JITTER))


@kernel
def _reduce_panel(r: Floats, start: int, count: int, scratch: Floats) -> None:
    """Solve for the panel above the diagonal, and take its products off the diagonal block.

    BLAS sees the transpose, a lower factor.
    """
    sizes = scratch.view(np.int32)
    sizes[0], sizes[1], sizes[2] = count, start, r.shape[1]
    m, n, stride = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes
    right, lower, turned, plain = _FLAGS.ctypes, _FLAGS[1:].ctypes, _FLAGS[2:].ctypes, _FLAGS[3:].ctypes
    panel, block = r[0, start:].ctypes, r[start, start:].ctypes
    dtrsm(right, lower, turned, plain, m, n, _SIGNS.ctypes, r.ctypes, stride, panel, stride)
    dsyrk(lower, plain, m, n, _SIGNS[1:].ctypes, panel, stride, _SIGNS.ctypes, block, stride)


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


def factored(gram: Floats, ridges: Floats) -> Floats:
    """The factor of a whole matrix, with these added to its diagonal. Unlike SciPy's, it frees the GIL."""
    r = np.empty((len(gram), len(gram) | 1))
    r[:, : len(gram)] = gram
    r[np.diag_indices(len(gram))] += ridges
    extend(r, 0, len(gram), np.empty(len(gram) + 2))
    return r


def solved(r: Floats, right: Floats) -> Floats:
    x = right.copy()
    solve(r, len(r), x)
    return x


def inverse_diagonal(r: Floats) -> Floats:
    """Of the inverse of R'R. Overwrites the factor."""
    out = np.zeros(len(r))
    _invert(r, np.array([len(r), r.shape[1], 0], np.int32), out)
    return out


@kernel
def _invert(r: Floats, sizes: np.ndarray, row_squares: Floats) -> None:
    lower, plain = _FLAGS[1:].ctypes, _FLAGS[3:].ctypes
    dtrtri(lower, plain, sizes.ctypes, r.ctypes, sizes[1:].ctypes, sizes[2:].ctypes)
    for i in range(len(r)):
        row_squares[i] = dot(r[i, i : len(r)], r[i, i : len(r)])
