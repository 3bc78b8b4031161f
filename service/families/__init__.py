"""How a target depends on the linear predictor, and how predictions of it are scored."""

from service.families.family import Family
from service.families.gaussian import Gaussian, LogGaussian

FAMILIES: dict[str, type[Family]] = {"gaussian": Gaussian, "log_gaussian": LogGaussian}
