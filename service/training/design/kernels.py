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
def gather(
    numbers: Floats, rows: Ints, shifts: Floats, gap_slots: Ints, limits: Floats, dense: Floats, ranges: Floats
) -> None:
    """dense[1:] = numbers[:, rows].clip(*limits) - shifts, with a gap as 0 and a 1 in its indicator.

    Writes `ranges` too.
    """
    for slot in range(1, len(numbers) + 1):
        source, out, shift = numbers[slot - 1], dense[slot], shifts[slot]
        low, high = np.inf, -np.inf
        for i in range(len(rows)):
            value = source[np.uint64(rows[i])]
            low = value if value < low else low
            high = value if value > high else high
            out[i] = value - shift
        ranges[0, slot], ranges[1, slot] = low, high
        if low < limits[0, slot] or high > limits[1, slot]:
            least, most = limits[0, slot] - shift, limits[1, slot] - shift
            for i in range(len(rows)):
                out[i] = least if out[i] < least else most if out[i] > most else out[i]
        if gap_slots[slot] >= 0:
            indicator = dense[gap_slots[slot]]
            for i in range(len(rows)):
                is_gap = np.isnan(out[i])
                indicator[i] = is_gap
                out[i] = 0.0 if is_gap else out[i]


@kernel
def _times_value(number: float, values: Floats, entry: int, row: int) -> float:
    return number * values[entry, row] if len(values) else number


@kernel
def add_level_products(products: Floats, dense: Floats, slots: Ints, values: Floats, weights: Floats) -> None:
    """Add the rows of Z'WZ that belong to levels, up to the diagonal."""
    for column in range(len(slots)):
        own = slots[column]
        for i in range(len(weights)):
            out, weight = products[own[i]], _times_value(weights[i], values, column, i)
            for j in range(len(dense)):
                out[j] += weight * dense[j, i]
        # Four at a time, since skewed rows hit the same cell again and again, and each addition waits for the last.
        for earlier in range(0, column - 2, 4):
            for i in range(len(weights)):
                out, weight = products[own[i]], _times_value(weights[i], values, column, i)
                for step in range(4):
                    out[slots[earlier + step, i]] += _times_value(weight, values, earlier + step, i)
        for earlier in range(column + 1 - (column + 1) % 4, column + 1):
            for i in range(len(weights)):
                products[own[i], slots[earlier, i]] += _times_value(
                    _times_value(weights[i], values, column, i), values, earlier, i
                )


@kernel
def mirror(products: Floats) -> None:
    """Copy the lower triangle to the upper, in tiles that stay in cache."""
    for tile in range(0, len(products), 16):
        for j in range(tile, len(products)):
            for i in range(tile, min(tile + 16, j)):
                products[i, j] = products[j, i]


@kernel
def add_level_effects(out: Floats, table: Floats, slots: Ints, values: Floats) -> None:
    """out[row] += table[slot] * value, for each of the row's slots."""
    for i in range(len(out)):
        row = out[i]
        for column in range(len(slots)):
            effect, value = table[slots[column, i]], _times_value(1.0, values, column, i)
            for point in range(len(row)):
                row[point] += effect[point] * value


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
def add_levels_by_lane(out: Floats, table: Floats, slots: Ints, values: Floats) -> None:
    """out[lane, row] += table[lane, slot] * value, for each of the row's slots."""
    for lane in range(len(out)):
        linear, effects = out[lane], table[lane]
        for first in range(0, len(slots) - 1, 2):  # Two columns at a time halve the writes.
            own, other = slots[first], slots[first + 1]
            for i in range(len(linear)):
                one = _times_value(effects[own[i]], values, first, i)
                linear[i] += one + _times_value(effects[other[i]], values, first + 1, i)
        if len(slots) % 2:
            own = slots[-1]
            for i in range(len(linear)):
                linear[i] += _times_value(effects[own[i]], values, len(slots) - 1, i)


@kernel
def sum_levels_by_lane(sums: Floats, pulls: Floats, slots: Ints, values: Floats) -> None:
    """sums[lane, slot] += pulls[lane, row] * value, for each of the row's slots."""
    for entry, own in enumerate(slots):
        for lane in range(0, len(sums) - 3, 4):  # Four at a time, so that a repeated slot does not stall the next.
            first, second, third, fourth = sums[lane], sums[lane + 1], sums[lane + 2], sums[lane + 3]
            for i in range(len(own)):
                slot, value = own[i], _times_value(1.0, values, entry, i)
                first[slot] += pulls[lane, i] * value
                second[slot] += pulls[lane + 1, i] * value
                third[slot] += pulls[lane + 2, i] * value
                fourth[slot] += pulls[lane + 3, i] * value
        for lane in range(len(sums) - len(sums) % 4, len(sums)):
            for i in range(len(own)):
                sums[lane, own[i]] += _times_value(pulls[lane, i], values, entry, i)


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


@kernel
def subtract_outer(products: Floats, means: Floats) -> None:
    """products -= outer(means, means), without a second matrix."""
    for i in range(len(means)):
        row, mean = products[i], means[i]
        for j in range(len(means)):
            row[j] -= mean * means[j]
