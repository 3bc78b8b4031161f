"""Stored datasets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from service.store import records, sql
from service.store.database import NotWritten
from service.store.files import dataset_file
from service.store.records import Idempotency
from service.store.store import Store
from service.tables.dataset import Dataset


@contextmanager
def adding(
    store: Store, staged: Dataset, idempotency: Idempotency | None = None
) -> Iterator[tuple[sa.Connection, sa.Row]]:
    """Store the file, then insert its row in a transaction that the caller may add to."""
    dataset_id = records.new_id(records.DATASET_PREFIX)
    store.files.write(dataset_file(dataset_id), Path(staged.path))
    values = {"id": dataset_id, "created_at": records.now(), "profile": staged.profile.model_dump_json()}
    insert = sql.datasets.insert().values(values | (idempotency._asdict() if idempotency else {}))
    is_committing = False
    try:
        with store.transaction() as connection:
            yield connection, connection.execute(insert.returning(sql.datasets)).one()
            is_committing = True
    except Exception as error:
        # A commit whose answer was lost may have gone through, so that file is left to the sweep.
        if not is_committing or isinstance(error, NotWritten):
            store.files.discard(dataset_file(dataset_id))
        raise


def add(store: Store, staged: Dataset, idempotency: Idempotency | None) -> sa.Row:
    def create() -> sa.Row:
        with adding(store, staged, idempotency) as (_, row):
            return row

    return store.once(sql.datasets, idempotency, create)


def delete(store: Store, dataset_id: str) -> None:
    with store.transaction() as connection:
        records.remove(connection, sql.datasets, dataset_id)
    store.files.discard(dataset_file(dataset_id))
