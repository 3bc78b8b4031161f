"""Which fitter a family needs."""

from contextlib import ExitStack, closing

from service.families.family import Family
from service.training.design.kept import KeptRows, shelf_for
from service.training.fitting.fitter import Fitter
from service.training.fitting.likelihood import Likelihood
from service.training.fitting.moments import Moments
from service.training.fitting.squared_loss import SquaredLoss
from service.training.planning.plan import TermRules


def fitter_for(family: Family, moments: Moments, rules: TermRules, files: ExitStack) -> Fitter:
    if family.is_least_squares:
        return SquaredLoss(moments, rules)
    kept = KeptRows.of(moments.design, files.enter_context(closing(shelf_for(moments.design))))
    return Likelihood(moments, rules, family, kept)
