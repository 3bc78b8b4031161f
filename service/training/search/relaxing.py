"""glmnet's relaxed fit: gamma times the penalized fit, plus 1 - gamma times the unpenalized one on its terms."""

from dataclasses import replace

from service.schema import Floats
from service.training.fitting.candidate import Candidate
from service.training.fitting.fitter import SplitFits
from service.training.fitting.scaling import Fit


def relaxed(
    candidates: list[Candidate], fits: list[SplitFits], gammas: list[float]
) -> tuple[list[Candidate], list[SplitFits]]:
    """Each candidate at each gamma. A fitter's paths have the penalized points, and then their refits."""
    blended = [replace(own, paths=[_blend(path, gamma) for path in own.paths for gamma in gammas]) for own in fits]
    return [replace(own, variant=replace(own.variant, gamma=gamma)) for own in candidates for gamma in gammas], blended


def _blend(fit: Fit, gamma: float) -> Fit:
    def mixed(values: Floats) -> Floats:
        penalized, refitted = values[: len(values) // 2], values[len(values) // 2 :]
        return gamma * penalized + (1 - gamma) * refitted

    return replace(fit, values=mixed(fit.values), bases=mixed(fit.bases))
