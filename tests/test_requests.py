"""What the API refuses, and how: before the 202, as problem+json, naming the cause."""

import gzip
import json

import httpx
import pandas as pd
import pytest

from tests.harness import HOUSES, ok, refusal

TABLE = {
    "x": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
    "signed": [-1, 1] * 6,
    "size": ["s", "m", "l"] * 4,
    "gappy": [1, None, 2] * 4,
    "y": [2, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22, 0],
}

REFUSED = [
    ({"l1ratio": 1}, "Did you mean 'penalty.l1_ratios'"),
    ({"alpha": 1}, "penalty.lambdas"),
    ({"penalty": {"alphas": [1]}}, "penalty.lambdas"),
    ({"normalize": True}, "standardize"),
    ({"cv": {"fold": 3}}, "`cv.fold`: unknown key"),
    ({"target": "why"}, "`target` names 'why'"),
    ({"target": "size", "family": "gaussian"}, "Row 0 of column 'size'"),
    ({"exclude": ["sized"]}, "Did you mean 'size'"),
    ({"features": ["y"]}, "is the `target`"),
    ({"exclude": ["x", "signed", "size", "gappy"]}, "No column is left"),
    ({"dataset_id": "ds_1"}, "exactly one table"),
    ({"penalty": {"lambdas": [-1]}}, "`penalty.lambdas.0`"),
    ({"penalty": {"lambdas": [1] * 1001}}, "at most 1000"),
    ({"penalty": {"type": "ridge", "l1_ratios": [0.5]}}, "elastic_net"),
    ({"penalty": {"lambdas": [1], "l2": [1]}}, "either"),
    ({"penalty": {"type": "lasso", "l2": [1]}}, "lasso only `l1`"),
    ({"penalty": {"bounds": {"x": [1, 2]}}}, "must allow 0"),
    ({"penalty": {"factors": {"x": 2}}, "exclude": ["x"]}, "not among the features"),
    ({"cv": None}, "one value in `penalty.lambdas`"),
    ({"cv": {"folds": 13}}, "13 folds need at least 13 training rows"),
    ({"cv": {"folds": 1001}}, "`cv.folds`"),
    ({"cv": {"folds": 10}, "test": {"fraction": 0.5}}, "there are 6"),
    ({"cv": {"folds": 4, "group_column": "size"}}, "4 groups"),
    ({"cv": {"group_column": "gappy"}}, "Row 1 has no value in 'gappy'"),
    ({"cv": {"time_column": "size"}}, "numbers or dates"),
    ({"cv": {"folds": 2, "fold_column": "size"}}, "has 3 values"),
    ({"cv": {"group_column": "size", "time_column": "x"}}, "only one of"),
    ({"weight_column": "signed"}, "Row 0 of column 'signed'"),
    ({"weight_column": "gappy"}, "Row 1 of column 'gappy'"),
    ({"target_transform": "log"}, "Row 11 of column 'y'"),
    ({"encoders": {"size": {"ordinal": ["s", "m"]}}}, "Row 2 of column 'size' holds 'l'"),
    ({"select_k_best": {"k": 1, "score": "chi2"}, "target": "gappy"}, "'signed' can be"),
    ({"select_k_best": {"k": 1, "score": "f_classif"}}, "two rows each"),
    ({"select_k_best": {"k": 1}, "penalty": {"type": "ridge"}, "cv": {"folds": "loo"}}, "would leak"),
    ({"name": "no spaces"}, "`name`"),
]


@pytest.mark.parametrize(("config", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_faulty_job_is_refused_and_leaves_nothing(api, config, cause):
    before = api.read("/jobs", limit=1), api.read("/datasets", limit=1)
    assert cause in refusal(api.submit(TABLE, **{"target": "y"} | config))
    assert (api.read("/jobs", limit=1), api.read("/datasets", limit=1)) == before


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"select_k_best": {"k": 2, "score": "f_classif"}}, "a target of a few values"),
        ({"cv": {"folds": "loo"}}, "up to 1,000"),
    ],
)
def test_options_that_do_not_suit_the_table_are_refused(api, config, cause):
    dataset = api.upload(pd.concat([pd.read_csv(HOUSES)] * 4))
    assert cause in refusal(api.submit(dataset_id=dataset["id"], target="price", **config))


def test_a_constant_fold_under_r2_is_refused(api):
    table = {"x": list(range(8)), "y": [1, 1, 1, 1, 2, 5, 3, 4]}
    assert "R² is undefined" in refusal(
        api.submit(table, target="y", cv={"folds": 2, "shuffle": False, "metric": "r2"})
    )


