"""The schema, the storage's owner and the sweep, without a server."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.errors import Conflict, Unavailable
from service.jobs.comparison import Comparison
from service.jobs.job import Job, JobRequest
from service.jobs.publishing import AliasMoved, publish
from service.settings import Settings
from service.store import sql
from service.store.database import Database
from service.store.models import ModelFiles
from service.store.store import Store
from tests.operations.stored_data import migrate_to

A_WEEK = 7 * 86_400


@pytest.fixture
def open_store(deployment):
    def opened(**settings):
        store = Store(Settings(**{"data_dir": deployment.folder / "data"} | deployment.settings | settings))
        deployment.callback(store.database.close)
        store.database.migrate(then=lambda: None)
        store.claim_storage()
        return store

    return opened


def sweep_next_week(store):
    then = time.time() + A_WEEK
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: then)
        store.sweep_orphans()


def insert(store, table, **values):
    filler = {column.name: "0" for column in table.c if not column.nullable and column.name != "seq"}
    with store.transaction() as connection:
        connection.execute(table.insert().values(filler | values))


def test_migrations_build_the_declared_schema(open_store):
    with open_store().transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), sql.metadata) == []


def test_jobs_of_the_first_schema_outlive_the_migrations(deployment, open_store):
    (deployment.folder / "data").mkdir()
    migrate_to(deployment, "0001")
    deployment.sql(
        "INSERT INTO jobs (id, created_at, status, stage, progress, dataset_id, attempts, workflow_id, request) "
        "VALUES ('job_old', '2027', 'queued', 'queued', 0, 'ds_old', 0, 'job_old', :request)",
        request='{"target": "y", "name": "live"}',
    )
    row = open_store().fetch(sql.jobs, "job_old")
    assert (Job.of(row).promotion, JobRequest.of(row).promote, row.crashes, row.lost_workers) == (None, "safe", 0, 0)


def test_of_two_models_published_at_once_the_second_is_judged_against_the_first(open_store):
    store = open_store()
    job = SimpleNamespace(id="job_1", dataset_id="ds_1", request='{"target": "y", "name": "live"}')
    good, leaking = {"target": "y", "warnings": []}, {"target": "y", "warnings": [{"code": "possible_leak"}]}

    def publish_useless():
        with store.transaction() as connection:
            return publish(connection, job, ModelFiles("mdl_bad", "", ""), leaking)

    with ThreadPoolExecutor() as pool:
        with store.transaction() as connection:
            assert publish(connection, job, ModelFiles("mdl_good", "", ""), good).moved
            rival = pool.submit(publish_useless)
            assert not wait([rival], 0.3).done
        assert not rival.result().moved
    assert store.fetch(sql.aliases, "live").model_id == "mdl_good"


def test_a_model_is_not_judged_by_its_score_against_one_that_has_since_been_replaced(open_store):
    store = open_store()
    request = '{"target": "y", "name": "live", "promote": "if_better", "test": 0.2}'
    job, summary = SimpleNamespace(id="job_1", dataset_id="ds_1", request=request), {"target": "y", "warnings": []}
    with store.transaction() as connection:
        publish(connection, job, ModelFiles("mdl_present", "", ""), summary)
    for comparison in (None, Comparison("mdl_earlier", is_gain=True)):
        with pytest.raises(AliasMoved), store.transaction() as connection:
            publish(connection, job, ModelFiles("mdl_new", "", ""), summary, comparison)
    assert store.fetch(sql.aliases, "live").model_id == "mdl_present"


def test_a_newer_database_is_refused(deployment, open_store):
    open_store()
    deployment.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer version"):
        open_store()


def test_the_sweep_takes_only_old_files_of_ours_that_nothing_refers_to(deployment, open_store):
    store = open_store(cleanup_seconds=0.001)
    insert(store, sql.datasets, id="ds_kept")
    insert(store, sql.models, id="mdl_kept")
    insert(store, sql.jobs, status="running", attempt_id="mdl_unpublished", attempts=1, progress=0)
    kept = ["datasets/ds_kept.parquet", "datasets/notes.txt", "models/mdl_kept.details.joblib"]
    kept += ["models/mdl_kept.joblib", "models/mdl_unpublished.joblib"]
    orphans = ["datasets/ds_lost.parquet", "datasets/ds_cut.parquet.x.partial", "models/mdl_lost.joblib"]
    for name in kept + orphans:
        store.files.write(name, b"content")
    store.sweep_orphans()
    assert all(map(store.files.exists, kept + orphans))
    sweep_next_week(store)
    assert list(filter(store.files.exists, kept + orphans)) == kept


@pytest.mark.parametrize("is_marked", [True, False])
def test_another_databases_storage_is_refused(deployment, open_store, is_marked):
    open_store().files.write("datasets/ds_theirs.parquet", b"content")
    if not is_marked:
        deployment.files.rm_file(f"{deployment.root}/owner")
    storage_url = deployment.settings.get("storage_url", deployment.root)
    for _ in range(2):
        with pytest.raises(Conflict, match="do not belong together"):
            open_store(data_dir=deployment.folder / "new", database_url=None, storage_url=storage_url)
    assert deployment.stored("datasets") == {"ds_theirs.parquet"}


def test_nothing_is_swept_once_the_storage_has_another_owner(deployment, open_store):
    store = open_store()
    store.files.write("datasets/ds_theirs.parquet", b"content")
    store.files.write("owner", b"another")
    with pytest.raises(Conflict):
        sweep_next_week(store)
    assert deployment.stored("datasets") == {"ds_theirs.parquet"}


def test_an_unmounted_folder_takes_no_file_and_reports_no_damage(deployment, open_store):
    store = open_store()
    deployment.files.rm_file(f"{deployment.root}/owner")
    with pytest.raises(Unavailable):
        store.files.write("datasets/ds_new.parquet", b"content")
    with pytest.raises(Unavailable):
        store.files.load("models/mdl_intact.joblib", "checksum")
    assert deployment.stored("datasets") == set()


def test_options_in_a_postgres_url_are_kept(postgres, tmp_path):
    url = f"{postgres.new_database()}?options=-cwork_mem%3D7MB"
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    with database.transaction() as connection:
        names = ("work_mem", "idle_in_transaction_session_timeout")
        assert [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names] == ["7MB", "20s"]
    database.close()


def test_a_process_that_was_not_given_the_storage_refuses_to_start(deployment, open_store):
    open_store()
    elsewhere = deployment.folder / "elsewhere"
    with pytest.raises(Conflict, match="SHRINKAGE_STORAGE_URL") as refused:
        open_store(storage_url=str(elsewhere))
    elsewhere.mkdir()
    (elsewhere / "owner").write_text(str(refused.value).split()[-1].rstrip(".") + "\n")
    store = open_store(storage_url=str(elsewhere))
    store.files.write("models/mdl_lost.joblib", b"content")
    sweep_next_week(store)
    assert not store.files.exists("models/mdl_lost.joblib")
