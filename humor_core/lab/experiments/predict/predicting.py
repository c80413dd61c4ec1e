"""The job that applies a finished system to a file."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, counted, listed
from humor_core.base.records import Message
from humor_core.base.texts import Text
from humor_core.corpus import unlabelled
from humor_core.corpus.columns import ReadOptions, plain
from humor_core.corpus.formats import writing
from humor_core.corpus.rows import Example
from humor_core.evaluation import shared_tasks
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.predictions import Predictions
from humor_core.evaluation.targets.base import Plain
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments.predict import saved_models
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Summary
from humor_core.lab.store import db, storage, uploads
from humor_core.lab.store.uploads import Upload

Columns = dict[str, list[Plain | None]]


class Predict(Payload):
    """The payload of a job that predicts a file's texts. `system` defaults to the last one that is no control."""

    system: str | None
    upload: Upload
    options: ReadOptions
    output: str
    """A format of `corpus.writing`, or a task whose submission is wanted."""

    def files(self) -> Sequence[Upload]:
        return [self.upload]


class Predicted(Outcome):
    """The stored file of predictions, with notes on the rows that have none."""

    file: str
    rows: int
    system: str
    notes: list[Message]

    def summary(self) -> Summary:
        return Summary([[f"Predicted {counted(self.rows, 'row')} with {self.system}.", *self.notes]], file=self.file)


def request(session: Session, experiment_id: int, payload: Predict) -> int:
    """Queue the prediction of a file, after any refit that the system needs. Returns the job's id."""
    system = saved_models.find(session, experiment_id, payload.system)
    options = unlabelled.for_texts(payload.options)
    return queue.ensure(
        session,
        PREDICT,
        f"Predict with {system.system.name}",
        payload.model_copy(update={"system": system.system.name, "options": options}),
        needs=saved_models.ensure_models(session, system),
        queue=system.queue,
        experiment_id=experiment_id,
    )


def task_of(session: Session, experiment_id: int) -> str:
    """The shared task for which a zip file is written if the user names none: that of the experiment's dataset."""
    dataset = datasets.by_id(session, experiments.get(session, experiment_id).dataset_id).name
    if dataset not in shared_tasks.COLUMNS:
        raise HumorError(
            f"A zip file is a task's submission. Say which with ‹task›: {' or '.join(shared_tasks.COLUMNS)}."
        )
    return dataset


def run(attempt: Attempt, payload: Predict) -> None:
    """Read the uploaded texts, predict them, and store a table of predictions or a shared task's submission."""
    with ExitStack() as stack:
        (source,) = uploads.sources([payload.upload], stack)
        if payload.output in shared_tasks.COLUMNS:
            file = shared_tasks.read_questions(payload.output, source, payload.options)
        else:
            file = unlabelled.read(source, payload.options)
    examples = file.examples
    with db.transaction() as session:
        system = saved_models.find(session, attempt.experiment_id, payload.system)
    with_text = [example for example in examples if example.text]
    if not with_text:
        raise HumorError(f"{payload.upload.name}: It has no texts.")
    texts = [Text.of_example(example) for example in with_text]
    predictions = system.predict(texts, attempt, with_text)
    columns = _columns(system.plan, predictions, examples)
    numbers = [str(example.row_number) for example in examples]
    ids = file.ids or numbers

    notes = list(file.notes)
    if (rule := system.plan.pairing_rule) and all(text.punchline is None for text in texts):
        notes.append(f"The system was trained on pairs, so the texts were cut by the rule {rule}.")
    names = (id_ or f"row {number}" for id_, number in zip(ids, numbers, strict=True))
    if empty := [name for name, *values in zip(names, *columns.values(), strict=True) if None in values]:
        rows_have = counted(len(empty), "row has", "rows have")
        reads_span = any(part.system.options().reads_span for part in system.all)
        lacking = "a text, a feature or marked words" if reads_span else "a text or a feature"
        notes.append(f"For lack of {lacking}, {rows_have} no prediction: {listed(empty, 5)}.")
    if payload.output in shared_tasks.COLUMNS:
        name, content = "submission.zip", shared_tasks.submission(payload.output, ids, columns)
    else:
        header = _header(["id", "text", *columns], file.others)
        rows = zip(ids, (example.text for example in examples), *columns.values(), *file.others.values(), strict=True)
        name = f"predictions.{payload.output}"
        content = b"".join(writing.write(payload.output, header, rows, []))
    with storage.writing(attempt.folder) as folder:
        (folder / name).write_bytes(content)
    attempt.finish(Predicted(file=f"{attempt.folder}/{name}", rows=len(ids), system=system.system.name, notes=notes))


def _header(predicted: Sequence[str], others: Iterable[str]) -> list[str]:
    """The columns of the predictions, and then the input file's other ones.

    An input column becomes `input.NAME` if a person, or `humor evaluate`, could take it for a prediction.
    """
    reserved = {plain(name) for name in (*predicted, *shared_tasks.SCORED_COLUMNS)}
    return writing.distinct([*predicted, *(f"input.{name}" if plain(name) in reserved else name for name in others)])


def _columns(plan: Plan, predictions: Predictions, examples: Sequence[Example]) -> Columns:
    """Each target's columns for all the examples. The predictions are of those that have a text."""
    texts, has_text = list(map(Text.of_example, examples)), np.array([bool(example.text) for example in examples])
    columns: Columns = {}
    for name, prediction in predictions.items():
        columns |= plan.target(name).file_columns(prediction.placed_at(has_text), texts)
    return columns


PREDICT = Kind("predict", Predict, Predicted, run)
