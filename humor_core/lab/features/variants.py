"""Computing each feature once: variants, the jobs that fill them, and reading their values."""

import hashlib
import json
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound, listed
from humor_core.base.texts import Pair
from humor_core.features.context import Context
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.features import pins as resources
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db
from humor_core.lab.store.settings import settings
from humor_core.lab.store.tables import Dataset, Split, Variant
from humor_core.specs import catalog
from humor_core.specs.options import FeatureUse
from humor_core.specs.spec import parse_feature

SHARD_ROWS = 2000
PINS = ("revision", "vectors")
_MISSING = "not exists (select from feature_values v where v.variant_id = :variant and v.text_key = e.text_key)"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def pin(pinner: resources.Pinner, use: FeatureUse, dataset: Dataset) -> FeatureUse:
    if feature := catalog.features().get(use.name):
        return pinner.feature(use, "vectors" in feature.options.model_fields)
    if use.name.startswith("extra."):
        return use
    return FeatureUse(name=use.name, **imported_variant(pinner.session, use, dataset).options)


def imported_variant(session: Session, use: FeatureUse, dataset: Dataset) -> Variant:
    own = session.scalars(select(Variant).filter_by(dataset_id=dataset.id).order_by(Variant.created_at.desc())).all()
    for variant in own:
        if variant.feature == use.name and use.options.get("version") in (None, variant.options["version"]):
            return variant
    names = dict.fromkeys([*catalog.features(), *(variant.feature for variant in own), "extra.COLUMN"])
    version = f" of version {use.options['version']}" if use.options else ""
    raise NotFound(f"There is no feature {use.name!r}{version} for {dataset.name!r}. Choose from: {listed(names, 40)}.")


def variants(session: Session, use: FeatureUse) -> dict[str, int]:
    """The variant of a pinned feature, and of each that is computed with it."""
    is_default = {key: value for key, value in use.options.items() if key not in PINS} == parse_feature(
        use.name
    ).options
    ids = {}
    for feature in catalog.siblings(use.name):
        key = digest(feature.name, feature.version, use.options)
        new = insert(Variant).values(
            key=key, feature=feature.name, version=feature.version, options=use.options, is_default=is_default
        )
        session.execute(new.on_conflict_do_nothing())
        ids[feature.name] = session.scalars(select(Variant.id).filter_by(key=key)).one()
    return ids


def ensure_jobs(
    session: Session, use: FeatureUse, splits: Sequence[Split], *, standalone: bool = False
) -> tuple[int, list[int]]:
    """The feature's variant, and a job for each shard of the splits that still lacks its values."""
    ids = variants(session, use)
    job_ids = []
    for split in splits:
        shards = db.sql(
            session,
            "select distinct (row_number - 1) / :size from examples e"
            f" where split_id = :split and {_MISSING} order by 1",
            size=SHARD_ROWS,
            split=split.id,
            variant=ids[use.name],
        )
        for shard in shards.scalars().all():
            payload = {"variants": ids, "options": use.options, "first_row": shard * SHARD_ROWS + 1}
            job_ids.append(
                jobs.ensure(
                    session,
                    "features",
                    catalog.features()[use.name].queue,
                    f"{', '.join(list(ids)[:3])}, {split.name} part {shard + 1}",
                    payload,
                    key=f"features:{split.id}:{digest(payload)}",
                    split_id=split.id,
                    standalone=standalone,
                )
            )
    return ids[use.name], job_ids


def request(
    session: Session, name: str, wanted: Sequence[str], options: dict[str, Any], *, paths: bool = False
) -> list[int]:
    """Queue features of a whole dataset. Each of `options` goes to the features that have it."""
    dataset, pinner = datasets.get(session, name), resources.Pinner(session, paths=paths)
    if unknown := [feature for feature in wanted if feature not in catalog.features()]:
        raise NotFound(f"There is no feature {listed(unknown)}. Choose from: {', '.join(catalog.features())}.")
    own = {
        feature: {
            key: value for key, value in options.items() if key in catalog.features()[feature].options.model_fields
        }
        for feature in wanted
    }
    if unused := [key for key in options if not any(key in taken for taken in own.values())]:
        raise HumorError(f"None of {listed(wanted)} takes the option {listed(unused)}. Leave it out.")
    uses = [pin(pinner, parse_feature({"name": feature, **own[feature]}), dataset) for feature in wanted]
    jobs.lock_graph(session)
    splits = datasets.splits(session, dataset)
    return sorted({job for use in uses for job in ensure_jobs(session, use, splits, standalone=True)[1]})


