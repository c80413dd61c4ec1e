"""A system's entry in a spec. A method's options extend one of these classes, and answer the lab's questions."""

from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import Field, JsonValue, model_validator

from humor_core.base.errors import listed
from humor_core.specs.options import FeatureUse, Name, Options
from humor_core.specs.targets import TARGETS, WORD_TARGETS, TargetName

Problem = tuple[str, str]
"""A key, and what is wrong with it."""


class Pins(Protocol):
    """Turns the name of a model or feature into the version that it means today, so that a result can be repeated."""

    def model(self, name: str, revision: str | None) -> tuple[str, str | None]: ...

    def language_model(self, name: str, revision: str | None) -> tuple[str, str | None]: ...

    def feature(self, use: FeatureUse) -> FeatureUse: ...


class Question(NamedTuple):
    """How a prompt asks about a target: for a yes or no, for one of some choices, or with neither for a number."""

    yes_or_no: bool = False
    choices: Sequence[str] = ()
    subjects: Sequence[str] = ()
    """If there are any, the question is asked once about each, which stands for {class} in the template."""


class KnownTarget(Protocol):
    """A target once the data has settled its kind. `evaluation.targets.Target` documents the members."""

    has_threshold: ClassVar[bool]

    @property
    def name(self) -> str: ...

    @property
    def question(self) -> Question: ...


class Workload(NamedTuple):
    """What a system will be asked to predict."""

    targets: Sequence[KnownTarget]
    texts: int
    """The examples that some run predicts."""
    texts_over_runs: int
    """The same, counted again for each seed and fold that predicts them."""


class MaskedSettings(NamedTuple):
    """All that a masked-word training depends on, but for its texts."""

    epochs: int
    others: Hashable


class Member(Options):
    """A system whose predictions another system combines: of this experiment, or of an earlier one."""

    system: Name
    experiment: int | None = Field(None, ge=1, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"system": value} if isinstance(value, str) else value


class System(Options):
    """The keys that every method takes."""

    settled_keys: ClassVar[tuple[str, ...]] = (
        *("name", "method", "published", "published_by", "targets", "zero_fill", "train_fraction"),
        *("search", "search_on", "features", "importance", "members", "model", "revision"),
    )
    """Those that submission settles for all runs, so that a search cannot vary them."""

    name: Name
    method: str
    published: dict[Name, float] = Field({}, description="Published figures by metric, shown beside ours")
    published_by: Name | None = Field(None, description="The source of those figures. Default: paper")
    targets: list[TargetName] = Field(["label"], min_length=1, description=TARGETS)
    zero_fill: bool | None = Field(None, description="Train with non-jokes rated 0. Default: as the evaluation")
    train_fraction: float | None = Field(None, gt=0, le=1, description="Train on this share of the training examples")
    search: dict[Name, list[JsonValue]] | None = Field(
        None, description="Each run chooses without its test examples, as from { C = [0.1, 1, 10] }"
    )
    search_on: Literal["dev", "folds"] | None = Field(
        None, description="Where candidates are compared. Default: the development examples, if there are any"
    )

    @model_validator(mode="after")
    def _distinct_targets(self) -> Self:
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("a target is listed twice")
        return self

    @property
    def trains(self) -> bool:
        """Whether the system learns anything from the training rows."""
        return True

    @property
    def scores_words(self) -> bool:
        """Whether one of its targets is a word of each text."""
        return any(target in WORD_TARGETS for target in self.targets)

    @property
    def ranks_only(self) -> bool:
        """Whether it gives each example only a decision value, and no label or rating."""
        return False

    @property
    def fits_on_dev(self) -> bool:
        """Whether it learns from the development rows.

        Only a system that says so, or that `watches_dev`, is given those rows. So none can escape the leak checks.
        """
        return False

    @property
    def watches_dev(self) -> bool:
        """Whether it scores the development rows as it trains, without choosing anything by them."""
        return False

    @property
    def calls_server(self) -> bool:
        """Whether it waits on the operator's server and needs no device. Its fits then run one after another."""
        return False

    @property
    def passes(self) -> int:
        """How often the system goes over the training rows. Estimates of time scale with it."""
        return 1

    @property
    def used_features(self) -> list[FeatureUse]:
        return []

    @property
    def used_members(self) -> list[Member]:
        return []

    @property
    def member_folds(self) -> int:
        """The number of inner folds in which its members predict the training rows for it, or 0."""
        return 0

    @property
    def used_columns(self) -> list[str]:
        """The other columns that it reads as text, each as extra.COLUMN."""
        return []

    @property
    def reads_span(self) -> bool:
        """Whether the method itself, and not only a feature, is shown the marked words."""
        return False

    @property
    def masked_settings(self) -> MaskedSettings | None:
        """The settings of its masked-word training, or None if it has none."""
        return None

    @property
    def masked_datasets(self) -> list[str]:
        """The data that it names for masked-word training, each as NAME or NAME:SPLIT."""
        return []

    @property
    def outside_predictions(self) -> dict[str, FeatureUse]:
        """By target, the column or imported feature that holds predictions that were made elsewhere."""
        return {}

    @property
    def measures_importance(self) -> bool:
        return False

    def zero_fills(self, by_default: bool) -> bool:
        """Whether the system is trained with non-jokes rated 0. `by_default` is the evaluation's setting."""
        return by_default if self.zero_fill is None else self.zero_fill

    def problems(self, training_rows: int) -> Iterator[Problem]:
        """Yield each reason why the system cannot be trained on this many rows."""
        return iter(())

    def target_problems(self, targets: Sequence[KnownTarget]) -> Iterator[Problem]:
        """Yield each reason why the system's keys do not suit these targets' kinds or classes."""
        return iter(())

    def notices(self, workload: Workload) -> Iterator[str]:
        """Yield what the submitter should know about the system, which the result then repeats."""
        return iter(())

    def pinned(self, pins: Pins) -> Self:
        """Return the same system, with a revision for each model that it names."""
        return self


class FeatureSystem(System):
    """A system that reads features."""

    features: list[FeatureUse] = Field(min_length=1, description="The inputs")
    importance: bool | None = Field(None, description="Measure which feature matters. Default: where that is quick")

    @property
    def predicts_quickly(self) -> bool:
        """Whether predicting the test rows a few dozen times more adds little to its fit."""
        return False

    @property
    def measures_importance(self) -> bool:
        by_default = self.predicts_quickly and len(self.features) > 1
        return not self.scores_words and (by_default if self.importance is None else self.importance)

    @property
    def used_features(self) -> list[FeatureUse]:
        return self.features

    def pinned(self, pins: Pins) -> Self:
        return self.model_copy(update={"features": [pins.feature(use) for use in self.features]})


class Ensemble(System):
    """A system that reads other systems' predictions."""

    members: list[Member] = Field(min_length=1, description="The systems to combine")

    @property
    def trains(self) -> bool:
        return False

    @property
    def used_members(self) -> list[Member]:
        return self.members

    def needs(self, target: str) -> bool:
        """Whether the ensemble can only be given rows for which its members have a prediction of this target."""
        return True

    def members_problem(self, their_targets: Sequence[Sequence[str]]) -> str | None:
        """Given each member's targets, say why those members will not do, or return None."""
        lacking = [target for target in self.targets if not any(target in targets for targets in their_targets)]
        return f"no member predicts {listed(lacking)}" if lacking else None
