"""The loops over rows. Levels stay integer slots: the one-hot matrix is never built."""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.cholesky import dot
from service.solvers.compiled import allocating_kernel, kernel


@kernel
def group_by_part(part_of_row: Ints, order: Ints, ends: Ints) -> None:
    """A counting sort. Part p's rows end up in order[ends[p] : ends[p + 1]]; `ends` starts as zeros."""
    for part in part_of_row:
        ends[part + 2] += 1
    for part in range(1, len(ends)):
        ends[part] += ends[part - 1]
    for row, part in enumerate(part_of_row):
        order[ends[part + 1]] = row
        ends[part + 1] += 1


@kernel
def gather(numbers: Floats, rows: Ints, shifts: Floats, gap_slots: Ints, dense: Floats, extremes: Floats) -> None:
    """Copy shifted `rows` into `dense`, a gap as 0 with a 1 in its indicator. Widens `extremes` (2, columns)."""
    for column in range(len(numbers)):
        source, out, shift = numbers[column], dense[column], shifts[column]
        low, high = extremes[0, column], extremes[1, column]
        for i in range(len(rows)):
            value = source[np.uint64(rows[i])]
            low = value if value < low else low
            high = value if value > high else high
            out[i] = value - shift
        extremes[0, column], extremes[1, column] = low, high
        if gap_slots[column] >= 0:
            indicator = dense[gap_slots[column]]
            for i in range(len(rows)):
                is_gap = np.isnan(out[i])
                indicator[i] = is_gap
                out[i] = 0.0 if is_gap else out[i]


@kernel
def add_level_moments(moments: Floats, dense: Floats, slots: Ints, weights: Floats) -> None:
    """Add the rows of Z'WZ that belong to levels, up to the diagonal."""
    for column in range(len(slots)):
        own = slots[column]
        for i in range(len(weights)):
            out, weight = moments[own[i]], weights[i]
            for j in range(len(dense)):
                out[j] += weight * dense[j, i]
        for earlier in range(column + 1):
            other = slots[earlier]
            for i in range(len(weights)):
                moments[own[i], other[i]] += weights[i]


@kernel
def mirror(moments: Floats) -> None:
    """Copy the lower triangle to the upper, in tiles that stay in cache."""
    for tile in range(0, len(moments), 16):
        for j in range(tile, len(moments)):
            for i in range(tile, min(tile + 16, j)):
                moments[i, j] = moments[j, i]


@kernel
def add_level_effects(out: Floats, table: Floats, slots: Ints) -> None:
    """out[row] += table[slot], for each of the row's slots."""
    for i in range(len(out)):
        row = out[i]
        for column in range(len(slots)):
            effect = table[slots[column, i]]
            for point in range(len(row)):
                row[point] += effect[point]


@allocating_kernel
def center(roots: Floats, ones: Floats) -> tuple[Floats, Floats]:
    """Project `ones` out of each row, and scale by its length, in place. Returns means and variances."""
    weight = dot(ones, ones)
    inverse = 1 / np.sqrt(weight)
    means, variances = np.empty(len(roots)), np.empty(len(roots))
    for slot in range(len(roots)):
        row = roots[slot]
        means[slot] = mean = dot(row, ones) / weight
        for i in range(len(row)):
            row[i] = (row[i] - mean * ones[i]) * inverse
        variances[slot] = dot(row, row)
    return means, variances
