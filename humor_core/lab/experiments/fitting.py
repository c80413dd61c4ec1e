"""The job that fits and scores one system on one fold."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import omitted
from humor_core.evaluation import folds
from humor_core.evaluation.plan import ALL_DATA, FitKey, Plan, PlannedSystem
from humor_core.evaluation.predictions import Predictions
from humor_core.lab import experiments
from humor_core.lab.experiments import members, rows
from humor_core.lab.features.frames import Frame
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt, Superseded
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Work
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import CurvePoint, Fit, Job
from humor_core.methods.base import Rows, Run
from humor_core.specs import catalog


class Fitting(Payload):
    system: str
    seed: int
    fold: int
    epochs: int = 1

    @property
    def key(self) -> FitKey:
        return FitKey(self.system, self.seed, self.fold)

    def work(self) -> Work:
        return Work(f"system {self.system}", self.epochs)


class Fitted(Outcome):
    resumed_from_step: int | None = omitted()


def add_all(session: Session, experiment_id: int, plan: Plan) -> dict[FitKey, int]:
    """A job for each of a new experiment's systems, seeds and folds. Returns their ids."""
    runs = product(plan.systems, plan.seeds, plan.evaluation.test_folds)
    keys = [FitKey(system.name, seed, fold) for system, seed, fold in runs]
    ids = queue.add_all(session, FIT, [_job(experiment_id, plan, key) for key in keys], experiment_id)
    return dict(zip(keys, ids, strict=True))


def ensure_refit(session: Session, experiment_id: int, plan: Plan, system: str, seed: int) -> int:
    """Returns the job's id. A refit on all the data is a request of its own, and no part of the experiment."""
    job = _job(experiment_id, plan, FitKey(system, seed, ALL_DATA))
    return queue.ensure(
        session, FIT, job.title, job.payload, key=job.key, queue=job.queue, experiment_id=experiment_id, standalone=True
    )


def _job(experiment_id: int, plan: Plan, key: FitKey) -> queue.NewJob:
    system = plan.system(key.system)
    title = system.name
    if len(plan.seeds) > 1:
        title += f", seed {key.seed}"
    if key.fold == ALL_DATA:
        title += ", on all its data"
    elif plan.evaluation.folds:
        title += f", fold {key.fold}"
    return queue.NewJob(
        key=f"fit:{experiment_id}:{key.seed}:{key.fold}:{system.name}",
        title=title,
        payload=Fitting(**key._asdict(), epochs=system.passes),
        queue=catalog.method(system.method).queue,
    )


def jobs_of(session: Session, experiment_id: int) -> dict[FitKey, Job]:
    """Without the refits."""
    jobs = session.scalars(select(Job).filter_by(experiment_id=experiment_id, kind=FIT.name).order_by(Job.id))
    keyed = {FIT.payload_of(job).key: job for job in jobs}
    return {key: job for key, job in keyed.items() if key.fold != ALL_DATA}


