"""scikit-learn's histogram gradient boosting, with the number of trees chosen inside the training rows."""

from typing import Any, TypedDict

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils.class_weight import compute_sample_weight

from humor_core.evaluation.predictions import Prediction
from humor_core.methods import inner_folds
from humor_core.methods.inner_folds import Grouped, SelfTuning
from humor_core.specs import baselines

MAX_TREES = 1000
PATIENCE = 15
LEAST_GAIN = 1e-3
"""What so many more trees must take off the loss: in nats, or as a share of a number's variance."""
ENOUGH_ROWS = 1000
NODE_FIELDS = ("feature_idx", "num_threshold", "left", "right", "is_leaf", "value")


class Forest(TypedDict):
    """Trees as plain arrays, because scikit-learn's own follow their indices unchecked, and are not safe to load."""

    trees: int
    baseline: float
    roots: np.ndarray
    nodes: dict[str, np.ndarray]
    """Each of `NODE_FIELDS` for all trees' nodes, end to end. `left` and `right` count from the tree's root."""


class Boosting(SelfTuning[baselines.Boosting]):
    def fit_classifier(self, x: Grouped, y: np.ndarray) -> Forest:
        return self._fit(HistGradientBoostingClassifier(class_weight=self.class_weight), x, y, labels=y)

    def classify(self, learned: Forest, x: Grouped) -> Prediction:
        return Prediction.of_log_odds(self.regress(learned, x))

    def fit_regressor(self, x: Grouped, y: np.ndarray) -> Forest:
        return self._fit(HistGradientBoostingRegressor(), x, y, labels=None)

    def regress(self, learned: Forest, x: Grouped) -> np.ndarray:
        """Sum, for each example, the values of the leaves that it reaches."""
        feature, threshold, left, right, is_leaf, value = (learned["nodes"][name] for name in NODE_FIELDS)
        total = np.full(x.shape[0], learned["baseline"])
        for root in learned["roots"]:
            at = np.full(x.shape[0], root)
            for _ in range(self.options.leaves):  # no path is longer
                if not len(rows := np.flatnonzero(is_leaf[at] == 0)):
                    break
                here = at[rows]
                at[rows] = root + np.where(x.values[rows, feature[here]] <= threshold[here], left[here], right[here])
            total += value[at]
        return total

    def describe(self) -> str | None:
        return None if self.options.trees else f"trees = {inner_folds.describe_range(self.chosen('trees'))}"

    def _fit(self, booster: Any, x: Grouped, y: np.ndarray, labels: np.ndarray | None) -> Forest:
        booster.set_params(
            learning_rate=self.options.learning_rate,
            max_leaf_nodes=self.options.leaves,
            min_samples_leaf=self.options.min_leaf_rows or int(np.clip(len(y) // 20, 1, 20)),
            l2_regularization=1.0,
            random_state=self.run.seed,
        )
        trees = self.options.trees or self._best_size(booster, x, y, labels)
        self.run.progress(None, f"growing {trees} trees")
        return forest_of(booster.set_params(max_iter=trees, early_stopping=False).fit(x.values, y))

    def _best_size(self, booster: Any, x: Grouped, y: np.ndarray, labels: np.ndarray | None) -> int:
        """Choose the number of trees: the mean, over inner folds, of that at which the held-out loss was least."""
        least_gain = LEAST_GAIN * (y.var() if labels is None else 1)
        booster.set_params(max_iter=MAX_TREES, early_stopping=True, n_iter_no_change=PATIENCE, tol=least_gain)
        sizes, weights = [], None if labels is None else compute_sample_weight(self.class_weight, labels)
        for mask in inner_folds.held_out(x.groups, labels, self.run.seed, ENOUGH_ROWS):
            self.run.progress(None, "choosing the number of trees")
            weighed = None if weights is None else weights[mask]
            booster.fit(x.values[~mask], y[~mask], X_val=x.values[mask], y_val=y[mask], sample_weight_val=weighed)
            sizes.append(booster.validation_score_.argmax())
        return max(1, round(np.mean(sizes))) if sizes else 100


def forest_of(booster: Any) -> Forest:
    """Copy a fitted booster's trees into plain arrays."""
    trees = [tree.nodes for (tree,) in booster._predictors]
    nodes = np.concatenate(trees)
    return {
        "trees": len(trees),
        "baseline": booster._baseline_prediction.item(),
        "roots": np.cumsum([0, *map(len, trees[:-1])]),
        "nodes": {name: nodes[name].copy() for name in NODE_FIELDS},
    }
