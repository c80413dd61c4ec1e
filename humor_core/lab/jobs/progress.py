"""How far a set of jobs has come, how long the rest may take, and why it waits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sqlalchemy.orm import Session

from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db


@dataclass
class Outlook:
    total: int
    ended: int
    share: float
    queues: set[str]
    running: list[str]
    waiting: list[str]
    errors: list[str]
    seconds_left: float | None
    training_seconds: float | None
    """All the fine-tuning that is left, once its pace has been measured."""

    @property
    def over(self) -> bool:
        return self.ended == self.total


def of_experiment(session: Session, experiment_id: int) -> Outlook:
    own = (
        "id in (select job_id from experiment_jobs link join experiments e on e.id = link.experiment_id"
        " where e.id = :id and e.cancelled_at is null)"
    )
    return _outlook(session, own, id=experiment_id)


def of_jobs(session: Session, job_ids: Sequence[int]) -> Outlook:
    """These jobs, and all that they wait for."""
    needed = (
        "id in (with recursive needed(id) as (select unnest(cast(:ids as int[])) union select needs_id"
        " from dependencies d join needed on needed.id = d.job_id) select id from needed)"
    )
    return _outlook(session, needed, ids=list(job_ids))


def _outlook(session: Session, condition: str, **values: Any) -> Outlook:
    rows = db.sql(
        session,
        "select kind, queue, state, title, message, error, coalesce(progress, 0) as progress,"
        " coalesce(payload ->> 'system', payload ->> 'variants') as work,"
        " coalesce((payload ->> 'epochs')::float, 1) as size,"
        " case when state = 'done' then extract(epoch from finished_at - started_at)::float"
        "  when state = 'running' then expected_seconds end as seconds"
        f" from jobs where {condition} order by id",
        **values,
    ).all()
    active = [row for row in rows if row.state in jobs.ACTIVE]
    running = [row for row in active if row.state == "running"]
    waiting = jobs.unserved(session, [row.queue for row in active])
    if active and not running and not waiting:
        waiting = ["Waiting for a worker to finish other work."]

    # A job is taken to last as long as its like: the same system's, or else those of its kind on its queue.
    paces = defaultdict(list)
    for row in rows:
        if row.seconds is not None:
            for likeness in (row.work or row.kind, (row.kind, row.queue)):
                paces[likeness].append(row.seconds / row.size)
    processes: dict[str, int] = defaultdict(int)
    for worker in jobs.live_workers(session):
        processes[worker.queue] += worker.processes
    left: dict[str, float] = defaultdict(float)
    known, training = bool(paces), 0.0
    for row in active:
        # Features differ too much to stand in for each other. A fold that is unlike any so far is taken as quick.
        pace = paces[row.work or row.kind] or ([] if row.kind == "features" else paces[row.kind, row.queue])
        known &= bool(pace) or (row.queue != "gpu" and row.kind != "features")
        seconds = (row.seconds or fmean(pace or [0]) * row.size) * (1 - row.progress * (row.state == "running"))
        left[row.queue] += seconds / max(processes[row.queue], 1)
        training += seconds / max(processes["gpu"], 1) * ((row.kind, row.queue) == ("fit", "gpu"))
    # Work on the gpu queue takes far longer than a fold on the cpu queue.
    weights = [20 if row.queue == "gpu" else 1 for row in rows]
    shares = [{"running": row.progress, "queued": 0}.get(row.state, 1) for row in rows]
    return Outlook(
        total=len(rows),
        ended=len(rows) - len(active),
        share=fmean(shares, weights) if rows else 1,
        queues={row.queue for row in active},
        running=[f"{row.title}: {row.message}" if row.message else row.title for row in running],
        waiting=waiting,
        errors=list(
            dict.fromkeys(row.error or "It was cancelled." for row in rows if row.state in ("failed", "cancelled"))
        ),
        seconds_left=max(left.values(), default=0) if known and not waiting else None,
        training_seconds=training or None,
    )


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
