"""One fault at a time. Each test starts the processes that it harms."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from standardwebhooks import Webhook

from tests.harness import ok, refusal, wait_until
from tests.operations.backends import start_together
from tests.operations.jobs import ROW, TABLE, children, ended, held, is_alive, queue, queue_long, reaches

only_sqlite = pytest.mark.parametrize("deployment", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("deployment", ["postgres"], indirect=True)


def test_frozen_and_dead_workers_lose_their_jobs(deployment):
    deployment.settings["takeover_seconds"] = 2
    server, *workers = start_together(deployment.add(workers=0), deployment.add("worker"), deployment.add("worker"))
    api = server.api

    def holder_of(job):
        reaches(api, job, status="running")
        [worker_id] = deployment.sql("SELECT worker_id FROM jobs WHERE id = :id", id=job["id"])
        return next(worker for worker in workers if f'"worker_id": "{worker_id}"' in worker.log())

    with held(workers[0]), held(workers[1]):
        job = queue(api)
        frozen = holder_of(job)
        process = deployment.freeze(frozen)
    done = ended(api, job)
    assert (done["status"], done["attempts"]) == ("succeeded", 2)

    # The frozen worker's child has fitted a model too, which must be neither published nor left behind.
    wait_until(lambda: len(deployment.stored("models")) == 4)
    process.resume()
    wait_until(lambda: {name.split(".")[0] for name in deployment.stored("models")} == {done["model_id"]})
    assert ended(api, job) == done
    assert [model["id"] for model in api.read("/models")["items"]] == [done["model_id"]]

    # Both work again: the woken worker takes over, or is taken over from.
    job = queue_long(api)
    doomed = holder_of(job)
    family = doomed.descendants()
    doomed.kill()
    wait_until(lambda: not any(map(is_alive, family)))
    reaches(api, job, attempts=2)
    assert holder_of(job) is not doomed


@only_sqlite
def test_jobs_and_webhooks_outlive_kill_9(deployment, receiver):
    service = deployment.add(webhook_hosts=f"127.0.0.1:{receiver.server_port}", takeover_seconds=3600).start()
    api, receiver.status = service.api, 500
    assert "not allowed" in refusal(api.submit(TABLE, target="y", webhook_url=service.url))
    notified = queue(api, webhook_url=receiver.url)
    wait_until(lambda: receiver.deliveries)
    with held(service) as frozen:
        running = reaches(api, queue(api), status="running")
        waiting = queue(api)
        service.kill()
        for child in frozen:
            child.kill()
    receiver.status, tries = 200, len(receiver.deliveries)
    service.start()
    assert [(job["status"], job["attempts"]) for job in (ended(api, running), ended(api, waiting))] == [
        ("succeeded", 2),
        ("succeeded", 1),
    ]
    reaches(api, notified, webhook_status="delivered")
    assert len(receiver.deliveries) > tries
    [secret] = deployment.sql("SELECT value FROM secrets WHERE name = 'webhook_secret'")
    for _, headers, body in receiver.deliveries:
        assert Webhook(secret).verify(body, headers)["data"]["id"] == notified["id"]
    assert len([path for path in (service.data_dir / "scratch").iterdir() if path.is_dir()]) == 1


@only_sqlite
def test_lost_workers_fail_a_job_only_after_a_long_run_and_take_no_other_with_it(deployment):
    service = deployment.add(workers=3).start()
    api = service.api
    with held(service) as frozen:
        jobs = [reaches(api, queue(api), status="running"), *(queue_long(api) for _ in range(2))]
        for job, lost in zip(jobs, (9, 8, 8), strict=True):
            reaches(api, job, status="running")
            deployment.sql(
                "UPDATE jobs SET lost_workers = :lost, attempts = :lost + 1 WHERE id = :id", lost=lost, id=job["id"]
            )
        service.kill()
        for child in frozen:
            child.kill()
    service.start()

    def started_again():
        return deployment.sql(
            "SELECT id FROM jobs WHERE status = 'running' AND attempts = 10 AND lost_workers = 9 AND seq > 1"
        )

    for _ in range(2):  # One suspect at a time, although there is a process for each.
        [suspect] = wait_until(started_again)
        api.read(f"/jobs/{suspect}", wait=1)
        assert started_again() == [suspect]
        ok(api.post(f"/jobs/{suspect}/cancel"))
    poison = ended(api, jobs[0])
    assert (poison["status"], poison["attempts"]) == ("failed", 10)
    assert "died or froze 10 times" in poison["error"]


def test_sigterm_finishes_short_jobs_and_hands_back_the_rest(deployment):
    service = deployment.add(workers=2, drain_seconds=4, takeover_seconds=3600).start()
    api = service.api
    long = reaches(api, queue_long(api), status="running")
    with ThreadPoolExecutor() as pool:
        with held(service):
            short = reaches(api, queue(api), status="running")
            waiter = pool.submit(api.submit, TABLE, target="y", wait=140)
            wait_until(lambda: api.read("/jobs", status="queued")["items"])
            family = service.descendants()
            for process in (service.process, *family):  # As a service manager does.
                process.send_signal(signal.SIGTERM)
            waiting = ok(waiter.result(30), 202)
        assert service.process.wait(30) == 0
    wait_until(lambda: not any(map(is_alive, family)))
    states = deployment.sql("SELECT status || attempts FROM jobs ORDER BY seq")
    assert states[:2] == ["queued0", "succeeded1"]
    assert not deployment.sql("SELECT id FROM workers")
    assert not list((service.data_dir / "scratch").iterdir())
    assert {json.loads(line)["level"] for line in service.log().splitlines()} == {"info"}, service.log()
    service.start()
    reaches(api, long, status="running", attempts=1)
    for job in (short, waiting):
        reaches(api, job, status="succeeded", attempts=1)


@only_postgres
def test_a_database_outage_gives_503_spares_cached_models_and_heals(deployment):
    service = deployment.add(takeover_seconds=2).start()
    api = service.api
    cached, cold = api.train(TABLE, target="y", name="live"), api.train(TABLE, target="y")
    expected = api.predict({"id": "live"}, ROW)
    with held(service):
        job = reaches(api, queue(api), status="running")
        deployment.postgres.stop()
    try:
        late = deployment.add("worker").start(wait=False)
        wait_until(lambda: "Connection refused" in late.log(), 60)
        cold_prediction = api.send_table(f"/models/{cold['id']}/predict", ROW)
        for reply in (api.get("/jobs"), api.get("/health/ready"), api.submit(TABLE, target="y"), cold_prediction):
            assert "database is unavailable" in refusal(reply, 503)
            assert reply.headers["retry-after"]
        assert api.predict({"id": "live"}, ROW) == api.predict(cached, b"x\n4\n") == expected
        ok(api.get("/health/live"))
        assert "shrinkage_database_up 0.0" in api.get("/metrics").text
    finally:
        deployment.postgres.start()
    wait_until(service.is_ready)
    reaches(api, job, status="succeeded", attempts=1)
    api.train(TABLE, target="y")
    wait_until(late.is_ready, 180)
    assert len(deployment.stored("datasets")) == len(api.read("/datasets")["items"])


@contextmanager
def files_limited(processes, size):
    """To these processes the disk is full: no file can grow beyond this size."""
    before = [process.rlimit(psutil.RLIMIT_FSIZE) for process in processes]
    for process, (_, hard) in zip(processes, before, strict=True):
        process.rlimit(psutil.RLIMIT_FSIZE, (size, hard))
    yield
    for process, limits in zip(processes, before, strict=True):
        process.rlimit(psutil.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs another process's limits")
def test_failing_storage_is_named_and_harms_nothing(deployment):
    if not deployment.postgres:
        deployment.root = deployment.settings["storage_url"] = str(deployment.folder / "shared")
    service = deployment.add().start()
    api, server = service.api, psutil.Process(service.process.pid)
    model = api.train(TABLE, target="y")
    expected = api.predict(model, ROW)

    with ExitStack() as disk:
        with held(service):
            job = reaches(api, queue(api), status="running")
            disk.enter_context(files_limited([server], 0))  # Nor can its log be written, or SQLite.
        for reply in (api.send_table("/datasets", TABLE), api.submit(TABLE, target="y")):
            assert "disk is full" in refusal(reply, 503)
        assert "disk is full" in refusal(api.get("/health/ready"), 503)
        assert api.predict(model, ROW) == expected
        wait_until(lambda: len(deployment.stored("models")) == 4)
        job = api.read(f"/jobs/{job['id']}", wait=30 if deployment.postgres else 0.5)
        assert job["status"] == ("succeeded" if deployment.postgres else "running")
    job = reaches(api, job, status="succeeded", attempts=1)
    assert api.predict({"id": job["model_id"]}, ROW)["predictions"] == expected["predictions"]

    if not deployment.postgres:
        files = deployment.stored("")
        with files_limited([server], 2**15):  # Room for a small table, but not for the database's log to grow.
            refusal(api.send_table("/datasets", TABLE), 503)
            refusal(api.submit(TABLE, target="y"), 503)
        with files_limited(children(service), 100):  # Room for the health check, but not for a model.
            job = reaches(api, queue(api, dataset_id=model["dataset_id"]), stage="waiting")
            wait_until(lambda: "disk is full" in api.get("/health/ready").text)
            assert deployment.stored("") == files
        reaches(api, job, status="succeeded", attempts=1)

    # As when a shared folder is unmounted: the datasets are not deleted, and the queue must wait.
    with held(service):
        jobs = [queue(api), queue(api)]
        contents = deployment.files.cat(deployment.files.find(deployment.root))
        deployment.files.rm(list(contents))
    reaches(api, jobs[0], stage="waiting")
    assert "storage" in refusal(api.get("/health/ready"), 503)
    for path in sorted(contents, key=lambda path: path.endswith("/owner")):
        deployment.files.pipe_file(path, contents[path])
    assert [(job["status"], job["attempts"]) for job in (ended(api, job) for job in jobs)] == [("succeeded", 1)] * 2


@only_sqlite
def test_a_failure_while_stopping_still_ends_the_process(deployment):
    service = deployment.add().start()
    family = service.descendants()
    (service.data_dir / "scratch").rename(service.data_dir / "moved")
    service.stop()
    wait_until(lambda: not any(map(is_alive, family)))
