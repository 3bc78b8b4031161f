"""The penalty l1 * sum(weight * |scales * b|) over groups, where |.| is a group's length, plus ridge's as usual."""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Penalty


@dataclass
class Groups:
    of_term: Ints  # From 0, with no number skipped.
    scales: Floats  # By term. They are about 1, and differ only where a group's terms are not standardized alike.
    weights: Floats  # By group. 0 leaves it unpenalized.
    l2_weights: Floats  # By term.

    @classmethod
    def of(cls, labels: Ints, counts: Floats, penalty: Penalty) -> "Groups":
        """Terms of one label are a group, weighted by the root of their `counts`. An unpenalized term is alone."""
        is_free = penalty.l1_weights == 0
        of_term = np.unique(np.where(is_free, -1 - np.arange(len(labels)), labels), return_inverse=True)[1]
        typical = np.bincount(of_term, penalty.l1_weights) / np.bincount(of_term)
        scales = np.where(is_free, 1.0, penalty.l1_weights / typical[of_term])
        return cls(of_term, scales, typical * np.sqrt(np.bincount(of_term, counts)), penalty.l2_weights)

    def lengths(self, values: Floats) -> Floats:
        return np.sqrt(np.bincount(self.of_term, values * values))

    def violations(self, gradient: Floats, coefs: Floats, l1: float, l2: float) -> Floats:
        """By group, how far it is from its optimality condition."""
        pull, scaled = (gradient - l2 * self.l2_weights * coefs) / self.scales, coefs * self.scales
        lengths = self.lengths(scaled)
        holding = (l1 * self.weights / np.where(lengths > 0, lengths, 1))[self.of_term] * scaled
        return np.where(lengths > 0, self.lengths(pull - holding), self.lengths(pull) - l1 * self.weights)

    def value(self, coefs: Floats, l1: float, l2: float) -> float:
        return float(l1 * (self.weights @ self.lengths(coefs * self.scales)) + l2 * (self.l2_weights @ coefs**2) / 2)
