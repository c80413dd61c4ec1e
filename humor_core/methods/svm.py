"""Support vector classification and regression."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from humor_core.evaluation.predictions import Prediction
from humor_core.methods.base import TargetByTarget
from humor_core.specs import methods


class Svm(TargetByTarget[methods.Svm]):
    def fit_classifier(self, x: np.ndarray, y: np.ndarray) -> Any:
        if self.options.kernel == "rbf":
            return self._fit(SVC(C=self.options.C, gamma=self.options.gamma, class_weight=self.class_weight), x, y)
        return self._fit(LinearSVC(C=self.options.C, dual=False, class_weight=self.class_weight), x, y)

    def classify(self, learned: Any, x: np.ndarray) -> Prediction:
        distances = learned.decision_function(x)
        return Prediction((distances > 0).astype(float), distances)

    def fit_regressor(self, x: np.ndarray, y: np.ndarray) -> Any:
        if self.options.kernel == "rbf":
            return self._fit(SVR(C=self.options.C, gamma=self.options.gamma), x, y)
        return self._fit(LinearSVR(C=self.options.C, dual=False, loss="squared_epsilon_insensitive"), x, y)

    def regress(self, learned: Any, x: np.ndarray) -> np.ndarray:
        return learned.predict(x)

    def _fit(self, machine: Any, x: np.ndarray, y: np.ndarray) -> Any:
        return (make_pipeline(StandardScaler(), machine) if self.options.standardize else machine).fit(x, y)
