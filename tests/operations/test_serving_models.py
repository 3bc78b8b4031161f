"""Loading a model into the cache."""

from concurrent.futures import ThreadPoolExecutor

import psutil

from service.settings import Settings
from service.store.cache import ModelCache
from service.store.store import Store
from tests.harness import ok
from tests.operations.clients import train


def test_a_model_deleted_while_it_loads_gives_way_to_the_one_that_replaced_it(service, monkeypatch):
    api = service.api
    old, new = train(api, name="moving"), train(api)
    store = Store(Settings(data_dir=service.data_dir))
    read = store.files.read

    def replace_then_read(name):
        monkeypatch.undo()
        ok(api.put("/aliases/moving", json={"model_id": new["id"]}))
        assert api.delete(f"/models/{old['id']}?force=true").status_code == 204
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
