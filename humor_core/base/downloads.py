"""Checked downloads, and finding packages on conda-forge."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pooch
import rattler
from filelock import FileLock, Timeout

from humor_core.base.addresses import split_login
from humor_core.base.errors import Unavailable
from humor_core.base.progress import Progress, no_progress


class _Bar:
    """The part of tqdm that pooch calls."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self.progress, self.total, self.done = name, progress, 0, 0

    def update(self, size: int) -> None:
        self.done += size
        self.progress(None, f"downloading {self.name}: {self.done / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass


def fetch(url: str, sha256: str, folder: Path, name: str, progress: Progress = no_progress) -> Path:
    """Download a file into `folder`, unless it is there with the right checksum, and return its path."""
    url, login = split_login(url)
    downloader = pooch.HTTPDownloader(auth=login, progressbar=_Bar(name, progress), chunk_size=2**20)
    try:
        return Path(pooch.retrieve(url, sha256, url.rpartition("/")[2], folder, downloader=downloader))
    except ValueError as error:
        raise Unavailable(f"The download of {name} does not have the expected checksum. Try again later.") from error
    except OSError as error:
        raise Unavailable(f"{name} could not be downloaded ({type(error).__name__}). Check the network.") from error


def solve(packages: list[str]) -> list[Any]:
    """Find these packages on conda-forge, with all that they need on this host."""
    try:
        return asyncio.run(rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect()))
    except Exception as error:  # rattler's errors share no base class
        raise Unavailable(
            f"conda-forge could not supply {', '.join(packages)} ({error}). Check the network."
        ) from error


@contextmanager
def lock(target: Path, name: str, progress: Progress = no_progress) -> Iterator[None]:
    """Wait until no other process is installing `target`, and keep others out during the block."""
    target.parent.mkdir(parents=True, exist_ok=True)
    guard = FileLock(f"{target}.lock")
    while not guard.is_locked:
        try:
            guard.acquire(timeout=1)
        except Timeout:
            progress(None, f"waiting for another process to download {name}")
    try:
        yield
    finally:
        guard.release()
