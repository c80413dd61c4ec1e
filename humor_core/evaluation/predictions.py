"""What a system says about examples."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Prediction(NamedTuple):
    """A system's predictions of one target, with its decision values and probabilities if it has any.

    For a number or a 0/1 target, each is (examples,). A positive decision value stands for the class 1. A system
    that only ranks has decision values, and NaN for each prediction.

    For classes and sets the decision values and probabilities are (examples, classes). `predicted` is then a class's
    position (examples,), or for sets a 0 or 1 for each class (examples, classes).
    """

    predicted: np.ndarray
    decision_value: np.ndarray | None = None
    probability: np.ndarray | None = None

    @classmethod
    def of_log_odds(cls, log_odds: np.ndarray, threshold: float = 0.0) -> "Prediction":
        probability = (1 + np.tanh(log_odds / 2)) / 2
        return cls((log_odds > threshold).astype(float), log_odds - threshold, probability)

    @classmethod
    def of_probability(cls, probability: np.ndarray, threshold: float = 0.5) -> "Prediction":
        return cls((probability > threshold).astype(float), probability - threshold, probability)

    @classmethod
    def of_scores(cls, scores: np.ndarray) -> "Prediction":
        """What a system that only ranks says."""
        return cls(np.full(len(scores), np.nan), scores)

    @classmethod
    def concatenated(cls, parts: Sequence["Prediction"]) -> "Prediction":
        """The predictions of several batches of examples. Scores that only some of them have are NaN in the others."""

        def joined(batches: Sequence[np.ndarray | None]) -> Any:
            if (known := next((values for values in batches if values is not None), None)) is None:
                return None
            blanks = (np.full((len(part.predicted), *known.shape[1:]), np.nan) for part in parts)
            return np.concatenate(
                [blank if values is None else values for values, blank in zip(batches, blanks, strict=True)]
            )

        return cls(*map(joined, zip(*parts, strict=True)))

    @property
    def ranks_only(self) -> bool:
        """Whether it has decision values, and no predictions."""
        scores = self.decision_value
        return scores is not None and bool(np.isnan(self.predicted).all()) and not np.isnan(scores).all()

    @property
    def given(self) -> np.ndarray:
        """Which examples have a prediction, or from a system that only ranks a score: (examples,)."""
        if self.ranks_only:
            return ~np.isnan(np.asarray(self.decision_value))
        return ~np.isnan(np.column_stack([self.predicted])).any(axis=1)

    def take(self, rows: np.ndarray) -> "Prediction":
        return self._each(lambda values: values[rows])

    def placed_at(self, mask: np.ndarray) -> "Prediction":
        """For all rows of `mask`: these values where it is true, and NaN elsewhere."""

        def place(values: np.ndarray) -> np.ndarray:
            placed = np.full((len(mask), *values.shape[1:]), np.nan)
            placed[mask] = values
            return placed

        return self._each(place)

    def overwrite(self, mask: np.ndarray, other: "Prediction") -> None:
        """Take the values of another prediction for the same rows, where `mask` is true."""
        for values, others in zip(self, other, strict=True):
            if values is not None:
                values[mask] = np.nan if others is None else others[mask]

    def _each(self, change: Callable[[np.ndarray], np.ndarray]) -> "Prediction":
        return Prediction(change(self.predicted), *(None if values is None else change(values) for values in self[1:]))


Predictions = dict[str, Prediction]
"""By target."""


class Stored(NamedTuple):
    """One example's gold and prediction, as the columns of `lab.predictions`."""

    gold: float | None = None
    predicted: float | None = None
    decision_value: float | None = None
    probability: float | None = None
    gold_classes: list[str] | None = None
    predicted_classes: list[str] | None = None
    decision_values: list[float] | None = None
    probabilities: list[float] | None = None
    predicted_span_start: int | None = None
    predicted_span_end: int | None = None
