"""Workers on machines of different sizes and permissions."""

import signal
from pathlib import Path

import psutil
import pytest

from service.machine import half_of_memory
from tests.harness import Service, wait_until
from tests.operations.backends import Deployment
from tests.operations.jobs import ended, held, queue, reaches

MIB = 2**20
NO_LIMIT = 9223372036854771712


@pytest.mark.parametrize(
    ("memberships", "files", "limit"),
    [
        ("0::/", {"memory.max": 200 * MIB}, 200 * MIB),
        ("0::/pods/one", {"pods/memory.max": 100 * MIB, "pods/one/memory.max": "max"}, 100 * MIB),
        ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": 300 * MIB}, 300 * MIB),
        (
            "5:cpu:/other\n4:memory:/service",
            {"memory/memory.limit_in_bytes": NO_LIMIT, "memory/service/memory.limit_in_bytes": 64 * MIB},
            64 * MIB,
        ),
        ("4:memory:/", {"memory/memory.limit_in_bytes": NO_LIMIT}, None),
        (None, {}, None),
    ],
)
def test_the_tightest_memory_limit_counts(tmp_path, memberships, files, limit):
    contents = {Path("sys/fs/cgroup", name): value for name, value in files.items()}
    for path, value in (contents | ({Path("proc/self/cgroup"): memberships} if memberships else {})).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{value}\n")
    assert half_of_memory(tmp_path) == (limit or psutil.virtual_memory().total) // 2


def test_each_worker_takes_as_many_jobs_as_it_has_processes_and_exits_after_a_freeze(tmp_path):
    with Deployment(tmp_path) as deployment:
        large, small = deployment.add(workers=3).start(), deployment.add("worker", workers=1).start()
        api = large.api
        with held(large), held(small):
            jobs = [queue(api) for _ in range(5)]
            for job in jobs[:4]:
                reaches(api, job, status="running")
            assert api.read(f"/jobs/{jobs[4]['id']}", wait=1)["status"] == "queued"
            assert deployment.sql("SELECT count(*) FROM workflow_status WHERE status = 'ENQUEUED'") == [1]
        assert {ended(api, job)["status"] for job in jobs} == {"succeeded"}

        process = deployment.freeze(small)
        process.send_signal(signal.SIGTERM)
        process.resume()
        assert small.process.wait(30) == 0


def test_kernels_are_kept_in_the_data_folder_when_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    # Leaving out the other locators is what a read-only installation does.
    environment = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "XDG_CACHE_HOME": str(tmp_path / "file")}
    service = Service(tmp_path / "data", "worker", environment).start(wait=False)
    with service.api:
        try:
            wait_until(lambda: list(service.data_dir.glob("cache/**/*.nbi")), 90)
        finally:
            for process in (*service.descendants(), service):
                process.kill()


def test_a_worker_whose_processes_cannot_start_exits_saying_why(tmp_path):
    environment = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    service = Service(tmp_path / "data", "worker", environment).start(wait=False)
    with service.api:
        try:
            assert service.process.wait(60) == 1
        finally:
            service.kill()
    assert "cannot cache function" in service.log()
    assert "worker cannot start" in service.log()
