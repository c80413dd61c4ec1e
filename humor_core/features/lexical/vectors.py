"""Word vectors in GloVe's text format: plain, gzip or zip."""

import gzip
import zipfile
import zlib
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from humor_core.base.errors import HumorError, listed
from humor_core.base.loaded import Recent
from humor_core.features.context import Context

GLOVE_MEMBER = "glove.6B.50d.txt"
CHECKED_LINES = 200
MAX_LINE_BYTES = 2**20


@dataclass(frozen=True)
class WordVectors:
    """A matrix of word vectors, and each word's row in it."""

    rows: dict[str, int]
    matrix: np.ndarray
    """(words + 1, dimensions). The last row is zero, for unknown words."""

    def of(self, text: str) -> np.ndarray:
        """A vector for each lower-cased NLTK word token: (tokens, dimensions)."""
        from nltk.tokenize import NLTKWordTokenizer  # slow to import, and a web process only checks files

        tokens = NLTKWordTokenizer().tokenize(text.lower())
        return self.matrix[[self.rows.get(token, -1) for token in tokens]].astype(np.float64)


_loaded: Recent[WordVectors] = Recent()


def of_context(context: Context) -> WordVectors:
    """The word vectors that a feature's context names. The latest file stays loaded."""
    if context.vectors is None:
        raise HumorError("This feature needs word vectors. Supply a file with ‹vectors›.")
    path = context.vectors
    return _loaded.get(path, lambda: load(path))


def load(path: Path) -> WordVectors:
    with path.open("rb") as file:
        return _read(file)


def check(file: IO[bytes]) -> None:
    """Refuse a file whose first lines are no word vectors."""
    _read(file, CHECKED_LINES)


def _read(file: IO[bytes], most_lines: int | None = None) -> WordVectors:
    rows: dict[str, int] = {}
    vectors: list[np.ndarray] = []
    number = 0
    try:
        lines = iter(partial(_unpacked(file).readline, MAX_LINE_BYTES), b"")
        for number, line in enumerate(islice(lines, most_lines), 1):
            fields = line.decode("utf-8-sig").rstrip().split(" ")
            if fields == [""] or (number == 1 and len(fields) == 2 and "".join(fields).isdigit()):
                continue  # a blank line, or word2vec's header
            size = len(vectors[0]) if vectors else len(fields) - 1
            if not 0 < size < len(fields):
                raise ValueError("too few numbers")
            rows.setdefault(" ".join(fields[:-size]), len(vectors))
            vectors.append(np.array(fields[-size:], dtype=np.float32))
        return WordVectors(rows, np.stack([*vectors, np.zeros_like(vectors[0])]))
    except (ValueError, IndexError, EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise HumorError(
            f"The word vectors cannot be read at line {number or 1}. Supply a file in GloVe's text format: on each "
            "line a word, then its numbers, separated by spaces."
        ) from error


def _unpacked(file: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    """The file's content, out of gzip or zip if it is in one. Of several files in a zip, GloVe's 50d is taken."""
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        chosen = [name for name in names if name.endswith(GLOVE_MEMBER)] or names
        if len(chosen) != 1:
            raise HumorError(f"The zip file of word vectors holds {listed(names)}. Supply just one of them.")
        return archive.open(chosen[0])
    return gzip.GzipFile(fileobj=file, mode="rb") if magic.startswith(b"\x1f\x8b") else file
