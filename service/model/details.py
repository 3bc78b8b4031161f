"""What only intervals and reports need. It is of bounded size, and outlives the dataset."""

from dataclasses import dataclass

from service.families.metrics import Scores
from service.schema import Floats, Ints

STRONGEST_TERMS = 200
RESIDUALS_KEPT = 1_000
ROWS_KEPT = 2_000


@dataclass
class Surface:
    """The loss around each point of the path, for the strongest terms, on standardized axes."""

    terms: Ints
    correlations: Floats  # (terms, terms)
    gradients: Floats  # (points, terms): each term's mean product with the residual.
    mse: Floats  # (points,), on the scale that was fitted.
    l1_weights: Floats  # What each term's penalty is multiplied by.
    l2_weights: Floats
    lower: Floats  # Bounds.
    upper: Floats


@dataclass
class Sample:
    """Some training rows, in the target's own units, at the chosen point."""

    actual: Floats
    predicted: Floats  # Out of fold, if there was validation.
    feature: Floats | None  # The values of the only feature, if there is just one and it is numeric.


@dataclass
class DominantRows:
    """The held-out rows that `few_rows_dominate` names, worst first, in the target's own units."""

    rows: Ints  # Their numbers in the table.
    actual: Floats
    predicted: Floats


@dataclass
class Details:
    # Out-of-fold residuals on the fitted scale, (points, up to RESIDUALS_KEPT): evenly spaced order
    # statistics, from the smallest to the largest of `residual_count`, spaced by weight if rows have it.
    residuals: Floats | None
    residual_count: int
    validated_mse: Floats | None  # Along the path, on the fitted scale.
    variance: Floats | None  # Of predictions between training sets, along the path, estimated.
    least_squares: dict[str, Scores | None]  # Its train, cv and test metrics.
    baseline: dict[str, Scores | None]  # Likewise, of predicting the training mean.
    least_squares_norms: tuple[float, float]  # L1 and L2, of its standardized coefficients.
    surface: Surface
    sample: Sample
    dominant: DominantRows | None
