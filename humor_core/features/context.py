"""What a feature's `compute` function is given and gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from humor_core.base.progress import Progress, no_progress

Values = Mapping[str, Sequence[float] | Sequence[np.ndarray] | np.ndarray]
"""Each feature's name, with one value or vector for each text. NaN marks a text that has none."""

TokenValues = tuple[Sequence[str], Sequence[float], Sequence[float], bool]
"""A punchline's tokens, their entropies and surprisals, and whether the set-up was cut."""


@dataclass
class Context:
    """What a feature needs beside its texts: its options, the folder for downloads, a device and word vectors."""

    options: Any
    cache: Path
    device: str | None = None
    vectors: Path | None = None
    progress: Progress = no_progress
    token_values: list[TokenValues] = field(default_factory=list)
    """Filled by a language model, one entry for each pair."""
