"""Applying a finished system to new texts."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.base.loaded import keep_last
from humor_core.base.texts import Text
from humor_core.corpus import pairing, writing
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Example
from humor_core.evaluation import tasks
from humor_core.lab.datasets import importing
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.experiments import members, submission
from humor_core.lab.features import variants as features
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Dataset, Experiment, Fit
from humor_core.methods.base import Model, Predictions, Rows, Run
from humor_core.specs import catalog
from humor_core.specs import spec as specs
from humor_core.specs.options import Learner


@dataclass
class Trained:
    """A system under one seed, with those that it combines."""

    experiment: Experiment
    spec: specs.Spec
    system: Learner
    seed: int
    members: list["Trained"]
    fit: Fit | None

    @property
    def all(self) -> list["Trained"]:
        return [self, *(own for member in self.members for own in member.all)]


def find(session: Session, experiment_id: int, name: str | None, seed: int | None = None) -> Trained:
    """By default under the first seed."""
    experiment = experiments.get(session, experiment_id)
    spec = experiments.spec_of(experiment)
    system = spec.system(name) if name else experiments.default_system(spec)
    seed = spec.seeds[0] if seed is None else members.seed_for(spec, seed)
    done = db.sql(
        session,
        "select count(*) from fits where (experiment_id, system, seed) = (:id, :system, :seed) and fold >= 0",
        id=experiment_id,
        system=system.name,
        seed=seed,
    )
    if done.scalar() < (spec.evaluation.folds or 1):
        raise HumorError(f"{system.name!r} of experiment {experiment_id} has not finished. Wait for it, or retry it.")
    parts = [find(session, m.experiment or experiment_id, m.system, seed) for m in getattr(system, "members", ())]
    fit = session.get(Fit, (experiment_id, system.name, seed, experiments.ALL_DATA if spec.evaluation.folds else 0))
    return Trained(experiment, spec, system, seed, parts, fit)


def ensure_models(session: Session, trained: Trained) -> set[int]:
    """Queue the refit, on all its data, of each cross-validated system that has had none. Returns those jobs."""
    jobs.lock_graph(session)
    return {
        submission.ensure_fit(session, own.experiment, own.spec, own.system, own.seed, experiments.ALL_DATA, set())
        for own in trained.all
        if own.fit is None
    }


def request(
    session: Session, experiment_id: int, name: str | None, upload: importing.Upload, options: ReadOptions, output: str
) -> int:
    """`output` is a format of `corpus.writing`, or a task whose submission is wanted."""
    trained = find(session, experiment_id, name)
    queues = {catalog.METHODS[own.system.method].queue for own in trained.all}
    queues |= {
        f.queue
        for own in trained.all
        for use in specs.features_of(own.system)
        if (f := catalog.features().get(use.name))
    }
    options = options.model_copy(update={"label": "", "rating": "", "split": "new"})
    payload = {
        "system": trained.system.name,
        "upload": upload,
        "options": options.model_dump(exclude_none=True),
        "output": output,
    }
    title, needs = f"Predict with {trained.system.name}", ensure_models(session, trained)
    return jobs.ensure(
        session,
        "predict",
        "gpu" if "gpu" in queues else "cpu",
        title,
        payload,
        needs=needs,
        experiment_id=experiment_id,
    )


def run(attempt: Attempt) -> None:
    payload, notes = attempt.payload, []
    with ExitStack() as stack:
        reader = Reader(
            importing.sources([payload["upload"]], stack), ReadOptions(**payload["options"]), keep_empty=True
        )
        examples = list(reader)
    with db.transaction() as session:
        trained = find(session, attempt.job.experiment_id or 0, payload["system"])
        dataset = datasets.describe(session, session.get_one(Dataset, trained.experiment.dataset_id))
    filled = [at for at, example in enumerate(examples) if example.text]
    if not filled:
        raise HumorError(f"{payload['upload']['name']}: It has no texts.")
    texts = [Text(examples[at].text, examples[at].setup, examples[at].punchline) for at in filled]
    if dataset["with_setup"] and all(text.punchline is None for text in texts):
        rule = "last-clause" if dataset["origin"].get("pairing", {}).get("rule") == "last-clause" else "last-sentence"
        texts = [Text(text.text, *pairing.cut(text.text, rule)) for text in texts]
        notes.append(f"The system was trained on pairs, so the texts were cut by the rule {rule}.")
    elif not dataset["with_setup"]:
        texts = [Text(text.text) for text in texts]
    predictions = predict(trained, texts, attempt, [examples[at] for at in filled])
    columns = {}
    for target, prediction in predictions.items():
        for field, values in zip(("", "decision_value", "probability"), prediction, strict=True):
            if values is not None:
                full = np.full(len(examples), np.nan)
                full[filled] = values
                kind = int if not field and target in trained.experiment.binary_targets else float
                name = field if field and target == "label" else f"{target}.{field}".rstrip(".")
                columns[name] = [None if np.isnan(value) else kind(value) for value in full.tolist()]
    ids = [example.source_id or str(example.row_number) for example in examples]
    if empty := [ids[at] for at, row in enumerate(zip(*columns.values(), strict=True)) if None in row]:
        notes.append(
            f"{len(empty):,} rows have no text or lack a feature, and so have no prediction: {listed(empty, 5)}."
        )
    if payload["output"] in tasks.COLUMNS:
        name, content = "submission.zip", [tasks.submission(payload["output"], ids, columns)]
    else:
        rows = zip(ids, (example.text for example in examples), *columns.values(), strict=True)
        name, content = (
            f"predictions.{payload['output']}",
            list(writing.write(payload["output"], ["id", "text", *columns], rows, [])),
        )
    with storage.writing(attempt.folder) as folder:
        (folder / name).write_bytes(b"".join(content))
    attempt.result = {"file": f"{attempt.folder}/{name}", "rows": len(ids), "system": payload["system"], "notes": notes}
    with attempt.finish():
        pass
    storage.remove(payload["upload"]["stored"])


def predict(trained: Trained, texts: Sequence[Text], attempt: Attempt, examples: Sequence[Example] = ()) -> Predictions:
    """NaN for a text that lacks a feature. Imported and `extra` features come from the examples' own columns."""
    outputs = [predict(member, texts, attempt, examples) for member in trained.members]
    computed: dict[str, Any] = {}
    columns = [np.empty((len(texts), 0))]
    for use in specs.features_of(trained.system):
        if feature := catalog.features().get(use.name):
            key = features.digest(feature.compute, use.options)
            if key not in computed:
                computed[key] = features.compute(use.name, use.options, [text.pair for text in texts], attempt)[0]
            columns.append(computed[key][use.name].reshape(len(texts), -1))
        else:
            column = use.name.removeprefix("extra.")
            values = tasks.numeric(column, [json.loads(example.extra).get(column) for example in examples])
            if np.isnan(values).all():
                raise HumorError(f"{trained.system.name!r} needs the column {column!r}, which these texts do not have.")
            columns.append(values[:, None])
    inputs = np.hstack(columns)
    known = np.isfinite(
        np.column_stack([inputs, *(own.predicted for member in outputs for own in member.values())])
    ).all(axis=1)
    if trained.fit is None or trained.fit.model_path is None or not known.any():
        raise HumorError(f"{trained.system.name!r} cannot judge these texts: none has all its features.")
    rows = Rows(
        [text for text, kept in zip(texts, known, strict=True) if kept],
        inputs[known],
        members=[{target: own.take(known) for target, own in member.items()} for member in outputs],
    )
    model = _loaded(trained, attempt)
    return {target: own.spread(known) for target, own in model.predict(rows).items()}


