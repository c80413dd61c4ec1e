"""What classes and sets have in common: named classes, each learned and scored against the rest."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from humor_core.evaluation.metrics import macro_averages, precision_recall_f1
from humor_core.evaluation.predictions import Prediction, Stored
from humor_core.evaluation.targets.base import Learner, Target
from humor_core.specs import Evaluation

CERTAIN = 30.0
"""The size of the decision value for a class that no training example had, or that all had."""


class Classifiers(TypedDict):
    """A plain dictionary, because saved models hold it."""

    shares: np.ndarray
    """Of the training examples that had each class."""
    learned: list[Any]
    """None for a class whose share is 0 or 1."""


class Named(Target):
    names: list[str]

    @property
    def classes(self) -> list[str]:
        return self.names

    @abstractmethod
    def of_names(self, rows: Sequence[Sequence[str] | None]) -> np.ndarray:
        """The gold, from each example's classes. None is not annotated."""

    def names_of(self, values: np.ndarray) -> list[list[str] | None]:
        found: list[list[str] | None] = [None] * len(values)
        known = np.flatnonzero(self.known(values))
        for at, row in zip(known.tolist(), self.members(values[known]).tolist(), strict=True):
            found[at] = [name for name, has in zip(self.names, row, strict=True) if has]
        return found

    def main_metric(self, evaluation: Evaluation) -> str:
        return {"f1": "f1_macro", "pair_accuracy": "accuracy"}.get(evaluation.metric, evaluation.metric)

    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """1, whether it is wholly right, and for each class whether it is a hit, is predicted, and is the gold."""
        true, called = self.members(gold), self.members(predicted)
        right = (true == called).all(axis=1) & self.known(predicted)
        return np.column_stack([np.ones(len(gold), bool), right, true & called, called, true])

    @np.errstate(divide="ignore", invalid="ignore")
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        counts = np.split(sums[:, 2:], 3, axis=1)
        micro = precision_recall_f1(*(own.sum(axis=1) for own in counts))
        return {
            "accuracy": sums[:, 1] / sums[:, 0],
            **macro_averages(*counts),
            **{f"{metric}_micro": values for metric, values in micro.items()},
            **{
                f"{metric}:{name}": values[:, at]
                for metric, values in precision_recall_f1(*counts).items()
                for at, name in enumerate(self.names)
            },
        }

    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Classifiers:
        members = self.members(gold).astype(float)
        learned = [learner.fit_classifier(x, has) if np.ptp(has) else None for has in members.T]
        return Classifiers(shares=members.mean(axis=0), learned=learned)

    def each_against_the_rest(self, learner: Learner, classifiers: Classifiers, x: Any) -> Prediction:
        """Each of its three parts is (examples, classes)."""
        shares = classifiers["shares"]
        said = {at: learner.classify(own, x) for at, own in enumerate(classifiers["learned"]) if 0 < shares[at] < 1}
        size = x.shape[0] if hasattr(x, "shape") else len(x)  # a sparse matrix has no len

        def gathered(columns: list[Any], constant: np.ndarray) -> Any:
            if any(column is None for column in columns):
                return None
            values = np.tile(constant, (size, 1))
            for at, column in zip(said, columns, strict=True):
                values[:, at] = column
            return values

        return Prediction(
            gathered([own.predicted for own in said.values()], shares),
            gathered([own.decision_value for own in said.values()], (2 * shares - 1) * CERTAIN),
            gathered([own.probability for own in said.values()], shares),
        )

    def as_outputs(self, gold: np.ndarray) -> np.ndarray:
        return np.where(self.known(gold)[:, None], self.members(gold), np.nan)

    def mean_probability(self, predictions: Sequence[Prediction]) -> np.ndarray:
        """A system with no probability gives its vote."""
        votes = [self.as_outputs(own.predicted) if own.probability is None else own.probability for own in predictions]
        return np.mean(votes, axis=0)

    def show(self, value: Any) -> str:
        return self.show_stored(None, self.names_of(np.array([value]))[0])

    def show_stored(self, number: float | None, classes: Sequence[str] | None) -> str:
        return "–" if classes is None else "; ".join(classes) or "(none)"

    def score_columns(self, prediction: Prediction) -> dict[str, np.ndarray]:
        return {
            f"{score}:{name}": values[:, at]
            for score, values in super().score_columns(prediction).items()
            for at, name in enumerate(self.names)
        }

    @abstractmethod
    def sureness(self, prediction: Prediction) -> list[np.ndarray | None]:
        """One decision value and one probability for each example's whole prediction."""

    def stored(self, gold: np.ndarray, prediction: Prediction) -> Iterator[Stored]:
        decision, probability, decisions, probabilities = (
            [None] * len(gold) if values is None else values.tolist()
            for values in (*self.sureness(prediction), *prediction[1:])
        )
        names = self.names_of(gold), self.names_of(prediction.predicted)
        for row in zip(decision, probability, *names, decisions, probabilities, strict=True):
            yield Stored(None, None, *row)

    def restored(self, rows: Sequence[Stored]) -> Prediction:
        scores = [row.decision_values for row in rows], [row.probabilities for row in rows]
        return Prediction(
            self.of_names([row.predicted_classes for row in rows]),
            *(np.array(values, dtype=float) if values and None not in values else None for values in scores),
        )
