"""Products of a chunk of rows with a few lanes.

BLAS first repacks the rows, which for so thin a product costs more than the arithmetic. These loops read them in
place, four slots and four lanes at a time, and are about twice as fast.
"""

from service.schema import Floats
from service.solvers.compiled import kernel

_TILE = 2048  # Rows whose lanes stay in cache.


@kernel
def _four(values: Floats, first: int, start: int, end: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Part of four consecutive rows. Past the end, the last row stands in."""
    last = len(values) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return values[first, start:end], values[second, start:end], values[third, start:end], values[fourth, start:end]


@kernel
def _weights(table: Floats, lane: int, first: int, count: int) -> tuple[float, float, float, float]:
    """A lane's for four consecutive slots. Past the last lane or `count` slots, they are 0."""
    if lane >= len(table):
        return 0.0, 0.0, 0.0, 0.0
    row = table[lane]
    second = row[first + 1] if first + 1 < count else 0.0
    third = row[first + 2] if first + 2 < count else 0.0
    return row[first], second, third, row[first + 3] if first + 3 < count else 0.0


@kernel
def add_times(out: Floats, table: Floats, dense: Floats) -> None:
    """out += table[:, :len(dense)] @ dense, where `out` has spare rows up to a multiple of four."""
    for start in range(0, out.shape[1], _TILE):
        for slot in range(0, len(dense), 4):
            w, x, y, z = _four(dense, slot, start, start + _TILE)
            for lane in range(0, len(out), 4):
                first, second, third, fourth = _four(out, lane, start, start + _TILE)
                a, b = _weights(table, lane, slot, len(dense)), _weights(table, lane + 1, slot, len(dense))
                c, d = _weights(table, lane + 2, slot, len(dense)), _weights(table, lane + 3, slot, len(dense))
                if a == b == c == d == (0.0, 0.0, 0.0, 0.0):
                    continue
                for i in range(len(w)):
                    p, q, r, s = w[i], x[i], y[i], z[i]
                    first[i] += a[0] * p + a[1] * q + a[2] * r + a[3] * s
                    second[i] += b[0] * p + b[1] * q + b[2] * r + b[3] * s
                    third[i] += c[0] * p + c[1] * q + c[2] * r + c[3] * s
                    fourth[i] += d[0] * p + d[1] * q + d[2] * r + d[3] * s


@kernel
def _add_to(sums: Floats, lane: int, first: int, count: int, values: tuple[float, float, float, float]) -> None:
    for place in range(min(4, count - first) if lane < len(sums) else 0):
        sums[lane, first + place] += values[place]


@kernel
def add_sums(sums: Floats, values: Floats, dense: Floats) -> None:
    """sums[:, :len(dense)] += values @ dense.T"""
    for start in range(0, values.shape[1], _TILE):
        for slot in range(0, len(dense), 4):
            w, x, y, z = _four(dense, slot, start, start + _TILE)
            for lane in range(0, len(values), 4):
                a, b, c, d = _four(values, lane, start, start + _TILE)
                aw = ax = ay = az = bw = bx = by = bz = cw = cx = cy = cz = dw = dx = dy = dz = 0.0
                for i in range(len(w)):
                    aw, ax, ay, az = aw + a[i] * w[i], ax + a[i] * x[i], ay + a[i] * y[i], az + a[i] * z[i]
                    bw, bx, by, bz = bw + b[i] * w[i], bx + b[i] * x[i], by + b[i] * y[i], bz + b[i] * z[i]
                    cw, cx, cy, cz = cw + c[i] * w[i], cx + c[i] * x[i], cy + c[i] * y[i], cz + c[i] * z[i]
                    dw, dx, dy, dz = dw + d[i] * w[i], dx + d[i] * x[i], dy + d[i] * y[i], dz + d[i] * z[i]
                _add_to(sums, lane, slot, len(dense), (aw, ax, ay, az))
                _add_to(sums, lane + 1, slot, len(dense), (bw, bx, by, bz))
                _add_to(sums, lane + 2, slot, len(dense), (cw, cx, cy, cz))
                _add_to(sums, lane + 3, slot, len(dense), (dw, dx, dy, dz))
