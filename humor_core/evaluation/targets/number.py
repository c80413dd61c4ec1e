"""A target on a scale, such as a funniness rating."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from humor_core.base.records import omitted
from humor_core.base.rounding import fixed
from humor_core.evaluation.metrics import correlation_of, correlation_tally, ranks
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.stats.pair_ranking import pair_tally
from humor_core.evaluation.targets.base import Columns, Learner, Target, as_numbers
from humor_core.evaluation.targets.cells import group_keys
from humor_core.specs import Evaluation


class Number(Target):
    kind: Literal["number"] = "number"
    within: str | None = omitted()
    """The column whose values make the groups in which examples are ranked."""

    @classmethod
    def is_suggested_by(cls, name: str, columns: Columns) -> bool:
        return as_numbers(name, columns) is not None

    @classmethod
    def of_column(cls, name: str, columns: Columns, within: str | None) -> Self:
        return cls(name=name, within=within)

    def misfit(self, home: Columns, other: Columns) -> str | None:
        learned, tested = (np.unique(gold[self.known(gold)]) for gold in map(self.encode, (home, other)))
        if tested.tolist() == [0, 1] and len(learned) and (learned[0] < 0 or learned[-1] > 1):
            return f"holds only 0 and 1, where the systems learn a scale from {learned[0]:g} to {learned[-1]:g}"
        return None

    @property
    def ranks_pairs(self) -> bool:
        return self.within is not None

    def truth(self, columns: Columns, gold: np.ndarray) -> np.ndarray:
        """Add to each value the number of its group, or NaN for none, if examples are ranked: (examples, 2)."""
        if self.within is None:
            return gold
        numbers: dict[str, int] = {}
        keys = group_keys(columns.cells(self.within))
        return np.column_stack([gold, [numbers.setdefault(key, len(numbers)) if key else np.nan for key in keys]])

    def main_metric(self, evaluation: Evaluation) -> str:
        metric = "pair_accuracy" if self.within and evaluation.metric == "pair_accuracy" else "rmse"
        return f"{metric}_zero_filled" if self.name == "rating" and evaluation.zero_fill else metric

    def tally(self, gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Tally 1, the squared error, the moments of the values and of their ranks, and any ranked pairs."""
        values, groups = gold.T if gold.ndim == 2 else (gold, np.full(len(gold), np.nan))
        moments = correlation_tally(values, predicted), correlation_tally(ranks(values), ranks(predicted))
        pairs = [pair_tally(values, predicted, groups)] if self.within else []
        return np.column_stack([np.ones(len(values)), (values - predicted) ** 2, *moments, *pairs])

    @np.errstate(divide="ignore", invalid="ignore")
    def metrics_of(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        squared_error, of_values, of_ranks, pairs = np.split(sums[:, 1:] / sums[:, :1], [1, 6, 11], axis=1)
        scores = {
            "rmse": np.sqrt(squared_error[:, 0]),
            "pearson": correlation_of(of_values),
            "spearman": correlation_of(of_ranks),
        }
        if self.within:
            scores["pair_accuracy"] = pairs[:, 0] / pairs[:, 1]
        return scores

    def learn(self, learner: Learner, x: Any, gold: np.ndarray) -> Any:
        return learner.fit_regressor(x, gold)

    def apply(self, learner: Learner, learned: Any, x: Any) -> Prediction:
        return Prediction(learner.regress(learned, x))

    def of_outputs(self, outputs: np.ndarray) -> Prediction:
        return Prediction(outputs[:, 0])

    def average(self, predictions: Sequence[Prediction]) -> Prediction:
        return Prediction(np.mean([member.predicted for member in predictions], axis=0))

    def plain(self, value: float) -> float:
        return value

    def show(self, value: float) -> str:
        return fixed(value, 2)
