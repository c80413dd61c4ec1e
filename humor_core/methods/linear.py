"""Logistic and ridge regression on standardised features, with the penalty chosen inside the training rows."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.class_weight import compute_sample_weight

from humor_core.evaluation.predictions import Prediction
from humor_core.methods import inner_folds
from humor_core.methods.inner_folds import Grouped, SelfTuning
from humor_core.methods.linear_weights import Weights, fit_standardised, spread_of
from humor_core.specs import baselines

COSTS = [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]
ALPHAS = [1e6, 3e5, 1e5, 3e4, 1e4, 3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 1.0, 0.1]
"""Both go from the strongest penalty to the weakest."""
ENOUGH_ROWS = 4000
"""More held-out rows than this would hardly change the choice."""


class Linear(SelfTuning[baselines.Linear]):
    def fit_classifier(self, x: Grouped, y: np.ndarray) -> Weights:
        cost = self.options.C or self._best_cost(x, y)
        learned = fit_standardised(self._logistic(cost), x.values, y)
        learned["C"] = cost
        return learned

    def classify(self, learned: Weights, x: Grouped) -> Prediction:
        return Prediction.of_log_odds(self.regress(learned, x))

    def fit_regressor(self, x: Grouped, y: np.ndarray) -> Weights:
        alpha = self.options.alpha or self._best_alpha(x, y)
        learned = fit_standardised(Ridge(alpha), x.values, y)
        learned["alpha"] = alpha
        return learned

    def regress(self, learned: Weights, x: Grouped) -> np.ndarray:
        return x.values @ learned["weights"] + learned["bias"]

    def describe(self) -> str | None:
        free = {key: self.chosen(key) for key in ("C", "alpha") if getattr(self.options, key) is None}
        ranges = [f"{key} = {inner_folds.describe_range(values)}" for key, values in free.items() if values]
        return ", ".join(ranges) or None

    def _logistic(self, cost: float) -> LogisticRegression:
        return LogisticRegression(C=cost, max_iter=1000, warm_start=True, class_weight=self.class_weight)

    def _best_cost(self, x: Grouped, y: np.ndarray) -> float:
        """Choose C by the log loss on inner folds, which is steadier than accuracy.

        Each fit starts from the last one's weights. The search ends when two values in a row are worse than the best.
        """
        masks, values = inner_folds.held_out(x.groups, y, self.run.seed, ENOUGH_ROWS), _standardised(x.values)
        if not masks:
            return 1.0
        weights = compute_sample_weight(self.class_weight, y)
        models = [self._logistic(COSTS[0]) for _ in masks]
        losses: list[float] = []
        for cost in COSTS:
            self.run.progress(None, f"trying C = {cost:g}")
            losses.append(0.0)
            for model, mask in zip(models, masks, strict=True):
                log_odds = model.set_params(C=cost).fit(values[~mask], y[~mask]).decision_function(values[mask])
                losses[-1] += weights[mask] @ np.logaddexp(0, (1 - 2 * y[mask]) * log_odds)
            if len(losses) - np.argmin(losses) > 2:
                break
        return COSTS[np.argmin(losses)]

    def _best_alpha(self, x: Grouped, y: np.ndarray) -> float:
        """Choose alpha by the squared error on inner folds.

        The target is copied for each penalty, so that the Gram matrix is computed only once for a fold.
        """
        masks, values = inner_folds.held_out(x.groups, None, self.run.seed, ENOUGH_ROWS), _standardised(x.values)
        errors = np.zeros(len(ALPHAS))
        for mask in masks:
            self.run.progress(None, "choosing alpha")
            ridge = Ridge(np.array(ALPHAS), solver="cholesky").fit(values[~mask], np.tile(y[~mask, None], len(ALPHAS)))
            errors += ((ridge.predict(values[mask]) - y[mask, None]) ** 2).sum(axis=0)
        return ALPHAS[errors.argmin()] if masks else 1.0


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / spread_of(x)
