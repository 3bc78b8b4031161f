"""The database or the storage freezes, goes away or takes no writes. Nothing hangs, and no job is blamed."""

import os
import re
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from tests import harness
from tests.harness import ok, refusal, wait_until
from tests.operations.backends import Deployment
from tests.operations.jobs import MANY_ROWS, ROW, TABLE, ended, held, queue, reaches, suspended


@pytest.fixture(scope="module")
def remote(tmp_path_factory, postgres, s3):
    with Deployment(tmp_path_factory.mktemp("remote"), postgres, s3) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def server(remote):
    return remote.add().start()


def refusal_within_ten_seconds(request):
    started = time.monotonic()
    detail = refusal(request(), 503)
    assert time.monotonic() - started < 10
    return detail


def assert_predicts_at_any_size(api, model, expected):
    for query in ({}, {"interval": 0.5}):
        for table in (ROW, b"x\n4\n", ROW * 5_000, MANY_ROWS):
            assert api.predict(model, table, **query)["predictions"][-1:] == expected["predictions"]


@pytest.mark.parametrize("frozen", ["database", "storage"])
def test_a_frozen_dependency_gives_503_in_time_delays_nothing_else_and_fails_no_job(server, postgres, s3, frozen):
    api = server.api
    cached, cold = api.train(TABLE, target="y", name=frozen) | {"id": frozen}, api.train(TABLE, target="y")
    expected = api.predict(cached, ROW)
    requests = [
        lambda: api.get("/health/ready"),
        lambda: api.send_table("/datasets", TABLE),
        lambda: api.send_table(f"/models/{cold['id']}/predict", ROW),
        lambda: api.get(f"/datasets/{cold['dataset_id']}/rows"),
        lambda: api.submit(dataset_id=cold["dataset_id"], target="y"),
    ]
    with held(server) as [child], ThreadPoolExecutor(75) as pool:
        job = reaches(api, queue(api, timeout_seconds=6), status="running")  # Less than the outage lasts.
        time.sleep(1)  # Readiness trusts the storage's last answer for so long.
        with suspended((postgres if frozen == "database" else s3).processes()):
            child.resume()
            waiting = [pool.submit(refusal_within_ten_seconds, request) for request in requests * 15]
            ok(api.get("/jobs" if frozen == "storage" else "/health/live"))
            api.predict(cached, b"x\n4\n")
            assert not any(future.done() for future in waiting)
            assert_predicts_at_any_size(api, cached, expected)
            assert all(frozen in future.result() for future in waiting)
            threads = psutil.Process(server.process.pid).num_threads()
            list(pool.map(refusal_within_ten_seconds, requests[:1] * 50))
            assert psutil.Process(server.process.pid).num_threads() < threads + 5
            assert api.predict(cached, ROW) == expected
            if frozen == "storage":
                reaches(api, job, stage="waiting")
    wait_until(server.is_ready)
    reaches(api, job, status="succeeded", attempts=1)
    assert api.predict(cold, ROW)["predictions"] == expected["predictions"]


def test_work_resumes_as_soon_as_the_database_is_back(server, postgres):
    earlier = len(server.log())
    postgres.stop()
    time.sleep(6)
    postgres.start()
    wait_until(server.is_ready)
    assert ok(server.api.submit(TABLE, target="y", wait=5))["status"] == "succeeded"
    # The engine doubles its sleep after each failure. Its third, of 2 to 6 seconds, is due within this outage.
    sleeps = re.findall(r"Retrying in ([\d.]+)s", server.log()[earlier:])
    assert max(map(float, sleeps), default=0) < 2


def test_a_read_only_database_is_not_ready(remote, server, postgres):
    name = remote.database.url.database

    def set_read_only(value):
        postgres.administer(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
        postgres.administer(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    set_read_only("on")
    assert "database is read-only" in refusal(server.api.get("/health/ready"), 503)
    set_read_only("off")
    wait_until(server.is_ready)


@pytest.fixture
def bound_by_permissions(tmp_path, monkeypatch):
    """Services obey a folder's mode, even under root."""
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to give up its override")
        launcher = tmp_path / "shrinkage"
        drop = "--bounding-set=-dac_override --inh-caps=-dac_override"
        launcher.write_text(f'#!/bin/sh\nexec setpriv {drop} {shlex.quote(str(harness.SHRINKAGE))} "$@"\n')
        launcher.chmod(0o700)
        monkeypatch.setattr(harness, "SHRINKAGE", launcher)


@contextmanager
def read_only(folder):
    folder.chmod(0o500)
    try:
        yield
    finally:
        folder.chmod(0o700)


def test_jobs_wait_for_read_only_storage_and_readiness_says_why(tmp_path, bound_by_permissions):
    with Deployment(tmp_path) as deployment:
        service = deployment.add().start()
        api = service.api
        dataset = api.upload(TABLE)["id"]
        with read_only(service.data_dir / "models"):
            wait_until(lambda: not service.is_ready())
            assert "read-only" in refusal(api.get("/health/ready"), 503)
            jobs = [queue(api, dataset_id=dataset) for _ in range(3)]
            reaches(api, jobs[0], stage="waiting")
            assert api.read(f"/jobs/{jobs[0]['id']}", wait=3)["status"] == "queued"
            assert ok(api.post(f"/jobs/{jobs.pop()['id']}/cancel"))["status"] == "cancelled"
        assert [(job["status"], job["attempts"]) for job in (ended(api, job) for job in jobs)] == [("succeeded", 1)] * 2
        wait_until(service.is_ready)
