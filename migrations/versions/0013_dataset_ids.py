"""All that is stored refers to a dataset by its id, and the views show today's names.

A retry after a rename used to store scores under the old name. Those are removed here, with the reports that were made
without them. The step that follows the migrations makes both again from the stored predictions.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

NAMED_DATASETS = """create view store.named_datasets as
    select id,
        coalesce((select nullif(current_setting('lab.dataset_names', true), '')::jsonb) ->> id::text, name) as name
    from store.datasets"""
NAMED_SCORES = """(
    select experiment_id, system, seed, fold, d.name as test_dataset, split, target, metric, control, value
    from store.scores join store.named_datasets d on d.id = test_dataset_id)"""
SCORES = f"""create or replace view lab.scores as
    select experiment_id as experiment, system, seed, fold, test_dataset, split, target, metric, control, value,
        (count(value) over (partition by experiment_id, system, test_dataset, split, target, metric))::int as runs,
        x.planned_runs
    from {NAMED_SCORES} scores join (
        select id, jsonb_array_length(spec -> 'seeds') * coalesce((spec #>> '{{evaluation,folds}}')::int, 1)
            as planned_runs
        from store.experiments) x on x.id = experiment_id"""
EXPERIMENTS = """create or replace view lab.experiments as
    select x.id as experiment, x.name, d.name as dataset,
        case when x.cancelled_at is not null then 'cancelled'
             when j.active and j.started_at is not null then 'running' when j.active then 'queued'
             when j.failed then 'failed' else 'done' end as state,
        named.spec,
        x.provenance || jsonb_build_object(
            'spec', named.spec,
            'revisions', (select coalesce(jsonb_object_agg(m ->> 'model', m -> 'revision'), '{}')
                from jsonb_path_query(x.spec, 'strict $.systems.** ? (exists(@.revision))') m),
            'devices', (select coalesce(jsonb_agg(distinct device), '[]') from (
                select device from store.fits f where f.experiment_id = x.id
                union all select unnest(j.devices)) used),
            'seconds', round(extract(epoch from j.finished_at - j.started_at), 1)) as provenance,
        x.created_at, coalesce(x.cancelled_at, case when not j.active then j.finished_at end) as finished_at
    from store.experiments x join store.named_datasets d on d.id = x.dataset_id,
    lateral (select jsonb_set(x.spec, '{evaluation,test_on}', to_jsonb(array(
            select other.name || ':' || s.name from unnest(x.split_ids) with ordinality used(id, place)
            join store.splits s on s.id = used.id join store.named_datasets other on other.id = s.dataset_id
            where other.id <> x.dataset_id order by place)))
        || jsonb_build_object('name', x.name, 'dataset', d.name) as spec) named,
    lateral (select bool_or(state in ('queued', 'running')) as active,
            bool_or(state in ('failed', 'cancelled')) as failed,
            min(started_at) as started_at, max(finished_at) as finished_at,
            array_agg(distinct result ->> 'device') filter (where result ->> 'device' is not null) as devices
        from store.experiment_jobs link join store.jobs on jobs.id = link.job_id
        where link.experiment_id = x.id) j"""
ID_OF = "(select id from store.datasets where name = payload ->> '{}')"
UNFINISHED = "state in ('queued', 'running')"
JOBS = [
    f"""set payload = payload || jsonb_strip_nulls(jsonb_build_object('dataset_id', {ID_OF.format("dataset")}))
        where kind = 'import' and state <> 'done' and payload -> 'new' is distinct from 'true'""",
    f"""set payload = payload || jsonb_strip_nulls(jsonb_build_object('source_id', {ID_OF.format("source")}))
        where kind = 'pair' and {UNFINISHED}""",
    f"""set payload = payload - 'dataset' || jsonb_build_object('dataset_id', coalesce({ID_OF.format("dataset")}, 0))
        where kind in ('near_duplicates', 'import_features')""",
    f"""set payload = payload || jsonb_build_object(
            'dataset_names', (select coalesce(jsonb_object_agg(id, name), '{{}}') from store.datasets))
        where kind = 'derive' and {UNFINISHED}""",
    """set result = result || jsonb_build_object('dataset_id', d.id)
        from store.datasets d where d.name = result ->> 'dataset' and d.created_at <= finished_at""",
]
VOID_REPORT = 0


def upgrade() -> None:
    _link_origins()
    _key_experiments()
    _key_scores()
    for change in JOBS:
        _execute(f"update store.jobs {change}")
    op.drop_constraint("datasets_name_key", "datasets", schema="store")
    _execute("create unique index datasets_name_idx on store.datasets (name) where name is not null")


def _execute(statement: str) -> Any:
    return op.get_bind().exec_driver_sql(statement.replace("%", "%%"))


def _update(table: str, row_id: int, **columns: Any) -> None:
    changes = ", ".join(f"{name} = cast(:{name} as jsonb)" for name in columns)
    values = {name: None if value is None else json.dumps(value) for name, value in columns.items()}
    op.get_bind().execute(sa.text(f"update store.{table} set {changes} where id = :id"), values | {"id": row_id})


def _key_experiments() -> None:
    _execute("alter table store.experiments add column name text")
    _execute("update store.experiments set name = coalesce(spec ->> 'name', '')")
    _execute("alter table store.experiments alter name set not null")
    _execute(
        """create temporary table tested on commit drop as
        select x.id as experiment_id, d.id, d.name, min(place) as place
        from store.experiments x, unnest(x.split_ids) with ordinality used(id, place)
        join store.splits s on s.id = used.id join store.datasets d on d.id = s.dataset_id group by 1, 2, 3"""
    )
    stranded = _execute(
        """delete from store.scores where (experiment_id, system, seed, fold) in (
            select experiment_id, system, seed, fold from store.scores s where not exists (
                select from tested t where (t.experiment_id, t.name) = (s.experiment_id, s.test_dataset)))
        returning experiment_id"""
    )
    with_stranded_scores = set(stranded.scalars())
    for experiment_id in _execute("select id from store.experiments").scalars().all():
        stored = _execute(f"select * from store.experiments where id = {experiment_id}").one()
        ids = dict(_execute(f"select name, id from tested where experiment_id = {experiment_id} order by place").all())
        others = [dataset_id for dataset_id in ids.values() if dataset_id != stored.dataset_id]
        _update(
            "experiments",
            experiment_id,
            spec=_without_names(stored.spec),
            plan=_without_names(stored.plan) | {"dataset_id": stored.dataset_id, "other_dataset_ids": others},
            leaks=stored.leaks and (_by_id(stored.leaks, ids) or {}),
            report=stored.report and _report(stored.report, ids, experiment_id in with_stranded_scores),
        )


def _without_names(spec: Any) -> Any:
    evaluation = {key: value for key, value in spec["evaluation"].items() if key != "test_on"}
    return {key: value for key, value in spec.items() if key not in ("name", "dataset")} | {"evaluation": evaluation}


def _by_id(by_name: Any, ids: dict[str, int]) -> Any:
    """None if it has a name that is none of the experiment's datasets."""
    return {ids[name]: value for name, value in by_name.items()} if by_name.keys() <= ids.keys() else None


def _report(report: Any, ids: dict[str, int], lacked_scores: bool) -> Any:
    if "version" not in report and not lacked_scores:  # it is made again in any case
        return report
    keyed = {
        key: {system: _by_id(by_name, ids) for system, by_name in report.get(key, {}).items()}
        for key in ("intervals", "without_near_copies")
    }
    if lacked_scores or any(None in by_system.values() for by_system in keyed.values()):
        return {"version": VOID_REPORT, "notes": report["notes"]}
    return report | keyed


def _key_scores() -> None:
    _execute("alter table store.scores add column test_dataset_id integer")
    _execute(
        """update store.scores s set test_dataset_id = t.id
        from tested t where (t.experiment_id, t.name) = (s.experiment_id, s.test_dataset)"""
    )
    _execute(NAMED_DATASETS)
    _execute("comment on view store.named_datasets is 'A queued derive sets lab.dataset_names, to see the old names'")
    _execute("set local search_path = pg_catalog")  # so that each definition names its tables with their schema
    for view, query in _execute("select viewname, definition from pg_views where schemaname = 'lab'").all():
        changed = query.replace("store.datasets d", "store.named_datasets d")
        changed = changed.replace("FROM store.scores s", f"FROM {NAMED_SCORES} s") if view != "scores" else query
        if changed != query:
            _execute(f"create or replace view lab.{view} as {changed}")
    _execute("set local search_path = store")
    _execute(SCORES)
    _execute(EXPERIMENTS)
    _execute(
        """alter table store.scores drop column test_dataset, add constraint scores_pkey
        primary key (experiment_id, system, seed, fold, test_dataset_id, split, target, metric)"""
    )


def _link_origins() -> None:
    """Find the dataset behind each name in an origin. Since names have changed, it is known by its files."""
    known = _execute(
        """select id, name, origin, array(select distinct file ->> 'sha256' from store.splits s,
            jsonb_array_elements(s.report -> 'files') file where s.dataset_id = d.id) as hashes
        from store.datasets d order by id"""
    ).all()
    for at, dataset in enumerate(known):
        if _link(dataset.origin, known[:at]):
            _update("datasets", dataset.id, origin=dataset.origin)
    for experiment in _execute("select id, dataset_id, provenance from store.experiments").all():
        older = [dataset for dataset in known if dataset.id < experiment.dataset_id]
        if _link(experiment.provenance.get("origin") or {}, older):
            _update("experiments", experiment.id, provenance=experiment.provenance)


def _link(origin: Any, older: list[Any]) -> bool:
    """Add the ids to an origin. False if it has no sources."""
    if "earlier" not in origin:  # the first release knew only pairings, and recorded no steps
        ids = {dataset.name: dataset.id for dataset in older}
        _link_sources(origin, {name: (name, dataset_id) for name, dataset_id in ids.items()})
        return bool(origin.get("pairing") or origin.get("derivation"))
    steps: dict[str, tuple[str, int | None]] = {}
    for step in origin["earlier"]:
        _link_sources(step, steps)
        steps[step["dataset"]] = step["dataset"], None
        if dataset := _dataset_of(step, older):
            step["dataset_id"] = dataset.id
            steps[step["dataset"]] = steps[dataset.name] = step["dataset"], dataset.id
    _link_sources(origin, steps)
    return True


def _dataset_of(step: Any, older: list[Any]) -> Any:
    def way_of_making(making: Any) -> Any:
        return (making.get("derivation") or {}).get("query"), (making.get("pairing") or {}).get("name")

    hashes = {file["sha256"] for file in step["files"]}
    alike = [old for old in older if hashes & set(old.hashes) and way_of_making(old.origin) == way_of_making(step)]
    return next((old for old in alike if old.name == step["dataset"]), alike[0] if len(alike) == 1 else None)


def _link_sources(making: Any, steps: dict[str, tuple[str, int | None]]) -> None:
    """`steps` has, under each name that a source is known by, the name that it had when it was used, and its id."""
    if (pairing := making.get("pairing")) and (source_id := steps.get(pairing["source"], ("", None))[1]):
        pairing["source_id"] = source_id
    if derivation := making.get("derivation"):
        sources = [steps.get(name, (name, None)) for name in derivation["sources"]]
        derivation["sources"] = [name for name, _ in sources]
        derivation["source_ids"] = [source_id for _, source_id in sources]
