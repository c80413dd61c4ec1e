"""Connections and transactions."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import psycopg
import sqlalchemy
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from humor_core.lab.store.logins import connect
from humor_core.lab.store.settings import database_url

T = TypeVar("T")

# Set in each transaction, because behind a pooler such as PgBouncer the next one may have another connection.
# With the timeout, Postgres ends a transaction that a frozen process holds open, so that its locks go too.
TRANSACTION_SETTINGS = (
    "set local search_path = store; set local idle_in_transaction_session_timeout = '120s'; set local jit = off"
)


@cache
def engine() -> sqlalchemy.Engine:
    """This process's one engine for the lab's database."""
    return new_engine(database_url)


def new_engine(url: Callable[[], str], **options: Any) -> sqlalchemy.Engine:
    """Make an engine. `url` is called at each login, since an embedded server may come back on another port."""
    created = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: connect(url()), pool_pre_ping=True, **options
    )
    sqlalchemy.event.listen(created, "begin", lambda connection: connection.exec_driver_sql(TRANSACTION_SETTINGS))
    return created


@contextmanager
def transaction() -> Iterator[Session]:
    """A session that commits at the end of the block, and then calls what `after_commit` was given."""
    with Session(engine(), expire_on_commit=False) as session:
        with session.begin():
            yield session
        for action in session.info.get("after_commit", ()):
            action()


def after_commit(session: Session, action: Callable[[], None]) -> None:
    """Call `action` once after this transaction has committed, however often it is given."""
    session.info.setdefault("after_commit", {})[action] = None


def sql(session: Session, query: str, **values: Any) -> Any:
    """Run SQL whose `:name` parameters are in `values`."""
    return session.execute(sqlalchemy.text(query), values)


def raw(session: Session) -> psycopg.Connection[Any]:
    """The driver's connection inside the session's transaction."""
    return session.connection().connection.driver_connection  # type: ignore[return-value]


def copy(session: Session, target: str, rows: Iterable[Sequence[Any]]) -> None:
    """COPY rows into `target`, which is a table of ours with its columns."""
    with raw(session).cursor() as cursor, cursor.copy(f"copy {target} from stdin") as stream:
        for row in rows:
            stream.write_row(row)


def stream(query: str, **values: Any) -> Iterator[Any]:
    """A long result's rows, from a transaction of their own, which a slow reader may keep waiting."""
    with transaction() as session:
        sql(session, "set local idle_in_transaction_session_timeout = '1h'")
        yield from session.execute(sqlalchemy.text(query), values, execution_options={"yield_per": 5000})


def allow_slow_work(session: Session) -> None:
    """Let this transaction idle for up to 15 minutes, as one that reads a large file or asks the hub may."""
    sql(session, "set local idle_in_transaction_session_timeout = '15min'")


def take_turns(session: Session, name: str) -> None:
    """Lock a name until this transaction ends. Others that give the same name wait for that."""
    # The row is locked whether or not it is updated. An advisory lock would be open to the read-only logins too.
    sql(
        session,
        "insert into locks values (hashtextextended(:name, 0))"
        " on conflict (key) do update set key = excluded.key where false",
        name=name,
    )


def is_transient(error: BaseException) -> bool:
    """Whether the connection was lost or refused, or the transaction merely collided with another."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if not isinstance(cause, psycopg.Error):
        return False
    if cause.sqlstate is None:
        return isinstance(cause, psycopg.OperationalError)
    return cause.sqlstate.startswith(("08", "40", "57P0", "25P03", "53300"))


def patiently(work: Callable[[Session], T], seconds: float = 600) -> T:
    """Run `work` in a transaction, and again for as long as Postgres is away."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with transaction() as session:
                return work(session)
        except Exception as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.5)
