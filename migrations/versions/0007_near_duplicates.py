"""Each dataset's clusters of near-duplicates, and each experiment's test rows that have a near copy in training."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0007"
down_revision = "0006"

VIEW = """select n.example_id, d.name as dataset, s.name as split, e.row_number, e.text, e.label,
        n.cluster, n.size, n.conflicting, n.crossing
    from store.near_duplicates n join store.examples e on e.id = n.example_id
    join store.splits s on s.id = e.split_id join store.datasets d on d.id = n.dataset_id"""
COLUMNS = {
    "example_id": "The example's id in this lab",
    "dataset": "The dataset's name",
    "split": "The split's name",
    "row_number": "Its place among the file's data rows, from 1",
    "text": "The whole text, with LF line ends",
    "label": "1 humorous, 0 not, or null",
    "cluster": "The example_id of the cluster's first example",
    "size": "Number of examples in the cluster",
    "conflicting": "Whether the cluster has both labels",
    "crossing": "Whether the cluster is in several splits",
}


def upgrade() -> None:
    op.add_column("datasets", sa.Column("near_duplicates", postgresql.JSONB()), schema="store")
    op.add_column(
        "experiments",
        sa.Column("near_copies", postgresql.ARRAY(sa.BigInteger()), server_default="{}", nullable=False),
        schema="store",
    )
    op.create_table(
        "near_duplicates",
        sa.Column("example_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("cluster", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("conflicting", sa.Boolean(), nullable=False),
        sa.Column("crossing", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("example_id", name="near_duplicates_pkey"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["store.datasets.id"], name="near_duplicates_dataset_id_fkey", ondelete="CASCADE"
        ),
        schema="store",
    )
    for column in ("dataset_id", "cluster"):
        op.create_index(f"near_duplicates_{column}_idx", "near_duplicates", [column], schema="store")
    execute = op.get_bind().exec_driver_sql
    execute(f"create view lab.near_duplicates as {VIEW}")
    execute("comment on view lab.near_duplicates is 'One row for each example_id that has a near copy in its dataset'")
    for column, comment in COLUMNS.items():
        execute(f"comment on column lab.near_duplicates.{column} is $${comment}$$")
    execute("comment on column lab.jobs.kind is 'Such as import, derive, pair, features, fit, report or predict'")
