"""Data folders that earlier versions wrote. When this fails, write a migration: do not write the folder again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from service.store import sql
from tests.harness import HOUSES, Service, ok, refusal
from tests.operations.stored_data import STORED, answers, migrate_to

NEXT_MONTH = HOUSES.with_name("next_month.csv")


def assert_same(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for key, numbers in expected.items():
        assert actual[key] == pytest.approx(numbers, rel=tolerance), key


def restore(folder, deployment):
    """On PostgreSQL and S3, the folder's records and files go into the schema of its own revision."""
    copy = shutil.copytree(folder, deployment.folder / "data")
    if not deployment.postgres:
        return
    with closing(sqlite3.connect(copy / "shrinkage.sqlite")) as source:
        source.row_factory = sqlite3.Row
        migrate_to(deployment, source.execute("SELECT version_num FROM alembic_version").fetchone()[0])
        present = {name for [name] in source.execute("SELECT name FROM sqlite_master")}
        for table in (own.name for own in sql.metadata.sorted_tables if own.name in present):
            for row in source.execute(f"SELECT * FROM {table} ORDER BY 1"):
                values = {name: value for name, value in dict(row).items() if name != "seq"}
                deployment.sql(f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)})", **values)
    for file in [copy / "owner", *copy.glob("datasets/*"), *copy.glob("models/*")]:
        deployment.files.pipe_file(f"{deployment.root}/{file.relative_to(copy)}", file.read_bytes())


def assert_it_retrains_and_is_called_like_a_new_model(api, is_format_1):
    old = api.read("/models/ridge")
    assert api.read("/models", name="ridge", target="price")["items"] == [old]
    assert [job["id"] for job in api.read("/jobs", name="ridge")["items"]] == [old["job_id"]]
    assert [move["model_id"] for move in api.read("/aliases/ridge/history")["items"]] == [old["id"]]

    schema, today = (api.read(f"/models/{name}/signature", strict=True) for name in ("ridge", "queued"))
    for name, column in schema["properties"].items():
        assert column | {"examples": None} == today["properties"][name] | {"examples": None}
    assert api.predict(old, schema["examples"])["warnings"] == []
    drift, today = (ok(api.send_table(f"/models/{name}/drift", NEXT_MONTH)) for name in ("ridge", "queued"))
    assert [warning["code"] for warning in drift["warnings"]] == ["no_distributions"] * is_format_1
    for column, expected in zip(drift["columns"], today["columns"], strict=True):
        lacks_psi = is_format_1 and column["name"] not in ("district", "type")
        assert column == pytest.approx(expected | ({"psi": None} if lacks_psi else {}))

    promotion = ok(api.submit(NEXT_MONTH, like="ridge", promote="if_better", wait=60))["promotion"]
    assert promotion["moved"] and promotion["present_model_id"] == old["id"]
    zero_or_one = pd.read_csv(HOUSES).assign(price=lambda own: (own.price > 500_000) * 1, added=1.5)
    for name, is_job_kept in ((old["id"], True), ("encoded", False)) if is_format_1 else ():
        model = api.train(zero_or_one, like=name, name=None)
        assert (model["family"], "added" in model["config"]["features"]) == ("gaussian", is_job_kept)


@pytest.mark.parametrize("written_by", sorted(folder.name for folder in STORED.iterdir()))
def test_an_old_folder_opens_predicts_the_same_and_runs_its_queue(deployment, written_by):
    expected = json.loads((STORED / written_by / "expected.json").read_text())
    restore(STORED / written_by / "data", deployment)
    deployment.sql("DELETE FROM jobs WHERE request LIKE :named", named='%"name":"encoded"%')
    with deployment.add() as service:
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
        assert_it_retrains_and_is_called_like_a_new_model(api, is_format_1=written_by == "0.1.0")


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
