"""The encoders that a job names by a word. `onehot` is a feature of its own, and an ordinal encoder takes a list."""

from service.features.encoders.counts_and_means import CountEncoder, TargetEncoder
from service.features.encoders.library import JamesSteinEncoder, MEstimateEncoder, QuantileEncoder, WoeEncoder

_ALL = (TargetEncoder(), CountEncoder(), MEstimateEncoder(), JamesSteinEncoder(), QuantileEncoder(), WoeEncoder())
ENCODERS = {encoder.name: encoder for encoder in _ALL}
