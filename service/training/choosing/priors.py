"""For each split, learn an additive model's weights, and choose the pairs that its residuals ask for."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from service.features.axis import Axis
from service.schema import Floats, Ints
from service.solvers.threads import in_threads
from service.training.choosing.screening import Screen, Screened
from service.training.design.design import RESPONSE, Design
from service.training.design.layout import Layout
from service.training.design.splits import Split
from service.training.fitting.candidate import Variant
from service.training.fitting.evidence import Prior
from service.training.fitting.moments import Moments
from service.training.fitting.problem import SplitProblem
from service.training.planning.plan import TermRules
from service.training.planning.terms import Side

_UPDATES = 3
_MOST_SIDES, _MOST_PAIRS = 20, 40
_PAIR_TERMS_A_ROOT_ROW, _MOST_PAIR_TERMS, _MOST_TERMS = 15, 1_200, 2_800
_SCREENED_ROWS = 20_000
_BEYOND_CHANCE = 3  # On a large table, pairs that each fold picks by luck would take much time and memory.

SidePair = tuple[Side, Side]


@dataclass
class _Additive:
    prior: Prior
    residuals: Floats  # Weighted and standardized, on the screened rows.
    strongest: list[Side]


def learn_priors(moments: Moments, rules: TermRules, layout: Layout) -> tuple[list[SidePair], list[Prior]]:
    """The pairs that any split chose, and each split's prior, in which those pairs are the last blocks."""
    design, asked = moments.design, layout.terms.pairs
    splits, count = design.partition.splits, len(layout.block.target)
    screened = np.linspace(0, count - 1, min(count, _SCREENED_ROWS)).astype(int)
    batch = design.batch(layout.block, screened)

    def fit_additive(split: Split) -> _Additive:
        problem = SplitProblem(moments, split, rules)
        selection = problem.selection(Variant())
        prior, regression = Prior.first_guess(design.blocks.kinds, rules.columns), problem.regression(selection)
        for _ in range(_UPDATES):
            prior, coefs = regression.update(prior)
        unit = problem.centered.scales[RESPONSE] or 1.0
        fitted = batch.times(problem.scaling.as_fit(selection.terms, unit * coefs[None]).table())[:, 0]
        residuals = (batch.dense[RESPONSE] + design.slots.shifts[RESPONSE] - fitted) / unit
        strengths = _column_strengths(design, selection.terms, regression.gram.matrix, coefs)
        strongest = sorted(layout.pairable, key=lambda side: -strengths[side[0]])[:_MOST_SIDES]
        return _Additive(prior, residuals * batch.weights / batch.weights.mean(), strongest)

    additive = in_threads(fit_additive, splits, design.slots.size**2 * 10)
    wanted = [own.strongest for own in additive] if asked is None else asked
    sides = {
        side: axis for side in sorted({side for own in wanted for side in own}, key=str) if (axis := layout.side(side))
    }
    if len(sides) < 2:
        return [], [own.prior for own in additive]
    screen, places = Screen(list(sides.values()), design.rows.columns(layout.block, screened)), list(sides)

    def choose(split: Split) -> dict[SidePair, float]:
        own = additive[split.number]
        found = screen.run(design.partition.training_rows(split.number, batch.rows), own.residuals, own.prior.noise)
        room = min(
            _PAIR_TERMS_A_ROOT_ROW * np.sqrt(split.rows), _MOST_PAIR_TERMS, _MOST_TERMS - len(design.term_columns)
        )
        least_gain = _BEYOND_CHANCE if split.rows > _SCREENED_ROWS else 0
        pairs = _best_pairs(found, sides, own.strongest, room, least_gain) if asked is None else asked
        usable = [pair for pair in pairs if pair[0] in sides and pair[1] in sides]
        return {
            pair: own.prior.noise * found.variances[places.index(pair[0]), places.index(pair[1])] for pair in usable
        }

    chosen = in_threads(choose, splits, len(screened) * 100)
    pairs = list(dict.fromkeys(pair for own in chosen[::-1] for pair in own))
    priors = [
        Prior(np.append(fit.prior.variances, [own.get(pair, 0.0) for pair in pairs]), fit.prior.noise)
        for fit, own in zip(additive, chosen, strict=True)
    ]
    return pairs, priors


def _column_strengths(design: Design, terms: Ints, gram: Floats, coefs: Floats) -> Floats:
    """The variance of each column's effect."""
    columns = design.term_columns[terms]
    within_columns = (gram * (columns[:, None] == columns)) @ coefs
    return np.bincount(columns, coefs * within_columns, len(design.rows.places)).astype(float)


def _best_pairs(
    found: Screened, sides: dict[Side, Axis], strongest: list[Side], room: float, least_gain: float
) -> list[SidePair]:
    """Those that gain, best first, while there is room for their terms."""
    places = [(place, side) for place, side in enumerate(sides) if side in strongest]
    gains = {(first, second): found.gains[at, other] for (at, first), (other, second) in combinations(places, 2)}
    best = []
    for first, second in sorted(gains, key=lambda pair: -gains[pair]):
        terms = len(sides[first].basis) * len(sides[second].basis)
        if gains[first, second] > least_gain and terms <= room:
            room -= terms
            best.append((first, second))
    return best[:_MOST_PAIRS]
