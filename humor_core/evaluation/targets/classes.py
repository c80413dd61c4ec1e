"""A target that is one of several classes, such as a joke's mechanism."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets.base import Columns, Learner, balanced
from humor_core.evaluation.targets.cells import names_in
from humor_core.evaluation.targets.named import Classifiers, Named


class Classes(Named):
    """The gold is a class's position among `names`: (examples,)."""

    kind: Literal["classes"] = "classes"

    def encode(self, columns: Columns) -> np.ndarray:
        return self.of_names([names_in(cell, split=False) for cell in columns.cells(self.name)])

    def of_names(self, rows: Sequence[Sequence[str] | None]) -> np.ndarray:
        positions = {name: at for at, name in enumerate(self.names)}
        return np.array([positions.get(names[0]) if names else None for names in rows], dtype=float)

    def strata(self, gold: np.ndarray) -> np.ndarray:
        return np.nan_to_num(gold, nan=len(self.names))

    def lack(self, gold: np.ndarray) -> str | None:
        return "only one class" if len(np.unique(gold[self.known(gold)])) == 1 else super().lack(gold)

    def apply(self, learner: Learner, learned: Classifiers, x: Any) -> Prediction:
        """The class with the highest decision value, of those that were in the training rows."""
        votes, decisions, probability = self.each_against_the_rest(learner, learned, x)
        scores = votes + learned["shares"] if decisions is None else decisions  # of equal votes the commonest wins
        predicted = np.where(learned["shares"] > 0, scores, -np.inf).argmax(axis=1).astype(float)
        if probability is not None:
            probability = np.maximum(probability, 1e-12 * learned["shares"])
            probability /= probability.sum(axis=1, keepdims=True)
        return Prediction(predicted, decisions, probability)

    def balance(self, gold: np.ndarray) -> np.ndarray:
        return np.repeat(balanced(gold)[:, None], len(self.names), axis=1)

    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return Prediction(outputs.argmax(axis=1).astype(float), outputs, odds / odds.sum(axis=1, keepdims=True))

    def average(self, predictions: Sequence[Prediction]) -> Prediction:
        mean = self.mean_probability(predictions)
        return Prediction(mean.argmax(axis=1).astype(float), mean - 0.5, mean)

    def plain(self, value: float) -> str:
        return self.names[int(value)]

    def sureness(self, prediction: Prediction) -> list[np.ndarray | None]:
        """How far the predicted class's decision value is ahead of the next, and that class's probability."""
        predicted, decisions, probability = prediction
        return [
            None if decisions is None else np.diff(np.sort(decisions, axis=1)[:, -2:])[:, 0],
            None if probability is None else probability[self.members(predicted)],
        ]