def compute(
    name: str, options: dict[str, Any], pairs: Sequence[Pair], attempt: Attempt
) -> tuple[dict[str, np.ndarray], Context]:
    """The values of a pinned feature and its siblings, with NaN where there is none."""
    if (feature := catalog.features().get(name)) is None:
        raise HumorError(f"This worker does not have the feature {name!r}. Install its package there, and restart it.")
    context = context_for(feature, options, attempt)
    values = resolve_name(feature.compute)(list(pairs), context)
    arrays = {sibling.name: np.array(values[sibling.name], dtype=float) for sibling in catalog.siblings(name)}
    for sibling in catalog.siblings(name):
        if len(arrays[sibling.name]) != len(pairs) or arrays[sibling.name].ndim != 1 + sibling.vector:
            raise HumorError(
                f"{feature.compute} must return one {'vector' if sibling.vector else 'number'} for each pair."
            )
    return arrays, context


def context_for(feature: catalog.Feature, options: dict[str, Any], attempt: Attempt) -> Context:
    vectors = resources.vectors_path(options["vectors"], attempt.progress) if "vectors" in options else None
    return Context(feature.options(**options), settings().cache, attempt.device, vectors, attempt.progress)


def run(attempt: Attempt) -> None:
    ids: dict[str, int] = attempt.payload["variants"]
    name = next(iter(ids))
    with db.transaction() as session:
        rows = db.sql(
            session,
            "select distinct on (text_key) text_key, coalesce(setup, ''), coalesce(punchline, text) from examples e"
            " where split_id = :split and row_number between :first and :last"
            f" and ({' or '.join(_MISSING.replace(':variant', str(int(variant))) for variant in ids.values())})"
            " order by text_key",
            split=attempt.job.split_id,
            first=attempt.payload["first_row"],
            last=attempt.payload["first_row"] + SHARD_ROWS - 1,
        ).all()
    keys, pairs = [row[0] for row in rows], [(row[1], row[2]) for row in rows]
    values, context = compute(name, attempt.payload["options"], pairs, attempt) if rows else ({}, None)
    lacking = int(np.isnan(values[name]).reshape(len(rows), -1).any(axis=1).sum()) if rows else 0
    attempt.result = {"computed": len(rows), "without_value": lacking, "device": attempt.device_name}
    with attempt.finish() as session:
        _insert_new(
            session,
            "feature_values",
            [
                (ids[name], key, *_cells(value))
                for name in ids
                if rows
                for key, value in zip(keys, values[name], strict=True)
            ],
        )
        if context and context.token_values:
            tokens = zip(keys, context.token_values, strict=True)
            _insert_new(session, "token_scores", [(ids["surprisal"], key, *scores) for key, scores in tokens])


def _cells(value: Any) -> tuple[float | None, list[float] | None]:
    if not np.isfinite(value).all():
        return None, None
    return (None, value.tolist()) if value.ndim else (float(value), None)


def _insert_new(session: Session, table: str, rows: list[tuple[Any, ...]]) -> None:
    """Another shard may hold the same text. Inserting in key order keeps the two from deadlocking."""
    db.sql(session, f"create temporary table new_{table} (like {table}) on commit drop")
    db.copy(session, f"new_{table}", rows)
    db.sql(session, f"insert into {table} select * from new_{table} order by 1, 2 on conflict do nothing")


def values_join(variant: Variant) -> str:
    """Joins the variant's values to the examples `e`, as `v`."""
    table, match = (
        ("imported_values", "v.example_id = e.id")
        if variant.dataset_id
        else ("feature_values", "v.text_key = e.text_key")
    )
    return f"{table} v on v.variant_id = {int(variant.id)} and {match}"


def load(session: Session, variant: Variant, example_ids: np.ndarray) -> np.ndarray:
    """The examples' values, for ids in rising order: (examples, numbers), NaN where there is none."""
    column = "array[v.value]" if variant.dataset_id else "coalesce(v.vector::float8[], array[v.value])"
    query = f"select e.id, {column} from examples e join {values_join(variant)} where e.id = any(%s::bigint[])"
    rows = db.raw(session).execute(query.encode(), [example_ids.tolist()], binary=True).fetchall()
    values = np.full((len(example_ids), max((len(row[1]) for row in rows), default=1)), np.nan)
    if known := [row for row in rows if row[1][0] is not None]:
        values[np.searchsorted(example_ids, [row[0] for row in known])] = [row[1] for row in known]
    return values


def label(variant: Variant) -> str:
    """The feature's name, with the options that are not the defaults."""
    defaults = parse_feature(variant.feature).options if variant.feature in catalog.features() else {}
    changed = [
        str(value) if isinstance(value, str) else key
        for key, value in variant.options.items()
        if key not in (*PINS, "version") and value != defaults.get(key)
    ]
    return f"{variant.feature} ({', '.join(changed)})" if changed else variant.feature
