"""Looking into a dataset: its shortcuts, its features, and its examples page by page."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from humor_core.base.errors import NotFound
from humor_core.evaluation import analysis
from humor_core.features import surface
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments.frames import Frame
from humor_core.lab.features import variants as features
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Variant
from humor_core.specs import catalog

SAMPLE_ROWS = 5000
PAGE_ROWS = 25
RARE_ROWS = 2000


@dataclass
class Sample:
    """All of a small dataset, or those examples of a large one whose texts' hashes come first."""

    frame: Frame
    cues: np.ndarray
    shortcuts: list[dict[str, Any]]
    split_ids: list[int]


@lru_cache(maxsize=8)
def _kept(split_ids: tuple[int, ...], created: object) -> list[Sample]:
    return []


def sample(session: Session, dataset: Dataset) -> Sample:
    split_ids = [split.id for split in datasets.splits(session, dataset)]
    kept = _kept(tuple(split_ids), dataset.created_at)
    if not kept:
        chosen = "e.id in (select id from examples where split_id = any(:ids) order by text_key limit :size)"
        frame = Frame.of(session, chosen, ids=split_ids, size=SAMPLE_ROWS)
        cues = surface.cues(frame.texts)
        kept.append(Sample(frame, cues, analysis.shortcuts(cues, frame.numbers("label")), split_ids))
    return kept[0]


