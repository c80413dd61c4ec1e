"""Linear models, kept as plain weights."""

from typing import Any, NotRequired, TypedDict

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from humor_core.evaluation.predictions import Prediction
from humor_core.methods.base import Options, TargetByTarget


class Weights(TypedDict):
    """A linear model's weights and settings. It is a plain dictionary, because saved models hold it."""

    weights: np.ndarray
    bias: float
    threshold: NotRequired[float]
    C: NotRequired[float]
    alpha: NotRequired[float]
    of_members: NotRequired[np.ndarray]
    """In a stack, each member's weight before any correction by the further inputs."""


class LinearModel(TargetByTarget[Options]):
    """A method that learns linear weights.

    By default it is logistic regression for a class and ridge regression for a number, on standardised inputs.
    """

    def fit_classifier(self, x: Any, y: np.ndarray) -> Weights:
        return fit_standardised(LogisticRegression(max_iter=1000), x, y)

    def classify(self, learned: Weights, x: Any) -> Prediction:
        return Prediction.of_log_odds(self.regress(learned, x), learned.get("threshold", 0.0))

    def fit_regressor(self, x: Any, y: np.ndarray) -> Weights:
        return fit_standardised(Ridge(), x, y)

    def regress(self, learned: Weights, x: Any) -> np.ndarray:
        return x @ learned["weights"] + learned["bias"]


def weights_of(estimator: Any) -> Weights:
    return {"weights": np.ravel(estimator.coef_), "bias": float(np.ravel(estimator.intercept_)[0])}


def spread_of(x: np.ndarray) -> np.ndarray:
    """Return each input's standard deviation, or 1 for an input that is constant.

    An encoder's unused dimension may vary so little that its variance is 0 in float32. That counts as constant too.
    """
    spread = x.std(axis=0)
    return np.where((np.ptp(x, axis=0) > 0) & (spread > 0), spread, 1)


def fit_standardised(estimator: Any, x: np.ndarray, y: np.ndarray) -> Weights:
    """Fit on inputs scaled by these rows' mean and spread, and return weights for the inputs as they were."""
    mean, spread = x.mean(axis=0), spread_of(x)
    fitted = weights_of(estimator.fit((x - mean) / spread, y))
    weights = fitted["weights"] / spread
    return {"weights": weights, "bias": float(fitted["bias"] - mean @ weights)}
