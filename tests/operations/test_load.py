"""One caller cannot starve the others. Frozen helper processes stand in for heavy work that never ends."""

import gzip
import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import psutil
import pytest

from tests.harness import Service, ok, refusal, wait_until
from tests.operations.clients import (
    LARGE_CSV,
    ROW,
    SMALL_CSV,
    TABLE,
    connect,
    head,
    in_lane,
    reply_on,
    train,
)
from tests.operations.jobs import held, suspended

WAITING, TIMEOUT = 48, 2


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"heavy_requests": 1, "max_queued_requests": WAITING, "client_timeout_seconds": TIMEOUT}
    with Service(tmp_path_factory.mktemp("load") / "data", **settings) as service:
        train(service.api, name="small")
        yield service


@pytest.fixture(scope="module")
def wide(server):
    """A model with long replies, whose table is a large dataset."""
    values = np.random.default_rng(0).normal(size=(500, 2_100)).round(2)
    lines = [",".join(f"x{place}" for place in range(2_100)), *(",".join(map(str, row)) for row in values.tolist())]
    penalty = {"type": "ridge", "lambdas": [1]}
    return server.api.train("\n".join(lines).encode(), target="x0", penalty=penalty, cv=None)


@contextmanager
def heavy_lane_stuck(server, requests=1):
    """Gives the helper that is stuck, and the connections that wait for it."""
    known = {process.pid: process.cpu_times().user for process in server.descendants()}
    assert server.api.get("/models/small/plots/path.svg").status_code == 200
    helper = max(server.descendants(), key=lambda process: process.cpu_times().user - known.get(process.pid, 0))
    with suspended([helper]), ExitStack() as stack:
        report = head("GET", "/models/small/report")
        connections = [stack.enter_context(connect(server, report)) for _ in range(requests)]
        wait_until(lambda: in_lane(server, "heavy") == requests)
        yield helper, connections
    wait_until(lambda: in_lane(server, "heavy") == 0, 60)


def test_a_full_heavy_lane_refuses_more_delays_nothing_light_and_empties_when_clients_leave(server):
    api = server.api
    with heavy_lane_stuck(server, 1 + WAITING) as (helper, connections):
        for reply in (api.get("/models/small/report"), api.post("/models/small/predict", content=LARGE_CSV)):
            assert "busy" in refusal(reply, 429)
            assert int(reply.headers["retry-after"]) > 0
        for path in ("/health/ready", "/health/live", "/jobs", "/models/small", "/models/small/coefficients"):
            ok(api.get(path, timeout=10))
        model = train(api)
        assert api.predict(model, SMALL_CSV)["predictions"] == api.predict(model, [ROW])["predictions"]

        assert helper.nice() > psutil.Process(server.process.pid).nice()
        for connection in reversed(connections):
            connection.close()
        wait_until(lambda: in_lane(server, "heavy") == 0 and not helper.is_running())
    assert not [path for path in (server.data_dir / "scratch").glob("*/*") if path.is_dir()]


def test_every_kind_of_heavy_work_waits_its_turn_and_is_then_answered(server, wide):
    api, model, dataset = server.api, f"/models/{wide['id']}", wide["dataset_id"]
    long_config = {"files": {"file": SMALL_CSV}, "data": {"config": json.dumps({"exclude": [1] * 100_000})}}
    stored_job = {"dataset_id": dataset, "target": "x0", "exclude": ["nothing"]}
    requests = [
        (200, "GET", "/models/small/plots/cv.svg", {}),
        (200, "GET", f"{model}/coefficients", {}),
        (200, "GET", f"{model}/path", {}),
        (200, "GET", f"{model}/export", {}),
        (200, "GET", f"/datasets/{dataset}/rows", {}),
        (200, "POST", "/models/small/predict", {"content": LARGE_CSV}),
        (200, "POST", "/models/small/predict", {"content": gzip.compress(SMALL_CSV)}),
        (201, "POST", "/datasets", {"content": LARGE_CSV}),
        (422, "POST", "/jobs", long_config),
        (422, "POST", "/jobs", {"json": stored_job}),
    ]
    with ThreadPoolExecutor(len(requests)) as pool, heavy_lane_stuck(server) as (_, [blocker]):
        replies = [pool.submit(api.request, method, path, **body) for _, method, path, body in requests]
        wait_until(lambda: in_lane(server, "heavy") == 1 + len(requests))
        blocker.close()
        assert [reply.result().status_code for reply in replies] == [status for status, *_ in requests]


@pytest.mark.parametrize(
    "config",
    [{"exclude": [1] * 1_000_000}, {f"key{number}": 1 for number in range(15_000)}],
    ids=["a million integers", "unknown keys"],
)
def test_a_huge_faulty_config_costs_the_server_itself_next_to_nothing(server, config):
    process = psutil.Process(server.process.pid)
    body = json.dumps({"target": "y"} | config)
    seconds, memory = sum(process.cpu_times()[:2]), process.memory_info().rss
    detail = refusal(server.api.post("/jobs", files={"file": SMALL_CSV}, data={"config": body}))
    assert len(detail) < 1_000
    assert sum(process.cpu_times()[:2]) - seconds < 0.5
    assert process.memory_info().rss - memory < 50e6


