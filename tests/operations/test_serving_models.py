"""Replicas on PostgreSQL and S3 that load, cache and lose models."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from service.settings import Settings
from service.store.cache import ModelCache
from service.store.store import Store
from tests.harness import ok, refusal, wait_until
from tests.operations.backends import Deployment, start_together
from tests.operations.clients import LARGE_CSV, ROW, SMALL_CSV, TABLE, connect, head, timed, train
from tests.operations.jobs import suspended


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, postgres, s3):
    with Deployment(tmp_path_factory.mktemp("replicas"), postgres, s3) as deployment:
        yield start_together(deployment.add(), deployment.add(workers=0, client_timeout_seconds=1))


def assert_predicts_at_any_size(api, model):
    for query in ({}, {"interval": 0.5}):
        replies = [api.predict(model, table, **query) for table in ([ROW], SMALL_CSV, [ROW] * 5_000, LARGE_CSV)]
        assert len({reply["predictions"][-1] for reply in replies}) == 1


def assert_unavailable_in_time(waiting):
    for future in waiting:
        reply, seconds = future.result()
        assert refusal(reply, 503)
        assert seconds < 15  # The promise is 10 s, and a busy test machine gets some slack.


def test_a_frozen_storage_delays_only_what_needs_it(replicas, s3):
    trainer, api = replicas[0].api, replicas[1].api
    cached, cold = train(trainer), train(trainer)
    api.predict(cached, [ROW])
    needy = [
        lambda: api.send_table(f"/models/{cold['id']}/predict", [ROW]),
        lambda: api.send_table("/datasets", TABLE),
        lambda: api.get(f"/datasets/{cold['dataset_id']}/rows"),
        lambda: api.submit(dataset_id=cold["dataset_id"], target="y"),
    ]
    with ThreadPoolExecutor(60) as pool, suspended(s3.processes()):
        waiting = [pool.submit(timed, request) for request in needy * 15]
        ok(api.get("/jobs"))
        api.predict(cached, SMALL_CSV)
        assert not any(future.done() for future in waiting[::4])
        assert_predicts_at_any_size(api, cached)
        assert_unavailable_in_time(waiting)
    wait_until(lambda: needy[0]().status_code == 200)


def test_a_frozen_database_delays_only_what_needs_it(replicas, postgres):
    api = replicas[1].api
    model = train(replicas[0].api, name="cached") | {"id": "cached"}
    api.predict(model, [ROW])
    with ThreadPoolExecutor(60) as pool, suspended(postgres.processes()):
        waiting = [pool.submit(timed, lambda: api.get("/jobs")) for _ in range(60)]
        ok(api.get("/health/live"))
        assert_predicts_at_any_size(api, model)
        assert_unavailable_in_time(waiting)
    wait_until(lambda: all(replica.api.get("/jobs").is_success and replica.is_ready() for replica in replicas))


def test_a_model_that_another_replica_replaces_and_deletes_is_never_called_damaged(replicas):
    first, second = (replica.api for replica in replicas)
    old, new = train(first, name="live"), train(first)
    second.predict({"id": "live"}, [ROW])
    ok(first.put("/aliases/live", json={"model_id": new["id"]}))
    assert first.delete(f"/models/{old['id']}").status_code == 204
    assert second.predict({"id": "live"}, LARGE_CSV, interval=0.5)["model_id"] in (old["id"], new["id"])

    def is_gone():
        status = second.send_table(f"/models/{old['id']}/predict", LARGE_CSV).status_code
        assert status in (200, 404)
        return status == 404

    wait_until(is_gone)
    wait_until(lambda: not list(replicas[1].data_dir.rglob(f"{old['id']}*")))


def test_a_model_deleted_while_it_loads_gives_way_to_the_one_that_replaced_it(service, monkeypatch):
    api = service.api
    old, new = train(api, name="moving"), train(api)
    store = Store(Settings(data_dir=service.data_dir))
    read = store.files.read

    def replace_then_read(name):
        monkeypatch.undo()
        ok(api.put("/aliases/moving", json={"model_id": new["id"]}))
        assert api.delete(f"/models/{old['id']}").status_code == 204
        return read(name)

    monkeypatch.setattr(store.files, "read", replace_then_read)
    assert ModelCache(store).get("moving").id == new["id"]
    store.database.engine.dispose()


def test_requests_for_a_cold_model_of_many_levels_share_one_load_and_spare_the_event_loop(service):
    levels = 150_000
    table = "town,y\n" + "".join(f"the town of {row % levels},{row % 7}\n" for row in range(levels + 50_000))
    options = {"encoders": {"town": "count"}, "features": ["town"], "cv": {"folds": 2}, "penalty": {"type": "ridge"}}
    model = service.api.train(table.encode(), target="y", **options)
    process = psutil.Process(service.process.pid)
    before = process.io_counters().read_chars
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(service.api.predict, [model] * 8, [[{"town": "the town of 5"}]] * 8))
    assert all(reply == replies[0] and not reply["warnings"] for reply in replies)
    stored = sum(path.stat().st_size for path in (service.data_dir / "models").glob(f"{model['id']}.*"))
    assert stored <= process.io_counters().read_chars - before < 2 * stored

    def event_loop_seconds():
        return next(thread.user_time for thread in process.threads() if thread.id == process.pid)

    lambdas, spent = service.api.read(f"/models/{model['id']}/path")["lambdas"], event_loop_seconds()
    for value in lambdas[:30]:
        service.api.predict(model, [{"town": "the town of 5"}], lambda_=value)
    assert event_loop_seconds() - spent < 0.3


def test_a_client_that_waits_for_a_job_is_not_cut_off_until_it_leaves(replicas):
    trainer, server = replicas
    with suspended([psutil.Process(trainer.process.pid)]):
        job = ok(server.api.submit(TABLE, wait=2.5, target="y", cv={"folds": 2}), 202)
        connect(server, head("GET", f"/jobs/{job['id']}?wait=3600")).close()
        wait_until(lambda: 'route="/jobs/{job_id}",status="422"' in server.api.get("/metrics").text)