def test_what_only_fitting_can_show_fails_the_job_with_the_cause(api):
    table = {"g": list("aaabbc"), "y": [1, 2, 3, 4, 5, 6]}
    job = ok(api.submit(table, wait=60, target="y", cv={"folds": "loo"}, penalty={"type": "ridge", "lambdas": [0]}))
    assert (job["status"], job["attempts"]) == ("failed", 1)
    assert "some rows fit themselves" in job["error"]


@pytest.mark.parametrize("number", ["NaN", "1e999", "-Infinity"])
def test_numbers_that_are_not_finite_are_refused(api, number):
    body = f'{{"target": "y", "data": {{"x": [1, 2], "y": [1, 2]}}, "penalty": {{"lambdas": [{number}]}}}}'
    assert "`penalty.lambdas.0`" in refusal(api.post("/jobs", content=body))


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("GET", "/jobs/job_1", 404),
        ("GET", "/datasets/%00", 404),
        ("POST", "/models/nobody/predict", 404),
        ("PATCH", "/models", 405),
        ("GET", "/models?limit=0", 422),
        ("GET", "/jobs?state=queued", 422),
        ("POST", "/jobs", 422),
    ],
)
def test_every_error_is_a_problem(api, method, path, status):
    assert refusal(api.request(method, path), status)


def test_lists_are_paged_newest_first(api):
    made = [api.upload({"x": [number]})["id"] for number in range(5)]
    first = api.read("/datasets", limit=2)
    second = api.read("/datasets", limit=3, cursor=first["next"])
    assert [item["id"] for item in first["items"] + second["items"]] == made[::-1]


def test_a_models_config_trains_the_same_model_again(api):
    model = api.train(HOUSES, target="PRICE", test={})
    assert model["config"]["cv"]["folds"] == 10
    again = api.train(**model["config"])
    assert api.coefficients(again) == pytest.approx(api.coefficients(model), rel=1e-8)


@pytest.fixture(scope="module")
def predict_path(api):
    model = api.train(TABLE, target="y", features=["x"])
    api.predict(model, [{"x": 1}])  # Once it is cached, small JSON takes the short cut.
    return f"/models/{model['id']}/predict"


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        (["text/csv;q=0.2, application/json"], "application/json"),
        (["application/json;q=0.5, text/csv"], "text/csv"),
        (["text/csv;q=0"], "application/json"),
        (["text/csv; Q=0.000, */*"], "application/json"),
        (["TEXT/CSV"], "text/csv"),
        (["text/*"], "text/csv"),
        (["*/*, text/csv"], "text/csv"),
        (["text/*, text/csv;q=0.1, */*;q=0.5"], "application/json"),
        (["*/*, application/json;q=0"], "text/csv"),
        (["text/csv, application/json"], "text/csv"),
        (["application/json, text/csv"], "application/json"),
        (["text/csv-schema"], "application/json"),
        (["text/csv", "application/json;q=0.1"], "text/csv"),
        (["application/json;q=0, text/csv;q=0"], "application/problem+json"),
    ],
)
def test_accept_is_weighed_as_http_says(api, predict_path, lines, answer):
    for body in ({"json": [{"x": 1}]}, {"content": b"x\n1\n"}):
        reply = api.post(predict_path, headers=[("accept", line) for line in lines], **body)
        assert reply.headers["content-type"].partition(";")[0] == answer
        assert reply.status_code == (406 if "problem" in answer else 200)


@pytest.mark.parametrize("body", [{"json": [{"x": 1}]}, {"content": b"x\n1\n"}, {"files": {"file": b"x\n1\n"}}])
def test_content_encoding_is_undone_or_refused(api, predict_path, body):
    plain = httpx.Request("POST", "/", **body)
    content, content_type = plain.read(), plain.headers.get("content-type", "text/csv")

    def send(coding, content):
        return api.post(
            predict_path, content=content, headers={"content-type": content_type, "content-encoding": coding}
        )

    assert ok(send("GZIP", gzip.compress(content))) == ok(send("identity", content))
    assert "gzip" in refusal(send("gzip", content))
    unknown = send("br", content)
    assert "`Content-Encoding` 'br'" in refusal(unknown, 415)
    assert unknown.headers["accept-encoding"] == "gzip"


def test_a_gzipped_form_trains(api):
    config = json.dumps({"target": "price"})
    form = httpx.Request("POST", "/", files={"file": HOUSES.read_bytes()}, data={"config": config})
    headers = {"content-type": form.headers["content-type"], "content-encoding": "gzip"}
    assert ok(api.post("/jobs?wait=60", content=gzip.compress(form.read()), headers=headers))["status"] == "succeeded"