@dataclass
class _Fold:
    """All that one fit reads. Each array has a row for every example of the experiment."""

    plan: Plan
    system: PlannedSystem
    number: int
    frame: Frame
    parts: np.ndarray
    inputs: np.ndarray
    outputs_of_members: list[Predictions]

    @classmethod
    def load(cls, session: Session, experiment_id: int, key: FitKey) -> "_Fold":
        experiment = experiments.get(session, experiment_id)
        plan, frame = experiments.plan_of(experiment), rows.frame_of(session, experiment)
        system = plan.system(key.system)
        columns = [rows.values_of(session, frame, feature) for feature in system.features]
        outputs = [
            rows.predictions_of(session, member.experiment_id, member.system, member.plan.seed_for(key.seed), frame)
            for member in members.Located(experiment_id, plan, system).members(session)
        ]
        parts = rows.parts_of(session, experiment, key.seed, frame)
        return cls(plan, system, key.fold, frame, parts, np.hstack([np.empty((len(parts), 0)), *columns]), outputs)

    @property
    def training(self) -> np.ndarray:
        return folds.training_rows(self.parts, self.number)

    @property
    def dev(self) -> np.ndarray:
        return self.parts == folds.DEV

    @property
    def held_out(self) -> np.ndarray:
        return ~self.training

    def check(self) -> None:
        if lacking := int(np.isnan(self.inputs).any(axis=1).sum()):
            raise HumorError(
                f"It has no value for {lacking:,} examples on which the others were scored. Submit the spec again."
            )
        for target in self.plan.targets_of(self.system):
            if target.lack(rows.training_gold(self.frame, self.system, target)[self.training]):
                raise HumorError(
                    f"Too few training examples are left to learn {target.name}, once those with no value are left out."
                )

    def to_predict(self, chosen: np.ndarray) -> Rows:
        outputs = [{target: own.take(chosen) for target, own in member.items()} for member in self.outputs_of_members]
        return Rows([self.frame.texts[at] for at in np.flatnonzero(chosen)], self.inputs[chosen], members=outputs)

    def to_learn(self, chosen: np.ndarray) -> Rows:
        found = self.to_predict(chosen)
        found.targets = {
            target.name: rows.training_gold(self.frame, self.system, target)[chosen]
            for target in self.plan.targets_of(self.system)
        }
        found.groups = self.frame.groups[chosen]
        found.truths = {
            target.name: target.truth(self.frame, rows.training_gold(self.frame, self.system, target))[chosen]
            for target in self.plan.targets_of(self.system)
        }
        return found

    @property
    def splits(self) -> np.ndarray:
        """Of the held-out rows."""
        return np.where(self.dev, "dev", "test")[self.held_out]

    def prediction_rows(self, predictions: Predictions) -> Iterator[tuple[Any, ...]]:
        ids = self.frame.ids[self.held_out].tolist()
        for name, prediction in predictions.items():
            target = self.plan.target(name)
            stored = target.stored(target.encode(self.frame)[self.held_out], prediction)
            for example, split, values in zip(ids, self.splits.tolist(), stored, strict=True):
                yield example, name, self.number, split, *values

    def score_rows(self, predictions: Predictions) -> Iterator[tuple[Any, ...]]:
        datasets, splits = self.frame.datasets[self.held_out], self.splits
        for dataset, split in sorted(set(zip(datasets, splits.tolist(), strict=True))):
            chosen = (datasets == dataset) & (splits == split)
            for name, prediction in predictions.items():
                target = self.plan.target(name)
                for suffix, gold in rows.truths(self.frame, self.plan, target).items():
                    scores = target.measure(gold[self.held_out][chosen], prediction.predicted[chosen])
                    for metric, value in scores.items():
                        yield dataset, split, name, metric + suffix, self.system.control, value


def run(attempt: Attempt, fitting: Fitting) -> None:
    experiment_id, key = attempt.experiment_id, fitting.key
    with db.transaction() as session:
        fold = _Fold.load(session, experiment_id, key)
    fold.check()
    options, implementation = fold.system.options(), catalog.method(fold.system.method).load()
    sees_dev = fold.dev.any() and (fold.system.fits_on_dev or options.watches_dev)
    started = time.monotonic()
    with ExitStack() as stack:
        surroundings = Run(
            targets=fold.plan.targets_of(fold.system),
            seed=key.seed,
            fold=max(key.fold, 0),
            device=attempt.device,
            progress=attempt.progress,
            log=partial(_log, attempt, key),
            checkpoint=attempt.checkpoint,
            resume_from=attempt.last_checkpoint(stack),
            evaluation=fold.plan.evaluation,
        )
        model = implementation(options, surroundings)
        model.fit(fold.to_learn(fold.training), fold.to_learn(fold.dev) if sees_dev else None)
    predictions: Predictions = model.predict(fold.to_predict(fold.held_out)) if fold.held_out.any() else {}
    fit = Fit(
        experiment_id=experiment_id,
        **key._asdict(),
        seconds=attempt.job.earlier_seconds + time.monotonic() - started,
        device=attempt.device_name,
        description=model.describe(),
    )
    if key.fold == fold.plan.fold_for_use:
        with storage.writing(attempt.folder) as folder:
            model.save(folder)
        fit.model_path = attempt.folder
    attempt.outcome = Fitted(resumed_from_step=attempt.resumed_from_step)
    try:
        with attempt.finishing() as session:
            session.add(fit)
            of_system = experiment_id, key.system, key.seed
            db.copy(session, "predictions", ((*of_system, *row) for row in fold.prediction_rows(predictions)))
            db.copy(session, "scores", ((*of_system, key.fold, *row) for row in fold.score_rows(predictions)))
    except Superseded:
        storage.remove(attempt.folder)
        raise


def _log(attempt: Attempt, key: FitKey, step: int, values: Mapping[str, float | None]) -> None:
    """A resumed training passes some steps again, and its points then replace the earlier ones."""
    place = {"experiment_id": attempt.experiment_id, **key._asdict(), "step": step}
    points = insert(CurvePoint).values([place | {"metric": name, "value": value} for name, value in values.items()])

    def write(session: Session) -> None:
        attempt.hold(session)
        session.execute(
            points.on_conflict_do_update(constraint="curve_points_pkey", set_={"value": points.excluded.value})
        )

    db.patiently(write)


FIT = Kind("fit", Fitting, Fitted, run, trains=True)
