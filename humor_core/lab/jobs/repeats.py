"""A button that is pressed twice asks for one job."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from humor_core.base.records import Record
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.kinds import Kind
from humor_core.lab.store.tables import Job
from humor_core.lab.store.uploads import Upload

SECOND_CLICK = timedelta(minutes=1)


def same_job(
    session: Session, kind: Kind[Any, Any], payload: Record, *, stands: Callable[[], object] = lambda: False
) -> int | None:
    """The job whose payload holds this one, while it runs, and for a moment after if what it has made still `stands`.

    This locks the job graph, so that of two requests at once the second finds the first one's job.
    """
    queue.lock_graph(session)
    just_done = (Job.state == "done") & (Job.finished_at > func.now() - SECOND_CLICK)
    same = select(Job.id, Job.state).where(Job.kind == kind.name, Job.payload.contains(payload.as_json()))
    job = session.execute(same.where(Job.state.in_(queue.ACTIVE) | just_done).order_by(Job.id.desc())).first()
    return job.id if job and (job.state in queue.ACTIVE or stands()) else None


def job_reading(session: Session, kind: Kind[Any, Any], upload: Upload) -> Job | None:
    """The job that has read an upload, or is about to. Before asking for one, call `queue.lock_graph` and then this."""
    reads_it = (Job.kind == kind.name) & cast(Job.payload, Text).contains(upload.stored)
    return session.scalar(select(Job).where(reads_it, Job.state.in_([*queue.ACTIVE, "done"])).limit(1))
