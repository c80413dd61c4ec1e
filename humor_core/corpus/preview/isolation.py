"""Previews in a process of their own, so that a file that swells or stalls cannot take the web app with it."""

import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, TypeVar

import psutil

from humor_core.base.errors import HumorError
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.preview import previewing
from humor_core.corpus.preview.previewing import AS_IMPORTED, Preview, Purpose
from humor_core.corpus.rows import Source

Answer = TypeVar("Answer")

MAX_MEMORY_BYTES = 2_000_000_000
MAX_SECONDS = 60
POLL_SECONDS = 0.02


def previews(sources: Sequence[Source], options: ReadOptions, purpose: Purpose = AS_IMPORTED) -> list[Preview]:
    """Preview the files in a subprocess. If that is stopped, each file that is left gets a preview with an error."""
    finished: list[Preview] = []
    try:
        for preview in _in_subprocess(partial(previewing.previews, sources, options, purpose)):
            finished.append(preview)
    except _Stopped as stop:
        for at, source in enumerate(sources[len(finished) :]):
            error = "It was not read, because a file before it failed." if at else str(stop)
            finished.append(Preview(source.name, options, error=f"{source.name}: {error}"))
    return finished


def bad_rows(source: Source, options: ReadOptions, purpose: Purpose) -> Iterator[bytes]:
    """A file's bad rows as CSV. They are read before this returns, so no error can cut a download short."""
    return iter(list(_in_subprocess(partial(previewing.bad_rows, source, options, purpose))))


class _Stopped(HumorError):
    """The process ended before its work did."""


def _in_subprocess(work: Callable[[], Iterator[Answer]]) -> Iterator[Answer]:
    """What `work` yields in a subprocess. Raises `_Stopped` if that ends before it has written the closing None."""
    with tempfile.TemporaryFile() as question, tempfile.TemporaryFile() as answers:
        pickle.dump(work, question)
        question.seek(0)
        with psutil.Popen([sys.executable, "-P", "-m", __name__], stdin=question, stdout=answers) as child:
            cause = _watch(child)
        answers.seek(0)
        with suppress(EOFError, pickle.UnpicklingError):
            while (answer := pickle.load(answers)) is not None:
                if isinstance(answer, HumorError):
                    raise answer
                yield answer
            return
    raise _Stopped(f"{cause}. Check that it is not damaged, upload a part of it, or use the command line.")


def _watch(child: psutil.Popen) -> str:
    """Wait until the child ends or passes a limit. Returns the cause to give if its answer is incomplete."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        while child.poll() is None:
            if time.monotonic() > deadline:
                return f"Reading it takes over {MAX_SECONDS} s, which is a preview's limit"
            with suppress(psutil.Error):
                if child.memory_info().rss > MAX_MEMORY_BYTES:
                    return f"Reading it takes over {MAX_MEMORY_BYTES // 10**6:,} MB of memory, a preview's limit"
            time.sleep(POLL_SECONDS)
        return "The reader crashed on it"
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def _answer(question: IO[bytes], answers: IO[bytes]) -> None:
    """In the subprocess, run the pickled work, and pickle what it yields. None marks the end."""
    try:
        for answer in pickle.load(question)():
            pickle.dump(answer, answers)
            answers.flush()
    except HumorError as error:
        pickle.dump(HumorError(str(error)), answers)
    pickle.dump(None, answers)


if __name__ == "__main__":
    _answer(sys.stdin.buffer, sys.stdout.buffer)
