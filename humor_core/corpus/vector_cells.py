"""A column whose cells are lists of numbers."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from humor_core.base.errors import HumorError


def holds_vectors(cells: Sequence[Any]) -> bool:
    """Whether a column's first filled cell is a list, or the JSON of one."""
    first = next((cell for cell in cells if cell not in (None, "")), None)
    return isinstance(first, list) or (isinstance(first, str) and first.startswith("["))


def as_vectors(name: str, cells: Sequence[Any]) -> np.ndarray:
    """Parse a column of lists, or of their JSON, into (rows, numbers), rounded to float32 as they are stored.

    A row that is empty, or lacks one of its numbers, is all NaN.
    """
    try:
        lists = [json.loads(cell) if isinstance(cell, str) and cell else cell for cell in cells]
        filled = [at for at, cell in enumerate(lists) if cell not in (None, "", [])]
        with np.errstate(over="ignore"):
            known = np.array([lists[at] for at in filled], dtype=np.float32)
    except (ValueError, TypeError, OverflowError, RecursionError):
        known = np.empty(0, dtype=np.float32)
    if known.ndim != 2 or np.isinf(known).any():
        raise HumorError(f"The column {name!r} must hold lists of finite numbers, all of the same length, as [1, 2.5].")
    vectors = np.full((len(cells), known.shape[1]), np.nan)
    vectors[filled] = known
    vectors[np.isnan(vectors).any(axis=1)] = np.nan
    return vectors
