"""The API's requests, and the envelopes of its answers. The answers themselves are the lab's own records."""

from typing import Generic, Literal, TypeVar

from flask_openapi3 import FileStorage
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from humor_core.base.records import Message, Raw, Record
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reports import DatasetSummary
from humor_core.evaluation.result import State
from humor_core.lab.browsing.views import ExampleRow, ExperimentRow, JobRow, PredictionRow, ScoreRow
from humor_core.specs.options import Options

Item = TypeVar("Item", bound=Record)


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
    evaluation: Raw | None = None
    systems: list[Raw]


class Problem(Record):
    error: Message
    problems: dict[str, Message] = Field({}, description="For each faulty key, what is wrong with it")


class Job(JobRow):
    result: dict[str, JsonValue] | None = Field(description="Its outcome, once it is done. The kind decides its keys")


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, if there is one")


class DatasetPage(Page[DatasetSummary]):
    pass


class ExamplePage(Page[ExampleRow]):
    pass


class ExperimentPage(Page[ExperimentRow]):
    pass


class ScorePage(Page[ScoreRow]):
    pass


class PredictionPage(Page[PredictionRow]):
    pass


class JobPage(Page[JobRow]):
    pass
