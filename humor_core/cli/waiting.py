"""Holding the stack, and waiting for queued work."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import click
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.cli.output import Status, remark
from humor_core.lab import experiments
from humor_core.lab.jobs import progress, queue
from humor_core.lab.jobs.kinds import Done, Kind
from humor_core.lab.stack.holds import Address, Hold
from humor_core.lab.store import db
from humor_core.render.reports import duration

T = TypeVar("T")

LONG_SECONDS = 300
SETTLING_SECONDS = 60
"""Training starts slowly, while other jobs share the cores, so its first pace overstates its length."""
QUIET_SECONDS = 20
"""A worker that this command has just started needs a moment before its absence is news."""


class Lab:
    """A command's hold on the stack. Workers are started only for work that is queued."""

    def __init__(self, hold: Hold, status: Status) -> None:
        self.hold, self.status = hold, status

    def do(self, work: Callable[[Session], T]) -> T:
        """Run `work` in a transaction."""
        with db.transaction() as session:
            return work(session)

    def finish(self, job_ids: Sequence[int]) -> None:
        """Wait for jobs. Ctrl-C takes them back."""
        try:
            outlook = self._wait(lambda session: progress.of_jobs(session, job_ids))
        except KeyboardInterrupt:
            self.do(lambda session: queue.withdraw(session, job_ids))
            raise
        if outlook.errors:
            raise HumorError("\n".join(outlook.errors))

    def outcomes(self, kind: Kind[Any, Done], job_ids: Sequence[int]) -> list[Done]:
        self.finish(job_ids)
        jobs = self.do(lambda session: [queue.get(session, job_id) for job_id in job_ids])
        return [kind.outcome.model_validate(job.result) for job in jobs]

    def job(self, kind: Kind[Any, Done], request: Callable[[Session], int]) -> Done:
        """Queue one job, and wait for its outcome."""
        return self.outcomes(kind, [self.do(request)])[0]

    def finish_experiment(self, experiment_id: int) -> None:
        try:
            self._wait(lambda session: progress.of_experiment(session, experiment_id))
        except KeyboardInterrupt:
            self.do(lambda session: experiments.cancel(session, experiment_id))
            remark(f"Cancelled. `humor experiments retry {experiment_id}` goes on from where it stopped.")
            raise click.Abort from None

    def _wait(self, look: Callable[[Session], progress.Outlook]) -> progress.Outlook:
        started, training_since, estimated = time.monotonic(), None, False
        while True:
            self.hold.keep()
            try:
                outlook = self.do(look)
            except Exception as error:
                if not db.is_transient(error):
                    raise
                self.status(None, "waiting for Postgres")
                time.sleep(0.5)
                continue
            if outlook.over:
                self.status.clear()
                return outlook
            self.hold.add(outlook.queues)
            if not estimated and outlook.training_seconds and outlook.training_seconds > LONG_SECONDS:
                training_since = training_since or time.monotonic()
                if estimated := time.monotonic() - training_since > SETTLING_SECONDS:
                    remark(
                        f"Fine-tuning will take about {duration(outlook.training_seconds)}, by its first "
                        "steps on this device. If it has several epochs, you can press Ctrl-C and add "
                        "--set 'systems.*.epochs=1'."
                    )
            elapsed = time.monotonic() - started
            doing = outlook.running or (outlook.waiting if elapsed > QUIET_SECONDS else ["waiting for a worker"])
            left = f", about {duration(outlook.seconds_left)} left" if outlook.seconds_left else ""
            self.status(outlook.share, f"{outlook.ended} of {outlook.total} jobs{left}. {'; '.join(doing)}")
            time.sleep(min(0.05 + elapsed / 20, 1))


@contextmanager
def lab(*needs: str, web: Address | None = None) -> Iterator[Lab]:
    status = Status()
    try:
        with Hold(needs, status, web) as hold:
            status.clear()
            yield Lab(hold, status)
    finally:
        status.clear()
