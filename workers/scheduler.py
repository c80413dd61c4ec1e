"""The scheduler: it recovers lost jobs, refills Redis, and clears away what is old. More than one may run."""

import logging
import time

from humor_core.lab.jobs import broker, queue, tidying
from humor_core.lab.store import db, schema, scratch

ROUND_SECONDS = 1
TIDY_SECONDS = 3600

log = logging.getLogger(__name__)


def serve() -> None:
    """Run the scheduler for ever."""
    db.patiently(schema.check, seconds=30)
    next_tidy = time.monotonic() + 5
    while True:
        try:
            keep_work_moving()
            if time.monotonic() > next_tidy:
                next_tidy += TIDY_SECONDS
                tidying.tidy()
        except Exception as error:
            log.warning("the scheduler skips a round: %s", error, exc_info=not db.is_transient(error))
        time.sleep(ROUND_SECONDS)


def keep_work_moving() -> None:
    """Recover lost jobs, wake the workers, and remove abandoned temporary folders.

    Each worker does this too, every few seconds, so that none stands idle beside work while no scheduler runs.
    """
    with db.transaction() as session:
        for job, state in queue.recover(session):
            log.warning("job %s lost its worker or stalled, and is now %s", job, state)
    broker.wake()
    scratch.sweep()
