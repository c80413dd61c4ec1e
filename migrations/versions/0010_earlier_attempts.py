"""A job that resumes from a checkpoint keeps the time of its earlier attempts."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("earlier_seconds", sa.Double(), nullable=False, server_default="0"), schema="store")
