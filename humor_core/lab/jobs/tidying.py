"""Clearing away what is a day old and no longer needed."""

import time
from datetime import timedelta

from sqlalchemy import delete, func, select

from humor_core.lab.jobs import files, kinds, workers
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Job

KEPT_FOR = timedelta(days=1)


def tidy() -> None:
    """Remove expired jobs, the rows of vanished workers, and uploads that no job waits for."""
    with db.transaction() as session:
        old = Job.created_at < func.now() - KEPT_FOR
        expiring = [
            name for name in session.scalars(select(Job.kind).where(old).distinct()) if kinds.named(name).expires
        ]
        session.execute(delete(Job).where(old, Job.kind.in_(expiring)))
        workers.forget(session, KEPT_FOR)
        needed = files.awaited_uploads(session)
    for name in storage.names("uploads"):
        if name not in needed and storage.modified(name) < time.time() - KEPT_FOR.total_seconds():
            storage.remove(name)
