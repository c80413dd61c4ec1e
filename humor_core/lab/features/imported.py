"""Importing features that were computed elsewhere."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.base.records import Record, digest
from humor_core.corpus.reading import about
from humor_core.evaluation import tasks
from humor_core.lab import datasets
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Summary
from humor_core.lab.store import db, uploads
from humor_core.lab.store.tables import Dataset, Variant
from humor_core.lab.store.uploads import Upload
from humor_core.specs import catalog

PANDAS_INDEX = ("column 1", "__index_level_0__")
"""pandas writes its index under an empty name, which the reader calls "column 1"."""


class FeatureFile(Payload):
    dataset: str
    upload: Upload

    def files(self) -> Sequence[Upload]:
        return [self.upload]


class ImportedFeature(Record):
    version: str
    values: int
    missing: int


class ImportedFeatures(Outcome):
    dataset: str
    features: dict[str, ImportedFeature]

    def summary(self) -> Summary:
        paragraphs = [
            [f"{name}: {own.values:,} values, {own.missing:,} missing, version {own.version}"]
            for name, own in self.features.items()
        ]
        return Summary(paragraphs, features_of=self.dataset)


def request(session: Session, wanted: FeatureFile) -> int:
    datasets.get(session, wanted.dataset)
    return queue.ensure(session, IMPORT_FEATURES, f"Import features of {wanted.dataset}", wanted)


def run(attempt: Attempt, wanted: FeatureFile) -> None:
    """Join on `example_id` if the file has that column, and else on the dataset's own ids."""
    with ExitStack() as stack:
        (source,) = uploads.sources([wanted.upload], stack)
        id_column, ids, columns = tasks.read_by_id(source, ("example_id", "id", "source_id"))
    columns = {name: cells for name, cells in columns.items() if name not in PANDAS_INDEX}
    with attempt.finishing() as session, about(source.name):
        dataset = datasets.get(session, wanted.dataset)
        examples = _examples(session, dataset, id_column)
        order = tasks.align(list(examples), ids)
        reserved = (*catalog.features(), "label", "rating")
        taken = [name for name in columns if name in reserved or name.startswith("extra.")]
        if taken or not columns:
            raise HumorError(
                f"Beside its ids it must have columns of numbers, with names of their own. "
                f"Not allowed: {listed(taken)}."
            )
        imported = {
            name: _store(session, dataset, name, list(examples.values()), tasks.numeric(name, cells)[order])
            for name, cells in columns.items()
        }
        attempt.outcome = ImportedFeatures(dataset=dataset.name, features=imported)


def _examples(session: Session, dataset: Dataset, id_column: str) -> dict[str, int]:
    """Each example's id in the lab, by its id in the file."""
    rows = db.sql(
        session,
        "select id, source_id from examples where split_id = any(:splits) order by id",
        splits=[split.id for split in datasets.splits(session, dataset)],
    ).all()
    examples = {str(row.id) if id_column == "example_id" else row.source_id: row.id for row in rows}
    if None in examples or len(examples) < len(rows):
        raise HumorError(
            f"The examples of {dataset.name!r} do not each have an id of their own. Give the file a column "
            "example_id, as in lab.examples."
        )
    return examples


def _store(
    session: Session, dataset: Dataset, name: str, example_ids: list[int], numbers: np.ndarray
) -> ImportedFeature:
    """The version is a hash of the values, so importing the same ones again makes nothing new."""
    values = [None if np.isnan(value) else value for value in numbers.tolist()]
    version = digest(values)[:12]
    new = insert(Variant).values(
        key=digest(dataset.id, name, version),
        feature=name,
        version=1,
        options={"version": version},
        is_default=False,
        dataset_id=dataset.id,
    )
    newest = new.on_conflict_do_update(index_elements=["key"], set_={"created_at": func.now()})
    variant = session.scalars(newest.returning(Variant.id)).one()
    db.sql(session, "delete from imported_values where variant_id = :id", id=variant)
    db.copy(session, "imported_values", ((variant, *row) for row in zip(example_ids, values, strict=True)))
    return ImportedFeature(version=version, values=len(values) - values.count(None), missing=values.count(None))


IMPORT_FEATURES = Kind("import_features", FeatureFile, ImportedFeatures, run)
