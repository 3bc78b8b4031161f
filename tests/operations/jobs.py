"""Jobs of known length, and ways to watch and hinder them."""

from contextlib import contextmanager, suppress

import numpy as np
import psutil

from service.jobs.tasks import PROCESS_NAME
from tests.harness import ok, wait_until

TABLE = {"x": list(range(1, 11)), "y": [2, 4, 5, 9, 10, 11, 15, 16, 17, 21]}
ROW = [{"x": 4}]
MANY_ROWS = b"x\n" + b"4.000\n" * 100_000  # Enough for a helper process.


def queue(api, **config):
    """A job that takes milliseconds."""
    return ok(api.submit(None if "dataset_id" in config else TABLE, target="y", **config), 202)


def queue_long(api, **config):
    """A job that would keep the processor busy for minutes."""
    values = np.random.default_rng(0).normal(size=(200, 300)).round(2)
    table = {f"x{number}": column.tolist() for number, column in enumerate(values)}
    penalty = {"l1_ratios": np.linspace(0.05, 1, 20).tolist()}
    return ok(api.submit(table, target="x0", penalty=penalty, cv={"folds": 100}, **config), 202)


def reaches(api, job, **fields):
    """The job, once it has these values."""

    def look():
        current = api.read(f"/jobs/{job['id']}")
        is_there = fields.items() <= current.items()
        assert is_there or "webhook_status" in fields or not current["finished_at"], current
        return is_there and current

    return wait_until(look, 60)


def ended(api, job):
    return api.read(f"/jobs/{job['id']}", wait=90)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def children(service):
    """Its training processes: the children of its fork server, apart from the helpers of requests."""
    found = []
    for server in psutil.Process(service.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            for child in filter(is_alive, server.children()):
                with suppress(psutil.NoSuchProcess):
                    if service.command == "worker" or child.name() == PROCESS_NAME:
                        found.append(child)
    return found


@contextmanager
def suspended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        yield processes
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def held(service):
    """Meanwhile its children are frozen, so that even the shortest job stays running."""
    return suspended(wait_until(lambda: children(service)))
