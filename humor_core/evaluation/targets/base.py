"""What a kind of target must answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from pydantic import ConfigDict

from humor_core.base.records import Record
from humor_core.evaluation.predictions import Prediction, Stored
from humor_core.specs import Evaluation

Plain = int | float | str | list[str]


class Columns(Protocol):
    """Some examples' columns, by a target's name."""

    def numbers(self, name: str) -> np.ndarray: ...

    def cells(self, name: str) -> list[Any]:
        """As they were imported, with None where there is none."""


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

    def is_like(self, other: "Target") -> bool:
        """Whether predictions of the two can be compared and combined."""
        return (self.name, self.kind, self.classes) == (other.name, other.kind, other.classes)

    def encode(self, columns: Columns) -> np.ndarray:
        return columns.numbers(self.name)

    def truth(self, columns: Columns, gold: np.ndarray) -> np.ndarray:
        """The gold with all else that its metrics need. `known` and the metrics take either."""
        return gold

    def known(self, gold: np.ndarray) -> np.ndarray:
        """Which examples have a value: (examples,)."""
        return ~np.isnan(gold if gold.ndim == 1 else gold[:, 0])

    def members(self, gold: np.ndarray) -> np.ndarray:
        """Which classes each example has, for examples with a value: (examples, classes)."""
        return gold[:, None] == np.arange(len(self.classes))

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

    def as_outputs(self, gold: np.ndarray) -> np.ndarray:
        """What a network is to learn: (examples, columns), NaN where there is no value."""
        return gold[:, None]

    def balance(self, gold: np.ndarray) -> np.ndarray:
        """Weights in the shape of `as_outputs`, with a mean of 1, under which each class weighs the same."""
        return np.ones((len(gold), 1))

    @abstractmethod
    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        """From a network's log-odds or numbers: (examples, columns)."""

    @abstractmethod
    def average(self, predictions: Sequence[Prediction]) -> Prediction: ...

    def drawn(self, random: np.random.Generator, size: int) -> np.ndarray:
        """For a target with classes, values in which each class is as likely as any other."""
        return random.integers(len(self.classes), size=size).astype(float)

    def tuned_threshold(self, gold: np.ndarray, probability: np.ndarray | None) -> float | None:
        """The probability above which a class is best predicted. None for a kind that has no threshold."""
        return None

    @abstractmethod
    def plain(self, value: Any) -> Plain:
        """One example's value as a file of predictions has it."""

    @abstractmethod
    def show(self, value: Any) -> str:
        """One example's value as a page has it."""

    def score_columns(self, prediction: Prediction) -> dict[str, np.ndarray]:
        """The decision values and probabilities that it has, by their names in a file: each (examples,)."""
        scores = {"decision_value": prediction.decision_value, "probability": prediction.probability}
        return {name: values for name, values in scores.items() if values is not None}

    def stored(self, gold: np.ndarray, prediction: Prediction) -> Iterator[Stored]:
        columns = [[None] * len(gold) if values is None else values.tolist() for values in prediction]
        for truth, *values in zip(gold.tolist(), *columns, strict=True):
            yield Stored(None if np.isnan(truth) else truth, *values)

    def restored(self, rows: Sequence[Stored]) -> Prediction:
        predicted, *scores = np.array([row[1:4] for row in rows], dtype=float).reshape(-1, 3).T
        return Prediction(predicted, *(None if np.isnan(column).all() else column for column in scores))

    def show_stored(self, number: float | None, classes: Sequence[str] | None) -> str:
        """A gold or a prediction from its two columns in `lab.predictions`."""
        return "–" if number is None else self.show(number)

    def tallies(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """`tally` for any examples. One with no value adds nothing.

        A missing class counts as wrong. A missing number has no error that could stand for it, and adds nothing.
        """
        known = self.known(gold) if self.classes else self.known(gold) & self.known(predicted)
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


def balanced(values: np.ndarray) -> np.ndarray:
    """A weight for each example, inverse to how common its value is, as in scikit-learn: (examples,). 0 for NaN."""
    known = ~np.isnan(values)
    _, level_of, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    weights = np.zeros(len(values))
    weights[known] = known.sum() / (len(counts) * counts[level_of])
    return weights
