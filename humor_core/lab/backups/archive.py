"""A backup's tar file. Its last member lists the SHA-256 of each of the others."""

import hashlib
import io
import json
import tarfile
from functools import partial
from pathlib import Path
from typing import IO

from humor_core.base.errors import HumorError, listed

DUMP, REVISION, CHECKSUMS = "database.dump", "revision", "checksums.json"
STORAGE, CHECKPOINTS = "storage", "checkpoints"
"""The folders for the stored files."""
FIRST_WITH_CHECKSUMS = "0013"
"""Backups of earlier revisions of the schema have none."""
PIECE_BYTES = 2**20


class Damaged(HumorError):
    """A file that is not a whole backup."""

    def __init__(
        self, cause: str, fix: str = "Use another copy of it, or make a new one with `humor db backup`."
    ) -> None:
        super().__init__(f"The file is not a whole backup of a lab: {cause}. Nothing was changed. {fix}")


class _Hashing:
    """A file that hashes what is read from it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.hash = file, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        self.hash.update(piece := self.file.read(size))
        return piece


class Writer:
    """Adds files to a backup's tar, and with `finish` the list of their checksums."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self.tar = tar
        self.checksums: dict[str, str] = {}

    def add(self, name: str, file: IO[bytes]) -> None:
        member = tarfile.TarInfo(name)
        member.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self.tar.addfile(member, hashing := _Hashing(file))
        self.checksums[name] = hashing.hash.hexdigest()

    def finish(self) -> None:
        self.add(CHECKSUMS, io.BytesIO(json.dumps(self.checksums, indent=0).encode()))


def unpack(source: Path, into: Path) -> str:
    """Unpack a backup, and check that it ends as it should and has its checksums. Returns its schema's revision."""
    try:
        checksums = _extract(source, into)
    except (tarfile.TarError, EOFError, ValueError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise Damaged("it is cut short or damaged, or is another kind of file") from error
    if missing := {REVISION, DUMP} - checksums.keys():
        raise Damaged(f"it lacks {listed(sorted(missing))}")
    revision = (into / REVISION).read_text(errors="replace")
    if checksums.pop(CHECKSUMS, None):
        _compare(checksums, (into / CHECKSUMS).read_bytes())
    elif revision >= FIRST_WITH_CHECKSUMS:
        raise Damaged("it lacks its list of checksums")
    return revision


def _extract(source: Path, into: Path) -> dict[str, str]:
    """Unpack plain files, none of which may lie outside `into`, and return their checksums.

    Debian 12's Python lacks tarfile's filter for that.
    """
    checksums = {}
    with tarfile.open(source) as tar:
        for member in tar:
            path = (into / member.name).resolve()
            file = tar.extractfile(member) if member.isfile() else None
            if file is None or not path.is_relative_to(into.resolve()):
                raise tarfile.TarError(f"{member.name} is no file of a backup")
            path.parent.mkdir(parents=True, exist_ok=True)
            with file, path.open("xb") as copy:
                hashing = _Hashing(file)
                copy.writelines(iter(partial(hashing.read, PIECE_BYTES), b""))
            checksums[member.name] = hashing.hash.hexdigest()
        _check_end(tar)
    return checksums


def _check_end(tar: tarfile.TarFile) -> None:
    """Raise unless the tar ends in two empty blocks and then only zeros. tarfile takes damage for an end too."""
    assert tar.fileobj, "an open archive has a file"
    tar.fileobj.seek(tar.offset)
    rest = tar.fileobj.read(PIECE_BYTES)
    if not 2 * tarfile.BLOCKSIZE <= len(rest) < PIECE_BYTES or any(rest):
        raise tarfile.ReadError(f"no member and no end at byte {tar.offset:,}")


def _compare(actual: dict[str, str], checksums_file: bytes) -> None:
    try:
        expected = dict(json.loads(checksums_file))
    except (ValueError, TypeError) as error:
        raise Damaged("its list of checksums cannot be read") from error
    if wrong := sorted(name for name in actual.keys() | expected.keys() if actual.get(name) != expected.get(name)):
        raise Damaged(f"its list of checksums does not match {listed(wrong, 3)}")
