"""Systems that combine other systems' predictions."""

import numpy as np

from humor_core.base.errors import HumorError
from humor_core.evaluation.metrics import best_threshold
from humor_core.evaluation.predictions import Predictions
from humor_core.methods.base import Model, Rows
from humor_core.methods.controls import scaled_cues
from humor_core.methods.linear import LinearModel, Weights
from humor_core.specs import methods
from humor_core.specs.systems import Ensemble


class Average(Model[Ensemble]):
    """The mean of the members' numbers or probabilities. A member with no probability gives its vote."""

    def fit(self, train: Rows, dev: Rows | None) -> None:
        """There is nothing to learn."""

    def predict(self, rows: Rows) -> Predictions:
        return {
            target.name: target.average([member[target.name] for member in rows.members if target.name in member])
            for target in self.run.targets
        }


class Stack(LinearModel[methods.Stack]):
    """A linear model on all the members' outputs, fit on the development rows, which they never trained on."""

    def inputs(self, rows: Rows) -> np.ndarray:
        outputs = [member[target] for member in rows.members for target in sorted(member)]
        columns = [out.predicted if out.decision_value is None else out.decision_value for out in outputs]
        # A rating with non-jokes at 0 is linear in the probability of a joke, and not in its log-odds.
        columns += [out.probability for out in outputs if out.probability is not None]
        return np.column_stack([*columns, *(scaled_cues(rows).T if self.options.cues else ())])

    def fit(self, train: Rows, dev: Rows | None) -> None:
        super().fit(development(dev), None)

    def fit_classifier(self, x: np.ndarray, y: np.ndarray) -> Weights:
        learned = super().fit_classifier(x, y)
        if self.options.tune_threshold:
            learned["threshold"] = best_threshold(y, self.regress(learned, x))
        return learned

    def describe(self) -> str | None:
        log_odds = self.state.get("label", {}).get("threshold")
        return None if log_odds is None else f"humorous above a probability of {1 / (1 + np.exp(-log_odds)):.3f}"


def development(dev: Rows | None) -> Rows:
    if dev is None:
        raise HumorError("This system is fit on development data. Give evaluation.dev or evaluation.dev_fraction.")
    return dev
