"""What a kind of target must answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from pydantic import ConfigDict

from humor_core.base.records import Record
from humor_core.evaluation.predictions import Prediction
from humor_core.specs import Evaluation


class Columns(Protocol):
    """Some examples' columns, by a target's name."""

    def numbers(self, name: str) -> np.ndarray: ...


class Learner(Protocol):
    """The two things that a method must be able to learn. Each kind of target is built from them."""

    def fit_classifier(self, x: Any, y: np.ndarray) -> Any: ...

    def classify(self, learned: Any, x: Any) -> Prediction: ...

    def fit_regressor(self, x: Any, y: np.ndarray) -> Any: ...

    def regress(self, learned: Any, x: Any) -> np.ndarray: ...


class Target(Record, ABC):
    """A column to predict. Its true values, the gold, are an array with a row for each example, NaN where missing.

    Every metric is a function of sums over examples. So one product with a matrix of weights gives it for a thousand
    resamples, or for every slice, at once.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    kind: str

    @property
    def classes(self) -> list[str]:
        """The names of the values that it can take. Empty if it is on a scale."""
        return []

    def encode(self, columns: Columns) -> np.ndarray:
        return columns.numbers(self.name)

    def known(self, gold: np.ndarray) -> np.ndarray:
        """Which examples have a value: (examples,)."""
        return ~np.isnan(gold)

    def strata(self, gold: np.ndarray) -> np.ndarray | None:
        """What each fold should have an even share of: (examples,)."""
        return None

    def lack(self, gold: np.ndarray) -> str | None:
        """Why nothing can be learned from these examples, in words such as "only one class"."""
        return None if self.known(gold).any() else "no value"

    @abstractmethod
    def main_metric(self, evaluation: Evaluation) -> str:
        """The metric by which systems are compared."""

    @abstractmethod
    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """What each example, all of which have a value, adds to the sums: (examples, sums)."""

    @abstractmethod
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric from (samples, sums): (samples,), NaN where it is undefined."""

    @abstractmethod
    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Any: ...

    @abstractmethod
    def apply(self, learner: Learner, learned: Any, x: Any) -> Prediction: ...

    @abstractmethod
    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        """From a network's log-odds or numbers."""

    @abstractmethod
    def average(self, predictions: Sequence[Prediction]) -> Prediction: ...

    @abstractmethod
    def plain(self, value: float) -> int | float:
        """A value as a file of predictions has it."""

    @abstractmethod
    def show(self, value: float) -> str:
        """A value as a page has it."""

    def tallies(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """`tally` for any examples. One with no value adds nothing."""
        known = self.known(gold)
        own = self.tally(gold[known], predicted[known])
        tallies = np.zeros((len(gold), own.shape[1]))
        tallies[known] = own
        return tallies

    def weighted(self, gold: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric under each row of `weights` (samples, examples): (samples,)."""
        return self.metrics_of(weights @ self.tallies(gold, predicted))

    def measure(self, gold: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
        """Each metric on the examples that have a value. An undefined one is None."""
        values = self.weighted(gold, predicted, np.ones((1, len(gold))))
        return {name: float(value[0]) if np.isfinite(value[0]) else None for name, value in values.items()}
