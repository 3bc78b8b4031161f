"""The group lasso under a squared loss: exact steps for one group at a time, and Newton's where those crawl.

Each group is turned to the eigenvectors of its own Gram matrix. That keeps its length, and leaves one equation.
"""

import numpy as np

from service.schema import Floats, Ints
from service.solvers.cholesky import dot, factored, solved
from service.solvers.compiled import kernel
from service.solvers.groups.penalty import Groups

_LEAST_CURVATURE = 1e-11
_MOST_ROUNDS = 50


class Quadratic:
    def __init__(self, gram: Floats, terms: Ints, groups: Groups) -> None:
        """`terms` are whole groups, one after another, and `gram` is theirs."""
        self.terms, self._scales = terms, groups.scales[terms]
        labels = groups.of_term[terms]
        self._starts = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        self.groups, firsts = labels[self._starts[:-1]], self._starts[:-1]
        self._weights, self._ridges = groups.weights[self.groups], (groups.l2_weights[terms] / self._scales**2)[firsts]
        self._group_of = np.repeat(np.arange(len(firsts)), np.diff(self._starts))
        self._gram, self._turns = gram / self._scales / self._scales[:, None], []
        for own in (slice(*ends) for ends in zip(firsts, self._starts[1:], strict=True) if ends[1] - ends[0] > 1):
            values, vectors = np.linalg.eigh(self._gram[own, own])
            for others in (slice(own.start), slice(own.stop, None)):
                self._gram[own, others] = vectors.T @ self._gram[own, others]
                self._gram[others, own] = self._gram[own, others].T
            self._gram[own, own] = np.diag(values)
            self._turns.append((own, vectors))

    def solve(self, gradient: Floats, coefs: Floats, l1: float, l2: float, aim: float) -> Floats:
        """The optimum, given the loss's gradient at `coefs`. All three are of `terms`."""
        gradient, coefs = gradient / self._scales, coefs * self._scales
        for own, vectors in self._turns:
            gradient[own], coefs[own] = gradient[own] @ vectors, coefs[own] @ vectors
        thresholds, ridges, scratch = l1 * self._weights, l2 * self._ridges, np.empty((2, len(coefs)))
        sweeps = 30 + len(coefs) // 10  # They cost about as much as one of Newton's steps.
        for _ in range(_MOST_ROUNDS):
            if _sweep(self._gram, self._starts, thresholds, ridges, gradient, coefs, sweeps, aim, scratch):
                break
            self._newton_step(thresholds, ridges, gradient, coefs)
        for own, vectors in self._turns:
            coefs[own] = vectors @ coefs[own]
        return coefs / self._scales

    def _newton_step(self, thresholds: Floats, ridges: Floats, gradient: Floats, coefs: Floats) -> None:
        """On the groups that are not 0, where the objective is smooth. In place."""
        lengths = np.sqrt(np.bincount(self._group_of, coefs**2))
        used = np.flatnonzero(lengths[self._group_of])
        group, start, gram = self._group_of[used], coefs[used], self._gram[np.ix_(used, used)]
        direction, stiffness = start / lengths[group], thresholds[group] / lengths[group]
        bending = (group[:, None] == group) * np.outer(stiffness * direction, direction)
        pull = gradient[used] - (ridges[group] + stiffness) * start
        step = solved(factored(gram - bending, ridges[group] + stiffness), pull)

        def moved(share: float) -> Floats:
            """A group that would pass through 0 stops there."""
            end = start + share * step
            return np.where((np.bincount(group, end * start) < 0)[group] & (stiffness > 0), 0, end)

        def rise(end: Floats) -> float:
            move, growth = end - start, np.bincount(group, (end - start) * (end + start), len(lengths))
            longer = growth / np.maximum(np.sqrt(np.bincount(group, end**2, len(lengths))) + lengths, 1e-300)
            return move @ (gram @ move / 2 - gradient[used]) + thresholds @ longer + ridges @ growth / 2

        if (end := next((own for share in 0.5 ** np.arange(30) if rise(own := moved(share)) < 0), None)) is not None:
            gradient -= (end - start) @ self._gram[used]
            coefs[used] = end


@kernel
def _sweep(
    gram: Floats,
    starts: Ints,
    thresholds: Floats,
    ridges: Floats,
    gradient: Floats,
    coefs: Floats,
    sweeps: int,
    aim: float,
    scratch: Floats,
) -> bool:
    """Move each group in turn to its own optimum, in place. Returns whether a whole sweep found all within `aim`."""
    for _ in range(sweeps):
        worst = 0.0
        for group in range(len(thresholds)):
            start, end, threshold = starts[group], starts[group + 1], thresholds[group]
            pulls, curvatures = scratch[0, : end - start], scratch[1, : end - start]
            for i in range(start, end):
                pulls[i - start] = gradient[i] + gram[i, i] * coefs[i]
                curvatures[i - start] = max(gram[i, i] + ridges[group], _LEAST_CURVATURE)
            length, violation = _best_length(pulls, curvatures, threshold), 0.0
            for i in range(start, end):
                stiffness = curvatures[i - start] + (threshold / length if length else 0.0)
                move = (pulls[i - start] / stiffness if length else 0.0) - coefs[i]
                if move:
                    coefs[i] += move
                    violation += (move * stiffness) ** 2
                    gradient[i] -= move * gram[i, i]
                    _subtract(gradient[:start], gram[i, :start], move)
                    _subtract(gradient[end:], gram[i, end:], move)
            worst = max(worst, violation)
        if worst <= aim**2:
            return True
    return False


@kernel
def _subtract(out: Floats, row: Floats, weight: float) -> None:
    for j in range(len(out)):
        out[j] -= weight * row[j]


@kernel
def _best_length(pulls: Floats, curvatures: Floats, threshold: float) -> float:
    """The h at which the vector pulls / (curvatures * h + threshold) has length 1, or else 0."""
    if dot(pulls, pulls) <= threshold**2:
        return 0.0
    length = 0.0 if threshold else 1.0
    for _ in range(
        100 if threshold else 0
    ):  # Newton's method on the reciprocal of that length, which is nearly a line.
        square = slope = 0.0
        for i in range(len(pulls)):
            inverse = 1 / (curvatures[i] * length + threshold)
            square += (pulls[i] * inverse) ** 2
            slope += (pulls[i] * inverse) ** 2 * inverse * curvatures[i]
        step = (np.sqrt(square) - 1) * square / slope
        length += step
        if step <= 1e-14 * length:
            break
    return max(length, 0.0)
