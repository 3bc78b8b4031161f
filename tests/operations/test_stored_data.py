"""Data folders that earlier versions wrote. When this fails, write a migration: do not write the folder again."""

import json
import shutil

import pytest

from tests.harness import Service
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
