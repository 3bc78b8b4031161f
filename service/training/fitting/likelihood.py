"""The fitter for every family but least squares: Newton's method, on many splits at once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from service.families.family import Family
from service.schema import Floats
from service.solvers.newton.grouped import follow_each_in_groups
from service.solvers.newton.loss import Goals
from service.solvers.newton.refitting import refit
from service.solvers.newton.rounds import follow, trends_along
from service.solvers.problem import Penalty
from service.solvers.threads import in_threads
from service.training.design.design import ONE
from service.training.design.kept import Chunk, KeptRows
from service.training.design.splits import Split
from service.training.fitting.candidate import Candidate
from service.training.fitting.deviance import Deviance
from service.training.fitting.fitter import OVERWHELMING, SplitFits, Start
from service.training.fitting.lane import Lane, ProjectedLane, stacked
from service.training.fitting.moments import Moments
from service.training.fitting.problem import SplitProblem
from service.training.fitting.scaling import Fit
from service.training.fitting.term_map import TermMap, term_sums
from service.training.planning.plan import TermRules

# As shares of the lasso's lambda_max: the least and the most to aim for, and what will do when that fails.
_EXACT, _FINAL, _FOLD = (1e-11, 1e-11, 9e-8), (1e-10, 5e-8, 9e-8), (1e-9, 1e-5, 1e-5)
_FEW_POINTS = 20  # Then the last digits cost little.
_ROUND_OFF = 1e-14
_MOST_SPLITS = 12
_FEW_TERMS = 100  # Then several candidates go together.
_MOST_LANES = 48


class Likelihood:
    def __init__(self, moments: Moments, rules: TermRules, family: Family, kept: KeptRows) -> None:
        self._moments, self._rules, self._family, self._kept = moments, rules, family, kept
        self.whole = SplitProblem(moments, moments.design.partition.final, rules)
        mean = np.array(self.whole.mean_response)
        self._curvature = float(family.curvature(mean, family.link(mean)))

    def start(self) -> Start:
        whole, gradient = self.whole, self._null_gradient
        if not whole.varying.penalty.l1_weights.all():
            lane = Lane(whole, whole.varying, OVERWHELMING, np.zeros(1), 0)
            gradient = self._gradient(self._solve([lane], self._intercepts([lane]), relaxes=False)[0])
        return Start(gradient, self._curvature, unit=1.0)

    def fit(self, candidates: list[Candidate], report: Callable[[float], None], splits: list[Split]) -> list[SplitFits]:
        fits, done = [], 0
        for first in range(0, len(splits), _MOST_SPLITS):
            some = splits[first : first + _MOST_SPLITS]
            by_split = in_threads(lambda split: self._lanes(split, candidates), some, self._kept.size**2)
            intercepts = self._intercepts([own[0] for own in by_split])
            paths: list[list[Fit]] = [[] for _ in some]
            is_small = len(self.whole.varying.terms) < min(_FEW_TERMS, self._kept.count)
            together = _MOST_LANES // len(some) if is_small else 1
            for start in range(0, len(candidates), together):
                lanes = [lane for own in by_split for lane in own[start : start + together]]
                each = len(lanes) // len(some)
                for place, fit in enumerate(self._solve(lanes, intercepts.repeat(each), self._rules.relaxes)):
                    paths[place // each].append(fit)
                done += len(lanes)
                report(done / (len(splits) * len(candidates)))
            for own, path, intercept in zip(by_split, paths, intercepts, strict=True):
                fits.append(SplitFits(path, own[0].scaling.constant(intercept), None))
        return fits

    def _lanes(self, split: Split, candidates: list[Candidate]) -> list[Lane]:
        problem = self.whole if split is self.whole.split else SplitProblem(self._moments, split, self._rules)
        lanes = []
        for path, candidate in enumerate(candidates):
            l1, l2 = candidate.strengths(split.rows, self.whole.split.rows)
            is_wide = len(self.whole.selection(candidate.variant).terms) > self.whole.split.rows
            is_plain_ridge = not (l1.any() or self._rules.relaxes) and np.isinf(self._rules.by_column[1:]).all()
            kind = ProjectedLane if is_wide and is_plain_ridge else Lane
            lanes.append(kind(problem, problem.selection(candidate.variant), l1, l2, path))
        return lanes

    def _loss(self, lanes: list[Lane], terms: TermMap, kept: KeptRows) -> Deviance:
        trains_on, paths = np.array([lane.split.trains_on for lane in lanes]), np.array([lane.path for lane in lanes])
        factors = 1 / self._curvature / np.array([lane.weight for lane in lanes])
        return Deviance(kept, self._family, terms, trains_on, factors, paths)

    def _intercepts(self, lanes: list[Lane]) -> Floats:
        """Of the fits without terms."""
        intercepts = self._family.link(np.array([lane.mean_response for lane in lanes]))
        offset = next(iter(self._kept)).offset
        if offset is None:
            return intercepts
        nothing = np.empty(0, int)
        terms, penalty = stacked([TermMap(*[nothing] * 4)] * len(lanes), [Penalty(*[nothing] * 4)] * len(lanes))
        strengths, tolerances = np.zeros((1, len(lanes))), np.tile([_ROUND_OFF, _ROUND_OFF, 1e-9], (len(lanes), 1))
        goals = Goals(strengths, strengths, trends_along(strengths), 100 * tolerances, penalty)
        [(_, coefs)] = follow(self._loss(lanes, terms, self._kept), goals, intercepts[:, None] - offset.mean())
        return coefs[:, 0, 0]

    @cached_property
    def _null_gradient(self) -> Floats:
        lane = Lane(self.whole, self.whole.varying.subset(np.empty(0, int)), np.zeros(1), np.zeros(1), 0)
        return self._gradient(lane.scaling.constant(self._intercepts([lane])[0]))

    def _gradient(self, fit: Fit) -> Floats:
        """Along each varying term of the final fit."""
        whole, table = self.whole, self._kept.nodes.to_nodes(fit.table()).T.copy()
        sums = np.zeros(table.shape)
        for chunk in self._kept:
            chunk.add_sums(sums, self._family.pull(chunk.response, chunk.linear(table)) * chunk.weights)
        self._kept.nodes.to_terms(sums.T)
        terms, _ = stacked([whole.scaling.term_map(whole.varying.terms)], [whole.varying.penalty])
        gradient = np.empty(terms.slots.shape)
        term_sums(gradient, terms, np.arange(1), sums, np.array([1 / whole.centered.weight]))
        return gradient[0, 1:]

    def _solve(self, lanes: list[Lane], intercepts: Floats, relaxes: bool) -> list[Fit]:
        kept, maps, slack = self._kept, [lane.term_map() for lane in lanes], 1.0
        if projected := [lane for lane in lanes if isinstance(lane, ProjectedLane)]:
            kept, maps = self._projected(projected)
            slack = np.sqrt(max(lane.size for lane in lanes))  # A term's gradient is a mix of all the directions'.
        terms, penalty = stacked(maps, [lane.penalty for lane in lanes])
        l1, l2 = np.stack([(lane.l1, lane.l2) for lane in lanes], axis=2) / self._curvature
        shares = [_FINAL if lane.split is self.whole.split else _FOLD for lane in lanes]
        lambda_max = np.abs(self._null_gradient).max(initial=0.0) / self._curvature
        tolerances = lambda_max / slack * np.array(shares if len(l1) > _FEW_POINTS else [_EXACT] * len(lanes))
        goals = Goals(l1, l2, trends_along(l1 + l2), np.maximum(tolerances, _ROUND_OFF), penalty)
        start = np.zeros(terms.slots.shape)
        start[:, 0] = intercepts
        loss = self._loss(lanes, terms, kept)
        if any(lane.groups for lane in lanes):
            groups = [lane.padded_groups(penalty.subset(at)) for at, lane in enumerate(lanes)]
            stretches = follow_each_in_groups(loss, goals, groups, start)
        else:
            stretches = follow(loss, goals, start)
        stretches += refit(loss, goals, stretches) if relaxes else []
        return [lane.as_fit([(used[at], coefs[at]) for used, coefs in stretches]) for at, lane in enumerate(lanes)]

    def _projected(self, lanes: list[ProjectedLane]) -> tuple[KeptRows, list[TermMap]]:
        """The rows with a dense slot for each term of each lane."""
        ends = 1 + np.cumsum([lane.size for lane in lanes])

        def project(chunk: Chunk) -> Chunk:
            parts = in_threads(
                lambda lane: chunk.times(self._kept.nodes.to_nodes(lane.projection()).T.copy()), lanes, np.inf
            )
            return chunk._replace(
                dense=np.vstack([chunk.dense[ONE], *parts]), levels=chunk.levels[:0], values=chunk.values[:0]
            )

        maps = [
            TermMap(np.arange(end - lane.size, end), np.full(lane.size, -1), np.zeros(lane.size), np.ones(lane.size))
            for lane, end in zip(lanes, ends, strict=True)
        ]
        return self._kept.changed(project, ends[-1], ends[-1]), maps
