"""The files that both the pages and the API send."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO

from flask import Response, abort

from humor_core.corpus.formats import writing
from humor_core.lab.jobs import kinds, queue
from humor_core.lab.results import comparison, exports, results
from humor_core.lab.store import db, storage
from humor_core.lab.studies import exporting
from webapp import pages


def experiment(experiment_id: int, file_format: str) -> Response:
    """An experiment's archive as zip, its pinned spec as toml, or its table in any other format."""
    if file_format == "zip":
        content = _written_by(partial(exports.write_archive, experiment_id))
    elif file_format == "toml":
        content = iter([exports.pinned_spec(experiment_id).encode()])
    else:
        with db.transaction() as session:
            content = exports.table(results.result(session, experiment_id), file_format)
    return pages.download(f"experiment-{experiment_id}.{file_format}", content)


def comparison_table(ids: Sequence[int], metric: str | None, file_format: str) -> Response:
    with db.transaction() as session:
        compared = comparison.compare(session, comparison.within_limit(ids), metric)
    name = "-".join(str(result.experiment) for result in compared.results)
    return pages.download(f"comparison-{name}.{file_format}", exports.comparison_table(compared, file_format))


def figure(experiment_id: int, name: str, file_format: str, systems: Sequence[str]) -> Response:
    content = exports.figure(experiment_id, name, file_format, systems)
    return pages.download(f"experiment-{experiment_id}-{name}.{file_format}", iter([content]))


def study(experiment_id: int) -> Response:
    return pages.download(f"study-{experiment_id}-with-texts.zip", _written_by(partial(exporting.write, experiment_id)))


def job_file(job_id: int) -> Response:
    """The file that a job has made, such as its predictions."""
    with db.transaction() as session:
        outcome = kinds.outcome_of(queue.get(session, job_id))
    name = (outcome.summary().file if outcome else None) or abort(404, "This job has made no file.")
    with storage.reading(name) as path:
        return pages.download(name.rpartition("/")[2], iter([path.read_bytes()]))


def _written_by(write: Callable[[IO[bytes]], object]) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        write(file)
        yield from writing.contents(file)
