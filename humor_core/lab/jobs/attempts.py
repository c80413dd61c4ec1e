"""One attempt at a job, as the code that does the work sees it."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.lab.jobs import broker as hints
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db, storage
from humor_core.lab.store.settings import settings
from humor_core.lab.store.tables import Job

PACE_SECONDS = 10
"""How long progress is watched before a job's duration is estimated from it."""

log = logging.getLogger(__name__)


class Superseded(BaseException):
    """The job was cancelled, deleted or given to another worker. Not an Exception, so that no library swallows it."""


class Attempt:
    def __init__(self, job: Job, device: str = "cpu", device_name: str = "CPU") -> None:
        self.job, self.payload, self.device, self.device_name = job, job.payload, device, device_name
        self.result: dict[str, Any] = {}
        self.superseded = False
        self.share: float | None = None
        self.message: str | None = None
        self.expected_seconds: float | None = None
        self.started = self.progressed = self._checkpointed = time.monotonic()
        self._first_share: tuple[float, float] | None = None

    def progress(self, share: float | None, message: str) -> None:
        """Costs nothing: the heartbeat carries it to the database."""
        if self.superseded:
            raise Superseded
        self.progressed, self.message = time.monotonic(), message
        if share is not None:
            self.share = share
            self._first_share = self._first_share or (self.progressed, share)
            seconds, gained = self.progressed - self._first_share[0], share - self._first_share[1]
            if seconds > PACE_SECONDS and gained > 0:
                self.expected_seconds = seconds / gained

    def beat(self, session: Session) -> None:
        """Extend the lease, and notice if the job is no longer ours."""
        self.superseded = not jobs.change(
            session,
            self.job,
            "lease_until = now() + make_interval(secs => :lease), progress = :share, message = :message,"
            " expected_seconds = :expected, progressed_at = now() - make_interval(secs => :quiet)",
            lease=settings().lease_seconds,
            share=self.share,
            message=self.message,
            expected=self.expected_seconds,
            quiet=time.monotonic() - self.progressed,
        )

    @contextmanager
    def finish(self) -> Iterator[Session]:
        """The transaction that stores the results. It commits only if it can also mark this attempt as done."""
        db.patiently(lambda session: db.sql(session, "select"))
        with db.transaction() as session:
            yield session
            session.flush()
            if not jobs.change(
                session,
                self.job,
                "state = 'done', lease_until = null, finished_at = clock_timestamp(), progress = 1, message = null,"
                " checkpoint = null, result = cast(:result as jsonb)",
                result=json.dumps(self.result),
            ):
                raise Superseded
            db.after_commit(session, hints.wake)
            if self.job.checkpoint or self.job.attempt > 1:
                db.after_commit(session, lambda: storage.remove(self._checkpoints))

    @property
    def folder(self) -> str:
        """Where in the storage this attempt keeps what it makes."""
        return f"experiments/{self.job.experiment_id}/{self.job.id}-{self.job.attempt}"

    @property
    def _checkpoints(self) -> str:
        return f"experiments/{self.job.experiment_id}/checkpoints-{self.job.id}"

    def last_checkpoint(self, stack: ExitStack) -> Path | None:
        if self.job.checkpoint is None:
            return None
        self.result["resumed_from_step"] = step = int(self.job.checkpoint.rpartition("-")[2])
        log.info("job %s resumes from step %s", self.job.id, step)
        return stack.enter_context(storage.reading(self.job.checkpoint)) / "checkpoint.safetensors"

    def checkpoint(self, step: int, write: Callable[[Path], None]) -> None:
        """If one is due: write it under a new name, record that name, and only then remove the older ones."""
        if time.monotonic() - self._checkpointed < settings().checkpoint_seconds:
            return
        name = f"{self._checkpoints}/{self.job.attempt}-{step}"
        try:
            with storage.writing(name) as folder:
                write(folder / "checkpoint.safetensors")
        except (OSError, SafetensorError) as error:
            raise HumorError(
                f"A checkpoint could not be written: {error}. Make room in the lab's storage, then retry."
            ) from error
        if not db.patiently(lambda s: jobs.change(s, self.job, "checkpoint = :name, crashes = 0", name=name)):
            storage.remove(name)
            raise Superseded
        self.job.checkpoint, self._checkpointed = name, time.monotonic()
        for older in {file.rpartition("/")[0] for file in storage.names(self._checkpoints)} - {name}:
            if int(older.rpartition("/")[2].partition("-")[0]) <= self.job.attempt:
                storage.remove(older)
