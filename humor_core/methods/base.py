"""What every method is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from humor_core.base.progress import Progress, no_progress
from humor_core.base.texts import Text
from humor_core.base.words import MAX_WORDS, words_of
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.evaluation.targets import Target
from humor_core.features import surface
from humor_core.methods.prompt.services import Answers, Server
from humor_core.specs import Evaluation
from humor_core.specs.methods import Weighted
from humor_core.specs.systems import System

Options = TypeVar("Options", bound=System)


@dataclass
class Rows:
    """Examples as a method sees them."""

    texts: Sequence[Text]
    features: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(examples, inputs)"""
    targets: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each (examples,), or for sets (examples, classes), NaN where missing. Empty for rows to be predicted."""
    members: Sequence[Predictions] = ()
    """For an ensemble, each member's predictions. NaN on rows that the member was trained on."""
    groups: np.ndarray | None = None
    """A number for each example. Those that share one belong on the same side of any inner fold."""
    truths: Mapping[str, np.ndarray] = field(default_factory=dict)
    """`Target.truth` of each target. Only with it do the metrics that rank examples within groups have a value."""
    outside: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By target, predictions that were made elsewhere: coded as the gold is, or (examples, classes) probabilities."""
    word_features: Sequence[np.ndarray] = ()
    """For a system that scores words, each text's (words, inputs)."""
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The cells of the system's `used_columns`, with None where an example has none."""

    @property
    def units(self) -> np.ndarray:
        """Each example's group, for inner folds. Without groups, every example is a group by itself."""
        return np.arange(max(len(self.texts), len(self.features))) if self.groups is None else self.groups

    def take(self, chosen: np.ndarray) -> "Rows":
        """Return the rows where the mask `chosen` is true."""
        return Rows(
            texts=list(compress(self.texts, chosen)),
            features=self.features[chosen] if len(self.features) else self.features,
            targets={name: values[chosen] for name, values in self.targets.items()},
            members=[{name: outputs.take(chosen) for name, outputs in member.items()} for member in self.members],
            groups=None if self.groups is None else self.groups[chosen],
            truths={name: values[chosen] for name, values in self.truths.items()},
            outside={name: values[chosen] for name, values in self.outside.items()},
            word_features=list(compress(self.word_features, chosen)),
            columns={name: list(compress(cells, chosen)) for name, cells in self.columns.items()},
        )

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.array([len(words_of(text)) for text in self.texts], dtype=int)

    def by_word(self, target: Target) -> "Rows":
        """A row for each word, with its text and group, its inputs, and its members' scores for this target.

        Its gold is 1 if the word is marked, and 0 if another word of its text is.
        """
        counts = self.word_counts
        is_word = np.arange(MAX_WORDS) < counts[:, None]
        words = Rows([text for text, count in zip(self.texts, counts, strict=True) for _ in range(count)])
        words.groups = np.repeat(self.units, counts)
        if counts.any() and self.word_features:
            words.features = np.concatenate([matrix for matrix in self.word_features if len(matrix)])
        if target.name in self.targets:
            words.targets = {target.name: np.sign(target.as_outputs(self.targets[target.name])[is_word])}
        words.members = [
            {
                target.name: Prediction(
                    np.zeros(counts.sum()),
                    *(None if values is None else values[is_word] for values in member[target.name][1:]),
                )
            }
            for member in self.members
            if target.name in member
        ]
        return words

    def by_text(self, word_scores: np.ndarray) -> list[np.ndarray]:
        """Cut the scores of `by_word`'s rows into those of each text."""
        return np.split(word_scores, self.word_counts.cumsum())[:-1]

    @cached_property
    def cues(self) -> np.ndarray:
        """The texts' surface cues, such as length and punctuation: (examples, cues)."""
        return surface.cues(self.texts)


