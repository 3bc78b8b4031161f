"""The Open Inference Protocol, as its specification words it and as a real client speaks it."""

import json
import os
import struct
import subprocess

import pytest

from tests.harness import HOUSES, ROOT, ok
from tests.programs import required

COLUMNS = {"age": [24, 70], "power": [150, 80.5], "region": ["city", "città"], "years": [1, 3]}
INFER = "/v2/models/inferred/infer"


def tensors(columns):
    return [
        {"name": name, "shape": [len(data)], "datatype": "BYTES" if isinstance(data[0], str) else "FP64", "data": data}
        for name, data in columns.items()
    ]


INPUTS = tensors(COLUMNS)


@pytest.fixture(scope="module")
def model(api):
    config = {"exclude": ["claims", "cost"], "penalty": {"type": "ridge", "lambdas": [0.01]}, "cv": None}
    return api.train(HOUSES.with_name("policies.csv"), target="renewed", name="inferred", **config)


def test_tritons_client_gets_what_predict_gives(service, api, model):
    python = required(os.environ.get("TRITON_PYTHON"), "tritonclient, in the Python that TRITON_PYTHON names,")
    arguments = [ROOT / "tests" / "triton_client.py", f"127.0.0.1:{service.port}", "inferred", json.dumps(COLUMNS)]
    seen = json.loads(subprocess.check_output([python, *arguments]))
    reply = api.predict(model, COLUMNS, threshold=0.8)
    assert seen["results"] == [{"predictions": reply["predictions"], "labels": ["no", "yes"]}] * 3
    assert (seen["ready"], seen["absent_is_ready"], seen["server"]) == ([True] * 3, False, "shrinkage")
    assert "needs column 'age'" in seen["error"]


def test_replies_have_the_specifications_fields(api, model):
    assert api.read("/v2/").keys() == {"name", "version", "extensions"}
    assert api.read("/v2/health/live") == {"live": True}
    assert api.read(f"/v2/models/inferred/versions/{model['id']}/ready") == {"name": "inferred", "ready": True}
    metadata = api.read("/v2/models/inferred")
    assert metadata.keys() == {"name", "versions", "platform", "inputs", "outputs"}
    assert metadata["inputs"] == [{"name": own["name"], "datatype": own["datatype"], "shape": [-1]} for own in INPUTS]
    nested = [own | {"shape": [2, 1], "data": [[cell] for cell in own["data"]]} for own in INPUTS]
    expected = api.predict(model, COLUMNS)
    assert ok(api.post(INFER, json={"id": "42", "inputs": nested, "outputs": [{"name": "predictions"}]})) == {
        "model_name": "inferred",
        "model_version": model["id"],
        "id": "42",
        "parameters": {"lambda": 0.01, "warnings": "unseen_level"},
        "outputs": [{"name": "predictions", "datatype": "FP64", "shape": [2], "data": expected["predictions"]}],
    }


def test_a_regression_has_intervals_and_takes_gaps(api):
    table = {"x": [*range(30), None], "z": [*range(2, 64, 2)], "y": [own % 7 + own for own in range(31)]}
    model = api.train(table, target="y", penalty="ridge", fill={"z": 0})
    body = {"inputs": tensors({"x": [3, None]}), "parameters": {"interval": 0.8, "lambda": "1se"}}
    outputs = {
        own["name"]: own["data"] for own in ok(api.post(f"/v2/models/{model['id']}/infer", json=body))["outputs"]
    }
    expected = api.predict(model, [{"x": 3}, {"x": None}], interval=0.8, lambda_="1se")
    assert outputs == {name: expected[name] for name in ("predictions", "lower", "upper")}


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/v2/models/absent/infer", {"inputs": INPUTS}, 404, "absent"),
        ("/v2/models/inferred/versions/2/infer", {"inputs": INPUTS}, 404, "version is mdl_"),
        (INFER, {}, 422, "`inputs`"),
        (INFER, {"inputs": INPUTS * 2}, 422, "More than one"),
        (INFER, {"inputs": [INPUTS[0] | {"shape": [1, 2]}]}, 422, "one input for each column"),
        (INFER, {"inputs": [*INPUTS, *tensors({"extra": [1]})]}, 422, "'extra' has 1 values"),
        (INFER, {"inputs": INPUTS, "outputs": [{"name": "odds"}]}, 422, "predictions, labels"),
        (INFER, {"inputs": INPUTS, "parameters": {"threshold": 2}}, 422, "`threshold`"),
    ],
)
def test_an_error_is_in_the_protocols_form(api, model, path, body, status, message):
    reply = ok(api.post(path, json=body), status)
    assert reply.keys() == {"error"} and message in reply["error"]


@pytest.mark.parametrize(
    ("datatype", "size", "content"),
    [("FP64", 16, b"short"), ("FP64", 7, b"7 bytes"), ("BYTES", 6, struct.pack("<I", 9) + b"ab"), ("INT8", -1, b"a")],
)
def test_binary_data_that_does_not_fit_is_refused(api, model, datatype, size, content):
    tensor = {"name": "age", "shape": [2], "datatype": datatype, "parameters": {"binary_data_size": size}}
    header = json.dumps({"inputs": [tensor]}).encode()
    reply = api.post(INFER, content=header + content, headers={"Inference-Header-Content-Length": str(len(header))})
    assert "binary data of input 'age'" in ok(reply, 422)["error"]
