"""An experiment keeps its spec as it was written, beside the pinned one."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("experiments", sa.Column("written_spec", sa.Text()), schema="store")