def test_a_burst_of_small_uploads_waits_and_is_not_refused(server):
    with ThreadPoolExecutor(80) as pool:
        datasets = list(pool.map(server.api.upload, [TABLE] * 80))
    assert len({dataset["id"] for dataset in datasets}) == 80


def test_a_request_that_outgrows_its_memory_is_stopped_and_leaves_nothing(tmp_path):
    table = "\n".join(",".join(f"{name}{place}" for place in range(20_000)) for name in "abc")
    with Service(tmp_path / "data", workers=0, max_request_memory_bytes=1_000) as service:
        assert "SHRINKAGE_MAX_REQUEST_MEMORY_BYTES" in refusal(service.api.post("/datasets", content=table), 413)
        assert not list(service.data_dir.glob("scratch/*/*"))


def test_the_server_loads_no_library_for_plotting_or_fitting(server):
    assert server.api.get("/models/small/report").status_code == 200
    libraries = {mapping.path for mapping in psutil.Process(server.process.pid).memory_maps()}
    assert any("/pyarrow/" in path for path in libraries)
    assert not [path for path in libraries if any(f"/{name}/" in path for name in ("matplotlib", "numba", "sklearn"))]


def test_connections_that_stall_are_closed_and_told_why(server):
    predict = "/models/small/predict"
    ok(server.api.post(predict, json=[ROW]))
    unfinished = [
        b"GET /health/live HT",
        head("GET", "/health/live")[:-2],
        head("POST", "/datasets", 100) + b"x,y\n",
        head("POST", predict, 100, "application/json") + b"[",
        head("PUT", "/aliases/other", 100, "application/json"),
    ]
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(server, sent)) for sent in unfinished]
        silent = stack.enter_context(connect(server))
        refused = stack.enter_context(connect(server, head("POST", "/nowhere", 100)))
        assert reply_on(refused)[0] == 404
        refused.sendall(b"x")
        for connection in stalled:
            status, _, body = reply_on(connection)
            assert (status, json.loads(body)["status"]) == (408, 408)
        assert {connection.recv(1) for connection in (*stalled, silent, refused)} == {b""}
    wait_until(lambda: not list(server.data_dir.rglob("upload")))


def trickle(connection, pieces):
    for piece in pieces:
        time.sleep(TIMEOUT / 4)  # The slowness is what is tested.
        connection.sendall(piece)


def test_slow_clients_are_served_only_while_they_keep_moving(server):
    rows = 400_000
    request = head("POST", "/models/small/predict?explain=true", 9 + 6 * rows) + b"area,age\n" + b"90,21\n" * rows

    def slow_upload():
        with connect(server, head("POST", "/datasets", 4 * 8)) as connection:
            trickle(connection, [b"x,y\n", *[b"1,2\n"] * 7])
            assert reply_on(connection)[0] == 201

    def slow_headers():
        with connect(server, b"GET /health/live HTTP/1.1\r\n") as connection, pytest.raises(ConnectionError):
            trickle(connection, [b"X-Slow: yes\r\n"] * 60)

    def read_reply(pause):
        with connect(server, request) as connection:
            received = connection.recv(1)
            for _ in range(8):
                time.sleep(TIMEOUT / 4)
                received += connection.recv(2**17, socket.MSG_WAITALL)
            pause(connection)
            with suppress(ConnectionError):
                while not received.endswith(b"]}") and (more := connection.recv(2**22)):
                    received += more
            return received.endswith(b"]}")

    def until_dropped(connection):
        port = connection.getsockname()[1]
        held = psutil.Process(server.process.pid).net_connections
        wait_until(lambda: all(not each.raddr or each.raddr.port != port for each in held()))

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(slow_upload), pool.submit(slow_headers)]
        readers = [pool.submit(read_reply, pause) for pause in (lambda _: None, until_dropped)]
    assert [client.result() for client in clients] == [None, None]
    assert [reader.result() for reader in readers] == [True, False]


def test_a_client_that_waits_for_a_job_is_not_cut_off_until_it_leaves(server):
    with held(server):
        job = ok(server.api.submit(TABLE, wait=TIMEOUT + 1, target="y", cv={"folds": 2}), 202)
        connect(server, head("GET", f"/jobs/{job['id']}?wait=3600")).close()
        wait_until(lambda: 'route="/jobs/{job_id}",status="422"' in server.api.get("/metrics").text)


def test_endless_headers_are_refused(server):
    with connect(server, b"GET /health/live HTTP/1.1\r\nX-Long: " + b"x" * 2**20) as connection:
        assert reply_on(connection)[0] == 431


def test_silent_connections_cannot_use_up_the_open_files(server):
    process = psutil.Process(server.process.pid)
    limits = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (300, limits[1]))
    try:
        with ExitStack() as stack:
            for number in range(400):
                stack.enter_context(connect(server, head("POST", "/datasets", 100) + b"x,y\n"))
                if number % 20 == 0:
                    with connect(server, head("GET", "/health/ready")) as check:
                        assert reply_on(check)[0] == 200
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, limits)
