"""Fit every candidate in every split, and choose among the points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.errors import InvalidInput
from service.families.metrics.metric import Metric
from service.schema import Floats
from service.training.fitting.candidate import Candidate
from service.training.fitting.fitter import Fitter, SplitFits
from service.training.fitting.problem import SplitProblem
from service.training.fitting.scaling import Fit
from service.training.planning.config import ValidationConfig
from service.training.search.leave_one_out import ClosedForm, SpectralRidge
from service.training.search.relaxing import relaxed
from service.training.search.scoring import Scorer
from service.training.search.validation import Refitted, Validation, standard_error

_TIE = 1e-12


@dataclass
class Search:
    scorer: Scorer
    metric: Metric
    problem: SplitProblem  # On all the training rows.
    candidates: list[Candidate]
    fits: list[SplitFits]  # For each split.
    validation: Validation | None = None
    winner: int = 0  # Among the candidates.
    best: int = 0  # These three are points on the winner's path.
    within_one_se: int = 0
    chosen: int = 0

    @property
    def candidate(self) -> Candidate:
        return self.candidates[self.winner]

    @property
    def final(self) -> SplitFits:
        return self.fits[-1]

    @property
    def fit(self) -> Fit:
        """The winner's path, on all the training rows."""
        return self.final.paths[self.winner]

    def by_candidate(self, values: Floats) -> Floats:
        """(candidates, points), from values at the points of all candidates."""
        return values.reshape(len(self.candidates), -1)


def run_search(
    fitter: Fitter,
    scorer: Scorer,
    candidates: list[Candidate],
    metric: Metric,
    cv: ValidationConfig | None,
    gammas: list[float],
    report: Callable[[float], None],
) -> Search:
    fits = fitter.fit(candidates, report, scorer.design.partition.splits)
    if gammas:
        candidates, fits = relaxed(candidates, fits, gammas)
    search = Search(scorer, metric, fitter.whole, candidates, fits)
    if cv is None:
        return search
    if isinstance(fitter, SpectralRidge):
        l2 = candidates[0].l2 / fitter.whole.split.rows
        search.validation = ClosedForm(fitter.whole, fitter.spectrum, l2, metric)
    else:
        search.validation = Refitted(scorer, search.fits[:-1], metric, by_row=cv.folds == "loo")
    losses, errors = search.by_candidate(search.validation.losses), search.by_candidate(search.validation.errors)
    if not np.isfinite(losses).any():
        raise InvalidInput(
            f"The validated `{metric.name}` is not finite at any lambda. Check the table for extreme values, "
            "add larger lambdas, or use another `cv.metric`."
        )
    search.winner, search.best = _best_point(losses, candidates)
    if search.candidate.variant.flexible and isinstance(search.validation, Refitted):
        search.winner, search.best = _unless_lines_will_do(search, search.validation.by_fold)
    ceiling = (losses + errors)[search.winner, search.best]
    search.within_one_se = int(np.argmax(losses[search.winner] <= ceiling))
    search.chosen = search.within_one_se if cv.select == "1se" else search.best
    return search


def _unless_lines_will_do(search: Search, by_fold: Floats) -> tuple[int, int]:
    """Curves and pairs can win by luck where there are none, so they must win clearly, or in most folds."""
    losses = by_fold.reshape(len(by_fold), len(search.candidates), -1)
    is_straight = np.array([[not own.variant.flexible] for own in search.candidates])
    candidate, point = _best_point(np.where(is_straight, losses.mean(axis=0), np.inf), search.candidates)
    gains = losses[:, candidate, point] - losses[:, search.winner, search.best]
    is_clear = gains.mean() > 2 * standard_error(gains, len(gains)) or np.mean(gains > 0) >= 2 / 3
    return (search.winner, search.best) if is_clear else (candidate, point)


def _best_point(losses: Floats, candidates: list[Candidate]) -> tuple[int, int]:
    """Ties go to the larger lambda, then the larger l1_ratio, then the simpler variant."""

    def complexity(place: tuple[int, int]) -> tuple:
        candidate, point = candidates[place[0]], place[1]
        return -candidate.lambdas[point], -candidate.l1_ratios[point], candidate.variant

    tied = np.argwhere(losses <= losses.min() + _TIE * abs(losses.min()))
    return min(((int(candidate), int(point)) for candidate, point in tied), key=complexity)
