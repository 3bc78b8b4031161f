"""category_encoders' CountEncoder and TargetEncoder at their defaults, from totals by level.

A job learns up to 66 encodings of a column. Through the library, a job on 40,000 rows takes 14 times as long.
"""

import numpy as np

from service.features.encoders.encoder import Encoder, Examples
from service.schema import Floats

_HALF_TRUSTED_ROWS, _SMOOTHING = 20, 10


class CountEncoder(Encoder):
    name = "count"
    unit = "count-encoded: times the level's number of training rows"
    uses_response = False

    def learn(self, examples: Examples) -> Floats:
        return examples.counts


class TargetEncoder(Encoder):
    name = "target"
    unit = "target-encoded: times the level's smoothed mean of the target"

    def learn(self, examples: Examples) -> Floats:
        means, overall = examples.means()
        trust = 1 / (1 + np.exp((_HALF_TRUSTED_ROWS - examples.counts) / _SMOOTHING))
        return overall + trust * np.nan_to_num(means - overall)
