"""Steps that any scikit-learn can unpickle.

A pickle holds functions by name, so every step is a function of pandas, NumPy or the standard library.
"""

from collections.abc import Callable
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

Step = Callable[[Any], Any]


def compose(*steps: Step) -> Step:
    """One step after another, whatever output the caller has configured scikit-learn for."""
    return make_pipeline(*map(FunctionTransformer, steps)).set_output(transform="default").transform
