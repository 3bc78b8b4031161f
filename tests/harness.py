"""Real server processes on loopback, and a client that speaks to them."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

ROOT = Path(__file__).parent.parent
HOUSES = ROOT / "examples" / "houses.csv"
SHRINKAGE = Path(sys.executable).with_name("shrinkage")
REFERENCE_DATA = Path(os.environ.get("REFERENCE_DATA", ROOT.parent / "shared" / "data"))

needs_reference_data = pytest.mark.skipif(not REFERENCE_DATA.is_dir(), reason="REFERENCE_DATA is not a folder")


def wait_until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def as_columns(frame):
    """A DataFrame as a JSON table, with null for gaps."""
    return {name: values.astype(object).where(values.notna(), None).tolist() for name, values in frame.items()}


def ok(reply, *statuses):
    assert reply.status_code in (statuses or (200,)), reply.text
    return reply.json()


def refusal(reply, status=422):
    """The `detail` of a well-formed problem."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    assert ok(reply, status)["status"] == status
    return reply.json()["detail"]


class Api(httpx.Client):
    """A table is JSON data, a DataFrame, a path or the bytes of a file."""

    def read(self, path, **query):
        return ok(self.get(path, params=query))

    def send_table(self, path, table, headers=None, **query):
        query = {name.rstrip("_"): value for name, value in query.items()}
        table = _plain(table)
        body = {"content": table} if isinstance(table, bytes) else {"json": {"data": table}}
        return self.post(path, params=query, headers=headers, **body)

    def upload(self, table, **options):
        return ok(self.send_table("/datasets", table, **options), 201)

    def submit(self, table=None, wait=0, headers=None, **config):
        table = _plain(table)
        if isinstance(table, bytes):
            body = {"files": {"file": ("table", table)}, "data": {"config": json.dumps(config)}}
        else:
            body = {"json": config if table is None else config | {"data": table}}
        return self.post("/jobs", params={"wait": wait}, headers=headers, **body)

    def train(self, table=None, **config):
        job = ok(self.submit(table, wait=120, **config))
        assert job["status"] == "succeeded", job
        return self.read(f"/models/{job['model_id']}")

    def predict(self, model, table, **query):
        return ok(self.send_table(f"/models/{model['id']}/predict", table, **query))

    def coefficients(self, model, at=None):
        """By name, the intercept first."""
        reply = self.read(f"/models/{model['id']}/coefficients", **({} if at is None else {"lambda": at}))
        return {"(Intercept)": reply["intercept"]} | {term["name"]: term["coefficient"] for term in reply["terms"]}


def _plain(table):
    if isinstance(table, Path):
        return table.read_bytes()
    return as_columns(table) if hasattr(table, "notna") else table


class Service:
    """One `shrinkage serve` or `shrinkage worker`. Keyword arguments are its settings."""

    def __init__(self, data_dir, command="serve", environment=None, **settings):
        self.data_dir, self.command, self.port = Path(data_dir), command, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path = self.data_dir.with_name(f"{self.data_dir.name}-{self.port}.log")
        self.settings = {"data_dir": data_dir, "port": self.port, "workers": 1} | settings
        self.environment = environment or {}
        self.api = Api(base_url=self.url, timeout=150, trust_env=False)
        self.process = None

    def start(self, wait=True):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SHRINKAGE_")}
        settings = {f"SHRINKAGE_{name.upper()}": str(value) for name, value in self.settings.items()}
        self._readied = self.log().count("worker ready")
        with self.log_path.open("ab") as log:
            environment = inherited | self.environment | settings
            self.process = subprocess.Popen([SHRINKAGE, self.command], env=environment, stdout=log, stderr=log)
        if wait:
            wait_until(self.is_ready, 180)
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        if self.command == "worker":
            return self.log().count("worker ready") > self._readied
        with suppress(httpx.TransportError):
            return self.api.get("/health/ready").status_code == 200
        return False

    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Returns the exit code."""
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.api.close()
        if self.process:
            self.kill()
