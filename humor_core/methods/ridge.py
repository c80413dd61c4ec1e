"""Ridge regression on features. A 0/1 target is regressed as -1 and 1."""

from typing import Any

import numpy as np
from sklearn import linear_model

from humor_core.methods.base import Prediction, TargetByTarget
from humor_core.methods.linear import fit_standardised, weights_of


class Ridge(TargetByTarget):
    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> dict[str, Any]:
        ridge, y = linear_model.Ridge(self.options.alpha), 2 * y - 1 if binary else y
        return fit_standardised(ridge, x, y) if self.options.standardize else weights_of(ridge.fit(x, y))

    def apply(self, learned: dict[str, Any], x: np.ndarray, binary: bool) -> Prediction:
        values = x @ learned["weights"] + learned["bias"]
        return Prediction((values > 0).astype(float), values) if binary else Prediction(values)
