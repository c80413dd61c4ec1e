"""Which workers are running."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.records import Record
from humor_core.lab.jobs import queue
from humor_core.lab.store.tables import Worker


class Identity(Record):
    name: str
    queue: str
    devices: dict[str, str]
    """Each one's make."""
    processes: int


def announce(session: Session, worker: Identity) -> None:
    new = insert(Worker).values(worker.model_dump())
    session.execute(new.on_conflict_do_update(index_elements=["name"], set_={"seen_at": func.now()}))


def leave(session: Session, name: str) -> None:
    """Hand a worker's jobs back, at no cost to them."""
    queue.release_all_of(session, name)
    session.execute(delete(Worker).filter_by(name=name))


def forget(session: Session, silent_for: timedelta = timedelta()) -> None:
    session.execute(delete(Worker).where(Worker.seen_at <= func.now() - silent_for))


def live(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(Worker.is_live()).order_by(Worker.queue, Worker.name)))


def has_gpu(session: Session) -> bool:
    return any(device != "cpu" for worker in live(session) for device in worker.devices)


def unserved(session: Session, queues: Iterable[str]) -> list[str]:
    """For each of these queues that has no worker, what to do about it."""
    served = {worker.queue for worker in live(session)}
    return [
        f"No {name} worker is running; start one with `humor up`, or on its own with `humor worker`."
        for name in sorted(set(queues) - served)
    ]
