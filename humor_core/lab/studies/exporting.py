"""Writing a study."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import IO, Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError
from humor_core.base.wording import for_api
from humor_core.corpus import writing
from humor_core.lab import experiments
from humor_core.lab.experiments import fitting, results
from humor_core.lab.jobs import queue
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Dataset, Example, Experiment, ImportedValue, Split, Variant, VectorFile
from humor_core.lab.studies import files

WARNING = "This study holds the texts of {datasets}. Share it only with those who may have that data."


def write(experiment_id: int, target: IO[bytes]) -> str:
    """Returns a warning that it holds the texts."""
    with db.transaction() as session:
        # Reading a result brings an earlier release's report up to date, which the snapshot below must see.
        found = {own.id: results.result(session, own.id) for own in _with_members(session, experiment_id)}
    if busy := [own for own in found.values() if own.state in queue.ACTIVE]:
        raise HumorError(f"Experiment {busy[0].experiment} is {busy[0].state}. Wait until it has ended, or cancel it.")
    with db.transaction() as session, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        db.sql(session, "set transaction isolation level repeatable read")
        db.allow_slow_work(session)
        used, writer = _with_members(session, experiment_id), files.Writer(archive)
        chosen = _chosen_rows(used)
        for name, table in files.TABLES.items():
            writer.add(files.path_of(name), _as_parquet(session, table, chosen[name]))
        for digest in session.scalars(select(VectorFile.sha256).where(chosen["vector_files"])).all():
            with storage.open_file(f"vectors/{digest}") as file:
                writer.add(f"vectors/{digest}", writing.contents(file))
        names = session.scalars(select(Dataset.name).where(chosen["datasets"]).order_by(Dataset.id)).all()
        warning = WARNING.format(datasets=", ".join(map(repr, names)))
        writer.add("README.txt", [f"{warning}\nOpen it in Humor Lab with: humor experiments import FILE\n".encode()])
        writer.add("spec.toml", [specs.stored_as_toml(experiments.get(session, experiment_id).spec).encode()])
        writer.add("result.json", [json.dumps(found[experiment_id].as_json(for_api), indent=2).encode()])
        manifest = files.Manifest(
            format="humor-lab study",
            version=files.VERSION,
            release=version("humor-lab"),
            experiment=experiment_id,
            runs={own.id: _run(session, own.id) for own in used},
            files=writer.hashes,
        )
        archive.writestr(files.MANIFEST, manifest.model_dump_json(indent=2))
    return warning


def _with_members(session: Session, experiment_id: int) -> list[Experiment]:
    found, waiting = {}, [experiment_id]
    while waiting:
        if (own := waiting.pop()) not in found:
            found[own] = experiments.get(session, own)
            waiting += found[own].member_ids
    return [found[own] for own in sorted(found)]


def _chosen_rows(used: Sequence[Experiment]) -> dict[str, ColumnElement[bool]]:
    """For each table. Of a dataset, only the splits and imported features that the experiments read."""
    ids, split_ids = [own.id for own in used], [split for own in used for split in own.split_ids]
    features = [feature for own in used for system in experiments.plan_of(own).systems for feature in system.inputs]
    imported = [feature.variant for feature in features if feature.variant and feature.version is None]
    vectors = [str(feature.use.options.get("vectors")).removeprefix("sha256:") for feature in features]
    examples = select(Example.id).where(Example.split_id.in_(split_ids))
    return {
        "datasets": Dataset.id.in_(select(Split.dataset_id).where(Split.id.in_(split_ids))),
        "splits": Split.id.in_(split_ids),
        "examples": Example.split_id.in_(split_ids),
        "variants": Variant.id.in_(imported),
        "imported_values": ImportedValue.variant_id.in_(imported) & ImportedValue.example_id.in_(examples),
        "vector_files": VectorFile.sha256.in_(vectors),
        "experiments": Experiment.id.in_(ids),
        **{table.name: table.c.experiment_id.in_(ids) for table in files.RESULTS},
    }


def _as_parquet(session: Session, table: Any, chosen: ColumnElement[bool]) -> Iterator[bytes]:
    columns = files.columns_of(table)
    query = select(*columns).where(chosen).order_by(*table.primary_key)
    rows = session.execute(query, execution_options={"yield_per": 2000})
    return writing.as_parquet([own.name for own in columns], rows, [files.type_name(own.type) for own in columns])


def _run(session: Session, experiment_id: int) -> files.Run:
    row = db.sql(
        session, "select state, finished_at, provenance from lab.experiments where experiment = :id", id=experiment_id
    ).one()
    timed = row.provenance.get("imported") or row.provenance
    return files.Run(
        state=row.state,
        finished_at=timed.get("finished_at", row.finished_at),
        seconds=timed["seconds"],
        devices=timed["devices"],
        failures=[
            files.Failure(**key._asdict(), error=job.error)
            for key, job in fitting.jobs_of(session, experiment_id).items()
            if job.error
        ],
    )
