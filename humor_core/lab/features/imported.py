"""Importing features that were computed elsewhere."""

from contextlib import ExitStack

import numpy as np
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.corpus.reading import about
from humor_core.evaluation import tasks
from humor_core.lab.datasets import importing
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.features import variants as features
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db
from humor_core.lab.store.tables import Variant
from humor_core.specs import catalog


def request(session: Session, name: str, upload: importing.Upload) -> int:
    datasets.get(session, name)
    return jobs.ensure(
        session, "import_features", "cpu", f"Import features of {name}", {"dataset": name, "upload": upload}
    )


def run(attempt: Attempt) -> None:
    """Join on `example_id` if the file has that column, and else on the dataset's own ids."""
    with ExitStack() as stack:
        (source,) = importing.sources([attempt.payload["upload"]], stack)
        id_column, ids, columns = tasks.read_by_id(source, ("example_id", "id", "source_id"))
    with attempt.finish() as session, about(source.name):
        dataset = datasets.get(session, attempt.payload["dataset"])
        examples = db.sql(
            session,
            f"select id, {'id::text' if id_column == 'example_id' else 'source_id'} as own from examples"
            " where split_id = any(:splits) order by id",
            splits=[split.id for split in datasets.splits(session, dataset)],
        ).all()
        own_ids = [own for _, own in examples]
        if None in own_ids or len(set(own_ids)) < len(own_ids):
            raise HumorError(
                f"The examples of {dataset.name!r} do not each have an id of their own. Give the file a column "
                "example_id, as in lab.examples."
            )
        order = tasks.align(own_ids, ids)
        # pandas writes its index under an empty name, which the reader calls "column 1".
        columns = {name: cells for name, cells in columns.items() if name not in ("column 1", "__index_level_0__")}
        taken = [
            name for name in columns if name in (*catalog.features(), "label", "rating") or name.startswith("extra.")
        ]
        if taken or not columns:
            raise HumorError(
                f"Beside its ids it must have columns of numbers, with names of their own. "
                f"Not allowed: {listed(taken)}."
            )
        imported = {}
        for name, cells in columns.items():
            values = [None if np.isnan(value) else value for value in tasks.numeric(name, cells)[order].tolist()]
            version = features.digest(values)[:12]
            new = insert(Variant).values(
                key=features.digest(dataset.id, name, version),
                feature=name,
                version=1,
                options={"version": version},
                is_default=False,
                dataset_id=dataset.id,
            )
            newest = new.on_conflict_do_update(index_elements=["key"], set_={"created_at": func.now()})
            variant = session.scalars(newest.returning(Variant.id)).one()
            db.sql(session, "delete from imported_values where variant_id = :id", id=variant)
            db.copy(
                session,
                "imported_values",
                ((variant, row[0], value) for row, value in zip(examples, values, strict=True)),
            )
            imported[name] = {
                "version": version,
                "values": len(values) - values.count(None),
                "missing": values.count(None),
            }
        attempt.result = {"dataset": dataset.name, "features": imported}
