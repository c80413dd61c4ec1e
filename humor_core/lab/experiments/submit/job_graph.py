"""An experiment's jobs: features, then the choice of examples, then each system's folds, then the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import SpecError
from humor_core.evaluation.plan import FitKey, Plan, PlannedFeature, PlannedSystem
from humor_core.lab import experiments
from humor_core.lab.experiments.run import fitting, inner_fitting, masked_training
from humor_core.lab.experiments.run.preparing import PREPARE
from humor_core.lab.experiments.run.reporting import REPORT
from humor_core.lab.features import computing
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dependency, Experiment, ExperimentJob, Job, Split

MAX_DEPENDENCIES = 1_000_000


def build(session: Session, experiment: Experiment, plan: Plan, causes: Mapping[str, str]) -> None:
    """Insert an experiment's jobs and what each waits for.

    The systems in `causes` fail at once, each with its cause.
    """
    feature_jobs = _feature_jobs(session, experiment, plan.systems)
    shared = set().union(*feature_jobs.values())
    prepare = _experiment_job(session, experiment, PREPARE, "Choose the examples", shared)
    _check_size(plan, feature_jobs)
    masked = masked_training.add_all(session, experiment.id, plan)
    fits = fitting.add_all(session, experiment.id, plan)
    inner_fits = inner_fitting.add_all(session, experiment.id, plan)
    of_claims = _jobs_of_claims(session, experiment, plan)
    report = _experiment_job(session, experiment, REPORT, "Compare the systems", [prepare, *of_claims])
    members = {system.name: set(system.members_here) for system in plan.systems}
    stacks = {system.name for system in plan.systems if system.member_folds}

    def dependencies() -> Iterator[tuple[int, int]]:
        for key, job in fits.items():
            of_members = (fits[key._replace(system=member)] for member in members[key.system])
            yield from ((job, needed) for needed in (prepare, *feature_jobs[key.system], *of_members))
            yield report, job
            if key.system in masked:
                yield job, masked[key.system]
        # An inner fit waits for its member's fit, so that it has all which that needs, and fails when that does.
        of_stacks = set()  # stacks may share an inner fit, and may list a member twice
        for key in (key for key in fits if key.system in stacks):
            for inner in inner_fitting.of_stack(plan, key):
                inner_job = inner_fits[inner.job_key(experiment.id)]
                of_stacks |= {(inner_job, fits[inner.key]), (fits[key], inner_job)}
        yield from of_stacks
        # Side by side, a system's folds and seeds would pay for the same prompts, and fill the cpu queue with waiting.
        for system in plan.systems:
            if system.options().calls_server:
                in_order = [job for key, job in fits.items() if key.system == system.name]
                yield from ((later, earlier) for earlier, later in pairwise(in_order))

    db.copy(session, "dependencies (job_id, needs_id)", dependencies())
    linked = [*(shared | of_claims), prepare, *set(masked.values()), *fits.values(), *inner_fits.values(), report]
    db.copy(session, "experiment_jobs (experiment_id, job_id)", ((experiment.id, job) for job in linked))
    _fail(session, experiment, plan, fits, causes)


def revive(
    session: Session, experiment: Experiment, plan: Plan, repinned: Sequence[PlannedSystem], causes: Mapping[str, str]
) -> None:
    """Queue again what failed or was cancelled, and the report. Systems with new pins wait for new feature jobs."""
    fits = {key: job.id for key, job in fitting.jobs_of(session, experiment.id).items()}
    names = {system.name for system in repinned}
    _drop_feature_jobs(
        session, experiment, [job for key, job in fits.items() if key.system in names], list(fits.values())
    )
    feature_jobs = _feature_jobs(session, experiment, repinned)
    for key, job in fits.items():
        queue.add_needs(session, job, feature_jobs.get(key.system, ()))
    shared = set().union(*feature_jobs.values())
    of_claims = _jobs_of_claims(session, experiment, plan)
    prepare = _experiment_job(session, experiment, PREPARE, "Choose the examples", shared)
    _link(session, experiment, [*shared, *of_claims, prepare])
    jobs = experiments.job_list(session, experiment.id)
    reports = [job.id for job in jobs if job.kind == REPORT.name]
    for report in reports:
        queue.add_needs(session, report, of_claims)
    ended = select(Job.id).where(Job.id.in_([job.id for job in jobs]), Job.state.in_(("failed", "cancelled")))
    queue.requeue(session, [*session.scalars(ended), *reports])
    _fail(session, experiment, plan, fits, causes)


def _check_size(plan: Plan, feature_jobs: Mapping[str, set[int]]) -> None:
    waits = plan.runs * sum(
        len(feature_jobs[system.name]) + len(system.members) * (1 + system.member_folds) for system in plan.systems
    )
    if waits > MAX_DEPENDENCIES:
        problem = f"their fits would wait for other jobs {waits:,} times, and the limit is {MAX_DEPENDENCIES:,}"
        raise SpecError({"systems": f"{problem}. Compute the features first, or use fewer seeds or folds"})


def _feature_jobs(session: Session, experiment: Experiment, systems: Sequence[PlannedSystem]) -> dict[str, set[int]]:
    """Ensure the jobs that compute the systems' features, and return their ids by system."""
    by_variant = _computing_jobs(session, experiment, [feature for system in systems for feature in system.features])
    return {
        system.name: {job for feature in system.features for job in by_variant.get(feature.variant, ())}
        for system in systems
    }


