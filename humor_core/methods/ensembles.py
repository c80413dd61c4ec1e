"""The plain average of other systems' predictions, and what all ensembles share."""

import numpy as np

from humor_core.base.errors import HumorError
from humor_core.base.rounding import fixed
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.evaluation.targets import Target
from humor_core.methods.base import Model, Rows
from humor_core.specs import methods


class Average(Model[methods.Average]):
    """The mean of the members' numbers or probabilities. A member with no probability gives its vote.

    Its state is a threshold for each target that has a tuned one.
    """

    def fit(self, train: Rows, dev: Rows | None) -> None:
        for target in self.run.targets if self.options.tune_threshold else ():
            dev = require_dev(dev)
            mean = self._mean(target, dev)
            threshold = target.tuned_threshold(dev.targets[target.name][mean.given], mean.take(mean.given).probability)
            if threshold is not None:
                self.state[target.name] = threshold

    def predict(self, rows: Rows) -> Predictions:
        means = {target.name: self._mean(target, rows) for target in self.run.targets}
        for name, threshold in self.state.items():
            if (probability := means[name].probability) is not None:
                known = means[name].given
                means[name] = Prediction.of_probability(probability[known], threshold).placed_at(known)
        return means

    def describe(self) -> str | None:
        return "; ".join(f"{name} above a probability of {fixed(cut)}" for name, cut in self.state.items()) or None

    def _mean(self, target: Target, rows: Rows) -> Prediction:
        """Average the members that predict this target, on the rows for which they all have a prediction."""
        outputs = [member[target.name] for member in rows.members if target.name in member]
        known = np.all([output.given for output in outputs], axis=0)
        return target.average([output.take(known) for output in outputs]).placed_at(known)


def require_dev(dev: Rows | None) -> Rows:
    if dev is None:
        raise HumorError("This system is fit on development data. Give evaluation.dev or evaluation.dev_fraction.")
    return dev
