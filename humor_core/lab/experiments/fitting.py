"""The jobs that choose an experiment's examples, and fit and score one system on one fold."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.evaluation import folds, metrics
from humor_core.lab.experiments import frames, members
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt, Superseded
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import CurvePoint, Experiment, Fit
from humor_core.methods.base import Prediction, Predictions, Rows, Run
from humor_core.specs import catalog
from humor_core.specs import spec as specs
from humor_core.specs.options import Learner


def prepare(attempt: Attempt) -> None:
    """Leave out, for all systems, each example that lacks a value that one of them needs."""
    with db.transaction() as session:
        experiment = experiments.get(session, attempt.job.experiment_id or 0)
        frame = frames.of_experiment(session, experiment)
        failed = {
            variant
            for job in experiments.job_list(session, experiment.id)
            if job.kind == "features" and job.state != "done"
            for variant in job.payload["variants"].values()
        }
        lacking = np.zeros(len(frame.ids), dtype=bool)
        for sources in experiment.inputs.values():
            for source in sources if failed.isdisjoint(sources) else ():
                lacking |= np.isnan(frame.feature(session, source)).any(axis=1)
    with attempt.finish() as session:
        experiment = experiments.get(session, experiment.id)
        experiment.excluded = [*experiment.excluded, *frame.ids[lacking].tolist()]
        if experiment.excluded:
            experiment.notes = [
                *experiment.notes,
                f"{len(experiment.excluded):,} examples lack a feature's value (a punchline too long for the model, "
                "or an empty cell), and are left out for all systems.",
            ]


def fit(attempt: Attempt) -> None:
    seed, fold = attempt.payload["seed"], attempt.payload["fold"]
    with db.transaction() as session:
        experiment = experiments.get(session, attempt.job.experiment_id or 0)
        spec = experiments.spec_of(experiment)
        system = spec.system(attempt.payload["system"])
        frame = frames.of_experiment(session, experiment)
        parts = frame.parts(session, experiment, seed)
        inputs = np.hstack(
            [np.empty((len(parts), 0)), *(frame.feature(session, s) for s in experiment.inputs.get(system.name, ()))]
        )
        outputs = [
            stored_predictions(
                session, member.experiment or experiment.id, found, members.seed_for(its_spec, seed), frame.ids
            )
            for member in getattr(system, "members", ())
            for its_spec, found in [members.locate(session, spec, member)]
        ]
    if lacking := int(np.isnan(inputs).any(axis=1).sum()):
        raise HumorError(
            f"It has no value for {lacking:,} examples on which the others were scored. Submit the spec again."
        )
    targets = {target: frame.numbers(target) for target in system.targets}
    if spec.zero_fills(system) and "rating" in targets:
        targets["rating"] = metrics.zero_filled(targets["rating"], frame.numbers("label"))

    def rows(chosen: np.ndarray, *, with_targets: bool) -> Rows:
        return Rows(
            [frame.texts[at] for at in np.flatnonzero(chosen)],
            inputs[chosen],
            {target: values[chosen] for target, values in targets.items() if with_targets},
            [{target: own.take(chosen) for target, own in member.items()} for member in outputs],
        )

    training, dev, held_out = (
        folds.training_rows(parts, fold),
        parts == folds.DEV,
        (parts == fold) | (parts == folds.DEV),
    )
    for target, values in targets.items():
        if len(np.unique(values[training & ~np.isnan(values)])) < 1 + (target in experiment.binary_targets):
            raise HumorError(
                f"Too few training examples are left to learn {target}, once those that lack a value are left out."
            )
    key = {"experiment_id": experiment.id, "system": system.name, "seed": seed, "fold": fold}
    keeps_model = fold == experiments.ALL_DATA or not spec.evaluation.folds
    implementation = catalog.METHODS[system.method].load()
    started = time.monotonic()
    with ExitStack() as stack:
        run = Run(
            seed,
            max(fold, 0),
            frozenset(experiment.binary_targets),
            attempt.device,
            attempt.progress,
            lambda step, values: _log(attempt, key, step, values),
            attempt.checkpoint,
            attempt.last_checkpoint(stack),
        )
        model = implementation(system, run)
        model.fit(rows(training, with_targets=True), rows(dev, with_targets=True) if dev.any() else None)
    predictions: Predictions = model.predict(rows(held_out, with_targets=False)) if held_out.any() else {}
    seconds = time.monotonic() - started
    if keeps_model:
        with storage.writing(attempt.folder) as folder:
            model.save(folder)
    try:
        with attempt.finish() as session:
            path = attempt.folder if keeps_model else None
            session.add(
                Fit(**key, seconds=seconds, device=attempt.device_name, description=model.describe(), model_path=path)
            )
            outcome = _Outcome(
                experiment, spec, system, frame, held_out, np.where(dev, "dev", "test")[held_out], predictions
            )
            db.copy(
                session, "predictions", ((experiment.id, system.name, seed, *row) for row in outcome.predictions(fold))
            )
            db.copy(session, "scores", ((*key.values(), *row) for row in outcome.scores()))
    except Superseded:
        storage.remove(attempt.folder)
        raise


class _Outcome:
    """A fold's predictions as rows of the tables."""

    def __init__(
        self,
        experiment: Experiment,
        spec: specs.Spec,
        system: Learner,
        frame: frames.Frame,
        held_out: np.ndarray,
        splits: np.ndarray,
        predicted: Predictions,
    ) -> None:
        self.binary, self.control = experiment.binary_targets, catalog.METHODS[system.method].control
        self.spec, self.frame, self.held_out, self.splits, self.predicted = spec, frame, held_out, splits, predicted

    def predictions(self, fold: int) -> Iterator[tuple[Any, ...]]:
        ids = self.frame.ids[self.held_out].tolist()
        for target, prediction in self.predicted.items():
            gold = [None if np.isnan(value) else value for value in self.frame.numbers(target)[self.held_out].tolist()]
            columns = [[None] * len(ids) if values is None else values.tolist() for values in prediction]
            for example, split, *values in zip(ids, self.splits.tolist(), gold, *columns, strict=True):
                yield example, target, fold, split, *values

    def scores(self) -> Iterator[tuple[Any, ...]]:
        names = self.frame.datasets[self.held_out]
        for dataset, split in sorted(set(zip(names, self.splits.tolist(), strict=True))):
            chosen = (names == dataset) & (self.splits == split)
            for target, prediction in self.predicted.items():
                for suffix, gold in golds(self.spec, self.frame, target).items():
                    found = metrics.measure(
                        gold[self.held_out][chosen], prediction.predicted[chosen], target in self.binary
                    )
                    for metric, value in found.items():
                        yield dataset, split, target, metric + suffix, self.control, value


