"""A job records what became of its alias, and counts its crashes apart from its lost workers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("promotion", sa.JSON))
    for count in ("crashes", "lost_workers"):
        op.add_column("jobs", sa.Column(count, sa.Integer, nullable=False, server_default="0"))
