"""Simulated targets."""

import numpy as np
from scipy.special import expit


def draw(rng, family, linear):
    """A target of this family, given its linear predictor."""
    if family == "binomial":
        return (rng.random(len(linear)) < expit(linear)).astype(int)
    if family == "gaussian":
        return linear + rng.normal(size=len(linear))
    if family == "gamma":
        return rng.gamma(2, np.exp(linear) / 2)
    counts = rng.poisson(np.exp(linear))
    return counts if family == "poisson" else rng.gamma(2 * counts, 0.5)
