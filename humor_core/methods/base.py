"""What every method is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from humor_core.base.texts import Progress, Text, no_progress
from humor_core.features import surface


class Prediction(NamedTuple):
    """Each is (examples,). A 0/1 target may have a decision value, which is above 0 for 1, and a probability."""

    predicted: np.ndarray
    decision_value: np.ndarray | None = None
    probability: np.ndarray | None = None

    @classmethod
    def of_log_odds(cls, log_odds: np.ndarray, threshold: float = 0.0) -> "Prediction":
        probability = (1 + np.tanh(log_odds / 2)) / 2
        return cls((log_odds > threshold).astype(float), log_odds - threshold, probability)

    def take(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.predicted[rows], *(None if values is None else values[rows] for values in self[1:]))

    def spread(self, rows: np.ndarray) -> "Prediction":
        """The reverse of `take` for a mask: NaN in the other rows."""
        places = np.where(rows, rows.cumsum() - 1, -1)
        padded = [None if values is None else np.append(values, np.nan) for values in self[1:]]
        return Prediction(np.append(self.predicted, np.nan), *padded).take(places)


Predictions = dict[str, Prediction]
"""By target."""


@dataclass
class Rows:
    texts: Sequence[Text]
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(examples, inputs)"""
    targets: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each (examples,), NaN where a value is missing. Empty for rows that are to be predicted."""
    members: Sequence[Predictions] = ()

    @cached_property
    def cues(self) -> np.ndarray:
        return surface.cues(self.texts)


@dataclass
class Run:
    """A method's surroundings. By default nothing is watched and nothing is kept."""

    seed: int = 0
    fold: int = 0
    binary: frozenset[str] = frozenset({"label"})
    """The targets that are 0 or 1."""
    device: str | None = None
    progress: Progress = no_progress
    log: Callable[[int, Mapping[str, float | None]], None] = lambda step, values: None
    checkpoint: Callable[[int, Callable[[Path], None]], None] = lambda step, write: None
    """Offered a step and a function that writes a checkpoint. It decides whether one is due."""
    resume_from: Path | None = None


class Model(ABC):
    """A system as it learns. `state` is all that it learned, in types that skops stores without pickle."""

    def __init__(self, options: Any, run: Run) -> None:
        self.options, self.run = options, run
        self.state: dict[str, Any] = {}

    @abstractmethod
    def fit(self, train: Rows, dev: Rows | None) -> None: ...

    @abstractmethod
    def predict(self, rows: Rows) -> Predictions: ...

    def describe(self) -> str | None:
        """What was learned, where a few words can say it."""
        return None

    def save(self, folder: Path) -> None:
        import skops.io  # slow to import, and folds save nothing

        skops.io.dump(self.state, folder / "model.skops")

    def load(self, folder: Path) -> None:
        import skops.io

        self.state = skops.io.load(folder / "model.skops")


class TargetByTarget(Model):
    """Learns each target on its own, from the rows that have it."""

    def inputs(self, rows: Rows) -> Any:
        """(examples, inputs)"""
        return rows.features

    @abstractmethod
    def learn(self, x: Any, y: np.ndarray, binary: bool) -> Any: ...

    @abstractmethod
    def apply(self, learned: Any, x: Any, binary: bool) -> Prediction: ...

    def fit(self, train: Rows, dev: Rows | None) -> None:
        self.fit_inputs(self.inputs(train), train)

    def fit_inputs(self, x: Any, train: Rows) -> None:
        for target in self.options.targets:
            self.run.progress(None, f"fitting {target}")
            known = ~np.isnan(train.targets[target])
            self.state[target] = self.learn(x[known], train.targets[target][known], target in self.run.binary)

    def predict(self, rows: Rows) -> Predictions:
        x = self.inputs(rows)
        return {target: self.apply(self.state[target], x, target in self.run.binary) for target in self.options.targets}
