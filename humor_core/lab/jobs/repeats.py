"""Making a request safe to repeat, as after a double click or a lost answer: it queues its work only once."""

import uuid
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import digest
from humor_core.lab.jobs import kinds
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Experiment, Job

Work = TypeVar("Work", Job, Experiment)
Id = TypeVar("Id", int, int | None)
GIVEN_UP = ("failed", "cancelled")
KEY_COLUMNS = {Job: Job.key, Experiment: Experiment.request_key}
"""The row of a request's work holds the digest of its key, followed by the digest of its content."""


class KeyReused(HumorError):
    def __init__(self) -> None:
        super().__init__("It was already used for a request with other content. Give each new request a new key.")


class Request(NamedTuple):
    key: str
    """The sender's name for the request."""
    content: str = digest()
    """The digest of all that it asks for. Other content under the same key is refused."""
    renewable: bool = False
    """Whether it queues new work if its earlier work has failed, or was cancelled or deleted."""


def once(session: Session, request: Request | None, table: type[Work], queue_work: Callable[[], Id]) -> Id:
    """The id of the job or experiment that the request queued when it first came, or else that `queue_work` queues."""
    if request is None:
        return queue_work()
    db.take_turns(session, f"request {digest(request.key)}")
    column, stored_key = KEY_COLUMNS[table], digest(request.key) + request.content
    if earlier := earlier_work(session, request, table):
        if getattr(earlier, column.key) != stored_key:
            raise KeyReused
        if not (request.renewable and _is_given_up(session, earlier)):
            return earlier.id
    if (work_id := queue_work()) is not None:
        session.execute(update(table).where(column == stored_key).values({column: uuid.uuid4().hex}))
        session.execute(update(table).where(table.id == work_id).values({column: stored_key}))
    return work_id


def earlier_work(session: Session, request: Request, table: type[Work]) -> Work | None:
    """The job or experiment that was last queued under the request's key."""
    first, last = (digest(request.key) + digit * len(request.content) for digit in "0f")
    return session.scalar(select(table).where(KEY_COLUMNS[table].between(first, last)))


def _is_given_up(session: Session, work: Job | Experiment) -> bool:
    if isinstance(work, Experiment):
        return _is_experiment_given_up(session, work.id)
    if (outcome := kinds.outcome_of(work)) is None:
        return work.state in GIVEN_UP
    summary = outcome.summary()
    if summary.experiment:
        return _is_experiment_given_up(session, summary.experiment)
    return summary.dataset_id is not None and session.get(Dataset, summary.dataset_id) is None


def _is_experiment_given_up(session: Session, experiment_id: int) -> bool:
    state = db.sql(session, "select state from lab.experiments where experiment = :id", id=experiment_id).scalar()
    return state in (None, *GIVEN_UP)