@dataclass
class Run:
    """What the lab gives a model for one fit. By default no progress is reported and no checkpoint is kept."""

    targets: Sequence[Target]
    """Those that the system predicts, with their kinds."""
    seed: int = 0
    fold: int = 0
    device: str | None = None
    progress: Progress = no_progress
    log: Callable[[int, Mapping[str, float | None]], None] = lambda step, values: None
    checkpoint: Callable[[int, Callable[[Path], None]], None] = lambda step, write: None
    """Offered a step and a function that writes a checkpoint. It decides whether one is due."""
    resume_from: Path | None = None
    encoder: Path | None = None
    """The folder of the system's model after its masked-word training, if it had one."""
    evaluation: Evaluation = field(default_factory=lambda: Evaluation.model_validate({}))
    """The experiment's, for a method that chooses something by its metric."""
    answers: Answers = field(default_factory=Answers)
    server: Server | None = None
    """The one that the operator has named for prompts."""


class Term(NamedTuple):
    """An n-gram that speaks for a class."""

    target: str
    of_class: str
    rank: int
    unit: str
    """characters or words"""
    term: str
    weight: float


class Model(ABC, Generic[Options]):
    """A system as it learns. `state` is all that it learned, in types that skops stores without pickle."""

    def __init__(self, options: Options, run: Run) -> None:
        self.options, self.run = options, run
        self.state: Any = {}

    @abstractmethod
    def fit(self, train: Rows, dev: Rows | None) -> None:
        """Learn from the training rows.

        `dev` is None unless the options say that the system fits on, or watches, the development rows.
        """

    @abstractmethod
    def predict(self, rows: Rows) -> Predictions:
        """Return a `Prediction` for each of the system's targets."""

    def describe(self) -> str | None:
        """Say in a few words what was learned, such as a tuned setting, or return None."""
        return None

    def strongest_terms(self, count: int) -> Sequence[Term]:
        """Return the `count` n-grams with the highest weights for each class, if the method weighs n-grams."""
        return ()

    def unanswered_reasons(self) -> Mapping[int, str]:
        """Say why the last `predict` left rows without a prediction, by their positions."""
        return {}

    def save(self, folder: Path) -> None:
        import skops.io  # slow to import, and folds save nothing

        skops.io.dump(self.state, folder / "model.skops")

    def load(self, folder: Path) -> None:
        import skops.io

        self.state = skops.io.load(folder / "model.skops")


class TargetByTarget(Model[Options]):
    """Learns each target on its own, from the rows that have it.

    A subclass gives a classifier for 0 and 1, a regressor, or both. Each kind of target says how it is learned from
    those.
    """

    def inputs(self, rows: Rows) -> Any:
        """Return what the classifiers and regressors read: (examples, inputs)."""
        return rows.features

    @property
    def class_weight(self) -> str | None:
        """The `class_weight` for scikit-learn's classifiers. It is None unless the options are `Weighted`."""
        return self.options.class_weight if isinstance(self.options, Weighted) else None

    def fit_classifier(self, x: Any, y: np.ndarray) -> Any:
        raise NotImplementedError

    def classify(self, learned: Any, x: Any) -> Prediction:
        raise NotImplementedError

    def fit_regressor(self, x: Any, y: np.ndarray) -> Any:
        raise NotImplementedError

    def regress(self, learned: Any, x: Any) -> np.ndarray:
        raise NotImplementedError

    def fit(self, train: Rows, dev: Rows | None) -> None:
        if (target := self.run.targets[0]).scores_words:  # then it is the only one
            train = train.take(target.known(train.targets[target.name])).by_word(target)
        self.fit_inputs(self.inputs(train), train)

    def fit_inputs(self, x: Any, train: Rows) -> None:
        """Learn each target from `x`, which holds the inputs of the rows `train`."""
        for target in self.run.targets:
            self.run.progress(None, f"fitting {target.name}")
            gold = train.targets[target.name]
            known = target.known(gold)
            self.state[target.name] = target.learn(self, x[known], gold[known])

    def predict(self, rows: Rows) -> Predictions:
        if (target := self.run.targets[0]).scores_words:
            x = self.inputs(rows.by_word(target)) if rows.word_counts.any() else None
            scores = np.empty(0) if x is None else target.apply(self, self.state[target.name], x).decision_value
            return {target.name: target.of_word_scores(rows.by_text(np.asarray(scores)))}
        x = self.inputs(rows)
        return {target.name: target.apply(self, self.state[target.name], x) for target in self.run.targets}
