"""What several parts of the API take or answer. Most answers are the lab's own records."""

from typing import Any, Generic, Literal, TypeVar

from flask import request
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from humor_core.base.records import Message, Record
from humor_core.lab.browsing.views import JobRow

Item = TypeVar("Item", bound=Record)
RowFormat = Literal["csv", "spreadsheet.csv", "xlsx", "jsonl", "parquet"]


class Form(BaseModel):
    """The fields of an upload."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _as_sent(cls, given: Any) -> Any:
        """flask-openapi3 has read each field as JSON, so that a column named 2021 has become a number."""
        return given | {key: text for key, text in request.form.items() if not cls._keeps_json(key, given.get(key))}

    @classmethod
    def _keeps_json(cls, key: str, parsed: object) -> bool:
        """Whether a field keeps what JSON made of it: a text in quotes does, and null for an optional field."""
        optional = key in cls.model_fields and not cls.model_fields[key].is_required()
        return isinstance(parsed, str) or (parsed is None and optional)


class IdempotencyKey(BaseModel):
    """The header that makes a request safe to repeat."""

    key: str | None = Field(
        None,
        alias="Idempotency-Key",
        description="Any text of your own. The same request with the same key does its work only once",
    )


class DatasetPath(BaseModel):
    name: str = Field(description="The dataset's name")


class IdPath(BaseModel):
    id: int


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=10**12)


class Deletion(BaseModel):
    cascade: bool = Field(False, description="Also delete the experiments that use it")


class Problem(Record):
    error: Message
    problems: dict[str, Message] = Field({}, description="For each faulty key, what is wrong with it")


class ListedJob(JobRow):
    title: str
    worker: str | None
    progress: float | None = Field(description="The share that is done, where known")
    created_at: str
    started_at: str | None
    finished_at: str | None


class Job(ListedJob):
    waiting: list[Message] = Field(description="While it is queued, why it has not started")
    result: dict[str, JsonValue] | None = Field(description="Its outcome, once it is done. The kind decides its keys")
    summary: list[list[Message]] = Field(description="That outcome in words: headings, each with its details")


class Jobs(Record):
    jobs: list[int] = Field(description="The jobs to wait for. There are none if the work was done before")


class Progress(Record):
    """How far some work has come."""

    over: bool = Field(description="Whether all its jobs have ended, well or not")
    total: int
    ended: int
    share: float
    seconds_left: float | None
    running: list[Message]
    waiting: list[Message] = Field(description="Why jobs have not started")
    errors: list[Message]


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The address of the next page, if there is one")
