"""One attempt at a job, as the code that does the work sees it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from sqlalchemy import func, update
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import Record
from humor_core.lab.jobs import broker
from humor_core.lab.jobs.pace import Pace
from humor_core.lab.store import db, room, storage
from humor_core.lab.store.settings import settings
from humor_core.lab.store.tables import Job

DISK_SECONDS = 0.2

log = logging.getLogger(__name__)


class Superseded(BaseException):
    """The job was cancelled, deleted or given to another worker. Not an Exception, so that no library swallows it."""


def change_if_held(session: Session, job: Job, **columns: Any) -> bool:
    """Update the job's row unless its attempt has been superseded, and return whether it was updated."""
    held = update(Job).filter_by(id=job.id, attempt=job.attempt, state="running")
    return session.connection().execute(held.values(columns)).rowcount == 1


class Attempt:
    """What a job's handler uses to report progress, to keep checkpoints and to store its results."""

    def __init__(self, job: Job, device: str = "cpu", device_name: str = "CPU") -> None:
        self.job, self.device, self.device_name = job, device, device_name
        self.outcome = Record()
        self.resumed_from_step: int | None = None
        self.superseded = False
        self.share: float | None = None
        self.message: str | None = None
        self.expected_seconds: float | None = None
        self.started = self.progressed = self._checkpointed = time.monotonic()
        self._next_disk_check = 0.0
        self._pace = Pace()

    def progress(self, share: float | None, message: str) -> None:
        """Note the progress for the next heartbeat. Raises if the attempt is superseded or the disk nearly full."""
        if self.superseded:
            raise Superseded
        self.progressed, self.message = time.monotonic(), message
        if self.progressed > self._next_disk_check:
            self._next_disk_check = self.progressed + DISK_SECONDS
            if room.problem():
                raise room.NoRoom("It was stopped because the lab's disk is nearly full. Make room, then try again.")
        if share is not None:
            self.share = share
            self.expected_seconds = self._pace.seconds_for_all(self.progressed, share)

    def beat(self, session: Session) -> None:
        """Extend the lease, and notice if the job is no longer ours."""
        self.superseded = not change_if_held(
            session,
            self.job,
            lease_until=func.now() + timedelta(seconds=settings().lease_seconds),
            progress=self.share,
            message=self.message,
            expected_seconds=self.expected_seconds,
            progressed_at=func.now() - timedelta(seconds=time.monotonic() - self.progressed),
        )

    def hold(self, session: Session) -> None:
        """Lock the job for a transaction that stores interim results. Raises if the attempt is superseded."""
        if not change_if_held(session, self.job, progressed_at=func.now()):
            raise Superseded

    def finish(self, outcome: Record) -> None:
        """End a job that has nothing to store but its outcome."""
        with self.finishing():
            self.outcome = outcome

    @contextmanager
    def finishing(self) -> Iterator[Session]:
        """The transaction that stores the results and `outcome`. It commits only if it can also end this attempt."""
        db.patiently(lambda session: db.sql(session, "select"))
        with db.transaction() as session:
            yield session
            session.flush()
            if not change_if_held(
                session,
                self.job,
                state="done",
                result=self.outcome.as_json(),
                finished_at=func.clock_timestamp(),
                progress=1,
                lease_until=None,
                message=None,
                checkpoint=None,
            ):
                if self.job.experiment_id:
                    storage.remove(self.folder)
                raise Superseded
            db.after_commit(session, broker.wake)
            db.after_commit(session, self._remove_earlier_files)

    def _remove_earlier_files(self) -> None:
        """Remove the finished job's checkpoints, and what earlier attempts had saved before they were killed."""
        if self.job.experiment_id and (self.job.checkpoint or self.job.attempt > 1):
            for name in (self._checkpoints, *map(self._folder_of, range(1, self.job.attempt))):
                storage.remove(name)

    @property
    def experiment_id(self) -> int:
        assert self.job.experiment_id is not None, "this kind of job belongs to no experiment"
        return self.job.experiment_id

    @property
    def folder(self) -> str:
        """Where in the storage this attempt keeps what it makes."""
        return self._folder_of(self.job.attempt)

    def _folder_of(self, attempt: int) -> str:
        return f"experiments/{self.job.experiment_id}/{self.job.id}-{attempt}"

    @property
    def _checkpoints(self) -> str:
        return f"experiments/{self.job.experiment_id}/checkpoints-{self.job.id}"

    def last_checkpoint(self, stack: ExitStack) -> Path | None:
        """The file to resume from, if the job has one. It can be read until `stack` closes."""
        if self.job.checkpoint is None:
            return None
        self.resumed_from_step = int(self.job.checkpoint.rpartition("-")[2])
        log.info("job %s resumes from step %s", self.job.id, self.resumed_from_step)
        return stack.enter_context(storage.reading(self.job.checkpoint)) / "checkpoint.safetensors"

    def checkpoint(self, step: int, write: Callable[[Path], None]) -> None:
        """Write a checkpoint if one is due. The older ones are removed only after its name has been recorded."""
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
        recorded = partial(change_if_held, job=self.job, checkpoint=name, crashes=0, progressed_at=func.now())
        if not db.patiently(recorded):
            storage.remove(name)
            raise Superseded
        self.job.checkpoint, self._checkpointed = name, time.monotonic()
        for older in {file.rpartition("/")[0] for file in storage.names(self._checkpoints)} - {name}:
            if int(older.rpartition("/")[2].partition("-")[0]) <= self.job.attempt:
                storage.remove(older)
