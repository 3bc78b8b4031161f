"""The fitter for least squares, which needs only each split's moments."""

from collections.abc import Callable
from itertools import count

import numpy as np

from service.schema import Floats
from service.solvers.path import check_path, refit_path, solve_group_path, solve_path
from service.solvers.spectrum import rough_least_squares
from service.solvers.threads import in_threads
from service.training.design.design import RESPONSE
from service.training.design.splits import Split
from service.training.fitting.candidate import Candidate, Variant
from service.training.fitting.fitter import OVERWHELMING, SplitFits, Start
from service.training.fitting.moments import Moments
from service.training.fitting.problem import Selection, SplitProblem
from service.training.fitting.scaling import Fit
from service.training.planning.plan import TermRules


class SquaredLoss:
    def __init__(self, moments: Moments, rules: TermRules) -> None:
        self._moments, self._rules = moments, rules
        self.whole = SplitProblem(moments, moments.design.partition.final, rules)

    def start(self) -> Start:
        data, penalty = self.whole.varying.data, self.whole.varying.penalty
        gradient = data.cross
        if penalty.l1_weights.any() and not penalty.l1_weights.all():
            gradient = data.gradient(np.arange(len(gradient)), solve_path(data, OVERWHELMING, np.zeros(1), penalty))[0]
        return Start(gradient, curvature=1.0, unit=float(self.whole.centered.scales[RESPONSE]) or 1.0)

    def fit(self, candidates: list[Candidate], report: Callable[[float], None], splits: list[Split]) -> list[SplitFits]:
        design, finished = self._moments.design, count(1)

        def fit_split(split: Split) -> SplitFits:
            problem = self.whole if split is self.whole.split else SplitProblem(self._moments, split, self._rules)
            paths = []
            for candidate in candidates:
                selection = problem.selection(candidate.variant)
                l1, l2 = candidate.strengths(split.rows, self.whole.split.rows)
                coefs = self.solve(problem, selection, l1, l2)
                if self._rules.relaxes:
                    coefs = np.vstack([coefs, refit_path(selection.data, coefs, selection.penalty)])
                paths.append(problem.scaling.as_fit(selection.terms, coefs))
                report(next(finished) / (len(splits) * len(candidates)))
            unpenalized = self._unpenalized(problem) if self._rules.needs_unpenalized else None
            return SplitFits(paths, problem.scaling.constant(problem.mean_response), unpenalized)

        operations = design.slots.size**2 * len(candidates) * len(candidates[0].lambdas)
        return in_threads(fit_split, splits[::-1], operations)[::-1]  # The final fit takes longest, so it starts first.

    def _unpenalized(self, problem: SplitProblem) -> Fit:
        """Curves that need learned weights are far too many to go unpenalized, so straight lines stand in."""
        plain = problem.selection(Variant(flexible=False if self._rules.priors else None))
        return problem.scaling.as_fit(plain.terms, rough_least_squares(plain.data)[None])

    def solve(self, problem: SplitProblem, selection: Selection, l1: Floats, l2: Floats) -> Floats:
        if l1.any() and (groups := problem.groups(selection)):
            return solve_group_path(selection.data, l1, l2, groups)
        redundant = 0 if l1.all() else problem.redundancy(selection.terms)
        coefs = solve_path(selection.data, l1, l2, selection.penalty, redundant)
        if problem is self.whole:
            check_path(selection.data, coefs, l1, l2, selection.penalty)
        return coefs
