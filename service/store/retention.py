"""Remove the jobs, models and datasets that are old, and that nothing needs any longer."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from service.logs import log
from service.store import records, tags
from service.store.database import take_turn
from service.store.files import dataset_file, model_files
from service.store.sql import aliases, datasets, jobs, models
from service.store.sql import tags as tag_rows
from service.store.store import Store
from service.store.tags import Condition

_AT_ONCE = 200  # New jobs wait for each batch.


def remove_expired(store: Store, days: float) -> None:
    cutoff = records.stamp(datetime.now(UTC) - timedelta(days=days))
    previous = aliases.c.previous_model_id
    served = sa.union(sa.select(aliases.c.model_id), sa.select(previous).where(previous.is_not(None)))
    job_is_unneeded = sa.and_(
        jobs.c.finished_at < cutoff,
        jobs.c.webhook_status.is_distinct_from("pending"),
        jobs.c.model_id.is_(None) | jobs.c.model_id.not_in(served),
    )
    while _remove(store, jobs, job_is_unneeded):
        pass
    while removed := _remove(store, models, (models.c.created_at < cutoff) & models.c.id.not_in(served)):
        store.files.discard(*(name for model_id in removed for name in model_files(model_id)))
    # Last, since each job and model that stays keeps its datasets.
    in_use = sa.select(tag_rows.c.text).where(tag_rows.c.kind == "dataset")
    while removed := _remove(store, datasets, (datasets.c.created_at < cutoff) & datasets.c.id.not_in(in_use)):
        store.files.discard(*map(dataset_file, removed))


def _remove(store: Store, table: sa.Table, is_unneeded: Condition) -> list[str]:
    """One batch. Returns its ids."""
    batch = sa.select(table.c.id).where(is_unneeded).limit(_AT_ONCE).correlate(None)
    with store.transaction() as connection:
        take_turn(connection, "admission")  # A job is accepted either before its dataset is judged, or not at all.
        removed = list(connection.scalars(table.delete().where(table.c.id.in_(batch)).returning(table.c.id)))
        tags.remove(connection, removed)
    if removed:
        log.info(f"removed expired {table.name}", ids=removed)
    return removed
