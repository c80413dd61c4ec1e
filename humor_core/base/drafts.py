"""Writing a file that takes its name only when it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from humor_core.base.errors import HumorError


@contextmanager
def whole_file(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A draft that replaces `path` if the block ends well. A `private` file can be read by its owner alone."""
    if not path.parent.is_dir():
        raise HumorError(f"There is no folder {path.parent} to write {path.name} into.")
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            if private:
                draft.chmod(0o600)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
