"""A dataset's export with its examples' ids in the lab, and with the values of its features."""

from collections.abc import Iterator

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from humor_core.corpus.formats import writing
from humor_core.lab import datasets
from humor_core.lab.datasets.lookup import export_layout
from humor_core.lab.features import variants
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Example, Variant


def stored_variants(session: Session, dataset: Dataset) -> dict[str, Variant]:
    """By label, the newest variant of each one-number feature that has a value for some example of the dataset."""
    in_dataset = Example.split_id.in_([split.id for split in datasets.splits(session, dataset)])
    available = or_(Variant.dataset_id.is_(None), Variant.dataset_id == dataset.id)
    by_label = {}
    for variant in session.scalars(select(Variant).where(available).order_by(Variant.created_at, Variant.id)).all():
        values, joined = variants.values_of(variant)
        with_value = select(Example.id).join(values, joined).where(in_dataset, values.value.is_not(None))
        if session.scalar(with_value.limit(1)):
            by_label[variants.label(variant)] = variant
    return by_label


def export(session: Session, dataset: Dataset, kind: str, *, with_ids: bool, with_features: bool) -> Iterator[bytes]:
    """Export as `datasets.export` does, and add `example_id` and the features. Features bring the ids along."""
    if not (with_ids or with_features):
        return datasets.export(session, dataset, kind)
    stored = stored_variants(session, dataset) if with_features else {}
    values = [
        f"(select value from imported_values where variant_id = {variant.id} and example_id = e.id)"
        if variant.dataset_id
        else f"(select value from feature_values v where variant_id = {variant.id}"
        f" and v.text_key = {variants.key_column(variant.reads_span)})"
        for variant in stored.values()
    ]
    layout = export_layout(session, dataset)
    rows = db.stream(
        f"select {', '.join([layout.cells, 'e.id', *values])} from examples e join splits s on s.id = e.split_id"
        " where split_id = any(:splits) order by e.id",
        splits=[split.id for split in datasets.splits(session, dataset)],
    )
    columns = writing.distinct([*layout.columns, "example_id", *stored])
    return writing.write(kind, columns, rows, [*layout.types, "int64", *["float64"] * len(stored)])
