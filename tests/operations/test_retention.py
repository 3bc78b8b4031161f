"""SHRINKAGE_RETAIN_DAYS removes what is old, unless something needs it."""

from service.settings import Settings
from tests.harness import wait_until
from tests.operations.jobs import ROW, TABLE


def test_it_is_off_by_default():
    assert Settings().retain_days is None


def test_only_what_nothing_needs_is_removed(deployment):
    api = deployment.add(retain_days=30, cleanup_seconds=0.3).start().api
    expired, previous, live, recent = (api.train(TABLE, target="y", name=name) for name in ["live"] * 3 + [None])
    awaited, notifying = (api.train(TABLE, target="y") for _ in range(2))
    unused = api.upload(TABLE)["id"]
    # One job is made to look as if a worker still had it, and another as if its webhook were still due.
    deployment.sql("UPDATE jobs SET finished_at = NULL WHERE id = :id", id=awaited["job_id"])
    deployment.sql("UPDATE jobs SET webhook_status = 'pending' WHERE id = :id", id=notifying["job_id"])
    for table, column in (("jobs", "finished_at"), ("models", "created_at"), ("datasets", "created_at")):
        aged = f"UPDATE {table} SET {column} = '2001' WHERE {column} IS NOT NULL AND id NOT IN (:model, :job)"
        deployment.sql(aged, model=recent["id"], job=recent["job_id"])

    def left(kind):
        return {item["id"] for item in api.read(f"/{kind}")["items"]}

    wait_until(
        lambda: {f"{unused}.parquet", f"{expired['dataset_id']}.parquet"}.isdisjoint(deployment.stored("datasets"))
    )
    with_models = [previous, live, recent]
    with_jobs = [*with_models, awaited, notifying]
    assert left("models") == {name.split(".")[0] for name in deployment.stored("models")}
    assert left("models") == {model["id"] for model in with_models}
    assert left("jobs") == {model["job_id"] for model in with_jobs}
    assert left("datasets") == {model["dataset_id"] for model in with_jobs}
    assert set(deployment.sql("SELECT owner_id FROM tags")) == left("models") | left("jobs")
    assert api.post("/aliases/live/rollback").is_success
    assert api.predict({"id": "live"}, ROW)["model_id"] == previous["id"]
