"""Terms that are equal up to sign. The lasso cannot tell them apart, so solve for one and share it out."""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats, Ints
from service.solvers.problem import Data, Penalty

_ROUNDOFF = 1e-10


@dataclass
class Twins:
    leaders: Ints
    leader_of: Ints  # For each term, its leader's place among the leaders.
    signs: Floats

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.leader_of)

    def merged(self, penalty: Penalty) -> Penalty:
        """The penalty on the sum of each group's coefficients, when they are equal."""
        own, sizes = penalty.subset(self.leaders), self.sizes
        return Penalty(own.l1_weights, own.l2_weights / sizes, own.lower * sizes, own.upper * sizes)

    def shared(self, coefs: Floats) -> Floats:
        return self.shared_among(np.arange(len(self.leaders)), coefs)[1]

    def shared_among(self, places: Ints, coefs: Floats) -> tuple[Ints, Floats]:
        """From the coefficients of the leaders at these places, to the terms they stand for and theirs."""
        terms = np.flatnonzero(np.isin(self.leader_of, places))
        leaders = self.leader_of[terms]
        return terms, coefs[:, places.searchsorted(leaders)] / self.sizes[leaders] * self.signs[terms] + 0.0


def find_twins(data: Data, penalty: Penalty) -> Twins | None:
    # Twins have the same product with the target, so only neighbours in that order need comparing.
    strength = np.abs(data.cross)
    order = strength.argsort()
    ranked = strength[order]
    close = ranked[1:] - ranked[:-1] <= _ROUNDOFF * ranked[-1]
    if not close.any():
        return None
    leader, signs = np.arange(len(order)), np.ones(len(order))
    for start, stop in np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2):
        waiting = np.sort(order[start : stop + 1])
        while len(waiting) > 1:
            first, others = waiting[0], waiting[1:]
            products = data.products(waiting[:1])[0]
            alike = np.abs(products[others]) > 1 - _ROUNDOFF
            if alike.any():
                twins, turned = others[alike], np.sign(products[others[alike]])
                # Near twins have a product of 1 too, to this precision. Their other products tell.
                same = np.abs(data.products(twins) - turned[:, None] * products).max(axis=1) <= _ROUNDOFF
                alike[alike] = same = same & _same_penalty(penalty, first, twins, turned > 0)
                leader[twins[same]], signs[twins[same]] = first, turned[same]
            waiting = others[~alike]
    leaders, leader_of = np.unique(leader, return_inverse=True)
    return Twins(leaders, leader_of, signs) if len(leaders) < len(leader) else None


def _same_penalty(penalty: Penalty, first: int, others: Ints, same_sign: np.ndarray) -> np.ndarray:
    l1_weights, l2_weights, lower, upper = penalty.subset(others)
    mirrored = [
        l1_weights,
        l2_weights,
        np.where(same_sign, lower, -upper),
        np.where(same_sign, upper, -lower),
    ]
    own = np.array([[values[first]] for values in penalty])
    return np.logical_and.reduce(np.isclose(mirrored, own, rtol=1e-9, atol=0))
