"""The kinds of job. Workers, progress and pages look a kind up here, and none of them names one."""

import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, Self, TypeVar

from humor_core.base.records import Record, omitted
from humor_core.corpus.columns import ReadOptions
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store.tables import Job
from humor_core.lab.store.uploads import Upload

KINDS = {
    "import": "humor_core.lab.datasets.importing:IMPORT",
    "pair": "humor_core.lab.datasets.pairing:PAIR",
    "derive": "humor_core.lab.datasets.deriving:DERIVE",
    "alter": "humor_core.lab.datasets.altering:ALTER",
    "write": "humor_core.lab.writing.writing:WRITE",
    "choose": "humor_core.lab.writing.choosing:CHOOSE",
    "near_duplicates": "humor_core.lab.datasets.duplicates:SEARCH",
    "features": "humor_core.lab.features.computing:COMPUTE",
    "import_features": "humor_core.lab.features.imported:IMPORT_FEATURES",
    "compare_groups": "humor_core.lab.features.comparing:COMPARE",
    "import_study": "humor_core.lab.studies.importing:IMPORT_STUDY",
    "prepare": "humor_core.lab.experiments.run.preparing:PREPARE",
    "masked_training": "humor_core.lab.experiments.run.masked_training:MASKED_TRAINING",
    "inner_fit": "humor_core.lab.experiments.run.inner_fitting:INNER_FIT",
    "fit": "humor_core.lab.experiments.run.fitting:FIT",
    "report": "humor_core.lab.experiments.run.reporting:REPORT",
    "recipe": "humor_core.lab.experiments.submit.recipes:RECIPE",
    "predict": "humor_core.lab.experiments.predict.predicting:PREDICT",
    "playground": "humor_core.lab.experiments.predict.playground:PLAYGROUND",
}
"""Where each kind is defined. Its name is stored with every job, so a name never changes."""


class Work(NamedTuple):
    """What a job's duration is estimated by. Jobs of one name take a time in proportion to their size."""

    name: str
    size: float = 1


class Preview(NamedTuple):
    """What the preview of an import needs."""

    dataset: str
    dataset_id: int | None
    uploads: Sequence[Upload]
    options: ReadOptions


class Payload(Record):
    """What a job is to do. Queued jobs outlive a release, so a new field needs a default."""

    def files(self) -> Sequence[Upload]:
        """The uploads that it reads. They are kept, and backed up, until it is done."""
        return ()

    def work(self) -> Work | None:
        """What the job's duration is estimated by. With None, it is taken to last as long as others of its kind."""
        return None

    def preview(self) -> Preview | None:
        """The import preview in which a user can correct the options after a failure, if the job has one."""
        return None


@dataclass(frozen=True)
class Summary:
    """What a finished job's page says, and what it links to."""

    paragraphs: list[list[str]] = field(default_factory=list)
    """Each is a heading and its details."""
    dataset_id: int | None = None
    features_of: int | None = None
    """The id of the dataset whose features the page links to."""
    experiment: int | None = None
    file: str | None = None
    """The storage's name for a file that the job offers for download."""
    in_playground: bool = False
    compares_groups: bool = False


class Outcome(Record):
    """What a job has done. The API shows it as the job's result."""

    def summary(self) -> Summary:
        return Summary()


class KeptFolder(Outcome):
    """The outcome of a job that stores a folder for later jobs to read. A backup holds that folder."""

    folder: str
    seconds: float
    resumed_from_step: int | None = omitted()

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        """The outcome of an attempt that has just filled its folder."""
        seconds = attempt.job.earlier_seconds + time.monotonic() - attempt.started
        return cls(folder=attempt.folder, seconds=seconds, resumed_from_step=attempt.resumed_from_step)


P = TypeVar("P", bound=Payload)
Done = TypeVar("Done", bound=Outcome)


@dataclass(frozen=True)
class Kind(Generic[P, Done]):
    """A kind of job: the types of its payload and outcome, its handler, and how it is scheduled."""

    name: str
    payload: type[P]
    outcome: type[Done]
    handler: Callable[[Attempt, P], None]
    """It ends with `attempt.finish` or `attempt.finishing`."""
    _: KW_ONLY
    queue: str = "cpu"
    """The queue of its jobs, unless one is given another."""
    trains: bool = False
    """Whether its jobs on the gpu queue count towards the estimated time of fine-tuning."""
    duration_varies: bool = False
    """Whether its jobs differ so much that one says nothing about how long another takes."""
    can_retry: bool = False
    """Whether one of its jobs can be queued again by itself, once it has failed or was cancelled."""
    expires: bool = False
    """Whether its jobs are deleted after a day."""

    def payload_of(self, job: Job) -> P:
        return self.payload.model_validate(job.payload)

    def outcome_of(self, job: Job) -> Done | None:
        return None if job.result is None else self.outcome.model_validate(job.result)


def named(name: str) -> Kind[Any, Any]:
    """Import and return the kind of job with this name."""
    return resolve_name(KINDS[name])


def payload_of(job: Job) -> Payload:
    """A job's payload, as the record of its kind."""
    return named(job.kind).payload_of(job)


def outcome_of(job: Job) -> Outcome | None:
    """A job's outcome, as the record of its kind. None until it is done."""
    return named(job.kind).outcome_of(job)
