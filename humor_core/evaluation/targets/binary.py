"""A target that is 0 or 1, such as whether a text is a joke."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets.base import Learner, Target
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
        return evaluation.metric

    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """True negatives, false positives, false negatives and true positives."""
        return (2 * gold + predicted)[:, None] == np.arange(4)

    @np.errstate(divide="ignore", invalid="ignore")
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        tn, fp, fn, tp = sums.T
        total = tn + fp + fn + tp
        positive = {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "f1": 2 * tp / (2 * tp + fp + fn)}
        negative = {"precision": tn / (tn + fn), "recall": tn / (tn + fp), "f1": 2 * tn / (2 * tn + fp + fn)}
        # In a macro average a class that is never predicted counts as 0, as in scikit-learn and the papers.
        classes = np.where(total > 0, 2, 0)
        macro = {
            f"{name}_macro": (np.nan_to_num(positive[name]) + np.nan_to_num(negative[name])) / classes
            for name in positive
        }
        return {"accuracy": (tp + tn) / total, **macro, **positive}

    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Any:
        return learner.fit_classifier(x, gold)

    def apply(self, learner: Learner, learned: Any, x: Any) -> Prediction:
        return learner.classify(learned, x)

    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        return Prediction.of_log_odds(outputs)

    def average(self, predictions: Sequence[Prediction]) -> Prediction:
        """A system with no probability gives its vote."""
        mean = np.mean([own.predicted if own.probability is None else own.probability for own in predictions], axis=0)
        return Prediction((mean > 0.5).astype(float), mean - 0.5, mean)

    def plain(self, value: float) -> int:
        return int(value)

    def show(self, value: float) -> str:
        return self.classes[int(value)]
