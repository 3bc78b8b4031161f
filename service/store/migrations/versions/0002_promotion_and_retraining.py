"""Jobs record promotions and setbacks, models their requests, aliases their moves; jobs and models get tags."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_AT_ONCE = 200


def upgrade() -> None:
    op.add_column("jobs", sa.Column("promotion", sa.JSON))
    for count in ("crashes", "lost_workers"):
        op.add_column("jobs", sa.Column(count, sa.Integer, nullable=False, server_default="0"))
    op.add_column("models", sa.Column("request", sa.Text, nullable=False, server_default="{}"))
    _add_alias_moves()
    tags = op.create_table(
        "tags", *(sa.Column(name, sa.Text, nullable=False) for name in ("owner_id", "kind", "text", "folded"))
    )
    for rows in _batches("SELECT seq, id, dataset_id, request FROM jobs WHERE seq > :after ORDER BY seq"):
        op.bulk_insert(tags, [tag for job in rows for tag in _tags(job.id, job.dataset_id, json.loads(job.request))])
    for rows in _batches("SELECT seq, id, document FROM models WHERE seq > :after ORDER BY seq"):
        models = [json.loads(row.document) for row in rows]
        op.bulk_insert(tags, [tag for own in models for tag in _tags(own["id"], own["dataset_id"], own["config"])])
        update = sa.text("UPDATE models SET document = :document, request = :request WHERE id = :id")
        op.get_bind().execute(update, list(map(_completed, models)))
    op.create_index("tags_by_owner", "tags", ["owner_id"])


def _add_alias_moves() -> None:
    op.create_table(
        "alias_moves",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("alias", "moved_at")),
        *(sa.Column(name, sa.Text) for name in ("model_id", "previous_model_id", "cause", "job_id")),
    )
    op.create_index("moves_by_alias", "alias_moves", ["alias", "seq"])
    op.execute(
        "INSERT INTO alias_moves (alias, moved_at, model_id, previous_model_id) "
        "SELECT id, updated_at, model_id, previous_model_id FROM aliases ORDER BY updated_at"
    )


def _batches(query: str) -> Iterator[list[sa.Row]]:
    after = 0
    while rows := list(op.get_bind().execute(sa.text(f"{query} LIMIT {_AT_ONCE}"), {"after": after})):
        yield rows
        after = rows[-1].seq


def _tags(owner_id: str, dataset_id: str, request: dict[str, Any]) -> list[dict[str, str]]:
    texts = {"target": request["target"].replace("\0", "\ufffd"), "name": request.get("name"), "dataset": dataset_id}
    return [
        {"owner_id": owner_id, "kind": kind, "text": text, "folded": text.casefold()}
        for kind, text in texts.items()
        if text
    ]


def _completed(model: dict[str, Any]) -> dict[str, str]:
    """Its request is its job's, or if that is gone, its `config`. Every model so far is gaussian."""
    sent = op.get_bind().scalar(sa.text("SELECT request FROM jobs WHERE id = :id"), {"id": model["job_id"]})
    request = (json.loads(sent) if sent else model["config"]) | {"family": "gaussian"}
    if request["cv"] and request["cv"]["metric"] == "mse":  # The default was written out, and suits no other family.
        request["cv"] = request["cv"] | {"metric": None}
    added = {"family": "gaussian", "name": request["name"], "labels": {}, "dataset_ids": [model["dataset_id"]]}
    document = json.dumps(model | added, ensure_ascii=False, separators=(",", ":"))
    return {"id": model["id"], "document": document, "request": json.dumps(request)}
