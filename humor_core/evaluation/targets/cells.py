"""What a column's cells mean as classes, as sets of classes, or as groups."""

import ast
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from humor_core.corpus.cells import MISSING, as_text, to_json

SEPARATOR = ";"
NOT_ANNOTATED = MISSING - {"none", "-"}
"""Among classes of the user's own, "none" and "-" may well be one."""


def as_list(cell: Any) -> list[Any] | None:
    """Return the list that a cell holds, also as text in the spelling of JSON or Python. None if it holds no list."""
    if isinstance(cell, str):
        return _parsed(cell.strip()) if cell.lstrip().startswith("[") and len(cell) < 10_000 else None
    return cell if isinstance(cell, list) else None


@lru_cache(maxsize=10_000)
def _parsed(text: str) -> list[Any] | None:
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list) else None
    return None


def is_annotated(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and cell.strip().casefold() in NOT_ANNOTATED)


def names_in(cell: Any, *, split: bool) -> list[str] | None:
    """The classes that a cell names, or None if it is not annotated. With `split`, a text may name several."""
    if not is_annotated(cell):
        return None
    if (items := as_list(cell)) is not None:
        names = list(map(as_text, items))
    else:
        names = as_text(cell).split(SEPARATOR) if split else [as_text(cell)]
    return sorted(set(map(str.strip, names)) - {""})


def group_keys(cells: Sequence[Any]) -> list[str | None]:
    """Return a key for each example's group, or None for an example that is in no group."""
    return [(to_json(cell) if isinstance(cell, list | dict) else as_text(cell).strip()) or None for cell in cells]