@keep_last
def _models(experiment: int, created: object) -> dict[str, Model]:
    """One experiment's models stay loaded, so that the playground answers at once."""
    return {}


def _loaded(trained: Trained, attempt: Attempt) -> Model:
    models, path = (
        _models(trained.experiment.id, trained.experiment.created_at),
        str(trained.fit and trained.fit.model_path),
    )
    run = Run(trained.seed, 0, frozenset(trained.experiment.binary_targets), attempt.device, attempt.progress)
    if path not in models:
        attempt.progress(None, f"loading {trained.system.name}")
        model = catalog.METHODS[trained.system.method].load()(trained.system, run)
        with storage.reading(path) as folder:
            model.load(folder)
        models[path] = model
    models[path].run = run
    return models[path]


def export_model(session: Session, experiment_id: int, name: str | None, target: Path) -> None:
    """Copy a system's model: for BERT a folder that transformers loads, and else a skops file."""
    fit = find(session, experiment_id, name).fit
    with storage.reading(str(fit and fit.model_path)) as folder:
        shutil.copytree(folder, target, dirs_exist_ok=True)


def task_of(session: Session, experiment_id: int) -> str:
    """The shared task whose data an experiment was trained on."""
    if (dataset := experiments.get(session, experiment_id).spec["dataset"]) not in tasks.COLUMNS:
        raise HumorError(f"A zip file is a task's submission. Say which with --task: {' or '.join(tasks.COLUMNS)}.")
    return dataset
