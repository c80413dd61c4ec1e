"""Files that a user has given, kept in the storage until a job has read them."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO

from humor_core.base.records import Record
from humor_core.corpus.formats.table import check_size
from humor_core.corpus.reading import about
from humor_core.corpus.rows import Source
from humor_core.lab.store import storage


class Upload(Record):
    """A user's file: the name that they gave it, and its name in the storage."""

    name: str
    stored: str
    label: int | None = None
    """One label for all its rows."""


def receive(content: IO[bytes], name: str, label: int | None = None) -> Upload:
    """Store a user's file, unless it is larger than a dataset's file may be."""
    name = "".join(filter(str.isprintable, name)) or "upload"
    if content.seekable():
        with about(name):
            check_size(content.seek(0, 2))
        content.seek(0)
    return Upload(name=name, stored=storage.receive(content), label=label)


def sources(files: Sequence[Upload], stack: ExitStack) -> list[Source]:
    """The files on this host's disk, until the stack closes."""
    return [Source(stack.enter_context(storage.reading(file.stored)), file.name, file.label) for file in files]
