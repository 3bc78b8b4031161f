"""How one split standardizes its terms, and so how their coefficients become weights on the slots."""

from dataclasses import dataclass

import numpy as np

from service.schema import Floats, Ints
from service.training.design.design import ONE, RESPONSE, Design
from service.training.fitting.moments import Centered
from service.training.fitting.term_map import TermMap

_ONE = np.array([ONE])


@dataclass
class Fit:
    """Linear predictors at several points, as weights on slots: z @ values[point] + shift."""

    terms: Ints  # Those that are not 0 throughout.
    slots: Ints  # Theirs, then ONE, then those of gaps and unseen levels.
    values: Floats  # (points, slots)
    shift: float  # The response's, which is kept apart so that residuals keep their digits.
    size: int  # The number of all slots.
    bases: Floats  # At each point, the linear predictor of the average training row.

    @property
    def coefs(self) -> Floats:
        """Of `terms`, in their own units."""
        return self.values[:, : len(self.terms)]

    def at(self, point: int) -> "Fit":
        own = slice(point, point + 1)
        return Fit(self.terms, self.slots, self.values[own], self.shift, self.size, self.bases[own])

    def table(self) -> Floats:
        """(all slots, points), for `Batch.times`."""
        table = self.weights_on(self.slots, self.size)
        table[ONE] += self.shift
        return table

    def weights_on(self, places: Ints, size: int) -> Floats:
        """(size, points), with its slots at these places. Several terms may share the indicator of a column's gaps."""
        table, own = np.zeros((size, len(self.values))), len(self.terms) + 1
        table[places[:own]] = self.values.T[:own]
        if own < len(places):
            np.add.at(table, places[own:], self.values.T[own:])
        return table


class Scaling:
    def __init__(self, design: Design, split: int, centered: Centered) -> None:
        self.design, self.means = design, centered.means  # Of every slot.
        self.slots = design.term_slots(split)
        self.scales = centered.scales[self.slots]
        unseen = (feature.unseen_slots(centered.means) for feature in design.features)
        self._unseen = [
            (own, slots) for own, slots in zip(design.feature_terms, unseen, strict=True) if slots is not None
        ]

    def term_map(self, terms: Ints) -> TermMap:
        slots = self.slots[terms]
        return TermMap(slots, self.design.slots.gap_slots[slots], self.means[slots], 1 / self.scales[terms])

    def constant(self, linear: float) -> Fit:
        return Fit(_ONE[:0], _ONE, np.zeros((1, 1)), linear, self.design.slots.size, np.array([linear]))

    def as_fit(self, terms: Ints, standardized: Floats, bases: Floats | None = None) -> Fit:
        """From the standardized coefficients of these terms, (points, terms). Least squares' bases are the mean."""
        design, means = self.design, self.means
        shift = design.slots.shifts[RESPONSE] if bases is None else 0.0
        bases = np.full(len(standardized), means[RESPONSE]) if bases is None else bases
        if not standardized[-1].all():  # The weakest penalty usually leaves no term out.
            used = standardized.any(axis=0)
            terms, standardized = terms[used], standardized[:, used]
        own_slots = self.slots[terms]
        coefs, own_means = standardized / self.scales[terms], means[own_slots]
        slots, values = [own_slots, _ONE], [coefs, (bases - coefs @ own_means)[:, None]]
        # A gap counts as its term's mean, and an unseen level as the means of all its column's terms.
        if len(gappy := np.flatnonzero(design.slots.gap_slots[own_slots] >= 0)):
            slots.append(design.slots.gap_slots[own_slots[gappy]])
            values.append(coefs[:, gappy] * own_means[gappy])
        for feature_terms, unseen in self._unseen:
            own = slice(*np.searchsorted(terms, [feature_terms[0], feature_terms[-1] + 1]))
            slots.append(unseen)
            values.append((coefs[:, own] @ own_means[own])[:, None].repeat(len(unseen), axis=1))
        return Fit(
            terms, np.concatenate(slots), np.concatenate(values, axis=1), shift, design.slots.size, bases + shift
        )
