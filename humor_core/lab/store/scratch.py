"""Folders for work in progress. They hold users' texts, so those of a process that was killed are swept away."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from humor_core.lab.store import settings


@contextmanager
def folder() -> Iterator[Path]:
    """An empty folder, which is removed at the end of the block."""
    path = settings.folder("scratch") / uuid.uuid4().hex
    with _lock_of(path):
        try:
            path.mkdir()
            yield path
        finally:
            _remove(path)


def sweep() -> None:
    """Remove each folder whose lock no living process holds."""
    for path in filter(Path.is_dir, settings.folder("scratch").iterdir()):
        with suppress(Timeout), _lock_of(path).acquire(blocking=False):
            _remove(path)


def _lock_of(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.with_suffix(".lock").unlink(missing_ok=True)
