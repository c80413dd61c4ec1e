"""The keys that features and systems take in a spec. Descriptions become the form's help texts."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

GPT2 = "openai-community/gpt2"
LINE = r"[^\x00-\x1f\x7f-\x9f]+"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=f"^{LINE}$")]
TARGETS = "label, rating, extra.COLUMN or share.COLUMN"
Target = Annotated[str, StringConstraints(pattern=rf"^(label|rating|(extra|share)\.{LINE})$")]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ModelOptions(Options):
    model: Name = Field(description="A model's name on the hub")
    revision: Name | None = Field(None, description="A branch, tag or commit. Submission pins it")


class LanguageModelOptions(ModelOptions):
    model: Name = Field(GPT2, description="A causal language model on the hub")
    precision: Literal["float32", "float16"] = Field("float32", description="float16 is for GPUs")


class EmbeddingOptions(ModelOptions):
    model: Name = Field("sentence-transformers/all-MiniLM-L6-v2", description="A mean-pooled sentence encoder")


class SimilarityOptions(Options):
    aggregate: Literal["best", "all"] = Field("best", description="Each word's best match, or all word pairs")


class AlliterationOptions(Options):
    all_words: bool = Field(False, description="Count stop words and repeats too")


class VectorOptions(Options):
    vectors: Name | None = Field(None, description="Word vectors. Default: GloVe 6B 50d from the hub")


class ImportedOptions(Options):
    version: Name | None = Field(None, description="The content's hash. Default: the newest import")


class FeatureUse(BaseModel):
    """A feature's name with its options, which the spec checks against the catalog."""

    model_config = ConfigDict(extra="allow")
    name: Name

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @property
    def options(self) -> dict[str, Any]:
        return self.__pydantic_extra__ or {}


class System(Options):
    name: Name
    method: str
    published: dict[Name, float] = Field({}, description="A paper's figures by metric, shown beside ours")


class Learner(System):
    targets: list[Target] = Field(["label"], min_length=1, description=TARGETS)
    zero_fill: bool | None = Field(None, description="Train with non-jokes rated 0. Default: as the evaluation")

    @model_validator(mode="after")
    def _distinct_targets(self) -> Self:
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("a target is listed twice")
        return self


class FeatureLearner(Learner):
    features: list[FeatureUse] = Field(min_length=1, description="The inputs")
    standardize: bool = Field(False, description="Scale each input by its training mean and spread")


class Svm(FeatureLearner):
    kernel: Literal["rbf", "linear"] = Field("rbf", description="linear scales to any size")
    C: float = Field(1.0, gt=0, description="The cost of an error")
    gamma: Literal["auto", "scale"] | Annotated[float, Field(gt=0)] = Field(
        "auto", description="auto (1 / inputs), scale, or a number"
    )


class Ridge(FeatureLearner):
    targets: list[Target] = Field(["rating"], min_length=1, description=TARGETS)
    alpha: float = Field(1.0, gt=0, description="The strength of the penalty")


class Tfidf(Learner):
    C: float = Field(10.0, gt=0, description="Logistic regression's cost of an error")
    alpha: float = Field(3.0, gt=0, description="Ridge regression's penalty")
    naive_bayes: bool = Field(False, description="Weigh terms by their naive Bayes log-count ratio")


class Bert(Learner):
    model: Name = Field("google-bert/bert-base-multilingual-cased", description="An encoder on the hub")
    revision: Name | None = Field(None, description="A branch, tag or commit. Submission pins it")
    epochs: int = Field(3, ge=1, le=1000, description="Passes over the training data")
    learning_rate: float = Field(2e-5, gt=0, description="The peak rate")
    batch_size: int = Field(16, ge=1, le=4096, description="Examples in an update")
    max_length: int = Field(256, ge=8, description="Longer texts are cut to this many tokens")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's decay")
    warmup: float = Field(0.1, ge=0, lt=1, description="The share of steps in which the rate rises")
    regression_weight: float = Field(0.5, gt=0, description="A numeric head's weight beside a 0/1 head")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="auto: bfloat16 where the device has it"
    )
    freeze_embeddings: bool = Field(False, description="Leave the word embeddings as they are")
    line_breaks: bool = Field(False, description="Show line breaks to the tokenizer as ¶")
    cuda_graphs: bool = Field(False, description="Replay steps as CUDA graphs (experimental)")


class Member(Options):
    """A system whose predictions another system combines: of this experiment, or of an earlier one."""

    system: Name
    experiment: int | None = Field(None, ge=1, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"system": value} if isinstance(value, str) else value


class Ensemble(Learner):
    members: list[Member] = Field(min_length=1, description="The systems to combine")


class Stack(Ensemble):
    cues: bool = Field(False, description="Add the surface cues to the members' outputs")
    tune_threshold: bool = Field(False, description="Choose the threshold by F1 on the development split")


class Corrected(Ensemble):
    members: list[Member] = Field(min_length=1, max_length=2, description="The classifier, then the regressor")
    low: float = Field(0.2, description="A joke that scores under this becomes a non-joke")
    high: float = Field(1.7, description="A non-joke that scores over this becomes a joke")
    tune: bool = Field(False, description="Choose both thresholds by F1 on the development split")
