"""Finding, watching and cancelling experiments. The modules of this package submit, run and use them."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound
from humor_core.base.records import Record, Timestamp
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.evaluation.result import State
from humor_core.lab.jobs import queue
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, ExperimentJob, Fit, Job
from humor_core.specs.toml import Unvalidated


class Listed(Record):
    """An experiment as a row of a list."""

    experiment: int
    name: str
    dataset: str
    state: State
    systems: int
    created_at: Timestamp
    finished_at: Timestamp | None


def get(session: Session, experiment_id: int) -> Experiment:
    if not 0 < experiment_id < 2**31 or (experiment := session.get(Experiment, experiment_id)) is None:
        raise NotFound(f"There is no experiment {experiment_id}. `humor experiments list` shows them all.")
    return experiment


def check_trained_here(experiment: Experiment) -> None:
    """Refuse an imported experiment, which has no models and no jobs."""
    if "imported" in experiment.provenance:
        raise HumorError(
            f"Experiment {experiment.id} was imported, and a study holds no trained models or unfinished work. "
            f"Run it again here, by cloning it or with `humor experiments rerun {experiment.id}`."
        )


def plan_of(experiment: Experiment) -> Plan:
    return Plan.model_validate(experiment.plan)


def spec_of(session: Session, experiment_id: int) -> Unvalidated:
    """The pinned spec, with today's names of the experiment and its datasets."""
    get(session, experiment_id)
    return db.sql(session, "select spec from lab.experiments where experiment = :id", id=experiment_id).scalar()


def without_names(spec: Unvalidated) -> Unvalidated:
    """A pinned spec as it is stored. `spec_of` puts the names back."""
    evaluation = {key: value for key, value in spec["evaluation"].items() if key != "test_on"}
    claims = [{key: value for key, value in claim.items() if key != "on"} for claim in spec["claims"]]
    rest = {key: value for key, value in spec.items() if key not in ("name", "dataset")}
    return rest | {"evaluation": evaluation, "claims": claims}


def state(session: Session, experiment_id: int) -> State:
    get(session, experiment_id)
    return db.sql(session, "select state from lab.experiments where experiment = :id", id=experiment_id).scalar()


def runs_done(session: Session, experiment_id: int) -> dict[str, int]:
    """For each system that has any, the number of its seeds and folds that have finished."""
    runs = select(Fit.system, func.count()).where(Fit.experiment_id == experiment_id, Fit.fold >= 0)
    return dict(session.execute(runs.group_by(Fit.system)).all())


def finished(session: Session, experiment_id: int, plan: Plan) -> list[PlannedSystem]:
    """The systems that have finished every seed and fold."""
    done = runs_done(session, experiment_id)
    return [system for system in plan.systems if done.get(system.name) == plan.runs]


def listing(session: Session, limit: int | None = None, offset: int = 0) -> list[Listed]:
    """The experiments, newest first."""
    rows = db.sql(
        session,
        "select experiment, name, dataset, state, jsonb_array_length(spec -> 'systems') as systems, created_at,"
        " finished_at from lab.experiments order by experiment desc limit :limit offset :offset",
        limit=limit,
        offset=offset,
    )
    return [Listed(**row) for row in rows.mappings()]


def job_list(session: Session, experiment_id: int) -> list[Job]:
    """All jobs that an experiment needs, also those that it shares with others."""
    linked = select(Job).join(ExperimentJob, ExperimentJob.job_id == Job.id)
    return list(session.scalars(linked.where(ExperimentJob.experiment_id == experiment_id).order_by(Job.id)))


def cancel(session: Session, experiment_id: int) -> None:
    """Cancel an experiment's jobs, but for those that another needs. Finished folds and checkpoints stay."""
    queue.lock_graph(session)
    if (now := state(session, experiment_id)) not in queue.ACTIVE:
        raise HumorError(f"Experiment {experiment_id} is already {now}.")
    get(session, experiment_id).cancelled_at = func.now()
    session.flush()
    queue.cancel_unneeded(session)
