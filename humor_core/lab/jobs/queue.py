"""The jobs' states. Postgres holds the truth, and every change is a conditional update."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select, text, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import NotFound
from humor_core.lab.jobs import broker
from humor_core.lab.jobs.attempts import change_if_held
from humor_core.lab.jobs.kinds import Kind, P, Payload
from humor_core.lab.store import db, room
from humor_core.lab.store.settings import settings
from humor_core.lab.store.tables import Dependency, Job
from humor_core.specs import catalog

MAX_CRASHES = 3
ACTIVE = ("queued", "running")


def lock_graph(session: Session) -> None:
    """Serialise whatever adds, fails, cancels or deletes jobs, so that none is left waiting for a dead one."""
    db.take_turns(session, "\nthe job graph")  # no dataset can have this name


def ensure(
    session: Session,
    kind: Kind[P, Any],
    title: str,
    payload: P,
    *,
    key: str | None = None,
    needs: Iterable[int] = (),
    queue: str | None = None,
    standalone: bool | None = None,
    tolerant: bool = False,
    experiment_id: int | None = None,
    split_id: int | None = None,
    requires: Iterable[str] = (),
) -> int:
    """Return the id of the job with this key. It is made if it is new, and queued again if it failed or was cancelled.

    Without a key the job is always new, and standalone. `needs` are the ids of the jobs that it waits for. With a key
    or `needs`, call `lock_graph` first. `tables.Job` explains the last five arguments.
    """
    room.check()
    new = insert(Job).values(
        key=key or uuid.uuid4().hex,
        kind=kind.name,
        queue=queue or kind.queue,
        title=title,
        payload=payload.as_json(),
        standalone=key is None if standalone is None else standalone,
        tolerant=tolerant,
        experiment_id=experiment_id,
        split_id=split_id,
        requires=list(requires),
    )
    merged = new.on_conflict_do_update(
        index_elements=["key"], set_={"standalone": Job.standalone | new.excluded.standalone}
    )
    job_id, state = session.execute(merged.returning(Job.id, Job.state)).one()
    if state in ("failed", "cancelled"):
        requeue(session, [job_id])
    add_needs(session, job_id, needs)
    db.after_commit(session, broker.wake)
    return job_id


class NewJob(NamedTuple):
    """A job for `add_all` to insert."""

    key: str
    title: str
    payload: Payload
    queue: str


def add_all(session: Session, kind: Kind[Any, Any], jobs: Sequence[NewJob], experiment_id: int) -> list[int]:
    """Insert a new experiment's jobs in bulk, and return their ids in order."""
    rows = [
        {**job._asdict(), "payload": job.payload.as_json(), "kind": kind.name, "experiment_id": experiment_id}
        for job in jobs
    ]
    db.after_commit(session, broker.wake)
    return list(session.scalars(insert(Job).returning(Job.id, sort_by_parameter_order=True), rows)) if rows else []


def add_needs(session: Session, job_id: int, needs: Iterable[int]) -> None:
    """Make a job wait for the jobs with the ids `needs`."""
    if rows := [{"job_id": job_id, "needs_id": needed} for needed in needs]:
        session.execute(insert(Dependency).on_conflict_do_nothing(), rows)


def requeue(session: Session, job_ids: Iterable[int]) -> None:
    """Queue jobs again, and forget their errors, crashes and progress."""
    db.sql(
        session,
        "update jobs set state = 'queued', lease_until = null, crashes = 0, error = null, finished_at = null,"
        " progress = null, message = null where id = any(:ids)",
        ids=list(job_ids),
    )
    db.after_commit(session, broker.wake)


def get(session: Session, job_id: int) -> Job:
    if not 0 < job_id < 2**31 or (job := session.get(Job, job_id)) is None:
        raise NotFound(f"There is no job {job_id}. Its dataset or experiment may have been deleted.")
    return job


def claim(session: Session, queue: str, worker: str) -> Job | None:
    """Take a ready job: one that someone asked for directly, or else one of the experiment that has waited longest."""
    if room.problem():
        return None
    able = "j.queue = :queue and j.requires <@ cast(:provides as text[])"
    free = f"{able} and {broker.READY} order by j.id limit 1 for no key update of j skip locked"
    abilities = {"queue": queue, "provides": catalog.installed_versions()}
    job_id = db.sql(session, f"select j.id from jobs j where j.standalone and {free}", **abilities).scalar()
    for turn in () if job_id else _turns(session, queue):
        jobs = "select j.id from jobs j join experiment_jobs link on link.job_id = j.id and link.experiment_id = :turn"
        if job_id := db.sql(session, f"{jobs} where {free}", **abilities, turn=turn).scalar():
            db.sql(
                session,
                "update experiments set served_at = clock_timestamp()"
                " where id = (select id from experiments where id = :turn for no key update skip locked)",
                turn=turn,
            )
            break
    if job_id is None:
        return None
    start = text(
        "update jobs set state = 'running', attempt = attempt + 1, worker = :worker, progress = null, message = null,"
        " earlier_seconds = case when checkpoint is null then 0"
        "  else earlier_seconds + greatest(extract(epoch from progressed_at - started_at), 0) end,"
        " started_at = clock_timestamp(), progressed_at = now(), lease_until = now() + make_interval(secs => :lease)"
        " where id = :id returning *"
    ).bindparams(id=job_id, worker=worker, lease=settings().lease_seconds)
    return session.scalars(select(Job).from_statement(start)).one()


