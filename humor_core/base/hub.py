"""Models on the Hugging Face hub or in a folder: which revision, and where its files are."""

import hashlib
import io
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm

from humor_core.base.errors import Unavailable
from humor_core.base.progress import Progress, no_progress

# Weights as safetensors only, because the other formats can run code when they are loaded.
MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


def resolve(model: str, revision: str | None = None, small_file: str = "config.json") -> str:
    """The commit that `revision` names, or for a folder a hash of its files."""
    if Path(model).is_dir():
        digest = hashlib.sha256()
        for path in sorted({path for pattern in MODEL_FILES for path in Path(model).glob(pattern)}):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:40]
    return fetch_file(model, small_file, revision).parent.name


def fetch(model: str, revision: str | None = None, progress: Progress = no_progress) -> Path:
    """The model's folder, downloaded if need be."""
    if Path(model).is_dir():
        if revision not in (None, resolve(model)):
            raise Unavailable(f"The files in {model} have changed since submission. Submit the spec again.")
        folder = Path(model)
    else:
        commit = resolve(model, revision)
        try:
            found = snapshot_download(
                model,
                revision=commit,
                allow_patterns=MODEL_FILES,
                ignore_patterns=["*/*"],
                tqdm_class=download_bar(model, progress),
            )
        except (OSError, ValueError) as error:
            raise _unavailable(model, revision, error) from error
        folder = Path(found)
    if not any(folder.glob("model*.safetensors")):
        raise Unavailable(f"The model {model!r} has no safetensors weights. Choose one that has, or convert it.")
    return folder


def fetch_file(model: str, name: str, revision: str | None = None, progress: Progress = no_progress) -> Path:
    try:
        return Path(hf_hub_download(model, name, revision=revision, tqdm_class=download_bar(name, progress)))
    except (OSError, ValueError) as error:
        raise _unavailable(model, revision, error) from error


def download_bar(name: str, progress: Progress) -> type[tqdm]:
    """A tqdm class that draws nothing, and passes the bytes downloaded on to `progress`."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *args: Any, **options: Any) -> None:
            if getattr(self, "unit", "") == "B" and self.n:
                progress(None, f"downloading {name}: {self.n / 1e6:,.0f} of {(self.total or 0) / 1e6:,.0f} MB")

    return Bar


def _unavailable(model: str, revision: str | None, error: Exception) -> Unavailable:
    at = f" at revision {revision!r}" if revision else ""
    return Unavailable(
        f"The model {model!r}{at} was not found on the hub or in its local cache ({type(error).__name__}). "
        "Check the name and the network; a private model needs HF_TOKEN."
    )
