"""What all listed tables share: ids, times and idempotency keys."""

import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from service.errors import NotFound, quoted
from service.store import sql

DATASET_PREFIX, JOB_PREFIX, MODEL_PREFIX = "ds", "job", "mdl"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_KINDS = {sql.datasets: "dataset", sql.jobs: "job", sql.models: "model", sql.aliases: "alias"}
_TABLE_OF_PREFIX = {DATASET_PREFIX: sql.datasets, JOB_PREFIX: sql.jobs, MODEL_PREFIX: sql.models}


class Idempotency(NamedTuple):
    idempotency_key: str
    fingerprint: str


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime) -> str:
    """A time in UTC as it is stored. These sort as their times do."""
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def has_id(table: sa.Table, given: str) -> sa.ColumnElement[bool]:
    """PostgreSQL refuses some characters outright, and no id has them."""
    return table.c.id == given if NAME.fullmatch(given) else sa.false()


def missing(table: sa.Table, given: str) -> NotFound:
    kind = _KINDS[table]
    prefix = re.fullmatch(r"([a-z]+)_[0-9a-f]{24}", given)
    actual = _TABLE_OF_PREFIX.get(prefix[1], table) if prefix else table
    if actual is table:
        return NotFound(f"There is no {kind} {quoted(given)}. GET /{table.name} lists those that exist.")
    if table is sql.aliases:
        advice = "GET /aliases lists those that exist."
    elif actual is sql.datasets:
        advice = f"Send it as `dataset_id` to POST /jobs, then use the job's `{'id' if kind == 'job' else 'model_id'}`."
    else:
        advice = f"Use the `{kind}_id` that GET /{actual.name}/{given} shows."
    return NotFound(f"There is no {kind} {quoted(given)}: that is the id of a {_KINDS[actual]}. {advice}")


def fetch(connection: sa.Connection, table: sa.Table, given: str) -> sa.Row:
    row = connection.execute(table.select().where(has_id(table, given))).first()
    if row is None:
        raise missing(table, given)
    return row


def remove(connection: sa.Connection, table: sa.Table, given: str) -> None:
    if not connection.execute(table.delete().where(has_id(table, given))).rowcount:
        raise missing(table, given)


def ids_among(connection: sa.Connection, table: sa.Table, ids: Sequence[str]) -> set[str]:
    batches = (ids[start : start + 1000] for start in range(0, len(ids), 1000))
    return {
        found for batch in batches for found in connection.scalars(sa.select(table.c.id).where(table.c.id.in_(batch)))
    }
