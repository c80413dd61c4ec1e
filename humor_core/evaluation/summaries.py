"""What `stats.associations` finds in a dataset. These records stand apart, since reading them needs no SciPy."""

from typing import NamedTuple

import numpy as np

from humor_core.base.records import Record, omitted
from humor_core.evaluation.result import LEVEL


class Examples(NamedTuple):
    """What a feature is set against, with a row for each example. NaN marks what is missing."""

    labels: np.ndarray
    ratings: np.ndarray
    cues: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in self))


class Shortcut(Record):
    """A rule on one surface cue: a text is a joke if the cue is above, or not above, the threshold."""

    rule: str
    accuracy: float
    majority: float
    cue: int
    threshold: float
    above: bool


class ClassCounts(Record):
    counts: list[int]
    median: float


class Histogram(Record):
    edges: list[float]
    classes: dict[str, ClassCounts]


class Twins(Record):
    """The groups that hold both a joke and a non-joke."""

    groups: int
    joke_higher: int
    """In so many, the jokes' mean is above the non-jokes'."""
    joke_lower: int
    others: int
    """The groups of one class that the test also counts."""


class Separation(Record):
    """How well a feature tells jokes from non-jokes: its ROC AUC, and a test in which each group counts once."""

    examples: int
    """Those that have both a label and a value."""
    auc: float
    p: float
    higher_in_jokes: bool
    """The direction that the test found. Within twins it can be another than the ROC AUC's."""
    standard_error: float
    """That of the ROC AUC, or with twins of the share in which the joke is higher, if the classes do not differ."""
    twins: Twins | None = None
    """None unless the test is paired."""

    def vanishes_in(self, subset: "Separation") -> bool:
        """Whether this separation is significant, but in a subset gives way to a weaker one in the other direction."""
        overall, in_subset = self.auc - 0.5, subset.auc - 0.5
        return self.p < LEVEL and overall * in_subset <= 0 and abs(in_subset) <= abs(overall)


class SeparationWithout(Separation):
    """The separation on the examples for which the strongest shortcut does not say "joke"."""

    rule: str


class Correlation(Record):
    """A correlation with its 95% interval."""

    value: float
    low: float
    high: float


class RatingRelation(Record):
    """How a feature correlates with the rating."""

    examples: int
    pearson: float
    spearman: Correlation
    p: float
    """Of Spearman's correlation, Holm-adjusted for the features that are shown together."""
    corrected: bool = False
    """Whether that adjustment has changed it."""
    length_fixed: Correlation | None
    points: tuple[list[float], list[float]]
    """A sample of the feature's values, and their ratings."""


class FeatureSummary(Histogram):
    """One feature's distribution, and how it relates to the labels and ratings."""

    feature: str
    name: str
    """With the options that are not the defaults."""
    examples: int = 0
    without_value: int = 0
    separation: Separation | None
    rating: RatingRelation | None
    without_shortcut: SeparationWithout | None = omitted()
