"""The scheduler: it recovers lost jobs, refills Redis, and clears away what is old. More than one may run."""

import logging
import time

from humor_core.lab.jobs import broker as hints
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db, schema, storage

ROUND_SECONDS = 1
TIDY_SECONDS = 3600
KEEP_SECONDS = 86_400

log = logging.getLogger(__name__)


def serve() -> None:
    db.patiently(schema.check, seconds=30)
    next_tidy = time.monotonic() + 5
    while True:
        try:
            with db.transaction() as session:
                for job, state in jobs.recover(session):
                    log.warning("job %s lost its worker or stalled, and is now %s", job, state)
            hints.wake()
            if time.monotonic() > next_tidy:
                next_tidy += TIDY_SECONDS
                tidy()
        except Exception as error:
            log.warning("the scheduler skips a round: %s", error, exc_info=not db.is_transient(error))
        time.sleep(ROUND_SECONDS)


def tidy() -> None:
    """Remove day-old uploads that no job waits for, playground answers, and the rows of vanished workers."""
    old = "now() - make_interval(secs => :seconds)"
    with db.transaction() as session:
        db.sql(session, f"delete from jobs where kind = 'playground' and created_at < {old}", seconds=KEEP_SECONDS)
        db.sql(session, f"delete from workers where seen_at < {old}", seconds=KEEP_SECONDS)
        waiting = db.sql(session, "select payload::text from jobs where state in ('queued', 'running') and standalone")
        payloads = " ".join(waiting.scalars())
    for name in storage.names("uploads"):
        if name not in payloads and storage.modified(name) < time.time() - KEEP_SECONDS:
            storage.remove(name)
