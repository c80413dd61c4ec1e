"""The stored files that jobs are still to read, and those that they have made for a user."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.lab.jobs import kinds, queue
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Job


def awaited_uploads(session: Session) -> set[str]:
    """The uploads of the jobs that are queued or running."""
    waiting = session.scalars(select(Job).where(Job.state.in_(queue.ACTIVE), Job.standalone))
    return {upload.stored for job in waiting for upload in kinds.payload_of(job).files()}


def remove_uploads(job: Job) -> None:
    """Remove a finished job's uploads, except those that another job is still to read."""
    if uploads := {upload.stored for upload in kinds.payload_of(job).files()}:
        for name in uploads - db.patiently(awaited_uploads):
            storage.remove(name)


def kept_folders(session: Session) -> set[str]:
    """The folders that finished jobs have stored for later ones, such as the models of a stack's inner folds."""
    return set(session.scalars(select(Job.result["folder"].astext).where(Job.result.has_key("folder"))))


def downloads(session: Session) -> set[str]:
    """The files that finished jobs offer, such as predictions."""
    outcomes = map(kinds.outcome_of, session.scalars(select(Job).where(Job.result.has_key("file"))))
    return {file for outcome in outcomes if outcome and (file := outcome.summary().file)}
