"""An experiment's plan: all that was settled at its submission.

Fits, retries, predictions and results read the plan, and not today's dataset or catalog. So a finished experiment
reads back without its plugins, and a split that is added later changes nothing.
"""

import operator
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import Field, JsonValue, ValidationError

from humor_core.base.errors import HumorError, NotFound, SpecError, listed
from humor_core.base.records import Record, omitted
from humor_core.evaluation.metrics import Metric
from humor_core.evaluation.targets import AnyTarget, Target
from humor_core.specs import Claim, Evaluation, catalog
from humor_core.specs.new_texts import AlterationRule
from humor_core.specs.options import FeatureUse
from humor_core.specs.systems import Member, System

ALL_DATA = -1
"""The fold of a cross-validated system that is refit for use."""


class FitKey(NamedTuple):
    system: str
    seed: int
    fold: int


class TestSet(NamedTuple):
    """Test rows that are scored together: those of one dataset, or of one of its splits."""

    dataset_id: int
    split: str = ""
    """Empty for all the dataset's test rows."""

    def name(self, dataset_names: Mapping[int, str]) -> str:
        """NAME or NAME:SPLIT, under the dataset's name of today."""
        return dataset_names[self.dataset_id] + (f":{self.split}" if self.split else "")


def test_sets_of(splits: Iterable[TestSet]) -> list[TestSet]:
    """The test sets that the splits of `test_on` make: each dataset, followed by its splits if it has several."""
    by_dataset: dict[int, list[TestSet]] = {}
    for split in splits:
        by_dataset.setdefault(split.dataset_id, []).append(split)
    return [
        test_set
        for dataset_id, parts in by_dataset.items()
        for test_set in (TestSet(dataset_id), *(parts if len(parts) > 1 else ()))
    ]


class PlannedFeature(Record):
    """A feature or a column that a system reads, pinned."""

    use: FeatureUse
    version: int | None = None
    """That of the code that computes it. None for an imported feature or a column."""
    variant: int | None = None
    """Under which its values are stored. None for a column, and while its model cannot be had."""

    @property
    def is_of_words(self) -> bool:
        """Whether it has a value for each word. An imported feature never has, whatever its name."""
        return self.version is not None and catalog.is_of_words(self.use.name)

    @property
    def is_outdated(self) -> bool:
        """Whether this host has a later version of it, so that the values which it lacks will never be computed."""
        installed = catalog.features().get(self.use.name)
        return self.version is not None and installed is not None and installed.version > self.version


class PlannedClaim(Claim):
    """A claim without `on`, which holds a name."""

    test_set: int = 0
    """The position of its test set among the plan's."""
    planned_feature: PlannedFeature | None = None
    """Its feature, unless it takes that from a system."""


class MaskedTraining(Record):
    """The masked-word training from which a system's fits start."""

    system: str
    """The first of the systems that share it."""
    split_ids: list[int]
    """Those whose texts it reads. Empty for the training texts."""
    texts: int
    test_texts: int
    """How many of those are test examples."""
    copies: int
    """How many texts it leaves out, since test examples have them too."""


class PlannedSystem(Record):
    """A system with all that the lab must know about it, so that no method need be asked again."""

    name: str
    method: str
    targets: list[str]
    published: dict[str, float]
    members: list[Member]
    member_folds: int = Field(0, exclude_if=operator.not_)
    """The number of inner folds in which its members predict the training rows for it, or 0."""
    features: list[PlannedFeature]
    outside: list[PlannedFeature] = []
    """Where its predictions were made elsewhere, what holds those of each of its targets."""
    columns: list[str] = Field([], exclude_if=operator.not_)
    """The other columns that it reads as text."""
    masked_training: MaskedTraining | None = omitted()
    zero_fill: bool
    fits_on_dev: bool
    passes: int
    control: bool
    reads_one_cue: bool
    ranks_only: bool = False
    entry: dict[str, JsonValue]
    """As the pinned spec has it."""

    def options(self) -> System:
        """The entry as its method's options. This needs the method to be installed."""
        return catalog.method(self.method).options.model_validate(self.entry)

    @property
    def queue(self) -> str:
        """The queue of its fits. This needs the method to be installed."""
        return catalog.method(self.method).queue_for(self.options())

    @property
    def inputs(self) -> list[PlannedFeature]:
        """All features and columns that it reads."""
        return [*self.features, *self.outside]

    @property
    def ignores_texts(self) -> bool:
        """Whether it is a control that reads nothing of an example."""
        return any(method.name == self.method and control.ignores_texts for method, control in catalog.controls())

    @property
    def published_by(self) -> str:
        return str(self.entry.get("published_by", "paper"))

    @property
    def is_pinned(self) -> bool:
        """False while one of its features needs a model or a resource that cannot be had."""
        return all(feature.variant or feature.use.is_column for feature in self.features)

    @property
    def members_here(self) -> list[str]:
        """Those of its members that are in this experiment."""
        return [member.system for member in self.members if member.experiment is None]

    @property
    def revisions(self) -> dict[str, str]:
        """The pinned revision of each model that it or its features use."""
        holders = [self.entry, *(feature.use.options for feature in self.features)]
        return {
            str(entry["model"]): str(entry["revision"])
            for entry in holders
            if entry.get("model") and entry.get("revision")
        }

    def extends(self, other: "PlannedSystem") -> bool:
        """Whether it combines the other system, or is that system with more features."""
        if self.members:
            return other.name in self.members_here
        ours, theirs = ({feature.use.model_dump_json() for feature in system.features} for system in (self, other))
        return bool(theirs) and theirs < ours and self._settings() == other._settings()

    def _settings(self) -> dict[str, JsonValue]:
        ignored = ("name", "published", "published_by", "features")
        return {key: value for key, value in self.entry.items() if key not in ignored}


