"""Predictions that were made elsewhere, scored as they are."""

import numpy as np

from humor_core.evaluation.predictions import Predictions
from humor_core.evaluation.targets.base import GivenColumn
from humor_core.methods.base import Model, Rows
from humor_core.specs import given


class Given(Model[given.Given]):
    """Passes on a column's values. Its state is each column's extremes, so that all folds read the column alike."""

    def fit(self, train: Rows, dev: Rows | None) -> None:
        self.state = {name: _extremes(values) for name, values in train.outside.items()}

    def predict(self, rows: Rows) -> Predictions:
        predictions = {}
        for target in self.run.targets:
            values, source = rows.outside[target.name], self.options.outside_predictions[target.name]
            known = target.known(values)
            extremes = np.concatenate([self.state[target.name], _extremes(values[known])])
            column = GivenColumn(source.name, values[known], extremes, self.options.threshold)
            predictions[target.name] = target.of_given(column).placed_at(known)
        return predictions


def _extremes(values: np.ndarray) -> np.ndarray:
    """Return the two least distinct values and the greatest, which tell labels, probabilities and scores apart."""
    distinct = np.unique(values[~np.isnan(values)])
    return np.concatenate([distinct[:2], distinct[-1:]])
