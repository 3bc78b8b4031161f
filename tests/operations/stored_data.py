"""Write a small data folder that every later version must be able to open.

    python -m tests.operations.stored_data NAME

It goes to stored/NAME. Add one for each new format, and never write one again.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config

from tests.harness import HOUSES, ROOT, Service, ok

STORED = Path(__file__).with_name("stored")
NEW_HOUSES = [
    {"rooms": 5, "area": 139, "age": 36, "distance": 5.5, "door_number": 84, "district": "Harbour", "type": "flat"},
    {"rooms": 2, "area": None, "age": 400, "distance": 4.4, "door_number": 9, "district": "Unseen", "type": None},
]
_GRID = [10_000.0, 1000.0, 10.0]
_MODELS = {
    "ridge": {"penalty": {"type": "ridge", "lambdas": [1.0, 0.01, 0.0]}, "test": {"fraction": 0.2}},
    "lasso": {"penalty": {"type": "lasso", "lambdas": _GRID}, "cv": {"select": "1se"}, "select_k_best": {"k": 5}},
    "encoded": {"penalty": {"lambdas": [0.1, 0.001]}, "encoders": {"district": "target", "type": "count"}},
    "log": {"penalty": {"type": "ridge", "lambdas": [0.1]}, "target_transform": "log", "unseen": "zero"},
    "unvalidated": {"penalty": {"type": "lasso", "lambdas": [100.0]}, "cv": None},
    "binomial": {"target": "type", "read": {"missing": ["townhouse"]}, "exclude": ["price"], "penalty": "ridge"},
    "tweedie": {"family": "tweedie", "power": 1.2, "exposure_column": "rooms", "penalty": {"lambdas": [1.0]}},
    "curves": {
        "terms": {
            "curves": {"area": 4},
            "interactions": [["age", "type"]],
            "gaps": ["age"],
            "clip": 0.01,
            "hold": "range",
        },
        "penalty": {"type": "lasso", "lambdas": _GRID, "groups": "columns", "relax": [0.5]},
        "stability": {"resamples": 10},
    },
}


def answers(api, name):
    """What must never change about a model."""
    options = {"explain": True} | ({"interval": 0.9} if name not in ("unvalidated", "binomial") else {})
    reply = api.predict({"id": name}, NEW_HOUSES, **options)
    numbers = {key: reply[key] for key in ("predictions", "lower", "upper") if reply.get(key)}
    return numbers | {"coefficients": api.coefficients({"id": name})}


def migrate_to(deployment, revision):
    config = Config()
    config.set_main_option("script_location", str(ROOT / "service" / "store" / "migrations"))
    with deployment.database.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def write(target):
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        with Service(data) as service:
            dataset = service.api.upload(HOUSES)["id"]
            for name, config in _MODELS.items():
                service.api.train(dataset_id=dataset, name=name, **{"target": "price"} | config)
            expected = {name: answers(service.api, name) for name in _MODELS}
            service.stop()
        with Service(data, workers=0) as service:
            job = ok(service.api.submit(dataset_id=dataset, target="price", name="queued", **_MODELS["ridge"]), 202)
            service.stop()
        shutil.copytree(data, target / "data", ignore=shutil.ignore_patterns("scratch", "shrinkage.sqlite*"))
        with closing(sqlite3.connect(data / "shrinkage.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(target / "data" / "shrinkage.sqlite")])
    (target / "expected.json").write_text(json.dumps({"queued_job": job["id"], "models": expected}, indent=1) + "\n")


if __name__ == "__main__":
    write(STORED / sys.argv[1])
