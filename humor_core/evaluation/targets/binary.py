"""A target that is 0 or 1, such as whether a text is a joke."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from humor_core.evaluation.metrics import best_threshold, macro_averages, precision_recall_f1
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets.base import Learner, Target, balanced
from humor_core.specs import Evaluation


class Binary(Target):
    kind: Literal["binary"] = "binary"

    @property
    def classes(self) -> list[str]:
        return ["non-joke", "joke"] if self.name == "label" else ["0", "1"]

    def strata(self, gold: np.ndarray) -> np.ndarray:
        return np.nan_to_num(gold)

    def lack(self, gold: np.ndarray) -> str | None:
        return "only one class" if len(np.unique(gold[self.known(gold)])) == 1 else super().lack(gold)

    def main_metric(self, evaluation: Evaluation) -> str:
        return evaluation.metric if evaluation.metric in ("f1", "f1_macro") else "accuracy"

    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """True negatives, false positives, false negatives and true positives."""
        predicted = np.where(np.isnan(predicted), 1 - gold, predicted)
        return (2 * gold + predicted)[:, None] == np.arange(4)

    @np.errstate(divide="ignore", invalid="ignore")
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        tn, fp, fn, tp = sums.T
        counts = np.column_stack([tn, tp]), np.column_stack([tn + fn, tp + fp]), np.column_stack([tn + fp, tp + fn])
        return {
            "accuracy": (tp + tn) / (tn + fp + fn + tp),
            **macro_averages(*counts),
            **precision_recall_f1(tp, tp + fp, tp + fn),
        }

    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Any:
        return learner.fit_classifier(x, gold)

    def apply(self, learner: Learner, learned: Any, x: Any) -> Prediction:
        return learner.classify(learned, x)

    def balance(self, gold: np.ndarray) -> np.ndarray:
        return balanced(gold)[:, None]

    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        return Prediction.of_log_odds(outputs[:, 0])

    def average(self, predictions: Sequence[Prediction]) -> Prediction:
        """A system with no probability gives its vote."""
        mean = np.mean([own.predicted if own.probability is None else own.probability for own in predictions], axis=0)
        return Prediction.of_probability(mean)

    def tuned_threshold(self, gold: np.ndarray, probability: np.ndarray | None) -> float | None:
        """By the F1 of class 1."""
        known = self.known(gold)
        return None if probability is None else best_threshold(gold[known], probability[known])

    def plain(self, value: float) -> int:
        return int(value)

    def show(self, value: float) -> str:
        return self.classes[int(value)]