class Plan(Record):
    dataset_id: int
    other_test_sets: list[TestSet]
    """Those of `test_on`."""
    seeds: list[int]
    evaluation: Evaluation
    """Without `test_on`, which holds names."""
    claims: list[PlannedClaim]
    targets: list[AnyTarget]
    systems: list[PlannedSystem]
    pairing_rule: str | None
    """How a new text is cut for systems that were trained on pairs. None if they were trained on whole texts."""
    notices: list[str] = []
    """What its systems told the submitter."""
    alterations: dict[int, AlterationRule] = Field({}, exclude_if=operator.not_)
    """By their positions, the test sets of altered examples, each with its rule."""

    def system(self, name: str | None) -> PlannedSystem:
        """The system of that name, or by default the last that is no control. No test score decides."""
        if not name:
            return (self.real_systems or self.systems)[-1]
        for system in self.systems:
            if system.name == name:
                return system
        raise SpecError({"system": f"there is no {name!r}. Choose from: {listed(s.name for s in self.systems)}"})

    @property
    def real_systems(self) -> list[PlannedSystem]:
        return [system for system in self.systems if not system.control]

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    def targets_of(self, system: PlannedSystem) -> list[Target]:
        return [self.target(name) for name in system.targets]

    def target_of(self, claim: Claim, other: str) -> str | None:
        """The target on which a claim compares its system with another: its own, or the first that both predict."""
        targets = [set(system.targets) for system in self.systems if system.name in (claim.system, other)]
        shared = (target.name for target in self.targets if all(target.name in names for names in targets))
        return claim.target or next(shared, None)

    def learns(self, name: str) -> bool:
        """Whether a system's predictions depend on its training rows. In doubt they do."""
        system = self.system(name)
        if system.ignores_texts:
            return False
        try:
            options = system.options()
        except (HumorError, ValidationError):  # its plugin has gone, or has changed
            return True
        of_members = any(member.experiment or self.learns(member.system) for member in system.members)
        return options.trains or bool(options.search) or system.fits_on_dev or of_members

    def feature_of(self, claim: PlannedClaim) -> PlannedFeature | None:
        """The feature that a claim is about: its own, or else that of the first system that uses it."""
        used = (feature for system in self.systems for feature in system.features if feature.use.name == claim.feature)
        return claim.planned_feature or next(used, None)

    @property
    def claimed_features(self) -> list[PlannedFeature]:
        """The features that claims do not take from a system."""
        return [claim.planned_feature for claim in self.claims if claim.planned_feature]

    @property
    def inputs(self) -> list[PlannedFeature]:
        """All features and columns that its systems and claims read."""
        return [*(feature for system in self.systems for feature in system.inputs), *self.claimed_features]

    def main_metric(self, target: Target) -> Metric:
        """The metric by which systems are compared on a target."""
        return Metric.of(target.name, target.main_metric(self.evaluation))

    def key_of(self, metric: Metric) -> str:
        """A metric's key in this experiment's result and report."""
        return metric.key(target.name for target in self.targets)

    @property
    def main_keys(self) -> list[str]:
        """The key of each target's main metric."""
        return [self.key_of(self.main_metric(target)) for target in self.targets]

    @property
    def zero_fills(self) -> bool:
        return any(system.zero_fill for system in self.systems)

    @property
    def runs(self) -> int:
        """How many fits each system needs."""
        return len(self.seeds) * len(self.evaluation.test_folds)

    @property
    def fold_for_use(self) -> int:
        """The fit whose model is kept, and predicts new texts."""
        return ALL_DATA if self.evaluation.folds else 0

    def title_of(self, key: FitKey) -> str:
        """A fit's system, with its seed and fold where there are several."""
        title = key.system + (f", seed {key.seed}" if len(self.seeds) > 1 else "")
        if key.fold == ALL_DATA:
            return f"{title}, on all its data"
        return f"{title}, fold {key.fold}" if self.evaluation.folds else title

    @property
    def masked_split_ids(self) -> list[int]:
        """The splits that its systems name for masked-word training."""
        trainings = (system.masked_training for system in self.systems if system.masked_training)
        return sorted({split_id for training in trainings for split_id in training.split_ids})

    @property
    def test_dataset_ids(self) -> list[int]:
        """All datasets that it is tested on, the main one first."""
        return list(dict.fromkeys(test_set.dataset_id for test_set in self.test_sets))

    @property
    def test_sets(self) -> list[TestSet]:
        """All its test sets, the main one first. Reports, slices and claims refer to one by its position here."""
        return [TestSet(self.dataset_id), *self.other_test_sets]

    @property
    def altered_dataset_ids(self) -> list[int]:
        return [self.test_sets[position].dataset_id for position in self.alterations]

    def test_set_position(self, name: str | None, dataset_names: Mapping[int, str]) -> int:
        """The position of the test set of that name, or by default of the main one."""
        names = [test_set.name(dataset_names) for test_set in self.test_sets]
        if name and name not in names:
            raise NotFound(f"There is no test set {name!r}. Choose from: {listed(names, 40)}.")
        return names.index(name) if name else 0

    def seed_for(self, seed: int | None) -> int:
        """The seed under which its systems join an ensemble that runs under `seed`: that one, or else its first."""
        return seed if seed is not None and seed in self.seeds else self.seeds[0]
