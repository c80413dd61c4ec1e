"""Running a user's query under a read-only login."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg
from psycopg.postgres import types
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.lab.store import db
from humor_core.lab.store.logins import connect, login_url

CURSOR = "answer"
PREFIX = len(f'DECLARE "{CURSOR}" CURSOR FOR ')
ARROW_TYPES = {
    **dict.fromkeys(("int2", "int4", "int8"), "int64"),
    **dict.fromkeys(("float4", "float8", "numeric"), "float64"),
    "bool": "bool",
}


class QueryError(HumorError):
    """`position` counts characters of the query from 1, where Postgres gives one."""

    def __init__(self, message: str, query: str = "", position: int | None = None) -> None:
        if position:
            before = query[: position - 1].split("\n")
            message += f" (line {len(before)}, column {len(before[-1]) + 1})"
        super().__init__(message)
        self.position = position


@dataclass
class Answer:
    columns: list[str]
    types: list[str]
    """Arrow's names."""
    rows: Any


@contextmanager
def run(query: str, purpose: str, seconds: float | None = None, cell_length: int | None = None) -> Iterator[Answer]:
    """One SELECT, on a connection that is never committed. `rows` is a cursor.

    With `cell_length`, all but numbers come as text, cut on the server to one character more than that.
    """
    if not query.strip() or "\0" in query:
        raise QueryError("Give one SELECT query, such as: select * from lab.datasets")
    with closing(connect(login_url(purpose))) as connection:
        connection.read_only = True
        # A query can reset statement_timeout between two fetches, but it cannot stop this timer.
        ended = threading.Event()
        if seconds:
            connection.execute("select set_config('statement_timeout', %s, false)", [str(int(seconds * 1000) + 1)])
            threading.Thread(target=_cancel_when_late, args=(connection, seconds, ended), daemon=True).start()
        # A named cursor makes the server accept exactly one statement, and only a query.
        cursor = connection.cursor(CURSOR)
        cursor.itersize = 2000
        try:
            cursor.execute(query.encode())
            described = cursor.description or []
            kinds = [ARROW_TYPES.get(_type_name(column.type_code), "string") for column in described]
            if cell_length and described:
                cells = [
                    f"left(c{at}::text, {cell_length + 1})" if kind == "string" else f"c{at}"
                    for at, kind in enumerate(kinds)
                ]
                names = ", ".join(f"c{at}" for at in range(len(kinds)))
                cursor.execute(f"select {', '.join(cells)} from ({_without_end(query)}\n) q({names})".encode())
            yield Answer([column.name for column in described], kinds, cursor)
        except psycopg.errors.QueryCanceled as error:
            raise QueryError(f"The query was stopped after {seconds:g} s. Narrow it, or use `humor sql`.") from error
        except psycopg.Error as error:
            raise _explained(error, query) from error
        finally:
            ended.set()
            connection.close()
            cursor.close()


class View(NamedTuple):
    name: str
    comment: str
    columns: list[tuple[str, str]]
    """Each one's name and comment."""


def views(session: Session) -> list[View]:
    """What a query can read."""
    rows = db.sql(
        session,
        "select c.relname, obj_description(c.oid),"
        " array_agg(array[a.attname::text, col_description(c.oid, a.attnum)] order by a.attnum)"
        " from pg_class c join pg_attribute a on a.attrelid = c.oid"
        " where c.relnamespace = 'lab'::regnamespace group by c.oid, 1 order by 1",
    )
    return [View(*row) for row in rows]


def _type_name(oid: int) -> str:
    known = types.get(oid)
    return known.name if known and known.oid == oid else ""


def _without_end(query: str) -> str:
    """Without a closing semicolon and the comments after it, which cannot stand inside brackets."""
    head, semicolon, tail = query.rpartition(";")
    only_comments = all(not line.strip() or line.lstrip().startswith("--") for line in tail.splitlines())
    return _without_end(head) if semicolon and only_comments and "'" not in tail else query


def _cancel_when_late(connection: psycopg.Connection[Any], seconds: float, ended: threading.Event) -> None:
    # Again and again, because a cancel that arrives between two fetches does nothing.
    while not ended.wait(seconds):
        try:
            connection.cancel_safe()
        except psycopg.Error:
            return
        seconds = 0.005


def _explained(error: psycopg.Error, query: str) -> QueryError:
    message = error.diag.message_primary or str(error)
    position = int(error.diag.statement_position or 0) - PREFIX
    first_word = len(query) - len(query.lstrip()) + 1
    if isinstance(error, psycopg.errors.SyntaxError) and (position == first_word or "multiple commands" in message):
        message += ". Only one SELECT can run here"
    elif isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.UndefinedTable):
        message += ". Only the views in the schema lab can be read"
    elif error.diag.message_hint:
        message += f". {error.diag.message_hint.rstrip('.')}"
    return QueryError(message, query, position if 0 < position <= len(query) + 1 else None)