def _turns(session: Session, queue: str) -> list[int]:
    """The experiments that have work on the queue, from the one that was served longest ago."""
    waiting = db.sql(
        session,
        "select id from experiments where cancelled_at is null and id in (select link.experiment_id from jobs j"
        " join experiment_jobs link on link.job_id = j.id where j.state = 'queued' and j.queue = :queue)"
        " order by served_at nulls first, id",
        queue=queue,
    )
    return waiting.scalars().all()


def fail(session: Session, job: Job, error: str) -> None:
    """Mark a running job as failed, with all that waits for it, unless its attempt is superseded."""
    lock_graph(session)
    error = error.replace("\0", "")  # Postgres stores no NUL
    if change_if_held(session, job, state="failed", error=error, lease_until=None, finished_at=func.now()):
        fail_dependants(session)


def fail_queued(session: Session, job_ids: Iterable[int], error: str) -> None:
    """Mark queued jobs as failed, when it is known that they cannot run. Call `fail_dependants` after it."""
    doomed = update(Job).where(Job.id.in_(job_ids), Job.state == "queued")
    session.connection().execute(doomed.values(state="failed", error=error, finished_at=func.now()))


def fail_dependants(session: Session) -> None:
    """Pass failures on, with their cause, to all that waits for them."""
    while db.sql(
        session,
        "update jobs j set state = 'failed', finished_at = now(),"
        " error = coalesce(needed.error, 'A job that it needs was cancelled.')"
        " from dependencies d join jobs needed on needed.id = d.needs_id"
        " where d.job_id = j.id and j.state = 'queued' and not j.tolerant and needed.state in ('failed', 'cancelled')",
    ).rowcount:
        pass
    db.after_commit(session, broker.wake)


def release(session: Session, job: Job) -> None:
    """Queue a running job again, without counting a crash."""
    change_if_held(session, job, state="queued", lease_until=None)
    db.after_commit(session, broker.wake)


def release_all_of(session: Session, worker: str) -> None:
    """Queue again all the jobs that a worker is running, without counting a crash."""
    session.execute(update(Job).filter_by(worker=worker, state="running").values(state="queued", lease_until=None))
    db.after_commit(session, broker.wake)


def cancel_unneeded(session: Session) -> None:
    """Cancel the active jobs that are neither standalone nor needed by an experiment that goes on."""
    db.sql(
        session,
        "update jobs j set state = 'cancelled', lease_until = null, finished_at = now()"
        " where j.state in ('queued', 'running') and not j.standalone and not exists ("
        "  select from experiment_jobs link join experiments e on e.id = link.experiment_id"
        "  where link.job_id = j.id and e.cancelled_at is null)",
    )
    fail_dependants(session)


def withdraw(session: Session, job_ids: Iterable[int]) -> None:
    """Take back direct requests, and the jobs that only they wait for. Jobs that an experiment needs go on."""
    lock_graph(session)
    db.sql(
        session,
        "update jobs set standalone = false where id = any(:ids) or id in ("
        " select d.needs_id from dependencies d where d.job_id = any(:ids) and not exists ("
        "  select from dependencies other join jobs asker on asker.id = other.job_id"
        "  where other.needs_id = d.needs_id and asker.state = 'queued' and asker.id <> all(:ids)))",
        ids=list(job_ids),
    )
    cancel_unneeded(session)


def recover(session: Session) -> list[tuple[int, str]]:
    """Requeue or fail the jobs whose workers have gone silent or stand still. Returns their ids and new states."""
    # After Postgres itself was away, workers get one lease's time to be heard again.
    lost = "lease_until < now() and pg_postmaster_start_time() < now() - make_interval(secs => :lease)"
    stalled = "progressed_at < now() - make_interval(secs => :stall) and lease_until >= now()"
    limits = {"lease": settings().lease_seconds, "stall": settings().stall_seconds}
    overdue = f"select id from jobs where state = 'running' and (({lost}) or ({stalled}))"
    if not db.sql(session, overdue, **limits).first():
        return []
    lock_graph(session)
    changed = db.sql(
        session,
        f"""
        with verdicts as (
            select id, case when {stalled} then cast(:stall_error as text)
                            when crashes + 1 >= :most then cast(:crash_error as text) end as error
            from jobs where id in ({overdue} for no key update skip locked))
        update jobs j set state = case when v.error is null then 'queued' else 'failed' end, error = v.error,
            finished_at = case when v.error is not null then now() end, crashes = crashes + 1, lease_until = null
        from verdicts v where v.id = j.id returning j.id, j.state
        """,
        **limits,
        most=MAX_CRASHES,
        stall_error=f"It showed no progress for {limits['stall']:g} s. If it needs longer, raise HUMOR_STALL_SECONDS.",
        crash_error=f"Its worker died or froze {MAX_CRASHES} times while running it, most often for lack of memory. "
        "See the worker's log, then use a smaller model or batch, or retry.",
    ).all()
    fail_dependants(session)
    return changed


def depths(session: Session) -> dict[str, dict[str, int]]:
    """For each queue, how many jobs are queued and how many are running."""
    counts = {queue: dict.fromkeys(ACTIVE, 0) for queue in broker.QUEUES}
    for queue, state, count in db.sql(
        session, "select queue, state, count(*) from jobs where state in ('queued', 'running') group by 1, 2"
    ):
        counts[queue][state] = count
    return counts
