"""A target on a scale, such as a funniness rating."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from humor_core.evaluation.metrics import correlation_of, correlation_tally, ranks
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets.base import Learner, Target
from humor_core.specs import Evaluation


class Number(Target):
    kind: Literal["number"] = "number"

    def main_metric(self, evaluation: Evaluation) -> str:
        return "rmse_zero_filled" if self.name == "rating" and evaluation.zero_fill else "rmse"

    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """1, the squared error, and the moments of the values and of their ranks."""
        moments = correlation_tally(gold, predicted), correlation_tally(ranks(gold), ranks(predicted))
        return np.column_stack([np.ones(len(gold)), (gold - predicted) ** 2, *moments])

    @np.errstate(divide="ignore", invalid="ignore")
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        means = sums[:, 1:] / sums[:, :1]
        of_values, of_ranks = np.split(means[:, 1:], 2, axis=1)
        return {
            "rmse": np.sqrt(means[:, 0]),
            "pearson": correlation_of(of_values),
            "spearman": correlation_of(of_ranks),
        }

    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Any:
        return learner.fit_regressor(x, gold)

    def apply(self, learner: Learner, learned: Any, x: Any) -> Prediction:
        return Prediction(learner.regress(learned, x))

    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        return Prediction(outputs)

    def average(self, predictions: Sequence[Prediction]) -> Prediction:
        return Prediction(np.mean([own.predicted for own in predictions], axis=0))

    def plain(self, value: float) -> float:
        return value

    def show(self, value: float) -> str:
        return f"{value:.2f}"
