"""What a system says about examples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Prediction(NamedTuple):
    """Each is (examples,). A 0/1 target may have a decision value, which is above 0 for 1, and a probability."""

    predicted: np.ndarray
    decision_value: np.ndarray | None = None
    probability: np.ndarray | None = None

    @classmethod
    def of_log_odds(cls, log_odds: np.ndarray, threshold: float = 0.0) -> "Prediction":
        probability = (1 + np.tanh(log_odds / 2)) / 2
        return cls((log_odds > threshold).astype(float), log_odds - threshold, probability)

    def take(self, rows: np.ndarray) -> "Prediction":
        return self._each(lambda values: values[rows])

    def placed_at(self, mask: np.ndarray) -> "Prediction":
        """For all rows of `mask`: these values where it is true, and NaN elsewhere."""

        def place(values: np.ndarray) -> np.ndarray:
            placed = np.full((len(mask), *values.shape[1:]), np.nan)
            placed[mask] = values
            return placed

        return self._each(place)

    def _each(self, change: Callable[[np.ndarray], np.ndarray]) -> "Prediction":
        return Prediction(change(self.predicted), *(None if values is None else change(values) for values in self[1:]))


Predictions = dict[str, Prediction]
"""By target."""
