"""The OpenAPI document: what the framework derives, with the bodies, errors and keys that it cannot see."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from service.api.replies.problems import PROBLEM_JSON
from service.api.schemas import bodies
from service.api.schemas.inference import InferenceError
from service.api.schemas.resources import ProblemDetails

DESCRIPTION = f"""
Cross-validated Ridge, Lasso and Elastic Net over HTTP.

**To train on your own file,** open **POST /jobs** and press **Upload a file**. Put your column's name in `target`,
and press **Execute**. The reply's `model_id` is the one to give to the other requests.

**To look around,** press **Execute** on any request that is filled in. The examples use small models named
`{bodies.EXAMPLE_MODEL}` and `{bodies.EXAMPLE_YES_NO}`, which Swagger trains when they are first needed.
"""

_ERRORS = {
    "401": "The API key is missing or wrong.",
    "403": "The key can only predict, or, without a key, the Host or Origin is foreign.",
    "404": "There is no such resource.",
    "406": "The reply cannot be given in any type that `Accept` allows.",
    "408": "The body stopped arriving.",
    "409": "The resource's state does not allow this.",
    "412": "The alias does not point where `If-Match` or `If-None-Match` expects.",
    "413": "The body is over a limit.",
    "415": "The body's format or `Content-Encoding` cannot be read.",
    "422": "The request is at fault; `detail` says where, and what would work.",
    "429": "Too much work of this kind is waiting. Try again after `Retry-After` seconds.",
    "503": "The database or storage is unavailable, or a stored file is damaged.",
}
_MAY_CONFLICT = ("/cancel", "/rollback", "/rows", "/predict", "/evaluate", "/drift")
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def build_document(app: FastAPI) -> dict[str, Any]:
    document = FastAPI.openapi(app)
    components = document["components"]
    extra = [(schema, "validation") for schema in (*bodies.SCHEMAS, ProblemDetails, InferenceError)]
    described = models_json_schema(extra, ref_template="#/components/schemas/{model}")[1]["$defs"]  # type: ignore[arg-type]
    schemas = described | components["schemas"]
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if "ValidationError" not in name}
    components["securitySchemes"] = {
        "key": {
            "type": "http",
            "scheme": "bearer",
            "description": "Needed unless the service has no keys and is called from its own machine.",
        }
    }
    document["security"] = [{"key": []}, {}]
    problem = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    inference_error = {"application/json": {"schema": {"$ref": "#/components/schemas/InferenceError"}}}
    for path, operations in document["paths"].items():
        error = inference_error if path.startswith("/v2") else problem
        for method, operation in operations.items():
            for status in _error_statuses(path, method, operation):
                operation["responses"][status] = {"description": _ERRORS[status], "content": error}
                if status in ("429", "503"):
                    operation["responses"][status]["headers"] = _RETRY_AFTER
            for parameter in operation.get("parameters", []):
                _simplify(parameter)
                if parameter["in"] == "path":
                    _prefill(parameter, method, path)
    _suit_generated_clients(document)
    return document


def _error_statuses(path: str, method: str, operation: dict[str, Any]) -> list[str]:
    is_submission = (method, path) == ("post", "/jobs")
    applies = {
        "401": "security" not in operation,
        "404": "{" in path or is_submission,
        "406": path.endswith("/predict"),
        "408": "requestBody" in operation,
        "409": is_submission or path.endswith(_MAY_CONFLICT) or method == "delete",
        "412": path.startswith("/aliases/") and method != "get",
        "413": "requestBody" in operation,
        "415": "requestBody" in operation,
        "422": "parameters" in operation,
        "429": "security" not in operation,
    }
    return [status for status in _ERRORS if applies.get(status, True)]


def _simplify(parameter: dict[str, Any]) -> None:
    """A parameter is left out, never null. Swagger UI fills in only a parameter's own example."""
    schema = parameter["schema"]
    if "anyOf" in schema:
        schema.update(schema.pop("anyOf")[0])
    if "examples" in schema:
        parameter["example"] = schema.pop("examples")[0]


def _prefill(parameter: dict[str, Any], method: str, path: str) -> None:
    """Whatever deletes or undoes is left for the user to aim."""
    parameter.pop("examples", None)
    if method == "delete" or path.endswith("/rollback"):
        return
    if path.endswith("/predict"):
        models = {"A number": bodies.EXAMPLE_MODEL, "Yes or no": bodies.EXAMPLE_YES_NO}
        parameter["examples"] = {summary: {"summary": summary, "value": name} for summary, name in models.items()}
    elif parameter["name"] == "model_id":
        parameter["example"] = bodies.EXAMPLE_YES_NO if path.endswith("/stability") else bodies.EXAMPLE_MODEL
    elif path.startswith("/aliases/"):
        parameter["example"] = bodies.EXAMPLE_COPY if method == "put" else bodies.EXAMPLE_MODEL
    elif "/plots/" in path:
        parameter["example"] = "path"


def _suit_generated_clients(document: dict[str, Any]) -> None:
    """A generated client decodes every reply as the first media type that it knows, and sends only typed bodies."""
    paths = document["paths"]
    plot = paths["/models/{model_id}/plots/{name}.svg"]["get"]["responses"]["200"]
    plot["content"] |= _BYTES
    export = paths["/models/{model_id}/export"]["get"]["responses"]["200"]
    export["content"] = _BYTES | export["content"]  # First, as only bytes suit every format.
    export["content"]["text/plain"] = {"schema": {"type": "string"}}  # SQL.
    model = document["components"]["schemas"]["Model"]["properties"]
    model["config"] = {"$ref": "#/components/schemas/JobRequest", "description": model["config"]["description"]}
    _write_constants_as_enums(document["components"]["schemas"])


def _write_constants_as_enums(part: object) -> None:
    """Within a union, a generated client fails at a `const` that does not match, but goes on past an `enum`."""
    if not isinstance(part, dict):
        return
    for choice in part.get("anyOf", []):
        if "const" in choice:
            choice["enum"] = [choice.pop("const")]
    for child in (*part.values(), *part.get("anyOf", [])):
        _write_constants_as_enums(child)
