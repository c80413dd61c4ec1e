"""Folds inside the training rows, on which a method chooses its own settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from humor_core.evaluation import folds
from humor_core.methods.base import Options, Rows, TargetByTarget

FOLDS = 5


@dataclass(frozen=True)
class Grouped:
    """Inputs that keep each example's group as rows are taken from them."""

    values: np.ndarray
    """(examples, inputs)"""
    groups: np.ndarray

    def __getitem__(self, rows: Any) -> "Grouped":
        return Grouped(self.values[rows], self.groups[rows])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


def held_out(groups: np.ndarray, labels: np.ndarray | None, seed: int, enough: int) -> list[np.ndarray]:
    """Return a mask for each of up to five folds of whole groups, stopping once they hold `enough` rows in all.

    A fold is passed over if the other rows have only one of the 0/1 `labels`, so a tiny dataset may have none.
    """
    parts = folds.deal(groups, np.zeros(len(groups)) if labels is None else labels, [1] * FOLDS, seed)
    masks: list[np.ndarray] = []
    for mask in (parts == fold for fold in range(FOLDS)):
        can_learn = not mask.all() and (labels is None or np.ptp(labels[~mask]) > 0)
        if mask.any() and can_learn and np.sum(masks) < enough:
            masks.append(mask)
    return masks


class SelfTuning(TargetByTarget[Options]):
    """A method on features that tries its settings on inner folds. Its `x` is a `Grouped`."""

    def inputs(self, rows: Rows) -> Grouped:
        return Grouped(rows.features, rows.units)

    def chosen(self, key: str) -> list[float]:
        """Return a setting's value in each of the classifiers and regressors that were learned."""
        return list(_values(self.state, key))


def _values(learned: Any, key: str) -> Iterator[float]:
    """Yield each number that is stored under `key`, however deep in a model's state."""
    if isinstance(learned, dict) and isinstance(learned.get(key), int | float):
        yield learned[key]
    elif isinstance(learned, dict | list | tuple):
        for part in learned.values() if isinstance(learned, dict) else learned:
            yield from _values(part, key)


def describe_range(values: list[float]) -> str:
    """Write the values' range, as in "0.1 to 3", or their one value."""
    low, high = (f"{value:g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"
