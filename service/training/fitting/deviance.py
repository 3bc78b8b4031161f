"""Half the mean deviance on each lane's training rows, as Newton's method needs it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from service.families.family import Family
from service.schema import Flags, Floats, Ints
from service.solvers.threads import in_threads
from service.training.design import kernels
from service.training.design.design import ONE
from service.training.design.kept import Chunk, KeptRows
from service.training.fitting.moments import add_products
from service.training.fitting.term_map import TermMap, add_slot_weights, term_products, term_sums

_ROWS_A_TERM_TO_SHARE = 100
_SHARED_ROWS = 0.7


@dataclass
class Deviance:
    kept: KeptRows
    family: Family
    terms: TermMap
    trains_on: Flags  # (lanes, folds)
    factors: Floats  # One over each lane's training weight, and over the family's typical curvature.
    paths: Ints  # Lanes of the same number differ only in their split.

    @property
    def rows(self) -> int:
        return self.kept.count

    @property
    def shares_hessians(self) -> bool:
        return self.rows >= _ROWS_A_TERM_TO_SHARE * self.terms.slots.shape[1]

    @property
    def nanoseconds(self) -> tuple[float, float]:
        lanes, dense, entries = len(self.paths), self.kept.dense_size, self.kept.entries
        own = min(dense, self.terms.slots.shape[1])
        products = 10 + own**2 / 80 + 0.6 * entries * (own + entries / 2)
        return self.rows * (2 + dense / 10 + entries), self.rows * products / (lanes if self.shares_hessians else 1)

    def gradients(self, lanes: Ints, coefs: Floats) -> Floats:
        table = self._table(lanes, coefs)

        def sum_pulls(chunks: Iterator[Chunk]) -> Floats:
            sums = np.zeros(table.shape)
            for chunk in chunks:
                pulls = self.family.pull(chunk.response, chunk.linear(table))
                kernels.weigh(pulls, chunk.weights, chunk.folds, self.trains_on, lanes)
                chunk.add_sums(sums, pulls)
            return sums

        sums, out = self.kept.add_up(sum_pulls, len(lanes) * self.kept.operations_a_row), np.empty(coefs.shape)
        self.kept.nodes.to_terms(sums.T)
        term_sums(out, self.terms, lanes, sums, self.factors)
        return out

    def _table(self, lanes: Ints, coefs: Floats) -> Floats:
        table = np.zeros((len(lanes), self.kept.size))
        add_slot_weights(table, self.terms, lanes, coefs)
        return self.kept.nodes.to_nodes(table.T).T

    def renew_hessians(self, lanes: Ints, coefs: Floats, out: Floats, *, may_share: bool) -> Ints:
        """With many rows a term, the products on all the training rows serve every split that has most of them."""
        borrowers = self._borrowers(lanes) if may_share and self.shares_hessians else {}
        for lender, own in borrowers.items():
            self._write_hessians(lender, own, coefs, out, in_parallel=True)
        shared = {lane for own in borrowers.values() for lane in own}
        alone = [lane for lane in lanes.tolist() if lane not in shared]
        in_threads(
            lambda lane: self._write_hessians(lane, [lane], coefs, out, in_parallel=len(alone) == 1),
            alone,
            self.rows * (20 + out[0].size / 16),
        )
        return np.array([*shared, *alone])

    def _borrowers(self, lanes: Ints) -> dict[int, list[int]]:
        borrowers = {}
        for lender in np.flatnonzero(self.trains_on.all(axis=1)).tolist():
            is_like = (self.paths == self.paths[lender]) & (self.factors[lender] >= _SHARED_ROWS * self.factors)
            if is_like[lanes].any():
                borrowers[lender] = np.flatnonzero(is_like).tolist()
        return borrowers

    def _write_hessians(self, lender: int, lanes: list[int], coefs: Floats, out: Floats, *, in_parallel: bool) -> None:
        """Those of `lanes`, all from the rows and the curvatures of `lender`."""
        own = np.array([lender])
        table, (slots, places) = self._table(own, coefs[own]), self._used_slots(lanes)
        dense = slots[: slots.searchsorted(self.kept.dense_size)]

        def sum_products(chunks: Iterator[Chunk]) -> Floats:
            products = np.zeros((len(slots) + 1, len(slots) + 1))
            for chunk in chunks:
                curvatures = self.family.curvature(chunk.response, chunk.linear(table))
                kernels.weigh(curvatures, chunk.weights, chunk.folds, self.trains_on, own)
                add_products(products, chunk.dense[dense], places[chunk.levels], chunk.values, curvatures[0])
            return products

        products = self.kept.add_up(sum_products, self.kept.operations_a_row**2 if in_parallel else 0)
        if len(dense) < len(slots):
            kernels.mirror(products)
        self.kept.nodes.among(places, len(slots)).products_to_terms(products)

        def write(lane: int) -> None:
            term_products(out[lane], self.terms, lane, products, places, self.factors[lender], np.empty(len(products)))

        in_threads(write, lanes, out[0].size)

    def _used_slots(self, lanes: list[int] | Ints) -> tuple[Ints, Ints]:
        """Those of these lanes' terms, and every slot's place among them. Unused ones share the place after."""
        is_used = np.zeros(self.kept.size + 1, bool)
        is_used[ONE] = is_used[self.terms.slots[lanes]] = is_used[self.terms.gap_slots[lanes]] = True
        for own, _ in self.kept.nodes.maps:  # A grid's terms need all its nodes.
            is_used[own] = is_used[own].any()
        slots = is_used[:-1].nonzero()[0]
        places = np.full(len(is_used), len(slots), np.uint32)
        places[slots] = np.arange(len(slots))
        return slots, places

    def subset(self, lanes: Ints, terms: Ints) -> "Deviance":
        own = TermMap._make(values[lanes[:, None], terms] for values in self.terms)
        loss = Deviance(self.kept, self.family, own, self.trains_on[lanes], self.factors[lanes], self.paths[lanes])
        return loss._compacted() if terms.shape[1] < self.terms.slots.shape[1] else loss

    def _compacted(self) -> "Deviance":
        """Without the slots that no lane uses, if that makes a pass much quicker."""
        slots, places = self._used_slots(np.arange(len(self.paths)))
        dense = slots[: slots.searchsorted(self.kept.dense_size)]
        if len(slots) > self.kept.size / 2 or len(dense) * self.rows > 2**24 or self.kept.nodes.maps:
            return self

        def compact(chunk: Chunk) -> Chunk:
            return chunk._replace(dense=chunk.dense[dense], levels=places[chunk.levels])

        gap_slots = np.where(self.terms.gap_slots < 0, -1, places[self.terms.gap_slots].astype(int))
        terms = self.terms._replace(slots=places[self.terms.slots].astype(int), gap_slots=gap_slots)
        return replace(self, kept=self.kept.changed(compact, len(dense), len(slots) + 1), terms=terms)
