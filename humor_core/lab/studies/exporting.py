"""Writing a study."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import IO, Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError
from humor_core.base.wording import for_api
from humor_core.corpus.formats import writing
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments.run import fitting
from humor_core.lab.jobs import queue
from humor_core.lab.results import results
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Dataset, Example, Experiment, ImportedValue, Score, Split, Variant, VectorFile
from humor_core.lab.studies import files, names

WARNING = "This study holds the texts of {datasets}. Share it only with those who may have that data."


def write(experiment_id: int, target: IO[bytes]) -> str:
    """Write an experiment, its members and their data as a study. Returns a warning that it holds the texts."""
    with db.transaction() as session, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        db.sql(session, "set transaction isolation level repeatable read")
        db.allow_slow_work(session)
        used, writer = _with_members(session, experiment_id), files.Writer(archive)
        for experiment in used:
            if (state := experiments.state(session, experiment.id)) in queue.ACTIVE:
                raise HumorError(f"Experiment {experiment.id} is {state}. Wait until it has ended, or cancel it.")
        chosen = _chosen_rows(used)
        for name, table in files.TABLES.items():
            writer.add(files.path_of(name), _as_parquet(session, table, chosen[name]))
        for digest in session.scalars(select(VectorFile.sha256).where(chosen["vector_files"])).all():
            with storage.open_file(f"vectors/{digest}") as file:
                writer.add(f"vectors/{digest}", writing.contents(file))
        holders = session.scalars(select(Dataset.name).where(chosen["datasets"]).order_by(Dataset.id)).all()
        warning = WARNING.format(datasets=", ".join(map(repr, holders)))
        writer.add("README.txt", [f"{warning}\nOpen it in Humor Lab with: humor experiments import FILE\n".encode()])
        writer.add("spec.toml", [specs.stored_as_toml(experiments.spec_of(session, experiment_id)).encode()])
        result = results.result(session, experiment_id)
        writer.add("result.json", [json.dumps(result.as_json(for_api), indent=2).encode()])
        manifest = files.Manifest(
            format="humor-lab study",
            version=files.VERSION,
            release=version("humor-lab"),
            experiment=experiment_id,
            runs={experiment.id: _run(session, experiment.id) for experiment in used},
            files=writer.hashes,
        )
        archive.writestr(files.MANIFEST, manifest.model_dump_json(indent=2))
    return warning


def _with_members(session: Session, experiment_id: int) -> list[Experiment]:
    """The experiment and all whose systems it combines, directly or not, in the order of their ids."""
    by_id, waiting = {}, [experiment_id]
    while waiting:
        if (next_id := waiting.pop()) not in by_id:
            by_id[next_id] = experiments.get(session, next_id)
            waiting += by_id[next_id].member_ids
    return [by_id[used_id] for used_id in sorted(by_id)]


def _chosen_rows(used: Sequence[Experiment]) -> dict[str, ColumnElement[bool]]:
    """For each table, the condition on its rows to export. Of a dataset, only what the experiments read goes."""
    ids = [experiment.id for experiment in used]
    plans = [experiments.plan_of(experiment) for experiment in used]
    split_ids = [split for experiment in used for split in experiment.split_ids]
    split_ids += [split for plan in plans for split in plan.masked_split_ids]
    features = [feature for plan in plans for feature in plan.inputs]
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
    columns, dataset_names = files.columns_in_file(table), datasets.names_by_id(session)
    test_dataset = select(Dataset.name).where(Dataset.id == Score.test_dataset_id).scalar_subquery()
    cells = [test_dataset if column.name == "test_dataset" else column for column in columns]
    query = select(*cells).where(chosen).order_by(*table.primary_key)
    rows: Iterable[Any] = session.execute(query, execution_options={"yield_per": 2000})
    if table is Dataset.__table__:
        rows = [[*names.dataset_to_study(row._asdict(), dataset_names).values()] for row in rows]
    elif table is Experiment.__table__:
        named = [(row._asdict(), experiments.spec_of(session, row.id)) for row in rows]
        rows = [[*names.experiment_to_study(row, spec, dataset_names).values()] for row, spec in named]
    types = [files.type_name(column.type) for column in columns]
    return writing.as_parquet([column.name for column in columns], rows, types)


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
