"""Finding, watching and cancelling experiments."""

from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, ExperimentJob, Job
from humor_core.specs import catalog
from humor_core.specs import spec as specs
from humor_core.specs.options import Learner

ALL_DATA = -1
"""The fold of a cross-validated system that is refit for use."""


def get(session: Session, experiment_id: int) -> Experiment:
    if not 0 < experiment_id < 2**31 or (experiment := session.get(Experiment, experiment_id)) is None:
        raise NotFound(f"There is no experiment {experiment_id}. `humor experiments list` shows them all.")
    return experiment


def spec_of(experiment: Experiment) -> specs.Spec:
    return specs.parse(experiment.spec)


def main_metric(experiment: Experiment, spec: specs.Spec, target: str) -> str:
    """The metric by which systems are compared on a target."""
    if target in experiment.binary_targets:
        return spec.evaluation.metric
    return "rmse_zero_filled" if target == "rating" and spec.evaluation.zero_fill else "rmse"


def state(session: Session, experiment_id: int) -> str:
    get(session, experiment_id)
    return db.sql(session, "select state from lab.experiments where experiment = :id", id=experiment_id).scalar()


def listing(session: Session, limit: int | None = None, offset: int = 0) -> list[dict[str, Any]]:
    rows = db.sql(
        session,
        "select experiment, name, dataset, state, jsonb_array_length(spec -> 'systems') as systems, created_at,"
        " finished_at from lab.experiments order by experiment desc limit :limit offset :offset",
        limit=limit,
        offset=offset,
    )
    return [dict(row) for row in rows.mappings()]


def job_list(session: Session, experiment_id: int) -> list[Job]:
    linked = select(Job).join(ExperimentJob, ExperimentJob.job_id == Job.id)
    return list(session.scalars(linked.where(ExperimentJob.experiment_id == experiment_id).order_by(Job.id)))


def cancel(session: Session, experiment_id: int) -> None:
    """Jobs that another experiment needs go on. Finished folds and checkpoints stay, for a retry."""
    jobs.lock_graph(session)
    if (now := state(session, experiment_id)) not in jobs.ACTIVE:
        raise HumorError(f"Experiment {experiment_id} is already {now}.")
    get(session, experiment_id).cancelled_at = func.now()
    session.flush()
    jobs.cancel_unneeded(session)


def default_system(spec: specs.Spec) -> Learner:
    """The last that is no control. Nothing is chosen by its test score."""
    return ([system for system in spec.systems if not catalog.METHODS[system.method].control] or spec.systems)[-1]


def on_same_dataset(session: Session, experiment: Experiment, limit: int = 20) -> list[Experiment]:
    """This experiment, then the latest others."""
    same = select(Experiment).filter_by(dataset_id=experiment.dataset_id)
    return list(session.scalars(same.order_by(Experiment.id != experiment.id, Experiment.id.desc()).limit(limit)))
