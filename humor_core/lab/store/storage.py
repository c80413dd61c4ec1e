"""Uploads, checkpoints and trained models, in a folder or wherever an fsspec URL points."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import fsspec

from humor_core.base.errors import HumorError, NotFound
from humor_core.lab.store import room, scratch
from humor_core.lab.store.settings import folder, settings

STORED_PER_UPLOADED_BYTE = 5
"""The upload itself, its rows with their indexes, and Postgres's log of those."""


@cache
def _root() -> tuple[Any, str]:
    try:
        return fsspec.core.url_to_fs(settings().storage_url or str(folder("storage")), use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise HumorError(f"HUMOR_STORAGE_URL cannot be used: {error}. For S3, install the `s3` extra.") from error


def _place(name: str) -> tuple[Any, str]:
    files, root = _root()
    return files, f"{root.rstrip('/')}/{name}"


def local_path(name: str) -> Path | None:
    """Where a stored name is on this host's disk, or None if the storage is remote."""
    files, path = _place(name)
    return Path(path) if "file" in files.protocol else None


def open_file(name: str, mode: str = "rb") -> IO[bytes]:
    """Open a stored file by its name. To write one, its folder is made if need be."""
    files, path = _place(name)
    if mode == "wb" and (local := local_path(name)):
        local.parent.mkdir(parents=True, exist_ok=True)
    return files.open(path, mode)


def receive(content: IO[bytes]) -> str:
    """Store an upload, and return its name in the storage. It is removed once it is read, or after a day."""
    incoming = 0
    if content.seekable():
        incoming = content.seek(0, os.SEEK_END)
        content.seek(0)
    room.check(incoming * STORED_PER_UPLOADED_BYTE)
    files, path = _place("uploads")
    if incoming + (files.du(path) if files.exists(path) else 0) > (quota := settings().upload_megabytes) * 10**6:
        raise room.NoRoom(
            f"The uploads that wait to be read would pass {quota:,.0f} MB. Import them, wait until they are removed "
            "after a day, or raise HUMOR_UPLOAD_MEGABYTES."
        )
    name = f"uploads/{uuid.uuid4().hex}"
    try:
        with open_file(name, "wb") as file:
            shutil.copyfileobj(content, file, 2**20)
    except OSError:
        remove(name)
        raise
    return name


@contextmanager
def writing(name: str) -> Iterator[Path]:
    """A folder to fill, which is stored as `name` at the end. After an error nothing of it is left."""
    files, path = _place(name)
    try:
        if local := local_path(name):
            local.mkdir(parents=True, exist_ok=True)
            yield local
        else:
            with scratch.folder() as draft:
                yield draft
                for file in draft.iterdir():
                    files.put_file(str(file), f"{path}/{file.name}")
    except BaseException:
        with suppress(OSError):
            remove(name)
        raise


@contextmanager
def reading(name: str) -> Iterator[Path]:
    """A stored file or folder on this host's disk, for the length of the block."""
    files, path = _place(name)
    if not files.exists(path):
        raise NotFound(
            f"{name} is not in the lab's storage. Uploads are kept for a day, and every host needs the same "
            "HUMOR_STORAGE_URL."
        )
    if local := local_path(name):
        yield local
    else:
        with scratch.folder() as downloads:
            files.get(path, str(downloads / "copy"), recursive=True)
            yield downloads / "copy"


def names(prefix: str) -> list[str]:
    """Every file under a folder, or the one file of that name."""
    files, path = _place(prefix)
    return [prefix + file.removeprefix(path) for file in files.find(path)]


def move_in(source: Path, name: str) -> None:
    """Store a file of this host, which need not stay where it is. On one disk that takes no room."""
    if local := local_path(name):
        local.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, local)
    else:
        files, path = _place(name)
        files.put_file(str(source), path)


def modified(name: str) -> float:
    """When a stored file was last written, in seconds since the epoch."""
    files, path = _place(name)
    return files.modified(path).timestamp()


def remove(name: str) -> None:
    """Remove a stored file or folder, if it is there."""
    files, path = _place(name)
    with suppress(FileNotFoundError):
        files.rm(path, recursive=True)
