"""Running users' SQL for the console and the API, so that it cannot take all the server's threads."""

import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flask import Response, request
from werkzeug.exceptions import TooManyRequests

from humor_core.corpus.formats import writing
from humor_core.lab.store import console
from humor_core.lab.store.settings import settings
from webapp import pages

AT_ONCE = 4
"""So many exports, and as many queries of the console's page. That leaves a third of the threads for other pages."""

_exports, _pages = threading.BoundedSemaphore(AT_ONCE), threading.BoundedSemaphore(AT_ONCE)


@contextmanager
def for_page(query: str, cell_length: int) -> Iterator[console.Answer]:
    """Run a query for the console's page, with its cells cut to that length."""
    with (
        _turn(_pages),
        console.run(query, "console", settings().query_seconds, cell_length, abandoned=_client_has_left()) as answer,
    ):
        yield answer


def export(query: str, file_format: str) -> Response:
    """All rows of a query, as a download."""
    abandoned = _client_has_left()

    def pieces() -> Iterator[bytes]:
        with console.run(query, "console", settings().export_seconds, bounded=True, abandoned=abandoned) as answer:
            yield from writing.write(file_format, answer.columns, answer.rows, answer.types)

    def in_turn() -> Iterator[bytes]:
        # A query can fail at any row, and by then a response that had begun could not say so.
        with _turn(_exports):
            yield from writing.whole(pieces())

    return pages.download(f"query.{file_format}", in_turn())


@contextmanager
def _turn(turns: threading.BoundedSemaphore) -> Iterator[None]:
    if not turns.acquire(blocking=False):
        raise TooManyRequests(
            f"The lab is already running {AT_ONCE} such queries, which is its limit. Try again in a moment.",
            retry_after=2,
        )
    try:
        yield
    finally:
        turns.release()


def _client_has_left() -> Callable[[], bool]:
    """A function that tells whether the client has hung up. Another thread calls it while this waits for Postgres."""
    connection = request.environ.get("gunicorn.socket")

    def has_left() -> bool:
        if connection is None:
            return False
        try:
            waiting = select.poll()
            waiting.register(connection, select.POLLIN)
            return bool(waiting.poll(0)) and not connection.recv(1, socket.MSG_PEEK)
        except (OSError, ValueError):
            return True

    return has_left
