"""The OpenAPI document: what the framework derives, with the bodies, errors and keys that it cannot see."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from service.api import bodies
from service.api.problems import PROBLEM_JSON, ProblemDetails

DESCRIPTION = """
Cross-validated Ridge, Lasso and Elastic Net over HTTP.

To try it, press **Execute** on **POST /jobs**, then on **POST /models/{model_id}/predict**.
The example job names its model `example`, and the other examples use that name.
"""

_ERRORS = {
    "401": "The API key is missing or wrong.",
    "403": "The key can only predict, or, without keys, the Host or Origin is foreign.",
    "404": "There is no such resource.",
    "409": "The resource's state does not allow this.",
    "413": "The body is over a limit.",
    "415": "The body is not in a format that can be read.",
    "422": "The request is at fault; `detail` says where, and what would work.",
    "429": "The queue is full. Try again after `Retry-After` seconds.",
    "503": "The database or storage is unavailable, or a stored file is damaged.",
}


def build_document(app: FastAPI) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    components = document["components"]
    extra = [(schema, "validation") for schema in (*bodies.SCHEMAS, ProblemDetails)]
    described = models_json_schema(extra, ref_template="#/components/schemas/{model}")[1]["$defs"]  # type: ignore[arg-type]
    schemas = described | components["schemas"]
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if "ValidationError" not in name}
    components["securitySchemes"] = {
        "key": {
            "type": "http",
            "scheme": "bearer",
            "description": "Needed unless the service is on loopback without keys.",
        }
    }
    document["security"] = [{"key": []}, {}]
    problem = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for status in _error_statuses(path, method, operation):
                operation["responses"][status] = {"description": _ERRORS[status], "content": problem}
            for parameter in operation.get("parameters", []):
                _simplify(parameter)
    return document


def _error_statuses(path: str, method: str, operation: dict[str, Any]) -> list[str]:
    is_submission = (method, path) == ("post", "/jobs")
    applies = {
        "401": "security" not in operation,
        "404": "{" in path or is_submission,
        "409": is_submission or path.endswith(("/cancel", "/rollback", "/rows")) or method == "delete",
        "413": "requestBody" in operation,
        "415": "requestBody" in operation,
        "422": "parameters" in operation,
        "429": is_submission,
    }
    return [status for status in _ERRORS if applies.get(status, True)]


def _simplify(parameter: dict[str, Any]) -> None:
    """A parameter is left out, never null. Swagger UI fills in only a parameter's own example."""
    schema = parameter["schema"]
    if "anyOf" in schema:
        schema.update(schema.pop("anyOf")[0])
    if "examples" in schema:
        parameter["example"] = schema.pop("examples")[0]
