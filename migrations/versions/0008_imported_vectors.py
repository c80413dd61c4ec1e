"""An imported feature may be a vector."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("imported_values", sa.Column("vector", postgresql.ARRAY(sa.REAL())), schema="store")
    execute = op.get_bind().exec_driver_sql
    # The view's branch for imported values has a null in the vector's place.
    before, after = execute("select pg_get_viewdef('lab.features')").scalar_one().split("NULL::real[]")
    execute(f"create or replace view lab.features as {before}v.vector{after}")
    execute("comment on column lab.jobs.kind is 'What kind of work it is, such as import, features, fit or predict'")
