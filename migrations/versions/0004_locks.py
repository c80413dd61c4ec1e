"""A private table to lock in place of advisory locks, and each worker's notes on the GPUs that it cannot use."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "locks",
        sa.Column("key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("key", name="locks_pkey"),
        schema="store",
    )
    op.add_column(
        "workers", sa.Column("notes", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False), schema="store"
    )
