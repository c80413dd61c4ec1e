"""Trivial systems. A result means little unless it beats them."""

from typing import Any

import numpy as np

from humor_core.features import surface
from humor_core.methods.base import Prediction, Rows, TargetByTarget
from humor_core.methods.linear import Linear


class Mean(TargetByTarget):
    def inputs(self, rows: Rows) -> np.ndarray:
        return np.empty((len(rows.texts), 0))

    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> float:
        return float(y.mean())

    def apply(self, learned: float, x: np.ndarray, binary: bool) -> Prediction:
        return Prediction(np.full(len(x), learned))


class Majority(Mean):
    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> float:
        return float(y.mean() > 0.5)


class Always(Mean):
    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> float:
        return 1.0


class Random(Mean):
    def apply(self, learned: float, x: np.ndarray, binary: bool) -> Prediction:
        return Prediction(np.random.default_rng([self.run.seed, self.run.fold]).integers(2, size=len(x)).astype(float))


class BestCue(TargetByTarget):
    """The one cue and threshold that are most accurate on the training rows."""

    def inputs(self, rows: Rows) -> np.ndarray:
        return rows.cues

    def learn(self, x: np.ndarray, y: np.ndarray, binary: bool) -> tuple[int, float, bool]:
        cuts = [surface.best_cut(column, y) for column in x.T]
        cue = int(np.argmax([accuracy for accuracy, _, _ in cuts]))
        return cue, *cuts[cue][1:]

    def apply(self, learned: tuple[int, float, bool], x: np.ndarray, binary: bool) -> Prediction:
        cue, threshold, above = learned
        return Prediction(((x[:, cue] > threshold) == above).astype(float))

    def describe(self) -> str:
        return surface.describe_cut(*self.state[self.options.targets[0]])


class AllCues(Linear):
    def inputs(self, rows: Rows) -> Any:
        return scaled_cues(rows)


class Length(Linear):
    def inputs(self, rows: Rows) -> Any:
        return scaled_cues(rows)[:, surface.LENGTHS]


def scaled_cues(rows: Rows) -> np.ndarray:
    """On a log scale, so that one very long text does not dominate."""
    return np.log1p(rows.cues)
