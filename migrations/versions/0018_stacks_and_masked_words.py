"""Stored stacks say how they were fit, and a spec shows today's names of the datasets for masked-word training.

Until now every stack was fit on the development rows, with no shrinkage. A retry or a rerun must do the same.
"""

import re

from alembic import op

revision = "0018"
down_revision = "0017"

AS_IT_WAS = """'{"fit_on": "dev", "shrink": false}'::jsonb"""
STACKS = f"""update store.experiments set
    spec = jsonb_set(spec, '{{systems}}', (
        select jsonb_agg(case when s ->> 'method' = 'stack' then s || {AS_IT_WAS} else s end order by place)
        from jsonb_array_elements(spec -> 'systems') with ordinality listed(s, place))),
    plan = jsonb_set(plan, '{{systems}}', (
        select jsonb_agg(case when s ->> 'method' = 'stack'
            then jsonb_set(s, '{{entry}}', (s -> 'entry') || {AS_IT_WAS}) else s end order by place)
        from jsonb_array_elements(plan -> 'systems') with ordinality listed(s, place)))
    where spec @> '{{"systems": [{{"method": "stack"}}]}}'"""
SYSTEMS = """'systems', (
    select jsonb_agg(listed.system || coalesce((
        select jsonb_build_object('masked_on', jsonb_agg(source.name || ':' || s.name order by s.id))
        from jsonb_array_elements_text(
            x.plan -> 'systems' -> (listed.place::int - 1) #> '{masked_training,split_ids}') used(id)
        join store.splits s on s.id = used.id::int join store.named_datasets source on source.id = s.dataset_id
        having count(*) > 0), '{}') order by listed.place)
    from jsonb_array_elements(x.spec -> 'systems') with ordinality listed(system, place))"""


def upgrade() -> None:
    execute = op.get_bind().exec_driver_sql
    execute(STACKS)
    execute("set local search_path = pg_catalog")  # so that the definition names its tables with their schema
    definition = execute("select pg_get_viewdef('lab.experiments')").scalar_one()
    query, changes = re.subn(r"'dataset', d\.name", f"'dataset', d.name, {SYSTEMS}", definition)
    assert changes == 1, "lab.experiments is not as the earlier migrations made it"
    execute(f"create or replace view lab.experiments as {query}")
    execute("set local search_path = store")
