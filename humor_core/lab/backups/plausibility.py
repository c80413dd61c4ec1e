"""Whether the files of a backup without checksums look whole. One changed bit in a model's weights goes unseen."""

import hashlib
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

FILES_OF_A_NETWORK = {"config.json", "model.safetensors", "tokenizer_config.json"}
ZEROS_IN_A_ROW = 64
"""Training leaves no such run in a matrix of weights. Only a whole embedding can be zero, as that of padding is."""


def has_hash_of_its_name(path: Path) -> bool:
    """Whether the file is there, and its SHA-256 is its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == path.name


def is_whole_model(folder: Path) -> bool:
    """Whether a saved model has the files that it needs, and each of them can be read."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    names = {path.name for path in files}
    if not files or ("config.json" in names and not names >= FILES_OF_A_NETWORK):
        return False
    try:
        return all(map(_is_readable, files))
    except (ValueError, zipfile.BadZipFile, zlib.error, SafetensorError, NotImplementedError, EOFError, OSError):
        return False


def _is_readable(path: Path) -> bool:
    if path.suffix == ".json":
        json.loads(path.read_bytes())
    elif path.suffix == ".skops":
        with zipfile.ZipFile(path) as members:
            return members.testzip() is None
    elif path.suffix == ".safetensors":
        with safe_open(path, "numpy") as weights:
            in_float32 = (name for name in weights.keys() if weights.get_slice(name).get_dtype() == "F32")  # noqa: SIM118
            return not any(_has_hole(name, weights.get_tensor(name)) for name in in_float32)
    return True


def _has_hole(name: str, weights: np.ndarray) -> bool:
    """Whether a matrix of weights has a long run of zeros, as a damaged file would."""
    if weights.ndim != 2:
        return False
    edges = np.flatnonzero(np.diff(weights.ravel() == 0, prepend=False, append=False)).reshape(-1, 2)
    runs = edges[edges[:, 1] - edges[:, 0] >= ZEROS_IN_A_ROW]
    return bool((runs % weights.shape[1]).any() if "embed" in name else len(runs))
