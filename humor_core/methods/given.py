"""Predictions that were made elsewhere, scored as they are."""

import numpy as np

from humor_core.base.errors import HumorError
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.evaluation.targets import Target
from humor_core.methods.base import Model, Rows
from humor_core.specs import given


class Given(Model[given.Given]):
    """It learns nothing. Its state is a few of each column's values, so that all folds read the column alike."""

    def fit(self, train: Rows, dev: Rows | None) -> None:
        self.state = {name: _telling(values) for name, values in train.outside.items()}

    def predict(self, rows: Rows) -> Predictions:
        predictions = {}
        for target in self.run.targets:
            values = rows.outside[target.name]
            known = target.known(values)
            predictions[target.name] = self._read(target, values[known]).placed_at(known)
        return predictions

    def _read(self, target: Target, values: np.ndarray) -> Prediction:
        if target.kind == "number" or (target.kind == "classes" and values.ndim == 1):
            return Prediction(values)
        seen = np.concatenate([self.state[target.name], _telling(values)])
        threshold = self.options.threshold if target.kind == "binary" else None
        if threshold is None and target.kind != "classes" and np.isin(seen, (0, 1)).all():
            return Prediction(values)
        if ((seen >= 0) & (seen <= 1)).all():
            if target.kind == "classes":
                return Prediction(values.argmax(axis=1).astype(float), values - 0.5, values)
            return Prediction.of_probability(values, 0.5 if threshold is None else threshold)
        if threshold is None:
            fix = "Give the system a threshold, above which a value means 1"
            raise HumorError(
                f"The column {self.options.outside_predictions[target.name].name!r} runs from {seen.min():g} to "
                f"{seen.max():g}, so it holds neither labels nor probabilities. "
                f"{fix if target.kind == 'binary' else 'Import the probabilities of the classes'}."
            )
        return Prediction((values > threshold).astype(float), values - threshold)


def _telling(values: np.ndarray) -> np.ndarray:
    """The two least distinct values and the greatest. They tell labels, probabilities and scores apart."""
    distinct = np.unique(values[~np.isnan(values)])
    return np.concatenate([distinct[:2], distinct[-1:]])