def scalar_variants(session: Session, dataset: Dataset) -> dict[str, Variant]:
    """By label, the newest variant of each one-number feature that has values for the dataset."""
    probes = sample(session, dataset).frame.ids
    probes = probes[:: -(-len(probes) // 40)].tolist()
    found = {}
    own = or_(Variant.dataset_id.is_(None), Variant.dataset_id == dataset.id)
    for variant in session.scalars(select(Variant).where(own).order_by(Variant.created_at, Variant.id)).all():
        known = catalog.features().get(variant.feature)
        has_values = f"select from examples e join {features.values_join(variant)} where e.id = any(:ids) limit 1"
        if not (known and known.vector) and db.sql(session, has_values, ids=probes).rowcount:
            found[features.label(variant)] = variant
    places = {name: place for place, name in enumerate(catalog.features())}
    return dict(sorted(found.items(), key=lambda item: places.get(item[1].feature, len(places))))


def feature_jobs(session: Session, dataset: Dataset, since: int | None) -> list[int]:
    """The dataset's unfinished feature jobs, and all from the job `since` on."""
    query = (
        "select j.id from jobs j join splits s on s.id = j.split_id"
        " where s.dataset_id = :dataset and (j.state in ('queued', 'running') or j.id >= cast(:since as numeric))"
    )
    return db.sql(session, query, dataset=dataset.id, since=since).scalars().all()


def describe_feature(session: Session, dataset: Dataset, variant: Variant) -> dict[str, Any]:
    own = sample(session, dataset)
    values = own.frame.feature(session, variant.id)[:, 0]
    summary = analysis.describe_feature(values, own.frame.numbers("label"), own.frame.numbers("rating"), own.cues)
    return {
        "name": features.label(variant),
        "examples": len(values),
        "without_value": int(np.isnan(values).sum()),
        **summary,
    }


def overview(session: Session, name: str) -> dict[str, Any]:
    dataset = datasets.get(session, name)
    described = [describe_feature(session, dataset, variant) for variant in scalar_variants(session, dataset).values()]
    return datasets.describe(session, dataset) | {
        "shortcuts": sample(session, dataset).shortcuts,
        "features": described,
    }


@dataclass
class Browse:
    search: str = ""
    split: str = ""
    label: int | None = None
    sort: str = ""
    """"rating", or a feature's label. Examples that lack it are not listed."""
    descending: bool = False
    least: float | None = None
    most: float | None = None
    page: int = 1


def browse(
    session: Session, dataset: Dataset, variants: dict[str, Variant], wanted: Browse
) -> tuple[list[dict[str, Any]], bool]:
    """One page of examples with their features, and whether there are more."""
    conditions, join, key = ["e.split_id = any(:splits)"], "", None
    if wanted.sort in variants:
        join, key = f"join {features.values_join(variants[wanted.sort])}", "v.value"
    elif wanted.sort == "rating":
        key = "e.rating"
    conditions += [f"{key} is not null"] if key else []
    conditions += [f"{key} >= :least"] if key and wanted.least is not None else []
    conditions += [f"{key} <= :most"] if key and wanted.most is not None else []
    conditions += ["e.label = :label"] if wanted.label is not None else []
    direction = "desc" if wanted.descending else ""
    order = f"{key} {direction}, e.id" if key else f"e.id {direction}"
    splits = {
        split.id: split.name for split in datasets.splits(session, dataset, [wanted.split] if wanted.split else None)
    }
    values = vars(wanted) | {"splits": list(splits), "limit": PAGE_ROWS + 1, "offset": (wanted.page - 1) * PAGE_ROWS}
    db.sql(session, "set local plan_cache_mode = force_custom_plan")
    if wanted.search:
        condition, its_values = _searched(session, wanted.search, list(splits))
        conditions.append(condition)
        values |= its_values
    query = (
        f"select e.id, split_id, row_number, source_id, text, setup, punchline, label, rating from examples e {join}"
        f" where {' and '.join(conditions)} order by {order} limit :limit offset :offset"
    )
    found = db.sql(session, query, **values).mappings().all()
    rows = {row["id"]: {**row, "split": splits[row["split_id"]], "features": {}} for row in found[:PAGE_ROWS]}
    for name, variant in variants.items():
        query = f"select e.id, v.value from examples e join {features.values_join(variant)} where e.id = any(:ids)"
        for example, value in db.sql(session, query, ids=list(rows)):
            rows[example]["features"][name] = value
    return list(rows.values()), len(found) > PAGE_ROWS


def _searched(session: Session, search: str, splits: list[int]) -> tuple[str, dict[str, Any]]:
    """The condition for a search, with its values.

    A rare text's matches are listed first, since Postgres would look for them one by one in the sorted order.
    """
    values = {"search": search, "pattern": "%" + re.sub(r"[%_\\]", r"\\\g<0>", search.lower()) + "%"}
    # Both are several times faster than ILIKE. "***=" makes the rest of a pattern plain text.
    match = 'lower(e.text collate "C") like :pattern' if search.isascii() else "e.text ~* ('***=' || :search)"
    condition = f"({match} or e.source_id = :search)"
    query = f"select e.id from examples e where e.split_id = any(:splits) and {condition} limit {RARE_ROWS}"
    matches = db.sql(session, query, splits=splits, **values).scalars().all()
    return ("e.id = any(:matches)", {"matches": matches}) if len(matches) < RARE_ROWS else (condition, values)


def example(session: Session, example_id: int) -> dict[str, Any]:
    """An example with its features, its newest token scores, and the latest predictions for it."""

    def rows(query: str) -> list[dict[str, Any]]:
        return [dict(row) for row in db.sql(session, query, id=min(example_id, 2**62)).mappings()]

    if not (found := rows("select * from lab.examples where example_id = :id")):
        raise NotFound(f"There is no example {example_id}. Its dataset may have been deleted.")
    tokens = rows("select * from lab.token_scores where example_id = :id order by variant_id desc, position")
    return found[0] | {
        "features": rows("select * from lab.features where example_id = :id order by variant_id"),
        "tokens": [token for token in tokens if token["variant_id"] == tokens[0]["variant_id"]],
        "predictions": rows(
            "select p.* from (select f.* from fits f join experiments x on x.id = f.experiment_id and f.fold = 0"
            "  join examples e on e.id = :id and e.split_id = any(x.split_ids) order by x.id desc limit 100) f,"
            " lateral (select * from lab.predictions p where (p.experiment, p.system, p.seed, p.example_id)"
            "  = (f.experiment_id, f.system, f.seed, :id)) p order by p.experiment desc, p.system, p.seed, p.target"
        ),
    }
