"""Between lanes' standardized terms and the slots. A term is (its slot - its mean) / its scale, and 0 at a gap."""

from typing import NamedTuple

from service.schema import Floats, Ints
from service.solvers.compiled import kernel
from service.training.design.design import ONE


class TermMap(NamedTuple):
    """Each array is (lanes, terms)."""

    slots: Ints
    gap_slots: Ints  # -1 without gaps.
    means: Floats
    inverse_scales: Floats


@kernel
def add_slot_weights(table: Floats, terms: TermMap, lanes: Ints, coefs: Floats) -> None:
    for place in range(len(lanes)):
        lane, centre = lanes[place], 0.0
        for j in range(coefs.shape[1]):
            weight = coefs[place, j] * terms.inverse_scales[lane, j]
            if weight != 0:
                table[place, terms.slots[lane, j]] += weight
                centre += weight * terms.means[lane, j]
                if terms.gap_slots[lane, j] >= 0:
                    table[place, terms.gap_slots[lane, j]] += weight * terms.means[lane, j]
        table[place, ONE] -= centre


@kernel
def term_sums(out: Floats, terms: TermMap, lanes: Ints, sums: Floats, factors: Floats) -> None:
    """From sums against each slot to sums against each term, times each lane's factor."""
    for place in range(len(lanes)):
        lane, own = lanes[place], sums[place]
        for j in range(out.shape[1]):
            gap = terms.gap_slots[lane, j]
            present = own[ONE] - own[gap] if gap >= 0 else own[ONE]
            centred = own[terms.slots[lane, j]] - terms.means[lane, j] * present
            out[place, j] = centred * terms.inverse_scales[lane, j] * factors[lane]


@kernel
def term_products(
    out: Floats, terms: TermMap, lane: int, products: Floats, places: Ints, factor: float, row: Floats
) -> None:
    """From the slots' cross products to the terms'. `places` has each slot's place in them, and `row` is scratch."""
    slots, gap_slots, means, inverse = (
        terms.slots[lane],
        terms.gap_slots[lane],
        terms.means[lane],
        terms.inverse_scales[lane],
    )
    for j in range(len(out)):
        own, ones, gaps = products[places[slots[j]]], products[ONE], products[places[gap_slots[j]]]
        gap_mean, scale = means[j] if gap_slots[j] >= 0 else 0.0, inverse[j] * factor
        for k in range(len(row)):  # Term j against each slot.
            row[k] = (own[k] - means[j] * ones[k] + gap_mean * gaps[k]) * scale
        for k in range(len(out)):
            present = row[ONE] - row[places[gap_slots[k]]] if gap_slots[k] >= 0 else row[ONE]
            out[j, k] = (row[places[slots[k]]] - means[k] * present) * inverse[k]
