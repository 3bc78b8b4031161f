"""Stored datasets."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from service.errors import QueueFull
from service.store import records, schema
from service.store.files import dataset_file
from service.store.records import Idempotency
from service.store.store import Store
from service.tables.dataset import Dataset
from service.tables.profile import Profile


@contextmanager
def adding(
    store: Store, staged: Dataset, idempotency: Idempotency | None = None
) -> Iterator[tuple[sa.Connection, sa.Row]]:
    """Store the file, then insert its row in a transaction that the caller may add to."""
    dataset_id = records.new_id(records.DATASET_PREFIX)
    store.files.put(Path(staged.path), dataset_file(dataset_id))
    values = {"id": dataset_id, "created_at": records.now(), "profile": staged.profile.model_dump_json()}
    insert = schema.datasets.insert().values(values | (idempotency._asdict() if idempotency else {}))
    try:
        with store.transaction() as connection:
            yield connection, connection.execute(insert.returning(schema.datasets)).one()
    except (sa.exc.IntegrityError, QueueFull):
        # After any other failure the commit may have gone through, so the file is left to the sweep.
        store.files.discard(dataset_file(dataset_id))
        raise


def add(store: Store, staged: Dataset, idempotency: Idempotency | None) -> sa.Row:
    def create() -> sa.Row:
        with adding(store, staged, idempotency) as (_, row):
            return row

    return store.once(schema.datasets, idempotency, create)


def opened(store: Store, dataset_id: str) -> AbstractContextManager[Dataset]:
    profile = Profile.model_validate_json(store.fetch(schema.datasets, dataset_id).profile)
    return store.files.dataset(dataset_id, profile)


def delete(store: Store, dataset_id: str) -> None:
    with store.transaction() as connection:
        records.remove(connection, schema.datasets, dataset_id)
    store.files.discard(dataset_file(dataset_id))
