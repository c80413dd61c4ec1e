"""Requests that may be sent again, as after a lost answer, and must make their job or experiment only once."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from humor_core.base.errors import HumorError
from humor_core.base.records import digest
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Job


class KeyReused(HumorError):
    def __init__(self) -> None:
        super().__init__("It was already used for a request with other content. Give each new request a new key.")


class Request(NamedTuple):
    key: str
    """The sender's name for it."""
    content: str
    """A `digest` of all that it asks for."""


def job_once(session: Session, request: Request | None, make: Callable[[], int]) -> int:
    """The id of the job that `make` queues, or that it queued when this request first came."""
    return _once(session, request, make, Job, Job.key)


def experiment_once(session: Session, request: Request | None, make: Callable[[], int]) -> int:
    # The first release stored the key alone, so those requests are known by nothing else.
    if request and (first := session.scalar(select(Experiment.id).filter_by(request_key=request.key))):
        return first
    return _once(session, request, make, Experiment, Experiment.request_key)


def _once(
    session: Session,
    request: Request | None,
    make: Callable[[], int],
    table: type[Job] | type[Experiment],
    column: InstrumentedAttribute[str] | InstrumentedAttribute[str | None],
) -> int:
    """What a request has made is stored under two digests in a row: that of its key, and that of its content."""
    if request is None:
        return make()
    prefix = digest(request.key)
    db.take_turns(session, f"request {prefix}")
    of_key = column.between(prefix + "0" * len(request.content), prefix + "f" * len(request.content))
    if first := session.execute(select(table.id, column).where(of_key)).first():
        if first[1] != prefix + request.content:
            raise KeyReused
        return first[0]
    made = make()
    session.execute(update(table).where(table.id == made).values({column: prefix + request.content}))
    return made
