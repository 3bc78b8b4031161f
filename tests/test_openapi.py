"""The OpenAPI document is current, complete and true."""

import json
import subprocess

import pytest

from service.api.schemas.bodies import EXAMPLE_COPY, EXAMPLE_MODEL
from tests.harness import ROOT, SHRINKAGE, Service, ok, refusal

DOCUMENT = json.loads((ROOT / "openapi" / "openapi.json").read_text())


def operations():
    return [(method, path, own) for path, methods in DOCUMENT["paths"].items() for method, own in methods.items()]


def test_the_committed_document_is_current(api):
    assert api.read("/openapi.json") == DOCUMENT, "Run `make openapi`."


def test_everything_is_described():
    schemas = DOCUMENT["components"]["schemas"]
    described = {
        f"{name}.{field}": own for name in schemas for field, own in schemas[name].get("properties", {}).items()
    }
    for method, path, operation in operations():
        described[f"{method} {path}"] = operation
        described |= {f"{path} {parameter['name']}": parameter for parameter in operation.get("parameters", [])}
    assert [name for name, part in described.items() if not part.get("description")] == []


def test_every_example_succeeds(api):
    bodies = [(method, path, own) for method, path, own in operations() if "requestBody" in own]
    assert len(bodies) == 7
    for method, path, operation in bodies:
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
            url = path.format(model_id=EXAMPLE_MODEL, name=EXAMPLE_COPY) + "?wait=60" * (path == "/jobs")
            assert ok(api.request(method, url, json=example["value"]), 200, 201).get("error") is None


def test_a_405_allows_every_documented_method(api):
    for path, methods in DOCUMENT["paths"].items():
        reply = api.patch(path)
        assert "method" in (ok(reply, 405)["error"] if path.startswith("/v2") else refusal(reply, 405))
        allowed = {method.upper() for method in methods} | ({"HEAD"} if "get" in methods else set())
        assert set(reply.headers["allow"].split(", ")) == allowed, path
        assert (api.head(path).status_code != 405) == ("HEAD" in allowed)


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/html,application/xhtml+xml,*/*;q=0.8", "text/html"),
        ("application/json;q=0.5, text/html", "text/html"),
        ("text/html;q=0.5, application/json", "application/problem+json"),
        ("*/*", "application/problem+json"),
    ],
)
def test_an_error_is_a_page_only_for_whoever_prefers_one(api, accept, media_type):
    reply = api.get("/models/absent/report", headers={"Accept": accept})
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (404, media_type)
    assert "absent" in reply.text


@pytest.fixture
def disposable(tmp_path):
    with Service(tmp_path / "data") as service:
        job = DOCUMENT["paths"]["/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]["Defaults"]
        service.api.train(**job["value"])
        yield service


def test_generated_requests_find_no_server_error_and_no_reply_outside_the_schema(disposable, tmp_path):
    # Half of the requests name a model that exists, so that they get past the 404.
    (tmp_path / "schemathesis.toml").write_text(
        f'[dictionaries.models]\nvalues = ["{EXAMPLE_MODEL}"]\n'
        '[parameters]\n"path.model_id" = { dictionary = "models", probability = 0.7 }\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [SHRINKAGE.with_name("schemathesis"), "run", f"{disposable.url}/openapi.json", "--checks", checks]
    options = ["--max-examples", "15", "--seed", "1", "--phases", "examples,coverage,fuzzing", "--no-color"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert '"route": "/models/{model_id}/path", "status": 200' in disposable.log()
