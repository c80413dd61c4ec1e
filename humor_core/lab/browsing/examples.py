"""A dataset's examples page by page, and one example with all that is known about it."""

import re
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, and_, func, or_, select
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
    """Words in any order, phrases in double quotes, or an example's number, row or id."""
    split: str = ""
    label: int | None = None
    sort: str = ""
    """"rating", or a feature's label. Examples that lack it are not listed."""
    descending: bool = False
    range_of: str = ""
    """What `least` and `most` apply to, named as `sort` is."""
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
    if wanted.least is not None or wanted.most is not None:
        if wanted.range_of in features and wanted.range_of != wanted.sort:
            values, joined = variants.values_of(features[wanted.range_of])
            within = select(values.value).where(joined, *_within(values.value, wanted)).correlate(Example)
            query = query.where(within.exists())
        else:
            query = query.where(*_within(key if wanted.range_of in features else Example.rating, wanted))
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


def _within(value: Any, wanted: Browse) -> list[ColumnElement[bool]]:
    """Two ends may come in either order, as they do under a falling sort."""
    if wanted.least is not None and wanted.most is not None:
        return [value.between(wanted.least, wanted.most, symmetric=True)]
    return [value >= wanted.least if wanted.least is not None else value <= wanted.most]


def _in_text(words: str) -> ColumnElement[bool]:
    # Both are several times faster than ILIKE. "***=" makes the rest of a pattern plain text.
    if words.isascii():
        return func.lower(Example.text.collate("C")).contains(words.lower(), autoescape=True)
    return Example.text.bool_op("~*")(f"***={words}")


def _matching(session: Session, search: str, split_ids: list[int]) -> ColumnElement[bool]:
    """A rare text's matches are listed first, since Postgres would look for them one by one in the sorted order."""
    pieces = dict.fromkeys(phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', search))
    matches = or_(and_(*map(_in_text, pieces)), Example.source_id == search)
    if number := re.fullmatch(r"#?([0-9]{1,9})", search):
        matches |= (Example.id == int(number[1])) | (Example.row_number == int(number[1]))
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
