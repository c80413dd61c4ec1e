"""Ways to cut a set of examples, so that a metric can be read for each part."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from humor_core.base.errors import shortened
from humor_core.corpus.cells import BadRow, numbers
from humor_core.features import surface

MAX_LEVELS = 20
MAX_COLUMNS = 30


class Level(NamedTuple):
    """One part of the examples under one way to slice them, as "yes" is under "has a question mark"."""

    slice: str
    name: str
    members: np.ndarray
    """Which examples are in it: (examples,)."""


def levels(cues: np.ndarray, columns: Mapping[str, Sequence[Any]]) -> Iterator[Level]:
    """The levels of each surface cue, of length, and of each column: its values, quartiles or commonest values."""
    for at, name in enumerate(surface.NAMES):
        yield from _by(name, np.where(cues[:, at], "yes", "no") if at < surface.FLAGS else _quartiles(cues[:, at]))
    for name, cells in columns.items():
        texts = ["(empty)" if cell is None else shortened(str(cell), 80) for cell in cells]
        counts = Counter(texts)
        if len(counts) > MAX_LEVELS:
            try:
                texts = list(_quartiles(np.array(numbers(list(cells)), dtype=float)))
            except BadRow:
                common = {text for text, count in counts.most_common(MAX_LEVELS) if count > 1}
                texts = [text if text in common else "(other)" for text in texts]
        yield from _by(shortened(name, 200), np.array(texts))


def _by(name: str, values: np.ndarray) -> Iterator[Level]:
    distinct = np.unique(values)
    for level in distinct if len(distinct) > 1 else ():
        yield Level(name, str(level), values == level)


def _quartiles(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    bins = np.searchsorted(np.nanquantile(values, [0.25, 0.5, 0.75]), values)
    names = np.full(len(values), "(empty)", dtype=object)
    for number in np.unique(bins[known]):
        in_bin = known & (bins == number)
        names[in_bin] = f"Q{number + 1}: {values[in_bin].min():.4g} to {values[in_bin].max():.4g}"
    return names.astype(str)
