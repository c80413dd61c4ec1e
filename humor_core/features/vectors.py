"""Word vectors in GloVe's text format: plain, gzip or zip."""

import gzip
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nltk.tokenize import NLTKWordTokenizer

from humor_core.base.errors import HumorError, listed
from humor_core.base.loaded import Recent
from humor_core.features.context import Context

GLOVE_MEMBER = "glove.6B.50d.txt"


@dataclass(frozen=True)
class WordVectors:
    rows: dict[str, int]
    matrix: np.ndarray
    """(words + 1, dimensions). The last row is zero, for unknown words."""

    def of(self, text: str) -> np.ndarray:
        """A vector for each lower-cased NLTK word token: (tokens, dimensions)."""
        tokens = NLTKWordTokenizer().tokenize(text.lower())
        return self.matrix[[self.rows.get(token, -1) for token in tokens]].astype(np.float64)


_loaded: Recent[WordVectors] = Recent()


def of_context(context: Context) -> WordVectors:
    if context.vectors is None:
        raise HumorError("This feature needs word vectors. Supply a file with ‹vectors›.")
    path = context.vectors
    return _loaded.get(path, lambda: load(path))


def load(path: Path) -> WordVectors:
    rows: dict[str, int] = {}
    vectors: list[np.ndarray] = []
    number = 0
    try:
        with _lines(path) as lines:
            for number, line in enumerate(lines, 1):
                fields = line.decode("utf-8-sig").rstrip().split(" ")
                if fields == [""] or (number == 1 and len(fields) == 2 and "".join(fields).isdigit()):
                    continue  # a blank line, or word2vec's header
                size = len(vectors[0]) if vectors else len(fields) - 1
                if not 0 < size < len(fields):
                    raise ValueError("too few numbers")
                rows.setdefault(" ".join(fields[:-size]), len(vectors))
                vectors.append(np.array(fields[-size:], dtype=np.float32))
        return WordVectors(rows, np.stack([*vectors, np.zeros_like(vectors[0])]))
    except (ValueError, IndexError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise HumorError(
            f"The word vectors cannot be read at line {number or 1} ({error}). Supply a file in GloVe's text "
            "format: on each line a word, then its numbers, separated by spaces."
        ) from error


@contextmanager
def _lines(path: Path) -> Iterator[Iterable[bytes]]:
    with path.open("rb") as file:
        magic = file.peek(4)
        if magic.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(file)
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
            chosen = [name for name in names if name.endswith(GLOVE_MEMBER)] or names
            if len(chosen) != 1:
                raise HumorError(f"The zip file of word vectors holds {listed(names)}. Supply just one of them.")
            yield archive.open(chosen[0])
        else:
            yield gzip.open(file) if magic.startswith(b"\x1f\x8b") else file  # noqa: SIM115
