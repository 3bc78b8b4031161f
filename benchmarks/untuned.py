"""Everything else, through HTTP"""

import gzip
import io
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from benchmarks.measuring import header, row, seconds, serving, timed
from benchmarks.workloads import WORKLOADS, Workload, simulate
from tests.harness import REFERENCE_DATA, ok

PUBLIC = {"melbourne.csv.gz": "Price", "ames.csv": "SalePrice", "gasoline.csv": "octane", "riboflavin.csv.gz": "y"}
OPTIONS = {
    "defaults": {},
    "metric mae": {"cv": {"metric": "mae"}},
    "log target": {"target_transform": "log"},
    "target encoder": {"encoders": {"c3": "target"}},
    "count encoder": {"encoders": {"c3": "count"}},
    "ordinal encoder": {"encoders": {"c0": {"ordinal": ["level0", "level1", "level2"]}}},
    "group folds": {"cv": {"group_column": "c3"}},
    "time folds": {"cv": {"time_column": "x4"}},
    "own folds": {"cv": {"fold_column": "c1"}},
    "ridge leave-one-out": {"penalty": {"type": "ridge"}, "cv": {"folds": "loo"}},
    "bounds": {"penalty": {"bounds": {"x0": [0, None], "x1": [None, 0]}}},
    "drop duplicates": {"drop_duplicates": True},
}
SHAPES = {
    "100,000 x 50 text columns of 20 levels": Workload(100_000, 1, levels=(20,) * 50),
    "2,000 x 2,000": Workload(2_000, 2_000, 0.5),
    "100,000 rows, 5,000 terms": Workload(100_000, 5, levels=(999,) * 5),
}


def _frame(workload):
    frame = simulate(workload).to_pandas()
    return frame.assign(y=frame.y + 10)


def _written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def _parquet(frame):
    return _written(frame.to_parquet)


def _time(label, action):
    row(label, seconds(timed(action, 1)))


def _time_jobs(api, label, frame, configs):
    dataset = api.upload(_parquet(frame))["id"]
    for name, config in configs.items():

        def train(config=config):
            job = ok(api.submit(dataset_id=dataset, target="y", wait=140, **config), 200, 202)
            while job["status"] == "running":
                job = api.read(f"/jobs/{job['id']}", wait=140)
            assert job["status"] == "succeeded", job

        _time(f"{label}: {name}", train)


def _time_fits(api):
    for file, target in PUBLIC.items() if REFERENCE_DATA.is_dir() else []:
        _time(f"{file}: upload and defaults", lambda f=file, t=target: api.train(REFERENCE_DATA / f, target=t))
    for rows in (400, 400_000):
        frame = _frame(Workload(rows, 5, 0.3, WORKLOADS["housing"].levels))
        _time_jobs(api, f"housing at {rows:,} rows", frame, OPTIONS)
    _time_jobs(api, "small", _frame(WORKLOADS["small"]), {"leave-one-out, refitted": {"cv": {"folds": "loo"}}})
    frame = _frame(Workload(100_000, 100, 0.5))
    gappy = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2).assign(y=frame.y)
    for label, table in {"100,000 x 100": frame, "the same with 20% gaps": gappy}.items():
        _time_jobs(api, label, table, {"defaults": {}})
    for label, workload in (SHAPES | {"wide": WORKLOADS["wide"]}).items():
        _time_jobs(api, label, _frame(workload), {"defaults": {}, "ridge": {"penalty": {"type": "ridge"}}})


def _time_formats(api):
    frame = _frame(WORKLOADS["housing"])
    plain = frame.to_csv(index=False).encode()
    files = {
        "CSV": plain,
        "gzip": gzip.compress(plain),
        "decimal commas": frame.to_csv(index=False, sep=";", decimal=",").encode(),
        "UTF-16": plain.decode().encode("utf-16"),
        "JSON rows": frame.to_json(orient="records").encode(),
        "JSON columns": json.dumps(frame.to_dict("list")).encode(),
        "JSON Lines": frame.to_json(orient="records", lines=True).encode(),
        "Parquet": _parquet(frame),
        "xlsx": _written(lambda buffer: frame.to_excel(buffer, index=False)),
    }
    model = api.train(plain, target="y")
    for name, content in files.items():
        _time(f"housing as {name}: upload", lambda content=content: api.upload(content))
        _time(f"housing as {name}: predict", lambda content=content: api.predict(model, content))
    for label, table in {"1 row": frame[:1].to_dict("records"), "40,000 rows": plain}.items():
        _time(
            f"{label} with intervals and contributions",
            lambda t=table: api.predict(model, t, interval=0.9, explain=True),
        )


def _time_reading(api):
    models = {"wide ridge": api.train(_parquet(_frame(WORKLOADS["wide"])), target="y", penalty={"type": "ridge"})}
    if REFERENCE_DATA.is_dir():
        models["Melbourne"] = api.train(REFERENCE_DATA / "melbourne.csv.gz", target="Price")
    for label, model in models.items():
        for route in ("report", "path", "coefficients", "export?format=sklearn"):
            started = time.perf_counter()
            api.get(f"/models/{model['id']}/{route}").raise_for_status()
            row(f"{label}: {route}, the first time", seconds(time.perf_counter() - started))


def _time_crowds(service):
    api, small = service.api, simulate(WORKLOADS["small"]).to_pydict()
    started = time.perf_counter()
    with ThreadPoolExecutor(50) as pool:
        jobs = list(pool.map(lambda _: ok(api.submit(small, target="y"), 202)["id"], range(200)))
    assert all(api.read(f"/jobs/{job}", wait=140)["status"] == "succeeded" for job in jobs)
    row("200 small jobs at once", seconds(time.perf_counter() - started))

    # Listing reads only rows, so copies of the last model's stand in for 10,000 trainings.
    with closing(sqlite3.connect(service.data_dir / "shrinkage.sqlite", timeout=30)) as database, database:
        columns = "created_at, model_checksum, details_checksum, document"
        last = database.execute(f"SELECT {columns} FROM models ORDER BY seq DESC").fetchone()
        copies = [(f"mdl_{number}", *last) for number in range(10_000)]
        database.executemany(f"INSERT INTO models (id, {columns}) VALUES (?, ?, ?, ?, ?)", copies)

    def list_all():
        page = api.read("/models", limit=1000)
        for _ in range(9):
            page = api.read("/models", limit=1000, cursor=page["next"])

    _time("first page of 10,000 models", lambda: api.read("/models"))
    _time("all 10,000 models", list_all)


def run():
    header("Work", "Time")
    with serving() as service:
        _time_reading(service.api)
        _time_formats(service.api)
        _time_fits(service.api)
        _time_crowds(service)
