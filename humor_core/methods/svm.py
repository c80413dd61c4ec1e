"""Support vector classification and regression."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from humor_core.methods.base import Prediction, TargetByTarget


class Svm(TargetByTarget):
    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> Any:
        options = self.options
        if options.kernel == "rbf":
            machine = (SVC if binary else SVR)(C=options.C, gamma=options.gamma)
        elif binary:
            machine = LinearSVC(C=options.C, dual=False)
        else:
            machine = LinearSVR(C=options.C, dual=False, loss="squared_epsilon_insensitive")
        return (make_pipeline(StandardScaler(), machine) if options.standardize else machine).fit(x, y)

    def apply(self, learned: Any, x: np.ndarray, binary: bool) -> Prediction:
        if not binary:
            return Prediction(learned.predict(x))
        distances = learned.decision_function(x)
        return Prediction((distances > 0).astype(float), distances)