def golds(spec: specs.Spec, frame: frames.Frame, target: str) -> dict[str, np.ndarray]:
    """The truths against which a target is scored, by the suffix of their metrics."""
    truths = {"": frame.numbers(target)}
    if target == "rating" and any(map(spec.zero_fills, spec.systems)):
        truths["_zero_filled"] = metrics.zero_filled(truths[""], frame.numbers("label"))
    return truths


def stored_predictions(
    session: Session, experiment_id: int, system: Learner, seed: int, ids: np.ndarray
) -> Predictions:
    """A system's predictions for the examples `ids`, with NaN where it has none."""
    predictions = {}
    for target in system.targets:
        rows = db.raw(session).execute(
            "select example_id, predicted, decision_value, probability from predictions"
            " where (experiment_id, system, seed, target) = (%s, %s, %s, %s)",
            [experiment_id, system.name, seed, target],
            binary=True,
        )
        table = np.array(rows.fetchall(), dtype=float).reshape(-1, 4)
        table = table[np.isin(table[:, 0], ids)]
        values = np.full((3, len(ids)), np.nan)
        values[:, np.searchsorted(ids, table[:, 0])] = table[:, 1:].T
        predictions[target] = Prediction(
            values[0], *(None if np.isnan(column).all() else column for column in values[1:])
        )
    return predictions


def _log(attempt: Attempt, key: dict[str, Any], step: int, values: Mapping[str, float | None]) -> None:
    def write(session: Session) -> None:
        if not jobs.change(session, attempt.job, "progressed_at = now()"):
            raise Superseded
        points = insert(CurvePoint).values(
            [key | {"step": step, "metric": name, "value": values[name]} for name in values]
        )
        session.execute(
            points.on_conflict_do_update(constraint="curve_points_pkey", set_={"value": points.excluded.value})
        )

    db.patiently(write)
