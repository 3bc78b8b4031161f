"""What stability selection found."""

from dataclasses import dataclass

from service.schema import Floats, Ints


@dataclass
class Stability:
    threshold: float  # A column that is picked in at least this share of the halves is selected.
    picks: int  # Columns that each half may pick.
    resamples: int
    false_positives: float  # The bound on their expected number.
    frequencies: Floats  # By feature.
    lambdas: Floats
    plotted: Ints  # The most frequent columns.
    paths: Floats  # (those columns, lambdas): the share of the halves that had picked it by then.
