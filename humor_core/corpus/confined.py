"""Previews in a process of their own, so that a file that swells or stalls cannot take the web app with it."""

import pickle
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import psutil

from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.previewing import Preview, preview
from humor_core.corpus.rows import Source

MAX_MEMORY_BYTES = 2_000_000_000
MAX_SECONDS = 60
POLL_SECONDS = 0.02


def previews(sources: Sequence[Source], options: ReadOptions) -> list[Preview]:
    with tempfile.TemporaryFile() as question, tempfile.TemporaryFile() as answers:
        pickle.dump((list(sources), options), question)
        question.seek(0)
        with psutil.Popen([sys.executable, "-P", "-m", __name__], stdin=question, stdout=answers) as child:
            cause = _watch(child)
        answers.seek(0)
        found: list[Preview] = []
        with suppress(EOFError, pickle.UnpicklingError):
            while len(found) < len(sources):
                found.append(pickle.load(answers))
    advice = "Check that it is not damaged, upload a part of it, or import it with `humor datasets import`."
    for at, source in enumerate(sources[len(found) :]):
        error = "It was not read, because a file before it failed." if at else f"{cause}. {advice}"
        found.append(Preview(source.name, error=f"{source.name}: {error}"))
    return found


def _watch(child: psutil.Popen) -> str:
    """Wait for its end, and say why an answer would be missing."""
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
    sources, options = pickle.load(question)
    for source in sources:
        pickle.dump(preview(source, options), answers)
        answers.flush()


if __name__ == "__main__":
    _answer(sys.stdin.buffer, sys.stdout.buffer)
