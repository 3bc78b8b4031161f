"""Where on a model's path it is read: at a stored point, or between two."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from service.errors import InvalidInput, quoted
from service.schema import Floats, Notice

_SAME_POINT = 1e-3  # Covers a lambda that was printed to four digits.
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


@dataclass(frozen=True)
class Point:
    lambda_: float
    place: int  # Of the stored point, or of the neighbour with the stronger penalty.
    share: float = 0.0  # Of the way from there to the next point.

    def of(self, values: np.ndarray) -> Any:
        """The entry of an array that runs along the path. Between points it is linear in lambda, as in glmnet."""
        if not self.share:
            return values[self.place]
        return values[self.place] + self.share * (values[self.place + 1] - values[self.place])

    def notices(self) -> list[Notice]:
        if not self.share:
            return []
        message = (
            f"Lambda {self.lambda_:.6g} lies between two points of the path, so the coefficients are interpolated. "
            "For an exact fit, train with it in `penalty.lambdas`."
        )
        return [Notice(code="lambda_interpolated", message=message)]


def point_at(lambdas: Floats, text: str) -> Point:
    """The point that a number names, on a path whose lambdas fall."""
    wanted = _parse(text)
    largest, smallest = float(lambdas[0]), float(lambdas[-1])
    nearest = int(np.abs(lambdas - np.clip(wanted, smallest, largest)).argmin())
    if abs(lambdas[nearest] - wanted) <= _SAME_POINT * lambdas[nearest]:
        return Point(float(lambdas[nearest]), nearest)
    if not smallest < wanted < largest:
        raise InvalidInput(
            f"`lambda` {wanted!r} is outside the model's path. The nearest is {float(lambdas[nearest])!r}. "
            "To go further, train with it in `penalty.lambdas`."
        )
    above = int(np.count_nonzero(lambdas > wanted)) - 1
    return Point(wanted, above, float((lambdas[above] - wanted) / (lambdas[above] - lambdas[above + 1])))


def _parse(text: str) -> float:
    """Also as the report prints it, and with the space that a query string makes of the plus in 1e+05."""
    plain = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text.replace("−", "-").replace("e ", "e+")
    try:
        wanted = float(plain)
    except ValueError:
        wanted = math.nan
    if not math.isfinite(wanted):
        raise InvalidInput(f"`lambda` is {quoted(text)}. Send min, 1se or a number within the model's path.")
    return wanted
