"""Leaks as counts, the feature versions that jobs need and workers have, and how many runs a score is one of.

An older experiment's sentences on leaks could be false, so they go. Its leaks start empty, which has them counted
when it is next read.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"

COMMENTS = {
    "runs": "How many seeds and folds have a value for this metric. A mean over fewer than planned_runs is partial",
    "planned_runs": "How many seeds and folds the experiment has",
}


def upgrade() -> None:
    execute = op.get_bind().exec_driver_sql
    op.add_column("experiments", sa.Column("leaks", postgresql.JSONB()), schema="store")
    execute(
        """update store.experiments set leaks = '{}', notes = array(
            select note from unnest(notes) with ordinality t(note, place)
            where note !~ '^(Leak: of|None of the) [0-9,]+ test rows' order by place)"""
    )
    for table, column in (("jobs", "requires"), ("workers", "provides")):
        op.add_column(
            table, sa.Column(column, postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False), schema="store"
        )
    execute(
        """update store.jobs set requires = array(
            select v.feature || ' version ' || v.version
            from jsonb_each_text(payload -> 'variants') own join store.variants v on v.id = own.value::int)
        where kind = 'features' and state <> 'done'"""
    )
    execute(
        """create or replace view lab.scores as
        select experiment_id as experiment, system, seed, fold, test_dataset, split, target, metric, control, value,
            (count(value) over (partition by experiment_id, system, test_dataset, split, target, metric))::int as runs,
            x.planned_runs
        from store.scores join (
            select id, jsonb_array_length(spec -> 'seeds') * coalesce((spec #>> '{evaluation,folds}')::int, 1)
                as planned_runs
            from store.experiments) x on x.id = experiment_id"""
    )
    for column, comment in COMMENTS.items():
        execute(f"comment on column lab.scores.{column} is $${comment}$$")
