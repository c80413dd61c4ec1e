"""Each split of a dataset of `test_on` is a test set of its own, and every test set has slices with intervals.

The step that follows the migrations scores those splits, and makes each report and its slices again.
"""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

TEST_SETS = """create view store.test_sets as
    select x.id as experiment_id, (t.place - 1)::int as test_set, d.name || coalesce(':' || nullif(t.key ->> 1, ''), '')
        as name
    from store.experiments x, jsonb_array_elements(
        jsonb_build_array(jsonb_build_array(x.plan -> 'dataset_id', '')) || (x.plan -> 'other_test_sets')
    ) with ordinality t(key, place)
    join store.named_datasets d on d.id = (t.key ->> 0)::int"""
NAME_WITH_SPLIT = "d.name || coalesce(':' || nullif(test_split, ''), '') as test_dataset"
CLAIMS = """'claims', (
    select coalesce(jsonb_agg(
        c.claim || coalesce((select jsonb_build_object('on', t.name) from store.test_sets t
            where t.experiment_id = x.id and t.test_set > 0
            and t.test_set = (x.plan -> 'claims' -> (c.place::int - 1) ->> 'test_set')::int), '{}')
        order by c.place), '[]')
    from jsonb_array_elements(x.spec -> 'claims') with ordinality c(claim, place))"""
SLICE_COLUMNS = "system, slice, level, target, metric, examples, value, low, high, only_class"
NEW_COLUMNS = {
    "low": "The lower end of its 95 percent interval; null where the data sets no limit",
    "high": "The upper end of that interval",
    "only_class": "The gold, if all these examples have the same. Only accuracy and recall then have a value",
}
TEST_DATASET = "The test set: a dataset, or NAME:SPLIT where several splits of one are tested on"


def upgrade() -> None:
    _plan_test_sets()
    _execute(
        """alter table store.scores add column test_split text not null default '', drop constraint scores_pkey,
        add constraint scores_pkey
        primary key (experiment_id, system, seed, fold, test_dataset_id, test_split, split, target, metric)"""
    )
    _execute(
        """alter table store.slice_scores add column test_set integer not null default 0, add column only_class text,
        add column low float8, add column high float8, drop constraint slice_scores_pkey,
        add constraint slice_scores_pkey primary key (experiment_id, system, test_set, slice, level, target, metric)"""
    )
    _execute(TEST_SETS)
    _execute("set local search_path = pg_catalog")  # so that each definition names its tables with their schema
    for view in ("scores", "learning_curves"):
        _redefine(view, r"d\.name AS test_dataset", NAME_WITH_SPLIT)
        _execute(f"comment on column lab.{view}.test_dataset is $${TEST_DATASET}$$")
    _redefine("experiments", r"'dataset', d\.name", f"'dataset', d.name, {CLAIMS}")
    _execute("set local search_path = store")
    _slice_views()


def _execute(statement: str) -> sa.CursorResult:  # type: ignore[type-arg]
    return op.get_bind().exec_driver_sql(statement.replace("%", "%%"))


def _redefine(view: str, pattern: str, replacement: str) -> None:
    query, changes = re.subn(pattern, replacement, _execute(f"select pg_get_viewdef('lab.{view}')").scalar_one())
    assert changes == 1, f"lab.{view} is not as the earlier migrations made it"
    _execute(f"create or replace view lab.{view} as {query}")


def _plan_test_sets() -> None:
    tested = _execute(
        """select x.id, s.dataset_id, array_agg(s.name order by place) as splits
        from store.experiments x, unnest(x.split_ids) with ordinality used(id, place)
        join store.splits s on s.id = used.id where s.dataset_id <> x.dataset_id group by 1, 2 order by min(place)"""
    ).all()
    _execute("""update store.experiments set plan = plan - 'other_dataset_ids' || '{"other_test_sets": []}'""")
    append = sa.text(
        """update store.experiments
        set plan = jsonb_set(plan, '{other_test_sets}', (plan -> 'other_test_sets') || cast(:test_sets as jsonb))
        where id = :id"""
    )
    for experiment_id, dataset_id, splits in tested:
        test_sets = [[dataset_id, split] for split in ("", *(splits if len(splits) > 1 else ()))]
        op.get_bind().execute(append, {"id": experiment_id, "test_sets": json.dumps(test_sets)})


def _slice_views() -> None:
    _execute(
        f"""create or replace view lab.slices as
        select experiment_id as experiment, {SLICE_COLUMNS} from store.slice_scores where test_set = 0"""
    )
    _execute(
        f"""create view lab.test_set_slices as select experiment_id as experiment, name as test_dataset, {SLICE_COLUMNS}
        from store.slice_scores join store.test_sets using (experiment_id, test_set)"""
    )
    _execute(
        """comment on view lab.test_set_slices is 'One row for each experiment, test_dataset, system, slice, level, '
        'target and metric: lab.slices for every test set'"""
    )
    known = _execute(
        "select attname, col_description(attrelid, attnum) from pg_attribute where attrelid = 'lab.slices'::regclass"
    )
    for column, words in (dict(known.all()) | NEW_COLUMNS).items():
        for view in ("slices", "test_set_slices"):
            _execute(f"comment on column lab.{view}.{column} is $${words}$$")
    _execute(f"comment on column lab.test_set_slices.test_dataset is $${TEST_DATASET}$$")
