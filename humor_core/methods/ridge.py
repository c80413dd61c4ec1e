"""Ridge regression on features. A 0/1 target is regressed as -1 and 1."""

from typing import Any

import numpy as np
from sklearn import linear_model

from humor_core.evaluation.predictions import Prediction
from humor_core.methods.linear_weights import LinearModel, Weights, fit_standardised, weights_of
from humor_core.specs import methods


class Ridge(LinearModel[methods.Ridge]):
    def fit_classifier(self, x: np.ndarray, y: np.ndarray) -> Weights:
        return self._fit(linear_model.RidgeClassifier(self.options.alpha, class_weight=self.class_weight), x, y)

    def classify(self, learned: Weights, x: np.ndarray) -> Prediction:
        values = self.regress(learned, x)
        return Prediction((values > 0).astype(float), values)

    def fit_regressor(self, x: np.ndarray, y: np.ndarray) -> Weights:
        return self._fit(linear_model.Ridge(self.options.alpha), x, y)

    def _fit(self, ridge: Any, x: np.ndarray, y: np.ndarray) -> Weights:
        return fit_standardised(ridge, x, y) if self.options.standardize else weights_of(ridge.fit(x, y))
