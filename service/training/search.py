"""Fit every candidate in every split, and choose among the points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from service.schema import Floats
from service.solvers.path import check_path
from service.training.fitting import Fit, SplitProblem, column_penalties
from service.training.grid import DEPTHS, Candidate, make_grid
from service.training.leave_one_out import ClosedForm
from service.training.splits import Split
from service.training.summaries import Summary
from service.training.threads import spread
from service.training.validation import PartTotals, Refitted, SplitFits, Validation, part_losses, part_totals

_TIE = 1e-12
_MATERIAL_GAIN = 0.01
_EXACT = 1e-10  # A fit that leaves this share of the target's variance has nothing left to gain.


@dataclass
class Search:
    summary: Summary
    totals: PartTotals
    problem: SplitProblem  # On all the training rows.
    candidates: list[Candidate]
    final: SplitFits
    folds: list[SplitFits]
    validation: Validation | None
    winner: int = 0  # Among the candidates.
    best: int = 0  # These two are points on the winner's path.
    within_one_se: int = 0

    @property
    def candidate(self) -> Candidate:
        return self.candidates[self.winner]

    @property
    def fit(self) -> Fit:
        return self.final.paths[self.winner]

    @property
    def points(self) -> slice:
        """Where the winner's points are among all."""
        length = len(self.candidate.lambdas)
        return slice(self.winner * length, (self.winner + 1) * length)

    @property
    def chosen(self) -> int:
        cv = self.problem.design.plan.config.cv
        return self.within_one_se if cv and cv.select == "1se" else self.best

    def unexplained(self, fit: Fit, point: int) -> float:
        """The share of the target's variance that a fit leaves on the training rows."""
        alone = replace(fit, values=fit.values[point : point + 1])
        return float(np.nan_to_num(1 + part_losses(self.summary, self.totals, {None: [alone]}, "r2")[0, 0]))

    def improving_edge(self) -> tuple[str, str, float] | None:
        """If the score is best at an end of the grid and still improving: which end, of what, and its value."""
        cv, candidate = self.problem.design.plan.config.cv, self.candidate
        if self.validation is None or cv is None or not (self.best or self.fit.coefs[0].any()):
            return None
        losses = (self.validation.losses + (cv.metric == "r2")).reshape(len(self.candidates), -1)
        axes = [("lambda", candidate.lambdas, losses[self.winner], self.best)]
        if candidate.is_textbook:
            paths = [place for place, other in enumerate(self.candidates) if other.k == candidate.k]
            l2 = np.array([self.candidates[place].l2[0] for place in paths])
            along = ("l1", candidate.l1) if candidate.l1.any() else ("l2", candidate.l2)
            axes = [(*along, *axes[0][2:]), ("l2", l2, losses[paths].min(axis=1), paths.index(self.winner))]
        for name, strengths, own, best in axes:
            if len(strengths) > 1 and (end := self._improving_end(strengths, own, best)):
                return end, name, float(strengths[best])
        return None

    def _improving_end(self, strengths: Floats, losses: Floats, best: int) -> str | None:
        """Compare the end with the nearest strength that is at least a factor of two from it."""
        if best == len(strengths) - 1 and strengths[best] > 0:
            end, inside = "smallest", max(int((strengths >= 2 * strengths[best]).sum()) - 1, 0)
        elif best == 0:
            end, inside = "largest", min(int((strengths > strengths[0] / 2).sum()), len(strengths) - 1)
        else:
            return None
        left = self.unexplained(self.fit, self.best)
        # A fit that is as close as least squares cannot gain from a smaller penalty.
        if end == "smallest" and left <= (1 + _MATERIAL_GAIN) * self.unexplained(self.final.least_squares, 0) + _EXACT:
            return None
        # A model that explains almost nothing yet improves by little, but by much of what it has.
        material = _MATERIAL_GAIN * (min(1, (1 - left) / left) if end == "smallest" else 1)
        return end if (1 + material) * losses[best] < losses[inside] < np.inf else None


def run_search(summary: Summary, report: Callable[[float], None]) -> Search:
    design = summary.design
    penalty = design.plan.config.penalty
    penalties, totals = column_penalties(design), part_totals(summary)
    problem = SplitProblem(summary, design.partition.final, penalties)
    for depth in range(DEPTHS):
        search = _try_grid(summary, totals, problem, penalties, make_grid(problem, depth), report)
        _choose(search)
        edge = None if penalty.lambdas or penalty.is_textbook else search.improving_edge()
        if edge is None or edge[0] != "smallest":
            break
    return search


def _try_grid(
    summary: Summary,
    totals: PartTotals,
    whole: SplitProblem,
    penalties: Floats,
    candidates: list[Candidate],
    report: Callable[[float], None],
) -> Search:
    design = summary.design
    config, splits = design.plan.config, design.partition.splits
    closed_form = (
        ClosedForm(whole, candidates[0].l2 / whole.split.rows, config.cv.metric)
        if config.cv and config.is_closed_form_loo
        else None
    )
    finished = count(1)

    def fit_split(split: Split) -> SplitFits:
        problem = whole if split is whole.split else SplitProblem(summary, split, penalties)
        paths = []
        for candidate in candidates:
            l1, l2 = candidate.strengths(split.rows, whole.split.rows)
            coefs = closed_form.coefs if closed_form else problem.solve(l1, l2, candidate.k)
            selection = problem.selection(candidate.k)
            if problem is whole:
                check_path(selection.loss, coefs, l1, l2, selection.penalty)
            paths.append(problem.as_fit(selection.terms, coefs))
            report(next(finished) / (len(splits) * len(candidates)))
        return SplitFits(paths, problem.least_squares())

    operations = design.size**2 * len(candidates) * len(candidates[0].lambdas)
    *folds, final = spread(fit_split, splits[::-1], operations)[::-1]
    validation = Refitted(summary, totals, folds, config.cv.metric) if config.cv and folds else closed_form
    return Search(summary, totals, whole, candidates, final, folds, validation)


def _choose(search: Search) -> None:
    """Ties go to the larger lambda, then the larger l1_ratio, then the smaller k."""
    if search.validation is None:
        return
    losses, candidates = search.validation.losses, search.candidates
    length = len(candidates[0].lambdas)

    def preference(place: tuple[int, int]) -> tuple[float, float, int]:
        candidate = candidates[place[0]]
        return candidate.lambdas[place[1]], candidate.l1_ratios[place[1]], -(candidate.k or 0)

    tied = np.flatnonzero(losses <= losses.min() + _TIE * abs(losses.min()))
    search.winner, search.best = max((divmod(int(point), length) for point in tied), key=preference)
    own = losses[search.points]
    search.within_one_se = int(
        np.argmax(own <= own[search.best] + search.validation.errors[search.points][search.best])
    )
