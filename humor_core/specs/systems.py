"""A system's entry in a spec. A method's options extend one of these classes, and answer the lab's questions."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Self

from pydantic import Field, model_validator

from humor_core.base.errors import listed
from humor_core.specs.options import TARGETS, FeatureUse, Name, Options, TargetName

Problem = tuple[str, str]
"""A key, and what is wrong with it."""


class Pins(Protocol):
    """Settles what a name stands for today, so that a result keeps its meaning."""

    def model(self, name: str, revision: str | None) -> tuple[str, str | None]: ...

    def feature(self, use: FeatureUse) -> FeatureUse: ...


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

    name: Name
    method: str
    published: dict[Name, float] = Field({}, description="Published figures by metric, shown beside ours")
    published_by: Name | None = Field(None, description="The source of those figures. Default: paper")
    targets: list[TargetName] = Field(["label"], min_length=1, description=TARGETS)
    zero_fill: bool | None = Field(None, description="Train with non-jokes rated 0. Default: as the evaluation")

    @model_validator(mode="after")
    def _distinct_targets(self) -> Self:
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("a target is listed twice")
        return self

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
    def passes(self) -> int:
        """How often it goes over the training rows. Estimates of time scale with it."""
        return 1

    @property
    def used_features(self) -> list[FeatureUse]:
        return []

    @property
    def used_members(self) -> list[Member]:
        return []

    def zero_fills(self, by_default: bool) -> bool:
        return by_default if self.zero_fill is None else self.zero_fill

    def problems(self, training_rows: int) -> Iterator[Problem]:
        """Why it cannot be trained on this many rows."""
        return iter(())

    def pinned(self, pins: Pins) -> Self:
        """The same system, with a revision for each model that it names."""
        return self


class FeatureSystem(System):
    """A system that reads features."""

    features: list[FeatureUse] = Field(min_length=1, description="The inputs")

    @property
    def used_features(self) -> list[FeatureUse]:
        return self.features

    def pinned(self, pins: Pins) -> Self:
        return self.model_copy(update={"features": [pins.feature(use) for use in self.features]})


class Ensemble(System):
    """A system that reads other systems' predictions."""

    members: list[Member] = Field(min_length=1, description="The systems to combine")

    @property
    def used_members(self) -> list[Member]:
        return self.members

    def members_problem(self, their_targets: Sequence[Sequence[str]]) -> str | None:
        """Why members that predict these targets will not do."""
        lacking = [target for target in self.targets if not any(target in own for own in their_targets)]
        return f"no member predicts {listed(lacking)}" if lacking else None
