"""The shapes of the API's requests and answers. Answers may gain fields."""

from datetime import datetime
from typing import Any, Literal

from flask_openapi3 import FileStorage
from pydantic import BaseModel, ConfigDict, Field

from humor_core.corpus.columns import ReadOptions
from humor_core.specs.options import Options

State = Literal["queued", "running", "done", "failed", "cancelled"]
Figures = dict[str, float | None]


class DatasetPath(BaseModel):
    name: str


class IdPath(BaseModel):
    id: int


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=10**12)


class ExampleQuery(Paging):
    split: str | None = None
    label: int | None = Field(None, ge=0, le=1)


class ExperimentQuery(Paging):
    state: State | None = None


class PredictionQuery(Paging):
    system: str | None = None
    split: Literal["dev", "test"] | None = None
    target: str | None = None


class ScoreQuery(PredictionQuery):
    metric: str | None = None


class JobQuery(ExperimentQuery):
    queue: Literal["cpu", "gpu", "live"] | None = None


class ResultQuery(BaseModel):
    reference: str | None = None


class Deletion(BaseModel):
    cascade: bool = Field(False, description="Also delete the experiments that use it")


class Import(ReadOptions):
    name: str
    file: list[FileStorage]


class PairRequest(Options):
    name: str
    rule: Literal["xie2021", "last-sentence", "last-clause"] = "xie2021"
    balance: bool = True
    seed: int = 0


class SpecBody(BaseModel):
    """A spec, with the keys of its TOML form."""

    model_config = ConfigDict(extra="allow")
    name: str
    dataset: str
    seeds: list[int] | None = None
    evaluation: dict[str, Any] | None = None
    systems: list[dict[str, Any]]


class Problem(BaseModel):
    error: str
    problems: dict[str, str] = Field({}, description="For each faulty key, what is wrong with it")


class Counts(BaseModel):
    examples: int
    labelled: int
    humorous: int
    rated: int


class Split(Counts):
    split: str


class Dataset(Counts):
    name: str
    splits: list[Split]


class Example(BaseModel):
    example_id: int
    split: str
    row_number: int
    source_id: str | None
    group_id: str | None
    text: str
    setup: str | None
    punchline: str | None
    label: int | None
    rating: float | None
    extra: dict[str, Any]


class Experiment(BaseModel):
    experiment: int
    name: str
    dataset: str
    state: State
    provenance: dict[str, Any]


class SystemRow(BaseModel):
    name: str
    control: bool
    metrics: Figures
    spread: Figures
    intervals: dict[str, tuple[float, float]]
    published: Figures
    error: str | None


class Result(Experiment):
    systems: list[SystemRow]
    summary: list[str]
    observations: list[str]
    comparisons: list[dict[str, Any]]
    claims: list[dict[str, Any]]
    notes: list[str]


class OfFold(BaseModel):
    system: str
    seed: int
    fold: int
    split: str
    target: str


class Score(OfFold):
    test_dataset: str
    metric: str
    control: bool
    value: float | None


class Prediction(OfFold):
    example_id: int
    gold: float | None
    predicted: float
    decision_value: float | None
    probability: float | None


class Job(BaseModel):
    job: int
    experiments: list[int]
    kind: str
    queue: str
    state: State
    attempt: int
    error: str | None
    created_at: datetime
    result: dict[str, Any] | None = None


class Page(BaseModel):
    next: str | None = Field(description="The address of the next page, if there is one")


class DatasetPage(Page):
    items: list[Dataset]


class ExamplePage(Page):
    items: list[Example]


class ExperimentPage(Page):
    items: list[Experiment]


class ScorePage(Page):
    items: list[Score]


class PredictionPage(Page):
    items: list[Prediction]


class JobPage(Page):
    items: list[Job]
