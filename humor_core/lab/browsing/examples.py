"""A dataset's examples page by page, and one example with all that is known about it."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from humor_core.base.errors import NotFound
from humor_core.lab import datasets
from humor_core.lab.browsing import views
from humor_core.lab.browsing.views import ExampleRow, FeatureRow, PredictionRow, TokenRow
from humor_core.lab.features import variants
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Example, Variant

PAGE_ROWS = 25
RARE_ROWS = 2000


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


@dataclass
class Listed:
    example: Example
    split: str
    features: dict[str, float | None] = field(default_factory=dict)


@dataclass
class Page:
    rows: list[Listed]
    more: bool


@dataclass
class Details:
    example: ExampleRow
    features: list[FeatureRow]
    tokens: list[TokenRow]
    """Under the newest variant."""
    predictions: list[PredictionRow]
    """The latest."""


def browse(session: Session, dataset: Dataset, features: dict[str, Variant], wanted: Browse) -> Page:
    splits = {own.id: own.name for own in datasets.splits(session, dataset, [wanted.split] if wanted.split else None)}
    query = select(Example).where(Example.split_id.in_(splits))
    key: Any = Example.id
    if wanted.sort in features:
        values, joined = variants.values_of(features[wanted.sort])
        query, key = query.join(values, joined), values.value
    elif wanted.sort == "rating":
        key = Example.rating
    if key is not Example.id:
        query = query.where(key.is_not(None))
        if wanted.least is not None:
            query = query.where(key >= wanted.least)
        if wanted.most is not None:
            query = query.where(key <= wanted.most)
    if wanted.label is not None:
        query = query.where(Example.label == wanted.label)
    db.sql(session, "set local plan_cache_mode = force_custom_plan")
    if wanted.search:
        query = query.where(_matching(session, wanted.search, list(splits)))
    query = query.order_by(key.desc() if wanted.descending else key, Example.id)
    found = session.scalars(query.limit(PAGE_ROWS + 1).offset((wanted.page - 1) * PAGE_ROWS)).all()
    rows = {example.id: Listed(example, splits[example.split_id]) for example in found[:PAGE_ROWS]}
    for name, variant in features.items():
        values, joined = variants.values_of(variant)
        stored = select(Example.id, values.value).join(values, joined).where(Example.id.in_(rows))
        for example_id, value in session.execute(stored):
            rows[example_id].features[name] = value
    return Page(list(rows.values()), len(found) > PAGE_ROWS)


def _matching(session: Session, search: str, split_ids: list[int]) -> ColumnElement[bool]:
    """A rare text's matches are listed first, since Postgres would look for them one by one in the sorted order."""
    # Both are several times faster than ILIKE. "***=" makes the rest of a pattern plain text.
    in_text = (
        func.lower(Example.text.collate("C")).contains(search.lower(), autoescape=True)
        if search.isascii()
        else Example.text.bool_op("~*")(f"***={search}")
    )
    matches = or_(in_text, Example.source_id == search)
    ids = session.scalars(select(Example.id).where(Example.split_id.in_(split_ids), matches).limit(RARE_ROWS)).all()
    return Example.id.in_(ids) if len(ids) < RARE_ROWS else matches


def details(session: Session, example_id: int) -> Details:
    if not (found := views.rows(session, ExampleRow, example_id=min(example_id, 2**62))):
        raise NotFound(f"There is no example {example_id}. Its dataset may have been deleted.")
    tokens = views.rows(session, TokenRow, example_id=example_id)
    predictions = db.sql(
        session,
        "select p.* from (select f.* from fits f join experiments x on x.id = f.experiment_id and f.fold = 0"
        "  join examples e on e.id = :id and e.split_id = any(x.split_ids) order by x.id desc limit 100) f,"
        " lateral (select * from lab.predictions p where (p.experiment, p.system, p.seed, p.example_id)"
        "  = (f.experiment_id, f.system, f.seed, :id)) p order by p.experiment desc, p.system, p.seed, p.target",
        id=example_id,
    )
    return Details(
        example=found[0],
        features=views.rows(session, FeatureRow, example_id=example_id),
        tokens=[token for token in tokens if token.variant_id == tokens[-1].variant_id],
        predictions=[PredictionRow(**row) for row in predictions.mappings()],
    )
