"""Data folders that earlier versions wrote. When this fails, write a migration: do not write the folder again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.harness import Service, ok, refusal
from tests.operations.stored_data import STORED, answers


def assert_same(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for key, numbers in expected.items():
        assert actual[key] == pytest.approx(numbers, rel=tolerance), key


@pytest.mark.parametrize("written_by", sorted(folder.name for folder in STORED.iterdir()))
def test_an_old_folder_opens_predicts_the_same_and_runs_its_queue(tmp_path, written_by):
    expected = json.loads((STORED / written_by / "expected.json").read_text())
    with Service(shutil.copytree(STORED / written_by / "data", tmp_path / "data")) as service:
        api = service.api
        for name, numbers in expected["models"].items():
            assert_same(answers(api, name), numbers, 1e-12)
            for view in ("", "/path", "/export"):
                api.read(f"/models/{name}{view}")
        assert api.get("/models/ridge/report").status_code == 200
        job = api.read(f"/jobs/{expected['queued_job']}", wait=60)
        assert job["status"] == "succeeded", job
        assert job["promotion"]["moved"]
        assert {job["status"] for job in api.read("/jobs")["items"]} == {"succeeded"}
        assert_same(answers(api, "queued"), expected["models"]["ridge"], 1e-6)
        assert api.read(f"/datasets/{job['dataset_id']}/rows")["data"]


def test_a_retry_is_recognised_although_requests_have_gained_fields(tmp_path):
    data = shutil.copytree(STORED / "0.1.0" / "data", tmp_path / "data")
    fingerprint = "543a930483e8bfeb6b1ddce59652bdec6843cfefee2d25a74b88f02f0408655b"  # As 0.1.0 computes it.
    with closing(sqlite3.connect(data / "shrinkage.sqlite")) as database, database:
        [(job_id, dataset_id)] = database.execute(
            "UPDATE jobs SET idempotency_key = 'old', fingerprint = ? WHERE status = 'queued' RETURNING id, dataset_id",
            [fingerprint],
        )
    penalty = {"type": "ridge", "lambdas": [1.0, 0.01, 0.0]}
    config = {"dataset_id": dataset_id, "target": "price", "name": "queued", "penalty": penalty, "test": {}}
    with Service(data, workers=0) as service:
        key = {"Idempotency-Key": "old"}
        assert ok(service.api.submit(headers=key, **config), 202)["id"] == job_id
        for change in ({"promote": "never"}, {"name": "another"}):
            assert "other content" in refusal(service.api.submit(headers=key, **config | change))
