"""Tell a caller where a key belongs when it is not where it was sent."""

import difflib
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, get_args

from pydantic import BaseModel, model_validator
from pydantic_core import PydanticCustomError

from service.errors import quoted
from service.schema import Schema

UNKNOWN_KEYS = "unknown_keys"  # The type of the validation error, whose message is complete as it is.
FAULTS_SHOWN = 5

# What other libraries call our keys, where spelling alone would not lead to them.
_OTHER_NAMES = {
    "type": "model model_type algorithm method estimator regularization",
    "factors": "penalty_factor",
    "bounds": "lower_limits upper_limits",
    "cv": "cross_validation validation",
    "folds": "k n_splits nfolds n_folds kfold k_folds cv_folds",
    "seed": "random_state random_seed",
    "metric": "scoring type_measure",
    "fold_column": "foldid",
    "group_column": "group groups",
    "fraction": "test_size test_fraction test_split holdout",
    "target": "y label response response_column",
    "features": "x columns predictors",
    "exclude": "drop ignore ignored_columns",
    "weight_column": "weight weights sample_weight",
    "family": "distribution loss objective",
    "power": "tweedie_power var_power tweedie_variance_power",
    "positive": "pos_label positive_class event",
    "offset_column": "offset base_margin",
    "exposure_column": "exposure",
    "name": "alias model_name",
    "delimiter": "sep separator",
    "charset": "encoding",
    "missing": "na_values",
    "sheet": "sheet_name",
}
_ALPHA = (
    "means the strength in scikit-learn and the mix in glmnet, so it is not accepted. Send the strength as "
    "`penalty.lambdas` (for scikit-learn's Ridge, `penalty.l2`) and the mix as `penalty.l1_ratios`."
)
_MISLEADING_NAMES = {
    "alpha": _ALPHA,
    "alphas": _ALPHA,
    "normalize": "is not accepted. Terms are scaled unless `standardize` is false, and the alpha of "
    "Ridge(normalize=True) goes in `penalty.lambdas` as it is.",
}


class Request(Schema):
    """What a caller sends. Only the first few unknown keys are looked at, however many there are."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if unknown := list(islice(_unknown_paths(cls, given), FAULTS_SHOWN)):
            advice = " ".join(_advice(path, _known_paths(cls)) for path in unknown)
            raise PydanticCustomError(UNKNOWN_KEYS, "{advice}", {"advice": advice})
        return given


@cache
def _sections(schema: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """Each key of a schema, and the schema of the keys inside it if it has any."""

    def inner(annotation: Any) -> type[BaseModel] | None:
        kinds = (annotation, *get_args(annotation))
        return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)

    return {field.alias or name: inner(field.annotation) for name, field in schema.model_fields.items()}


def _unknown_paths(schema: type[BaseModel], given: Any, prefix: str = "") -> Iterator[str]:
    sections = _sections(schema)
    for key, value in given.items() if isinstance(given, dict) else ():
        if key not in sections:
            yield f"{prefix}{key[:60]}"
        elif section := sections[key]:
            yield from _unknown_paths(section, value, f"{prefix}{key}.")


def _known_paths(schema: type[BaseModel], prefix: str = "") -> list[str]:
    sections = _sections(schema)
    inner = (_known_paths(section, f"{prefix}{key}.") for key, section in sections.items() if section)
    return [prefix + key for key in sections] + [path for paths in inner for path in paths]


def _advice(path: str, known: list[str]) -> str:
    section, _, key = path.rpartition(".")
    if path in known:
        return f"`{path}`: send it as an object, `{section}`, that holds `{key}`."
    if key in _MISLEADING_NAMES and "penalty" in known:
        return f"`{key}` {_MISLEADING_NAMES[key]}"
    names = [(candidate.rpartition(".")[2], candidate) for candidate in known]
    names += [(other, candidate) for name, candidate in names for other in _OTHER_NAMES.get(name, "").split()]
    # Where one name leads to several paths, the one in the caller's own section is meant.
    by_key: dict[str, str] = {}
    for name, candidate in sorted(names, key=lambda pair: not pair[1].startswith(f"{section}.")):
        by_key.setdefault(name, candidate)
    if nearest := difflib.get_close_matches(key.lower(), by_key, n=1, cutoff=0.62):
        return f"`{path}`: unknown key. Did you mean {quoted(by_key[nearest[0]])}?"
    return f"`{path}`: unknown key here; /docs lists them all."
