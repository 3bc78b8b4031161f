"""The database's tables. A change here needs a migration in migrations/versions."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _listed(name: str, *columns: sa.Column | sa.Index) -> sa.Table:
    """A table of resources that are paged through, newest first."""
    return sa.Table(
        name,
        metadata,
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", sa.Text, nullable=False),
        *columns,
    )


datasets = _listed(
    "datasets",
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text),
    sa.Column("profile", sa.Text, nullable=False),
)

jobs = _listed(
    "jobs",
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("dataset_id", sa.Text, nullable=False),
    sa.Column("model_id", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("started_at", sa.Text),
    sa.Column("finished_at", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("attempt_id", sa.Text),  # The attempt that may publish; its model would have this id.
    sa.Column("worker_id", sa.Text),  # The worker that holds it, as named in the logs.
    sa.Column("workflow_id", sa.Text, nullable=False),
    sa.Column("webhook_status", sa.Text),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("promotion", sa.JSON),
    sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),  # Its processes that died on this worker.
    sa.Column("lost_workers", sa.Integer, nullable=False, server_default="0"),  # Workers that died holding it.
    sa.Index("jobs_by_status", "status", "seq"),
)

models = _listed(
    "models",
    sa.Column("model_checksum", sa.Text, nullable=False),
    sa.Column("details_checksum", sa.Text, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
    sa.Column("request", sa.Text, nullable=False, server_default="{}"),  # Its job's, which may be deleted.
)

aliases = _listed(
    "aliases",
    sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="RESTRICT"), nullable=False),
    sa.Column("previous_model_id", sa.Text),
    sa.Column("updated_at", sa.Text, nullable=False),
)

alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("alias", sa.Text, nullable=False),
    sa.Column("moved_at", sa.Text, nullable=False),
    sa.Column("model_id", sa.Text),
    sa.Column("previous_model_id", sa.Text),
    sa.Column("cause", sa.Text),
    sa.Column("job_id", sa.Text),
    sa.Index("moves_by_alias", "alias", "seq"),
)

tags = sa.Table(
    "tags",
    metadata,
    sa.Column("owner_id", sa.Text, nullable=False),  # A job's or a model's.
    sa.Column("kind", sa.Text, nullable=False),  # target, name, label or dataset.
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("folded", sa.Text, nullable=False),  # Without letter case, which SQLite knows only in ASCII.
    sa.Index("tags_by_owner", "owner_id"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
