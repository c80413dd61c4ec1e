"""The job that fits and scores one system on one fold."""

import time
from collections.abc import Mapping
from functools import partial
from itertools import product

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.records import omitted
from humor_core.evaluation.plan import ALL_DATA, FitKey, Plan
from humor_core.lab.experiments.run import fit_details, inner_fitting, learning
from humor_core.lab.experiments.run.fold import Fold
from humor_core.lab.experiments.run.learning import Fitting
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt, Superseded
from humor_core.lab.jobs.kinds import Kind, Outcome
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import CurvePoint, Fit, Job


class Fitted(Outcome):
    resumed_from_step: int | None = omitted()


def add_all(session: Session, experiment_id: int, plan: Plan) -> dict[FitKey, int]:
    """Queue a job for each of a new experiment's systems, seeds and folds, and return their ids."""
    runs = product(plan.systems, plan.seeds, plan.evaluation.test_folds)
    keys = [FitKey(system.name, seed, fold) for system, seed, fold in runs]
    ids = queue.add_all(session, FIT, [_job(experiment_id, plan, key) for key in keys], experiment_id)
    return dict(zip(keys, ids, strict=True))


def ensure_refit(session: Session, experiment_id: int, plan: Plan, system: str, seed: int) -> int:
    """Queue a system's refit on all the data, and return the job's id. It is no part of the experiment."""
    job = _job(experiment_id, plan, FitKey(system, seed, ALL_DATA))
    payload = Fitting.model_validate(job.payload)
    return queue.ensure(
        session, FIT, job.title, payload, key=job.key, queue=job.queue, experiment_id=experiment_id, standalone=True
    )


def _job(experiment_id: int, plan: Plan, key: FitKey) -> queue.NewJob:
    system = plan.system(key.system)
    return queue.NewJob(
        key=f"fit:{experiment_id}:{key.seed}:{key.fold}:{system.name}",
        title=plan.title_of(key),
        payload=Fitting(**key._asdict(), epochs=system.passes),
        queue=system.queue,
    )


def jobs_of(session: Session, experiment_id: int) -> dict[FitKey, Job]:
    """An experiment's fit jobs, but for the refits on all the data."""
    jobs = session.scalars(select(Job).filter_by(experiment_id=experiment_id, kind=FIT.name).order_by(Job.id))
    keyed = {FIT.payload_of(job).key: job for job in jobs}
    return {key: job for key, job in keyed.items() if key.fold != ALL_DATA}


def run(attempt: Attempt, fitting: Fitting) -> None:
    experiment_id, key = attempt.experiment_id, fitting.key
    with db.transaction() as session:
        fold = Fold.load(session, experiment_id, key)
        inner_seconds = 0.0
        # On all the data, the members' predictions under the experiment's folds are out-of-fold already.
        if fold.system.member_folds and key.fold != ALL_DATA:
            fold, inner_seconds = inner_fitting.with_out_of_fold_outputs(session, experiment_id, fold)
    started = time.monotonic()
    model = learning.fitted_model(attempt, fold, partial(_log, attempt, key))
    predictions = fold.predict(model) if fold.held_out.any() else {}
    fit = Fit(
        experiment_id=experiment_id,
        **key._asdict(),
        seconds=inner_seconds + attempt.job.earlier_seconds + time.monotonic() - started,
        device=attempt.device_name,
        description=model.describe(),
        training_rows=int(fold.training.sum()),
    )
    details = fit_details.of_fit(fold, model, predictions)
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
            fold.store_scores(session, experiment_id, fold.scores(predictions, fold.plan.test_sets))
            details.store(session, experiment_id, key)
    except Superseded:
        storage.remove(attempt.folder)
        raise


def _log(attempt: Attempt, key: FitKey, step: int, values: Mapping[str, float | None]) -> None:
    """Store a point of the training curves. A resumed training passes some steps again, and replaces their points."""
    place = {"experiment_id": attempt.experiment_id, **key._asdict(), "step": step}
    points = insert(CurvePoint).values([place | {"metric": name, "value": value} for name, value in values.items()])

    def write(session: Session) -> None:
        attempt.hold(session)
        session.execute(
            points.on_conflict_do_update(constraint="curve_points_pkey", set_={"value": points.excluded.value})
        )

    db.patiently(write)


FIT = Kind("fit", Fitting, Fitted, run, trains=True)
