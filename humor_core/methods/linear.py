"""Linear models, kept as plain weights."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from humor_core.methods.base import Prediction, TargetByTarget


class Linear(TargetByTarget):
    """Logistic regression for a 0/1 target and ridge regression for a number, on standardised inputs."""

    def learn(self, x: Any, y: np.ndarray, binary: bool) -> dict[str, Any]:
        return fit_standardised(LogisticRegression(max_iter=1000) if binary else Ridge(), x, y)

    def apply(self, learned: dict[str, Any], x: Any, binary: bool) -> Prediction:
        values = x @ learned["weights"] + learned["bias"]
        return Prediction.of_log_odds(values, learned.get("threshold", 0.0)) if binary else Prediction(values)


def weights_of(estimator: Any) -> dict[str, Any]:
    return {"weights": np.ravel(estimator.coef_), "bias": float(np.ravel(estimator.intercept_)[0])}


def fit_standardised(estimator: Any, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Fit on inputs scaled by these rows' mean and spread, and return weights for the inputs as they were."""
    mean, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    fitted = weights_of(estimator.fit((x - mean) / spread, y))
    weights = fitted["weights"] / spread
    return {"weights": weights, "bias": float(fitted["bias"] - mean @ weights)}
