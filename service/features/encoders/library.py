"""Encoders that category_encoders computes, at its defaults."""

from typing import Any

import numpy as np

from service.features.encoders.encoder import Encoder, Examples
from service.schema import Floats


class LibraryEncoder(Encoder):
    library_class: str
    unit = "encoded: times the level's estimate of the target"

    def estimator(self) -> Any:
        import category_encoders  # On first use, since it would add a third to the service's start.

        return getattr(category_encoders, self.library_class)(cols=[0])

    def learn(self, examples: Examples) -> Floats:
        codes, response = examples.rows()
        fitted = self.estimator().fit(codes[:, None], response)
        return np.asarray(fitted.transform(np.arange(len(examples.counts))[:, None]), float).ravel()


class MEstimateEncoder(LibraryEncoder):
    name, library_class = "m_estimate", "MEstimateEncoder"


class JamesSteinEncoder(LibraryEncoder):
    name, library_class = "james_stein", "JamesSteinEncoder"


class QuantileEncoder(LibraryEncoder):
    name, library_class = "quantile", "QuantileEncoder"


class WoeEncoder(LibraryEncoder):
    name, library_class = "woe", "WOEEncoder"
    unit = "encoded: times the level's weight of evidence"
    needs_classes = True

    def learn(self, examples: Examples) -> Floats:
        has_both_classes = 1e-9 < examples.means()[1] < 1 - 1e-9  # An inner fold may not.
        return super().learn(examples) if has_both_classes else np.zeros(len(examples.counts))
