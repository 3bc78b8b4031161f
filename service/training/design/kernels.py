"""The loops over rows. Levels stay integer slots: the one-hot matrix is never built."""

import numpy as np

from service.schema import Flags, Floats, Ints
from service.solvers.cholesky import dot
from service.solvers.compiled import allocating_kernel, kernel


@allocating_kernel
def group_by_fold(fold_of_row: Ints, folds: int) -> tuple[Ints, Ints]:
    """A counting sort: fold f's rows are order[starts[f] : starts[f + 1]]. Dropped rows, of fold -1, come first."""
    order, starts = np.empty(len(fold_of_row), np.int64), np.zeros(folds + 2, np.int64)
    for fold in fold_of_row:
        starts[fold + 2] += 1
    for fold in range(1, len(starts)):
        starts[fold] += starts[fold - 1]
    for row, fold in enumerate(fold_of_row):
        order[starts[fold + 1]] = row
        starts[fold + 1] += 1
    return order, starts


@kernel
def gather(numbers: Floats, rows: Ints, shifts: Floats, gap_slots: Ints, dense: Floats, ranges: Floats) -> None:
    """dense[1:] = numbers[:, rows] - shifts, with a gap as 0 and a 1 in its indicator. Writes `ranges` too."""
    for slot in range(1, len(numbers) + 1):
        source, out, shift = numbers[slot - 1], dense[slot], shifts[slot]
        low, high = np.inf, -np.inf
        for i in range(len(rows)):
            value = source[np.uint64(rows[i])]
            low = value if value < low else low
            high = value if value > high else high
            out[i] = value - shift
        ranges[0, slot], ranges[1, slot] = low, high
        if gap_slots[slot] >= 0:
            indicator = dense[gap_slots[slot]]
            for i in range(len(rows)):
                is_gap = np.isnan(out[i])
                indicator[i] = is_gap
                out[i] = 0.0 if is_gap else out[i]


@kernel
def add_level_products(products: Floats, dense: Floats, slots: Ints, weights: Floats) -> None:
    """Add the rows of Z'WZ that belong to levels, up to the diagonal."""
    for column in range(len(slots)):
        own = slots[column]
        for i in range(len(weights)):
            out, weight = products[own[i]], weights[i]
            for j in range(len(dense)):
                out[j] += weight * dense[j, i]
        for earlier in range(column + 1):
            other = slots[earlier]
            for i in range(len(weights)):
                products[own[i], other[i]] += weights[i]


@kernel
def mirror(products: Floats) -> None:
    """Copy the lower triangle to the upper, in tiles that stay in cache."""
    for tile in range(0, len(products), 16):
        for j in range(tile, len(products)):
            for i in range(tile, min(tile + 16, j)):
                products[i, j] = products[j, i]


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
def center(factors: Floats, ones: Floats) -> tuple[Floats, Floats]:
    """Project `ones` out of each row, and scale by its length, in place. Returns means and variances."""
    weight = dot(ones, ones)
    inverse = 1 / np.sqrt(weight)
    means, variances = np.empty(len(factors)), np.empty(len(factors))
    for slot in range(len(factors)):
        row = factors[slot]
        means[slot] = mean = dot(row, ones) / weight
        for i in range(len(row)):
            row[i] = (row[i] - mean * ones[i]) * inverse
        variances[slot] = dot(row, row)
    return means, variances


@kernel
def add_levels_by_lane(out: Floats, table: Floats, slots: Ints) -> None:
    """out[lane, row] += table[lane, slot], for each of the row's slots."""
    for lane in range(len(out)):
        linear, effects = out[lane], table[lane]
        for first in range(0, len(slots) - 1, 2):  # Two columns at a time halve the writes.
            own, other = slots[first], slots[first + 1]
            for i in range(len(linear)):
                linear[i] += effects[own[i]] + effects[other[i]]
        if len(slots) % 2:
            own = slots[-1]
            for i in range(len(linear)):
                linear[i] += effects[own[i]]


@kernel
def sum_levels_by_lane(sums: Floats, values: Floats, slots: Ints) -> None:
    """sums[lane, slot] += values[lane, row], for each of the row's slots."""
    for own in slots:
        for lane in range(0, len(sums) - 3, 4):  # Four at a time, so that a repeated slot does not stall the next.
            first, second, third, fourth = sums[lane], sums[lane + 1], sums[lane + 2], sums[lane + 3]
            for i in range(len(own)):
                slot = own[i]
                first[slot] += values[lane, i]
                second[slot] += values[lane + 1, i]
                third[slot] += values[lane + 2, i]
                fourth[slot] += values[lane + 3, i]
    for lane in range(len(sums) - len(sums) % 4, len(sums)):
        for own in slots:
            for i in range(len(own)):
                sums[lane, own[i]] += values[lane, i]


@kernel
def weigh(values: Floats, weights: Floats, folds: Ints, trains_on: Flags, lanes: Ints) -> None:
    """Multiply values[lane, row] by the row's weight, or make it 0 if the lane does not train on the row's fold."""
    start = 0
    while start < len(folds):
        end = start + 1
        while end < len(folds) and folds[end] == folds[start]:
            end += 1
        for place in range(len(lanes)):
            own, run, is_trained_on = (
                values[place, start:end],
                weights[start:end],
                trains_on[lanes[place], folds[start]],
            )
            for i in range(len(own)):
                own[i] = own[i] * run[i] if is_trained_on else 0.0
        start = end
