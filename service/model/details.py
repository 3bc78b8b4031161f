"""What only intervals, drift and reports need. It is of bounded size, and outlives the dataset."""

from dataclasses import dataclass

from service.families.metrics import Scores
from service.model.distributions import Distributions
from service.model.stability import Stability
from service.schema import Floats, Ints

STRONGEST_TERMS = 200
RESIDUALS_KEPT = 1_000
ROWS_KEPT = 2_000
GROUPS_KEPT = 1_000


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
class Ranked:
    """The test rows, or else the validated or the training ones, in groups by rising prediction."""

    expected: Floats  # The weighted sum of each group's predictions.
    actual: Floats  # Likewise, of its targets.
    weight: Floats  # Without weights, its number of rows.
    confusion: Floats | None  # For two classes, the weight by (actual, predicted) class.


@dataclass
class Details:
    baseline: dict[str, Scores | None]  # The train, cv and test metrics of a model without terms.
    sample: Sample
    dominant: DominantRows | None
    ranked: Ranked | None  # Outside least squares.
    # The family's out-of-fold residuals, (points, up to RESIDUALS_KEPT): evenly spaced order
    # statistics, from the smallest to the largest of `residual_count`, spaced by weight if rows have it.
    residuals: Floats | None = None
    residual_count: int = 0
    distributions: Distributions | None = None  # Format 1 did not keep them.
    stability: Stability | None = None
    # The rest are only for least squares.
    validated_mse: Floats | None = None  # Along the path, on the fitted scale.
    variance: Floats | None = None  # Of predictions between training sets, along the path, estimated.
    least_squares: dict[str, Scores | None] | None = None  # Its train, cv and test metrics, without a penalty.
    least_squares_norms: tuple[float, float] | None = None  # L1 and L2, of its standardized coefficients.
    surface: Surface | None = None
