"""One fit's rows: those that its system learns from, those that it predicts, and what is stored of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, pairwise, product
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.corpus.formats import writing
from humor_core.evaluation import folds, subsampling
from humor_core.evaluation.plan import FitKey, Plan, PlannedFeature, PlannedSystem, TestSet
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.evaluation.targets import Target
from humor_core.lab import experiments
from humor_core.lab.experiments import given_predictions, members, rows
from humor_core.lab.features import variants, word_values
from humor_core.lab.features.frames import Frame
from humor_core.lab.store import db
from humor_core.lab.store.tables import Variant
from humor_core.methods.base import Model, Rows
from humor_core.specs.systems import Ensemble, System


class FitScore(NamedTuple):
    """One metric of one fit, as columns of the table `scores`."""

    test_dataset_id: int
    test_split: str
    split: str
    target: str
    metric: str
    value: float | None


@dataclass
class Fold:
    """All that one fit reads. Each array has a row for every example of the experiment."""

    plan: Plan
    system: PlannedSystem
    seed: int
    number: int
    frame: Frame
    parts: np.ndarray
    inputs: np.ndarray
    columns: dict[str, slice]
    """Each feature's columns among the inputs."""
    outputs_of_members: list[Predictions]
    outside: dict[str, np.ndarray]
    """By target, the predictions that were made elsewhere."""
    word_inputs: word_values.Matrices = field(default_factory=list)
    """Empty unless the system reads features of each word."""
    inner_fold: np.ndarray | None = None
    """In a fit for a stack, the training rows that are left out to be predicted."""

    @classmethod
    def load(cls, session: Session, experiment_id: int, key: FitKey) -> "Fold":
        experiment = experiments.get(session, experiment_id)
        plan, frame = experiments.plan_of(experiment), rows.frame_of(session, experiment)
        system = plan.system(key.system)
        of_texts = [feature for feature in system.features if not feature.is_of_words]
        of_words = [frame.feature_of_words(session, used.variant or 0) for used in system.features if used.is_of_words]
        values = [rows.values_of(session, frame, feature) for feature in of_texts]
        names = writing.distinct([name_of(session, feature) for feature in of_texts])
        ends = np.cumsum([0, *(matrix.shape[1] for matrix in values)]).tolist()
        outputs = [
            rows.predictions_of(session, member.experiment_id, member.system, member.plan.seed_for(key.seed), frame)
            for member in members.Located(experiment_id, plan, system).members(session)
        ]
        return cls(
            plan=plan,
            system=system,
            seed=key.seed,
            number=key.fold,
            frame=frame,
            parts=rows.parts_of(session, experiment, key.seed, frame),
            inputs=np.hstack([np.empty((len(frame.ids), 0)), *values]),
            columns={name: slice(*bounds) for name, bounds in zip(names, pairwise(ends), strict=True)},
            outputs_of_members=outputs,
            outside=given_predictions.of_system(session, frame, plan, system),
            word_inputs=word_values.side_by_side(of_words),
        )

    @cached_property
    def options(self) -> System:
        return self.system.options()

    @property
    def targets(self) -> list[Target]:
        return self.plan.targets_of(self.system)

    @cached_property
    def training(self) -> np.ndarray:
        """Which examples the system trains on: the fold's training rows, or its `train_fraction` of them.

        Where there are none, a control that gives all examples one answer takes that from the tested rows.
        """
        if self.system.ignores_texts and not self.plan.evaluation.has_training:
            return self.frame.dataset_ids == self.plan.dataset_id
        chosen = self._all_training_rows()
        if fraction := self.options.train_fraction:
            strata = _strata(self.targets[0], self._gold(self.targets[0])[chosen])
            chosen[np.flatnonzero(chosen)] = subsampling.share_of(self._groups(chosen), strata, fraction, self.seed)
        return chosen if self.inner_fold is None else chosen & ~self.inner_fold

    def inner_parts(self, count: int) -> np.ndarray:
        """Each training row's inner fold, of so many, and -1 for the other rows. All systems have the same."""
        chosen, first = self._all_training_rows(), self.plan.targets[0]
        parts = np.full(len(chosen), -1)
        strata = _strata(first, self.frame.gold(first)[chosen])
        parts[chosen] = folds.deal(self._groups(chosen), strata, [1] * count, self.seed)
        return parts

    def _all_training_rows(self) -> np.ndarray:
        return ~self.held_out & (self.frame.dataset_ids == self.plan.dataset_id)

    def _groups(self, chosen: np.ndarray) -> np.ndarray:
        return self.frame.groups[chosen] if self.plan.evaluation.grouped else np.arange(chosen.sum())

    @property
    def dev(self) -> np.ndarray:
        return self.parts == folds.DEV

    @property
    def sees_dev(self) -> bool:
        return bool(self.dev.any()) and (self.system.fits_on_dev or self.options.watches_dev)

    @property
    def usable_dev(self) -> np.ndarray:
        return self.dev & self.has_inputs

    @property
    def held_out(self) -> np.ndarray:
        return ~folds.training_rows(self.parts, self.number)

    @cached_property
    def has_inputs(self) -> np.ndarray:
        """Which examples have the features and the members' predictions that the system needs."""
        known = ~np.isnan(self.inputs).any(axis=1)
        for name, prediction in (entry for member in self.outputs_of_members for entry in member.items()):
            if not isinstance(self.options, Ensemble) or self.options.needs(name):
                known &= prediction.given
        return known

    def check(self) -> None:
        """Refuse to fit if a feature's values, or enough examples to learn from, are lacking."""
        inputs = self.inputs[~np.isin(self.frame.dataset_ids, self.plan.altered_dataset_ids)]
        if lacking := int(np.isnan(inputs).any(axis=1).sum()) + sum(words is None for words in self.word_inputs):
            raise HumorError(
                f"It has no value for {lacking:,} examples on which the others were scored. Submit the spec again."
            )
        for target in self.targets:
            if self.options.trains and target.why_unlearnable(self._gold(target)[self.training]):
                few = "Raise train_fraction." if self.options.train_fraction else "Those with no value are left out."
                if self.inner_fold is not None:
                    few = f"A stack trains {self.system.name!r} on folds of them. Use more data, or fit it on dev."
                raise HumorError(f"Too few training examples are left to learn {target.name}. {few}")
            if (
                self.sees_dev
                and self.system.members
                and target.why_unlearnable(self._gold(target)[self._known_on_dev(target)])
            ):
                raise HumorError(
                    f"Its members have predictions for too few development examples to learn {target.name} from. "
                    "Supply those, or use an ensemble that is not fit on them."
                )

    def _known_on_dev(self, target: Target) -> np.ndarray:
        answered = [member[target.name].given for member in self.outputs_of_members if target.name in member]
        return np.all([self.usable_dev, *answered], axis=0)

    def _gold(self, target: Target) -> np.ndarray:
        return rows.training_gold(self.frame, self.system, target)

    def to_predict(self, chosen: np.ndarray) -> Rows:
        """The chosen examples' inputs, without their gold."""
        everything = Rows(self.frame.texts, self.inputs, members=self.outputs_of_members, outside=self.outside)
        everything.word_features = [words for words in self.word_inputs if words is not None]
        everything.columns = {name: self.frame.cells(name) for name in self.system.columns}
        return everything.take(chosen)

    def to_learn(self, chosen: np.ndarray) -> Rows:
        """The chosen examples with their gold and groups."""
        examples = self.to_predict(chosen)
        examples.targets = {target.name: self._gold(target)[chosen] for target in self.targets}
        examples.groups = self.frame.groups[chosen]
        examples.truths = {target.name: target.truth(self.frame, self._gold(target))[chosen] for target in self.targets}
        return examples

    def predict(self, model: Model[Any]) -> Predictions:
        """The model's predictions for the held-out rows, with NaN where it has none."""
        if not (asked := self.held_out & self.has_inputs).any():
            raise HumorError("There is no held-out row for which all its members have a prediction. Use other members.")
        return {
            name: prediction.placed_at(asked[self.held_out])
            for name, prediction in model.predict(self.to_predict(asked)).items()
        }

    @property
    def splits(self) -> np.ndarray:
        """For each held-out row, "dev" or "test"."""
        return np.where(self.dev, "dev", "test")[self.held_out]

    def prediction_rows(self, predictions: Predictions) -> Iterator[tuple[Any, ...]]:
        """The rows of the table `predictions`, from its column example_id on."""
        for name, prediction in predictions.items():
            target, given = self.plan.target(name), prediction.given
            texts = list(compress(compress(self.frame.texts, self.held_out), given))
            stored = target.stored(self.frame.gold(target)[self.held_out][given], prediction.take(given), texts)
            ids, splits = self.frame.ids[self.held_out][given].tolist(), self.splits[given].tolist()
            for example, split, values in zip(ids, splits, stored, strict=True):
                yield example, name, self.number, split, *values

    def scored_parts(self, prediction: Prediction, test_set: TestSet) -> Iterator[tuple[str, np.ndarray]]:
        """A test set's "dev" and "test" rows, each as a mask of the held-out rows.

        A system that has no prediction at all for the development rows, or for another test set, is not scored there.
        """
        for split in ("dev", "test"):
            chosen = self.frame.in_test_set(test_set)[self.held_out] & (self.splits == split)
            is_main = (test_set, split) == (self.plan.test_sets[0], "test")
            if chosen.any() and (is_main or prediction.given[chosen].any()):
                yield split, chosen

    def scores(self, predictions: Predictions, test_sets: Sequence[TestSet]) -> Iterator[FitScore]:
        """Score the predictions for the held-out rows of these test sets."""
        for (name, prediction), test_set in product(predictions.items(), test_sets):
            target = self.plan.target(name)
            for split, chosen in self.scored_parts(prediction, test_set):
                for suffix, gold in rows.truths(self.frame, self.plan, target).items():
                    for metric, value in target.score(gold[self.held_out][chosen], prediction.take(chosen)).items():
                        yield FitScore(test_set.dataset_id, test_set.split, split, name, metric + suffix, value)

    def store_scores(self, session: Session, experiment_id: int, scores: Iterable[FitScore]) -> None:
        columns = ", ".join(["experiment_id", "system", "seed", "fold", "control", *FitScore._fields])
        run = experiment_id, self.system.name, self.seed, self.number, self.system.control
        db.copy(session, f"scores ({columns})", ((*run, *score) for score in scores))


def _strata(target: Target, gold: np.ndarray) -> np.ndarray:
    """Each example's class, or for a number whether it has one."""
    return target.known(gold) if (classes := target.strata(gold)) is None else classes


def name_of(session: Session, feature: PlannedFeature) -> str:
    """A feature's name, with those of its options that are not the defaults."""
    return variants.label(session.get_one(Variant, feature.variant)) if feature.variant else feature.use.name