def _jobs_of_claims(session: Session, experiment: Experiment, plan: Plan) -> set[int]:
    """Ensure the jobs that compute the features that only claims name. The report waits for them, and no fit does."""
    return set().union(*_computing_jobs(session, experiment, plan.claimed_features).values())


def _computing_jobs(
    session: Session, experiment: Experiment, features: Sequence[PlannedFeature]
) -> dict[int | None, Iterable[int]]:
    """Ensure the jobs that compute the values that are still lacking, and return their ids by variant."""
    splits = [session.get_one(Split, split_id) for split_id in experiment.split_ids]
    uses = {feature.variant: feature.use for feature in features if feature.version is not None}
    return {variant: computing.ensure_jobs(session, use, splits) for variant, use in uses.items()}


def _drop_feature_jobs(session: Session, experiment: Experiment, of_fits: list[int], all_fits: list[int]) -> None:
    """Stop the jobs `of_fits` waiting for features, and unlink the feature jobs that no fit waits for."""
    shared = [job.id for job in experiments.job_list(session, experiment.id) if job.kind == computing.COMPUTE.name]
    session.execute(delete(Dependency).where(Dependency.job_id.in_(of_fits), Dependency.needs_id.in_(shared)))
    unneeded = set(shared) - set(session.scalars(select(Dependency.needs_id).where(Dependency.job_id.in_(all_fits))))
    unshared = select(Job.id).filter_by(experiment_id=experiment.id)
    session.execute(delete(Dependency).where(Dependency.job_id.in_(unshared), Dependency.needs_id.in_(unneeded)))
    session.execute(
        delete(ExperimentJob).filter_by(experiment_id=experiment.id).where(ExperimentJob.job_id.in_(unneeded))
    )


def _experiment_job(
    session: Session, experiment: Experiment, kind: Kind[Payload, Outcome], title: str, needs: Iterable[int]
) -> int:
    """Ensure a job that the experiment has once. It runs even if a job before it fails, for the other systems."""
    key = f"{kind.name}:{experiment.id}"
    return queue.ensure(
        session, kind, title, Payload(), key=key, needs=needs, experiment_id=experiment.id, tolerant=True
    )


def _link(session: Session, experiment: Experiment, job_ids: Iterable[int]) -> None:
    links = [{"experiment_id": experiment.id, "job_id": job} for job in job_ids]
    session.execute(insert(ExperimentJob).on_conflict_do_nothing(), links)


def _fail(
    session: Session, experiment: Experiment, plan: Plan, fits: Mapping[FitKey, int], causes: Mapping[str, str]
) -> None:
    for name, cause in causes.items():
        if training := plan.system(name).masked_training:
            queue.fail_queued(session, [masked_training.job_of(session, experiment.id, training).id], cause)
        queue.fail_queued(session, [job for key, job in fits.items() if key.system == name], cause)
    queue.fail_dependants(session)
