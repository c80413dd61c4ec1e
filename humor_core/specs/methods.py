"""The built-in methods' options. Descriptions become the form's help texts."""

from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator

from humor_core.specs.options import FeatureUse, Name, OneOrMore
from humor_core.specs.systems import Ensemble, FeatureSystem, MaskedSettings, Member, Pins, Problem, System
from humor_core.specs.targets import TARGETS, TargetName

MAX_RBF_ROWS = 50_000


class Weighted(System):
    """A system whose method can weigh its training examples."""

    class_weight: Literal["balanced"] | None = Field(None, description="balanced: each class weighs the same")


class Standardized(Weighted, FeatureSystem):
    """A system on features whose inputs can be standardised."""

    standardize: bool = Field(False, description="Scale each input by its training mean and spread")


class Svm(Standardized):
    kernel: Literal["rbf", "linear"] = Field("rbf", description="linear scales to any size")
    C: float = Field(1.0, gt=0, description="The cost of an error")
    gamma: Literal["auto", "scale"] | Annotated[float, Field(gt=0)] = Field(
        "auto", description="auto (1 / inputs), scale, or a number"
    )

    @property
    def predicts_quickly(self) -> bool:
        return self.kernel == "linear"

    def problems(self, training_rows: int) -> Iterator[Problem]:
        if self.kernel == "rbf" and training_rows > MAX_RBF_ROWS:
            cause = f"an RBF SVM's time grows with the square of its {training_rows:,} training examples"
            yield "kernel", f'{cause}, and the limit is {MAX_RBF_ROWS:,}. ‹spec.linear_kernel|Set kernel = "linear"›'


class Ridge(Standardized):
    targets: list[TargetName] = Field(["rating"], min_length=1, description=TARGETS)
    alpha: float = Field(1.0, gt=0, description="The strength of the penalty")

    predicts_quickly: ClassVar[bool] = True


class Ranker(System):
    """A system that learns nothing, and only puts the examples, or the words of each, in an order."""

    trains: ClassVar[bool] = False

    @property
    def ranks_only(self) -> bool:
        return not self.scores_words


class Score(Ranker, FeatureSystem):
    features: list[FeatureUse] = Field(min_length=1, max_length=1, description="The feature to rank by")
    direction: Literal["higher", "lower"] = Field("higher", description="Which values speak for a joke")


class Tfidf(Weighted):
    C: float = Field(10.0, gt=0, description="Logistic regression's cost of an error")
    alpha: float = Field(3.0, gt=0, description="Ridge regression's penalty")
    naive_bayes: bool = Field(False, description="Weigh terms by their naive Bayes log-count ratio")


class Bert(Weighted):
    settled_keys: ClassVar[tuple[str, ...]] = (
        *System.settled_keys,
        "masked_epochs",
        "masked_learning_rate",
        "masked_on",
    )

    model: Name = Field("google-bert/bert-base-multilingual-cased", description="An encoder on the hub")
    revision: Name | None = Field(None, description="A branch, tag or commit. Submission pins it")
    epochs: int = Field(3, ge=1, le=1000, description="Passes over the training data")
    learning_rate: float = Field(2e-5, gt=0, description="The peak rate")
    layer_decay: float = Field(1.0, gt=0, le=1, description="Each layer's rate, as a share of that of the one above it")
    batch_size: int = Field(16, ge=1, le=4096, description="Examples in an update")
    max_length: int = Field(256, ge=8, description="Longer texts are cut to this many tokens")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's decay")
    warmup: float = Field(0.1, ge=0, lt=1, description="The share of steps in which the rate rises")
    regression_weight: float = Field(0.5, gt=0, description="A numeric head's weight beside a head for classes")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="auto: bfloat16 where the device has it"
    )
    freeze_embeddings: bool = Field(False, description="Leave the word embeddings as they are")
    line_breaks: bool = Field(False, description="Show line breaks to the tokenizer as ¶")
    mark_span: bool = Field(
        False, description="Put braces around the marked words, and their alternative after the text"
    )
    masked_epochs: int = Field(0, ge=0, le=1000, description="Passes of masked-word training, before the fine-tuning")
    masked_learning_rate: float = Field(5e-5, gt=0, description="The peak rate of masked-word training")
    masked_on: Annotated[list[Name], OneOrMore] = Field(
        [], max_length=100, description="Its datasets, each as NAME or NAME:SPLIT. Default: the training texts"
    )
    cuda_graphs: bool = Field(False, description="Replay steps as CUDA graphs (experimental)")

    @property
    def reads_span(self) -> bool:
        return self.mark_span

    @property
    def masked_settings(self) -> MaskedSettings | None:
        if not self.masked_epochs:
            return None
        reading = self.model, self.revision, self.max_length, self.line_breaks
        schedule = self.masked_learning_rate, self.batch_size, self.freeze_embeddings, self.precision
        return MaskedSettings(self.masked_epochs, (*reading, *schedule))

    @property
    def masked_datasets(self) -> list[str]:
        return self.masked_on

    @property
    def watches_dev(self) -> bool:
        return True

    @property
    def passes(self) -> int:
        return self.epochs

    def pinned(self, pins: Pins) -> Self:
        model, revision = pins.model(self.model, self.revision)
        return self.model_copy(update={"model": model, "revision": revision})


class Average(Ensemble):
    tune_threshold: bool = Field(False, description="Choose the threshold by F1 on the development split")

    @property
    def fits_on_dev(self) -> bool:
        return self.tune_threshold

    def needs(self, target: str) -> bool:
        return False


class Stack(Weighted, Ensemble):
    settled_keys: ClassVar[tuple[str, ...]] = (*System.settled_keys, "fit_on", "folds")

    fit_on: Literal["folds", "dev"] | None = Field(
        None, description="Where it learns its weights. Default: on folds, if its members can be trained again"
    )
    folds: int = Field(5, ge=2, le=10, description="Each member is trained this many more times")
    shrink: bool = Field(True, description="Keep the weights as near to the plain average as the data allows")
    cues: bool = Field(False, description="Add the surface cues to the members' outputs")
    tune_threshold: bool = Field(False, description="Choose the threshold by F1, on the examples that it is fit on")

    @property
    def fits_on_dev(self) -> bool:
        return self.fit_on == "dev"

    @property
    def member_folds(self) -> int:
        return 0 if self.fits_on_dev else self.folds


class Corrected(Ensemble):
    members: list[Member] = Field(min_length=1, max_length=2, description="The classifier, then the regressor")
    low: float = Field(0.2, description="A joke that scores under this becomes a non-joke")
    high: float = Field(1.7, description="A non-joke that scores over this becomes a joke")
    tune: bool = Field(False, description="Choose both thresholds by F1 on the development split")

    @field_validator("targets")
    @classmethod
    def _label_only(cls, targets: list[str]) -> list[str]:
        if targets != ["label"]:
            raise ValueError("the rule corrects the label only")
        return targets

    @property
    def fits_on_dev(self) -> bool:
        return self.tune

    def needs(self, target: str) -> bool:
        return target in ("label", "rating")

    def members_problem(self, their_targets: Sequence[Sequence[str]]) -> str | None:
        if "label" in their_targets[0] and "rating" in their_targets[-1]:
            return None
        return "the first member must predict label, and the last one rating"
