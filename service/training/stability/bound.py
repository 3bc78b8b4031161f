"""How many columns each half may pick, and how often a column must be picked, to bound the false positives.

The bound is that of Shah and Samworth (2013) for complementary pairs, under their assumption of unimodality.
"""

import math

import numpy as np

_FEW_COLUMNS = 100  # With so few, a low threshold would leave each half too few picks to hold all the true ones.
_LOWEST_THRESHOLD = 0.55


def expected_false_positives(threshold: float, picks: int, columns: int, pairs: int) -> float:
    if threshold > 0.75:
        factor = 4 * (1 - threshold + 1 / (2 * pairs)) / (1 + 1 / pairs)
    elif threshold > 0.5 + max(
        1 / (4 * pairs), min((picks / columns) ** 2, 1 / (2 * pairs) + 0.75 * (picks / columns) ** 2)
    ):
        factor = 1 / (2 * (2 * threshold - 1 - 1 / (2 * pairs)))
    else:
        return math.inf
    return factor * picks**2 / columns


def calibrate(false_positives: float, columns: int, pairs: int, half_rows: int) -> tuple[int, float]:
    """The picks, and the lowest threshold that keeps the bound. If none does, it is 1."""
    aimed_at = 0.9 if columns * false_positives < _FEW_COLUMNS else 0.75
    allowed = math.sqrt(false_positives / expected_false_positives(aimed_at, 1, max(columns, 3), pairs))
    picks = max(min(int(allowed), half_rows // 2, columns // 2), 1)
    shares = np.arange(math.ceil(_LOWEST_THRESHOLD * 2 * pairs), 2 * pairs + 1) / (2 * pairs)
    kept = (own for own in shares.tolist() if expected_false_positives(own, picks, columns, pairs) <= false_positives)
    return picks, next(kept, 1.0)
