"""Predicting: one process on one core, 16 connections from wrk on another"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import joblib
import psutil
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.measuring import as_csv, header, row, seconds, serving
from benchmarks.workloads import WORKLOADS, Workload, simulate
from tests.harness import free_port, ok, wait_until

NUMERIC = [f"x{place}" for place in range(5)]
LEVELS = [f"c{place}" for place in range(4)]
CORES = sorted(os.sched_getaffinity(0))


def _load(url, body, connections=16, pinned=True):
    """Requests a second, and the 99th percentile of latency."""
    ok(httpx.post(url, json=body, trust_env=False))
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(
            'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
            f"wrk.body = [==[{json.dumps(body)}]==]\n"
            'function done(_, latency) print("p99 " .. latency:percentile(99)) end\n'
        )
        script.flush()
        command = ["wrk", "-t1", f"-c{connections}", "-d5s", "-s", script.name, url]
        output = subprocess.check_output(["taskset", "-c", str(CORES[-1])] * pinned + command, text=True)
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+(\S+)", output)[1]), int(re.search(r"p99 (\d+)", output)[1]) / 1e6


def _pin(process_id):
    for thread in psutil.Process(process_id).threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, CORES[:1])


@contextmanager
def _peer(command, probe, folder):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"MODELS": str(folder)}, **quiet) as process:

        def answers():
            assert process.poll() is None, f"{command} failed"
            with suppress(httpx.TransportError):
                return httpx.get(probe, trust_env=False).is_success

        try:
            wait_until(answers, 90)
            _pin(process.pid)
            yield
        finally:
            process.kill()


def _write_pipelines(folder, frame):
    steps = make_column_transformer((StandardScaler(), NUMERIC), (OneHotEncoder(handle_unknown="ignore"), LEVELS))
    pipelines = {
        "housing": make_pipeline(steps, Ridge()).fit(frame.drop(columns="y"), frame.y),
        "numeric": make_pipeline(StandardScaler(), Ridge()).fit(frame[NUMERIC].to_numpy(), frame.y),
    }
    for name, pipeline in pipelines.items():
        (folder / name).mkdir()
        joblib.dump(pipeline, folder / name / "model.joblib")
        settings = {
            "name": name,
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": "model.joblib"},
        }
        (folder / name / "model-settings.json").write_text(json.dumps(settings))


def _shrinkage(table, cases):
    with serving() as service:
        features = {"housing": None, "numeric": NUMERIC}
        for name, columns in features.items():
            service.api.train(as_csv(table), target="y", features=columns, name=name, penalty={"type": "ridge"})
        latency = _latency_while_training(service, {"data": cases[0][1].to_pylist()})
        _pin(service.process.pid)
        bodies = [(name, {"data": rows.to_pylist() if len(rows) == 1 else rows.to_pydict()}) for name, rows in cases]
        return [_load(f"{service.url}/models/{name}/predict", body)[0] for name, body in bodies], latency


def _latency_while_training(service, body):
    dataset = service.api.upload(as_csv(simulate(Workload(3_000, 1_500, 0.5))))
    slow = {"dataset_id": dataset["id"], "target": "y", "cv": {"folds": 100}}
    jobs = [ok(service.api.submit(**slow), 202)["id"] for _ in range(2)]
    wait_until(lambda: all(service.api.read(f"/jobs/{job}")["stage"] == "validating" for job in jobs))
    latency = _load(f"{service.url}/models/housing/predict", body, pinned=False)[1]
    for job in jobs:
        ok(service.api.post(f"/jobs/{job}/cancel"))  # A 409 would mean that it ended before the load did.
    return latency


def _fastapi(folder, cases):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.peers.pipeline_app:app",
        f"--port={port}",
        "--no-access-log",
    ]
    with _peer(command, f"http://127.0.0.1:{port}/openapi.json", folder):
        bodies = {"housing": lambda rows: rows.to_pydict(), "numeric": lambda rows: rows.to_pandas().values.tolist()}
        return [_load(f"http://127.0.0.1:{port}/{name}", {"data": bodies[name](rows)})[0] for name, rows in cases]


def _mlserver(folder, cases):
    def body(name, rows):
        if name == "numeric":
            values = rows.to_pandas().values.ravel().tolist()
            return {"inputs": [{"name": "x", "shape": [len(rows), 5], "datatype": "FP64", "data": values}]}
        text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
        inputs = [
            {"name": column, "shape": [len(rows)], "data": cells} | (text if column in LEVELS else {"datatype": "FP64"})
            for column, cells in rows.to_pydict().items()
        ]
        return {"inputs": inputs, "parameters": {"content_type": "pd"}}

    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    (folder / "settings.json").write_text(json.dumps(settings | {"parallel_workers": 0, "debug": False}))
    url = f"http://127.0.0.1:{port}/v2/models"
    with _peer(["mlserver", "start", folder], f"{url}/numeric/ready", folder):
        return [_load(f"{url}/{name}/infer", body(name, rows))[0] for name, rows in cases]


def run():
    if not shutil.which("wrk"):
        print("Not run: wrk is not installed.")
        return
    table = simulate(WORKLOADS["housing"])
    features = table.drop_columns("y")
    cases = [("housing", features[:1]), ("numeric", features.select(NUMERIC)[:1]), ("housing", features[:1000])]
    own, latency = _shrinkage(table, cases)
    with tempfile.TemporaryDirectory() as path:
        _write_pipelines(Path(path), table.to_pandas().astype(dict.fromkeys(LEVELS, str)))
        peers = [_fastapi(Path(path), cases), _mlserver(Path(path), cases) if shutil.which("mlserver") else [0] * 3]
    header("Requests a second", "Shrinkage", "FastAPI + joblib", "MLServer", "Ratio", "Target")
    labels = {"1 row of housing": 40, "1 row, numeric-only model": 2, "1,000 rows of housing, as columns": 10}
    for (label, target), rate, *others in zip(labels.items(), own, *peers, strict=True):
        cells = [f"{each:,.0f}" if each else "not run" for each in (rate, *others)]
        row(label, *cells, f"**{rate / max(others):.1f}x**", f"{target}x")
    print(f"\nOne row while every worker trains: p99 {seconds(latency)} (target 20 ms).")
