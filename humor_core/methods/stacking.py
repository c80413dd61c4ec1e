"""A linear model on other systems' outputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.class_weight import compute_sample_weight

from humor_core.base.errors import HumorError
from humor_core.base.rounding import fixed
from humor_core.evaluation.metrics import best_threshold
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.evaluation.targets import Named, Target
from humor_core.evaluation.targets.named import Classifiers
from humor_core.methods.base import Rows
from humor_core.methods.controls import scaled_cues
from humor_core.methods.ensembles import require_dev
from humor_core.methods.linear_weights import LinearModel, Weights, fit_standardised
from humor_core.methods.shrinkage import fit_toward_average
from humor_core.specs import methods
from humor_core.specs.targets import WORD_TARGETS


class Output(NamedTuple):
    """What one member says about one target."""

    target: str
    scores: np.ndarray
    """Its decision values, or else its predictions: (examples, columns)."""
    probability: np.ndarray | None


class Stack(LinearModel[methods.Stack]):
    """Learns from what its members predicted for rows that they were not trained on.

    Those are the development rows, or the training rows, on which the members' outputs are then out-of-fold.
    """

    weighed: Sequence[str] = ()
    """After `fit`, the members that predict its first target."""

    def inputs(self, rows: Rows) -> np.ndarray:
        outputs = list(self._outputs(rows))
        # A rating with non-jokes at 0 is linear in the probability of a joke, and not in its log-odds.
        probabilities = [output.probability for output in outputs if output.probability is not None]
        cues = scaled_cues(rows).T if self.options.cues else ()
        return np.column_stack([*(output.scores for output in outputs), *probabilities, *cues])

    def _outputs(self, rows: Rows) -> Iterator[Output]:
        unread = () if self.options.scores_words else WORD_TARGETS
        for member in rows.members:
            for target in sorted(member.keys() - unread):
                predicted, decision_value, probability = member[target]
                scores = predicted if decision_value is None else decision_value
                yield Output(target, np.column_stack([scores]), probability)

    def fit(self, train: Rows, dev: Rows | None) -> None:
        rows = require_dev(dev) if self.options.fits_on_dev else train
        rows = rows.take(np.all([output.given for member in rows.members for output in member.values()], axis=0))
        for target in self.run.targets:
            if target.why_unlearnable(rows.targets[target.name]):
                raise HumorError(f"Its members have predictions for too few examples to learn {target.name} from.")
        members = zip(self.options.members, rows.members, strict=False)
        self.weighed = [member.system for member, outputs in members if self.run.targets[0].name in outputs]
        super().fit(rows, None)

    def fit_inputs(self, x: np.ndarray, train: Rows) -> None:
        for target in self.run.targets:
            self.run.progress(None, f"fitting {target.name}")
            known = target.known(train.targets[target.name])
            gold, inputs, groups = train.targets[target.name][known], x[known], train.units[known]
            columns = self._columns_about(target, train)
            if isinstance(target, Named):
                members = target.members(gold).astype(float)
                learned = [
                    self._fit_one(target, inputs, has, averaged, groups) if np.ptp(has) else None
                    for has, averaged in zip(members.T, columns, strict=True)
                ]
                self.state[target.name] = Classifiers(shares=members.mean(axis=0), learned=learned)
            else:
                self.state[target.name] = self._fit_one(target, inputs, gold, columns[0], groups)

    def _columns_about(self, target: Target, rows: Rows) -> np.ndarray:
        """Where among the inputs each member's score for the target is: (classes or 1, members that have one)."""
        width, start, starts = len(target.classes) if isinstance(target, Named) else 1, 0, []
        for output in self._outputs(rows):
            if (output.target, output.scores.shape[1]) == (target.name, width):
                starts.append(start)
            start += output.scores.shape[1]
        return np.array(starts, dtype=int) + np.arange(width)[:, None]

    def _fit_one(
        self, target: Target, x: np.ndarray, y: np.ndarray, averaged: np.ndarray, groups: np.ndarray
    ) -> Weights:
        """Learn a number, or one 0/1 decision."""
        is_logistic = bool(target.classes) or target.scores_words
        class_weight = self.class_weight if is_logistic else None
        if self.options.shrink:
            emphasis = compute_sample_weight(class_weight, y) if class_weight else np.ones(len(y))
            learned = fit_toward_average(
                x, y, averaged, groups, emphasis=emphasis, is_logistic=is_logistic, seed=self.run.seed
            )
        else:
            free = LogisticRegression(max_iter=1000, class_weight=class_weight) if is_logistic else Ridge()
            learned = fit_standardised(free, x, y)
        if is_logistic and self.options.tune_threshold:
            learned["threshold"] = best_threshold(y, self.regress(learned, x))
        return learned

    def describe(self) -> str | None:
        """Its members' weights for its first target, if they were shrunk, and any tuned threshold."""
        parts, place = [], "the development examples" if self.options.fits_on_dev else "folds"
        learned = self.state[self.run.targets[0].name]
        by_class = [weights.get("of_members", ()) for weights in learned.get("learned", [learned]) if weights]
        if by_class and len(means := np.mean(by_class, axis=0)) == len(self.weighed) > 0:
            phrases = (f"{fixed(weight, 2)} for {name}" for name, weight in zip(self.weighed, means, strict=True))
            parts.append(f"fit on {place}, with the weights {', '.join(phrases)}")
        if (log_odds := self.state.get("label", {}).get("threshold")) is not None:
            parts.append(f"a joke above a probability of {fixed(1 / (1 + np.exp(-log_odds)))}")
        return "; ".join(parts) or None


def mean_of_models(targets: Sequence[Target], outputs: Sequence[Predictions]) -> Predictions:
    """The mean of what several models of one system say about the same rows, on the scale of one of them."""
    means = {}
    for target in targets:
        known = np.all([output[target.name].given for output in outputs], axis=0)
        parts = [output[target.name].take(known) for output in outputs]
        _, *by_score = zip(*parts, strict=True)
        scores = (None if any(model is None for model in score) else np.mean(score, axis=0) for score in by_score)
        means[target.name] = Prediction(target.average(parts).predicted, *scores).placed_at(known)
    return means
