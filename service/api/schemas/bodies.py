"""OpenAPI descriptions of the bodies that routes read for themselves, with examples that work."""

from typing import Any

from service.api.schemas.inference import InferenceRequest
from service.api.schemas.resources import AliasTarget, TableBody
from service.jobs.job import JobRequest

SCHEMAS = (JobRequest, TableBody, AliasTarget, InferenceRequest)

# The only aliases that examples touch. Nobody would choose such names for models of their own.
EXAMPLE_MODEL, EXAMPLE_COPY, EXAMPLE_YES_NO = "swagger-example", "swagger-example-copy", "swagger-example-yes-no"

_HOUSES = {
    "area": [52, 61, 75, 80, 88, 95, 104, 110, 123, 131, 145, 160, 58, 70, 99, 118],
    "age": [40, 12, 55, 8, None, 30, 21, 62, 5, 35, 18, 44, 25, 3, 48, 15],
    "type": ["flat"] * 5 + ["house"] * 7 + ["flat", "flat", "house", "house"],
    "price": [201, 262, 240, 322, 305, 398, 425, 391, 521, 478, 566, 548, 219, 301, 362, 489],
}
_SOLD = ["yes", "yes", "no", "yes", "yes", "no", "yes", "no", "yes", "no", "no", "no", "yes", "yes", "no", "no"]
_NEW_HOUSES = [{"area": 90, "age": 20, "type": "house"}, {"area": 64, "age": None, "type": "flat"}]
_FILE = {
    "type": "string",
    "format": "binary",
    "description": "CSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not.",
}
_CONFIG = {
    "$ref": "#/components/schemas/JobRequest",
    "description": "The job as JSON, without `data`. Set `target` to the column to predict.",
    "example": {"target": "price"},
}


def _body(schema: type, examples: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    as_json = {
        "schema": {"$ref": f"#/components/schemas/{schema.__name__}"},
        "examples": {summary: {"summary": summary, "value": value} for summary, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": as_json, **others}}}


def _form(**parts: object) -> dict[str, Any]:
    return {"multipart/form-data": {"schema": {"type": "object", "properties": parts, "required": list(parts)}}}


def _table(examples: dict[str, Any]) -> dict[str, Any]:
    others = _form(file=_FILE) | {"application/octet-stream": {"schema": _FILE}}
    return _body(TableBody, {summary: {"data": data} for summary, data in examples.items()}, others)


def unless_stored(table: dict[str, Any]) -> dict[str, Any]:
    """For a route that takes `dataset_id` in place of this body."""
    return {"requestBody": table["requestBody"] | {"required": False}}


_TENSORS = [
    {"name": "area", "shape": [2], "datatype": "FP64", "data": [90, 64]},
    {"name": "age", "shape": [2], "datatype": "FP64", "data": [20, 45]},
    {"name": "type", "shape": [2], "datatype": "BYTES", "data": ["house", "flat"]},
]
INFERENCE = _body(InferenceRequest, {"Two rows": {"inputs": _TENSORS}}, {})
TABLE = _table({"Rows": _NEW_HOUSES, "Columns": {"area": [90, 64], "age": [20, None], "type": ["house", "flat"]}})
LABELLED_TABLE = _table({"Columns": _HOUSES})
ALIAS = _body(AliasTarget, {"The example model": {"model_id": EXAMPLE_MODEL}}, {})
JOB = _body(
    JobRequest,
    {
        "Defaults": {"target": "price", "name": EXAMPLE_MODEL, "data": _HOUSES},
        "Lasso with a test split": {
            "target": "price",
            "name": EXAMPLE_MODEL,
            "penalty": {"type": "lasso", "lambdas": [30, 10, 3, 1, 0.3]},
            "cv": {"folds": 4, "metric": "mae", "select": "1se"},
            "test": {"fraction": 0.25, "seed": 2},
            "data": _HOUSES,
        },
        "Yes or no": {
            "target": "sold",
            "name": EXAMPLE_YES_NO,
            "exclude": ["price"],
            "stability": True,
            "data": _HOUSES | {"sold": _SOLD},
        },
    },
    _form(file=_FILE, config=_CONFIG),
)
