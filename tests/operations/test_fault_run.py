"""Many jobs, while processes are killed at random and PostgreSQL crashes.

FAULT_RUN_JOBS=200 pytest -s tests/operations/test_fault_run.py
"""

import itertools
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil

from tests.harness import ok, wait_until
from tests.operations.backends import start_together
from tests.operations.jobs import children, suspended

JOBS = int(os.environ.get("FAULT_RUN_JOBS", 16))
SEED = int(os.environ.get("FAULT_RUN_SEED", 0))
JOBS_PER_FAULT = 4
PENALTIES = ("ridge", "lasso", "elastic_net")
KINDS = 6


def request(number):
    rng = np.random.default_rng(number % KINDS)
    values = rng.normal(size=(12, 200))
    table = {f"x{index}": column.tolist() for index, column in enumerate(values)}
    table["y"] = (rng.normal(size=12) @ values + rng.normal(size=200)).tolist()
    return {"data": table, "target": "y", "penalty": {"type": PENALTIES[number % len(PENALTIES)]}}


class Run:
    def __init__(self, deployment):
        deployment.settings["takeover_seconds"] = 3
        self.deployment, self.random = deployment, random.Random(SEED)
        self.replicas = [deployment.add(workers=0) for _ in range(2)]
        self.workers = [deployment.add("worker") for _ in range(2)]
        self.faults = [self.kill_replica, self.kill_worker, self.kill_child]
        self.faults += [self.crash_postgres] if deployment.postgres else []
        start_together(*self.replicas, *self.workers)

    def submit(self, number):
        """As a careful caller does: the same key, to one replica after another, until one accepts."""
        replicas, key = itertools.cycle(self.replicas[:: 1 if number % 2 else -1]), {"Idempotency-Key": str(number)}

        def accepted():
            with suppress(httpx.TransportError):
                reply = next(replicas).api.post("/jobs", json=request(number), headers=key)
                return reply.status_code != 503 and ok(reply, 202)["id"]
            return None

        return wait_until(accepted, 180)

    def busy_worker(self):
        """One that is in the middle of a job, if any can be caught at it."""
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            for worker_id in self.deployment.sql("SELECT worker_id FROM jobs WHERE status = 'running'"):
                for worker in self.workers:
                    if worker.is_ready() and worker_id in worker.log().rpartition('"worker_id"')[2].partition("\n")[0]:
                        return worker
        return self.random.choice(self.workers)

    def restart(self, service):
        service.kill()
        service.start(wait=False)

    def kill_replica(self):
        self.restart(self.random.choice(self.replicas))

    def kill_worker(self):
        self.restart(self.busy_worker())

    def kill_child(self):
        for child in children(self.busy_worker()):
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def crash_postgres(self):
        self.busy_worker()
        self.deployment.postgres.stop()
        self.deployment.postgres.start()

    def disturbed(self, pool):
        """The jobs' ids and the faults' counts. Each round of faults has every kind, in a random order."""
        rounds = (self.random.sample(self.faults, len(self.faults)) for _ in itertools.count())
        faults, sent, counts = itertools.chain.from_iterable(rounds), [], Counter()
        for first in range(0, JOBS, JOBS_PER_FAULT):
            for group in (self.replicas, self.workers):  # The others may still be starting.
                wait_until(lambda group=group: any(service.is_ready() for service in group), 180)
            # Jobs are so short that chance rarely strikes one, so in every other round they are held for the blow.
            is_aimed = counts.total() // len(self.faults) % 2 == 0
            with suspended([child for worker in self.workers if is_aimed for child in children(worker)]):
                sent += [pool.submit(self.submit, number) for number in range(JOBS)[first : first + JOBS_PER_FAULT]]
                time.sleep(self.random.uniform(0, 0.15))
                (fault := next(faults))()
            counts[fault.__name__] += 1
            sent[first].result()
        return [job.result() for job in sent], counts


def test_no_job_is_lost_or_done_twice(deployment):
    run = Run(deployment)
    api = run.replicas[0].api
    undisturbed = [api.read(f"/models/{api.train(**request(kind))['id']}/path") for kind in range(KINDS)]
    with ThreadPoolExecutor(JOBS_PER_FAULT * 2) as pool:
        ids, faults = run.disturbed(pool)
    wait_until(run.replicas[0].is_ready, 180)
    jobs = [api.read(f"/jobs/{job_id}", wait=140) for job_id in ids]
    attempts = sorted(Counter(job["attempts"] for job in jobs).items())
    print(f"\n{dict(faults)} {dict(Counter(job['status'] for job in jobs))} jobs by attempts: {dict(attempts)}")

    assert len(set(ids)) == JOBS
    assert max(job["attempts"] for job in jobs) > 1
    for table in ("jobs", "datasets"):
        assert deployment.sql(f"SELECT count(*) FROM {table}") == [JOBS + KINDS]
    for number, job in enumerate(jobs):
        assert job["status"] == "succeeded", job
        assert api.read(f"/models/{job['model_id']}/path") == undisturbed[number % KINDS]
    published = deployment.sql("SELECT model_id FROM jobs WHERE status = 'succeeded'")
    assert sorted(deployment.sql("SELECT id FROM models")) == sorted(published)

    # Once the engine holds nothing more, no late attempt can change an ending.
    live = "SELECT workflow_uuid FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING')"
    wait_until(lambda: not deployment.sql(live), 90)
    assert [api.read(f"/jobs/{job_id}") for job_id in ids] == jobs
    assert deployment.sql("SELECT count(*) FROM models") == [len(published)]
