"""How a target depends on the linear predictor, and how predictions of it are scored."""

from service.families.binomial import Binomial
from service.families.family import Family
from service.families.gaussian import Gaussian, LogGaussian
from service.families.tweedie import Gamma, Poisson, Tweedie

_ALL: tuple[type[Family], ...] = (Gaussian, LogGaussian, Binomial, Poisson, Gamma, Tweedie)
FAMILIES = {family.key: family for family in _ALL}
FAMILY_NAMES = tuple(dict.fromkeys(family.name for family in _ALL))
