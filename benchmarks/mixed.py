"""Small predictions while reports, uploads, bulk predictions and oversized requests run"""

import gzip
import http.client
import json
import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import httpx
import numpy as np

from benchmarks.measuring import as_csv, header, row, seconds, serving
from benchmarks.workloads import WORKLOADS, simulate

DURATION = float(os.environ.get("MIXED_SECONDS", 60))
PREDICT = "/models/housing/predict"


class Call(NamedTuple):
    """A request, encoded once so that the clients take little of the processor, and the statuses that are right."""

    method: str
    path: str
    body: bytes
    headers: dict
    statuses: tuple


def _call(method, path, *statuses, **body):
    request = httpx.Request(method, path, **body)
    return Call(method, path, request.read(), dict(request.headers), statuses)


def _is_answered(connection, call):
    try:
        connection.request(call.method, call.path, call.body, call.headers)
        reply = connection.getresponse()
        reply.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        return False
    return reply.status in call.statuses


def _connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


def _heavy_calls(table):
    csv = as_csv(table)

    def job(**config):
        form = {"files": {"file": as_csv(table[:50])}, "data": {"config": json.dumps({"target": "y"} | config)}}
        return _call("POST", "/jobs", 422, **form)

    return {
        "Reports": [_call("GET", "/models/housing/report", 200)],
        "Uploads of 6 MB": [_call("POST", "/datasets", 201, files={"file": csv})],
        "Predictions of 40,000 rows": [_call("POST", PREDICT, 200, content=csv)],
        "Oversized requests": [
            job(exclude=[1] * 1_000_000),
            job(**{f"key{number}": 1 for number in range(15_000)}),
            _call("POST", PREDICT, 413, 422, content=gzip.compress(b"[" + b"{}," * 80_000_000 + b"{}]")),
        ],
    }


def _repeat(port, calls):
    """One client that sends its calls in turn, without a pause. Counts right and wrong answers."""
    outcomes, deadline = Counter(), time.monotonic() + DURATION
    with _connect(port) as connection:
        while time.monotonic() < deadline:
            outcomes[_is_answered(connection, calls[outcomes.total() % len(calls)])] += 1
    return outcomes


def _load(port, kinds):
    """Two clients of each kind."""
    with ThreadPoolExecutor(2 * len(kinds)) as pool:
        clients = {name: [pool.submit(_repeat, port, calls) for _ in range(2)] for name, calls in kinds.items()}
    return {name: sum((client.result() for client in pair), Counter()) for name, pair in clients.items()}


def _time(port, call, per_second):
    """Each latency counts from when the request was due, so a stall counts against every request that it delays."""
    latencies, errors, started = [], 0, time.monotonic()
    with _connect(port) as connection:
        for due in started + np.arange(0, DURATION, 1 / per_second):
            time.sleep(max(due - time.monotonic(), 0))
            errors += not _is_answered(connection, call)
            latencies.append(time.monotonic() - due)
    return latencies, errors


def run():
    table = simulate(WORKLOADS["housing"])
    one_row, heavy = table.drop_columns("y")[:1], _heavy_calls(table)
    light = {
        "1 row as JSON": (_call("POST", PREDICT, 200, json=one_row.to_pylist()), 100),
        "1 row as CSV": (_call("POST", PREDICT, 200, content=as_csv(one_row)), 10),
        "Readiness": (_call("GET", "/health/ready", 200), 5),
    }
    with serving() as service, ProcessPoolExecutor(1 + len(light)) as pool:
        service.api.train(as_csv(table), target="y", name="housing")
        service.api.predict({"id": "housing"}, as_csv(one_row))
        load = pool.submit(_load, service.port, heavy)
        timings = {name: pool.submit(_time, service.port, *timed) for name, timed in light.items()}
        header("Timed", "Requests", "Errors", "Median", "p99", "Slowest", "Target for p99")
        for name, timing in timings.items():
            latencies, errors = timing.result()
            row(name, f"{len(latencies):,}", errors, *map(seconds, np.percentile(latencies, [50, 99, 100])), "20 ms")
        print()
        header(f"Meanwhile, for {DURATION:g} s", "Requests", "Errors")
        for name, outcomes in load.result().items():
            row(name, f"{outcomes.total():,}", outcomes[False])
