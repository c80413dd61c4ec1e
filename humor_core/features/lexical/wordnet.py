"""Finding, downloading and opening WordNet 3.0."""

import shutil
import tarfile
import tempfile
import warnings
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from humor_core.base import downloads
from humor_core.base.errors import Unavailable
from humor_core.base.progress import Progress, no_progress


class _English(WordNetCorpusReader):
    def map_wn(self, version: str = "wordnet") -> None:
        """NLTK maps senses for other languages' wordnets here, which takes seconds and is of no use to us."""


def load(cache_folder: Path, progress: Progress = no_progress) -> Any:
    """Open WordNet. If this host lacks it, get it from NLTK's downloader, or failing that from conda-forge."""
    folder = cache_folder / "nltk_data"
    if find(cache_folder) is None:
        with downloads.lock(folder, "WordNet", progress):
            if find(cache_folder) is None:
                progress(None, "downloading WordNet")
                if not nltk.download("wordnet", download_dir=str(folder), quiet=True):
                    _from_conda_forge(folder / "corpora" / "wordnet", progress)
    return _reader(cache_folder)


def find(cache_folder: Path) -> Any:
    """Where WordNet is in NLTK's data folders or the cache, or None."""
    if (folder := str(cache_folder / "nltk_data")) not in nltk.data.path:
        nltk.data.path.append(folder)
    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        try:
            return nltk.data.find(name)
        except LookupError:
            continue
    return None


@cache
def _reader(cache_folder: Path) -> Any:
    with warnings.catch_warnings(action="ignore"):
        reader = _English(find(cache_folder), None)
    if reader.get_version() != "3.0":
        raise Unavailable(f"{find(cache_folder)} is WordNet {reader.get_version()}. Point NLTK_DATA at version 3.0.")
    return reader


def _from_conda_forge(target: Path, progress: Progress) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        try:
            packages = downloads.solve(["nltk_data ==2022.05.27"])
            record = next(package for package in packages if package.name.source == "nltk_data")
            archive = downloads.fetch(record.url, record.sha256.hex(), Path(scratch), "WordNet", progress)
        except Unavailable as error:
            raise Unavailable(f"{error} Or set NLTK_DATA to a folder that holds corpora/wordnet.") from error
        unpacked = Path(scratch, "wordnet")
        unpacked.mkdir()
        with archive.open("rb") as packed, tarfile.open(fileobj=packed, mode="r:bz2") as members:
            for member in members:
                progress(None, f"unpacking WordNet: {packed.tell() / archive.stat().st_size:.0%}")
                path = PurePosixPath(member.name)
                if path.parent.match("corpora/wordnet") and (source := members.extractfile(member)):
                    with (unpacked / path.name).open("wb") as file:
                        shutil.copyfileobj(source, file)
        unpacked.rename(target)
