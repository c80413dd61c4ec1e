"""How much of the test data a system has in effect seen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from humor_core.base.records import Record


class Leaks(Record):
    """How many test rows have a counterpart among the rows that any system learned from, under any seed."""

    test_rows: int
    same_text: int = Field(description="The same text, but for case, white space and signs")
    similar_text: int = Field(description="A near copy. It includes same_text")
    same_group: int = Field(description="The same group_id, or the text that a pair was cut from")

    @classmethod
    def total(cls, parts: Iterable["Leaks"]) -> "Leaks":
        counts = [dict(leaks) for leaks in parts]
        return cls(**{name: sum(leaks[name] for leaks in counts) for name in cls.model_fields})


class Sides(NamedTuple):
    """The rows that one run learned from and was tested on, as masks: (examples,)."""

    learned: np.ndarray
    tested: np.ndarray


class Exposure(NamedTuple):
    """Which examples each count of `Leaks` holds: (examples,)."""

    test_rows: np.ndarray
    same_text: np.ndarray
    similar_text: np.ndarray
    same_group: np.ndarray

    def among(self, rows: np.ndarray) -> Leaks:
        """The counts for some of the examples."""
        return Leaks(**{name: int(mask[rows].sum()) for name, mask in self._asdict().items()})


def exposure(runs: Iterable[Sides], texts: np.ndarray, groups: np.ndarray, clusters: np.ndarray) -> Exposure:
    """Which test examples have a counterpart among the rows that their run learned from.

    `texts`, `groups` and `clusters` are (examples,), with a number below the count of examples. Those that share a
    number have the same text, are in one group, or are near copies.
    """
    tested, same_text, similar_text, same_group = np.zeros((4, len(texts)), dtype=bool)
    for sides in runs:
        tested |= sides.tested
        same_text |= _shares_a_key(sides, texts)
        similar_text |= _shares_a_key(sides, clusters)
        same_group |= _shares_a_key(sides, groups)
    return Exposure(tested, same_text, similar_text, same_group)


def _shares_a_key(sides: Sides, keys: np.ndarray) -> np.ndarray:
    learned = np.zeros(len(keys), dtype=bool)
    learned[keys[sides.learned]] = True
    return sides.tested & learned[keys]
