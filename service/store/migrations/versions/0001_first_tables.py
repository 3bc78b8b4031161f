"""Datasets, jobs, models, aliases, workers and secrets."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(*names: str) -> list[sa.Column]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _optional(*names: str) -> list[sa.Column]:
    return [sa.Column(name, sa.Text) for name in names]


def _listed(name: str, *columns: sa.Column) -> None:
    op.create_table(
        name,
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *_required("created_at"),
        *columns,
    )


def _idempotency() -> list[sa.Column]:
    return [sa.Column("idempotency_key", sa.Text, unique=True), *_optional("fingerprint")]


def upgrade() -> None:
    _listed("datasets", *_idempotency(), *_required("profile"))
    _listed(
        "jobs",
        *_idempotency(),
        *_required("status", "stage", "dataset_id", "workflow_id"),
        sa.Column("progress", sa.Float, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        *_optional("model_id", "error", "started_at", "finished_at", "attempt_id", "worker_id", "webhook_status"),
        *_required("request"),
    )
    op.create_index("jobs_by_status", "jobs", ["status", "seq"])
    _listed("models", *_required("model_checksum", "details_checksum", "document"))
    _listed(
        "aliases",
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="RESTRICT"), nullable=False),
        *_optional("previous_model_id"),
        *_required("updated_at"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("beats", sa.BigInteger, nullable=False),
    )
    op.create_table("secrets", sa.Column("name", sa.Text, primary_key=True), *_required("value"))
