"""The job that opens a study in this lab: all of it, or nothing."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from humor_core.base.errors import listed
from humor_core.base.progress import Progress
from humor_core.base.records import digest
from humor_core.corpus.reading import about
from humor_core.evaluation.result import Imported
from humor_core.lab import datasets, experiments
from humor_core.lab.datasets import duplicates, raters
from humor_core.lab.experiments.run import fitting, learning, upgrading
from humor_core.lab.features import variants
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Summary
from humor_core.lab.results import results
from humor_core.lab.store import db, scratch, storage
from humor_core.lab.store.tables import Experiment, ExperimentJob
from humor_core.lab.store.uploads import Upload
from humor_core.lab.studies import examples, files, names
from humor_core.lab.studies.examples import Places
from humor_core.lab.studies.files import Study, TableRow
from humor_core.specs import catalog, stacking

NOTE = "This experiment was imported from a study. Its results were computed in another lab, and not checked here."

Fit = tuple[int, str, int, int]
"""An experiment's id in the study, a system, a seed and a fold."""


class StudyFile(Payload):
    """The payload of a job that imports a study."""

    upload: Upload
    name: str | None = None
    """A name for the dataset that it trains on, in place of the one that it had."""

    def files(self) -> Sequence[Upload]:
        return [self.upload]


class Opened(Outcome):
    """What the import of a study has added to this lab."""

    experiment: int
    members: list[int]
    """The experiments whose systems it combines."""
    datasets: list[str]
    reused: list[str]
    """Those of the datasets that the lab had already, with the same examples."""
    known: bool
    """Whether the lab had this study already, so that nothing was added."""

    def summary(self) -> Summary:
        if self.known:
            lines = [f"This study was imported before, as experiment {self.experiment}. Nothing was added."]
        else:
            lines = [f"Imported the study as experiment {self.experiment}, on {listed(self.datasets)}."]
            if self.members:
                lines.append(f"Its members are in the experiments {', '.join(map(str, self.members))}.")
            if self.reused:
                lines.append(f"The lab had the same examples as {listed(self.reused)}, and uses those.")
        lines.append("A study holds no trained models, so it cannot predict until it is run again here.")
        return Summary([lines], experiment=self.experiment)


def receive(content: IO[bytes], name: str) -> Upload:
    """Store an uploaded study, which unlike a dataset's file may have any size."""
    return Upload(name="".join(filter(str.isprintable, name)) or "study", stored=storage.receive(content))


def request(session: Session, payload: StudyFile) -> int:
    """Queue the import of a study, and return the job's id."""
    if payload.name is not None:
        datasets.check_name(payload.name)
    return queue.ensure(session, IMPORT_STUDY, f"Import {payload.upload.name}", payload)


def run(attempt: Attempt, payload: StudyFile) -> None:
    """Check the study's file, and store all of it in the transaction that ends the job."""
    attempt.progress(None, "checking the file")
    with (
        storage.reading(payload.upload.stored) as path,
        scratch.folder() as folder,
        about(payload.upload.name),
        files.opened(path, folder) as study,
        attempt.finishing() as session,
    ):
        db.allow_slow_work(session)
        db.take_turns(session, "import a study")
        attempt.outcome = _bring(session, study, payload.name, attempt.progress)


def _bring(session: Session, study: Study, name: str | None, progress: Progress) -> Opened:
    """Store the study's datasets, features, experiments and results under this lab's ids."""
    rows = {row["id"]: row for row in study.rows("experiments")}
    main = rows[study.manifest.experiment]
    places = examples.bring_datasets(session, study, main["dataset_id"], name, progress)
    for added in set(places.names.values()) - set(places.reused):
        duplicates.renew(session, dataset := datasets.get(session, added), progress)
        raters.renew(session, dataset)
    examples.bring_features(session, study, places)
    tested_on = {row["id"]: names.test_datasets(row) for row in rows.values()}
    stranded = {
        _fit_of(score)
        for score in study.rows("scores")
        if score["test_dataset"] not in tested_on[score["experiment_id"]]
    }
    new = [row for _, row in sorted(rows.items()) if _bring_experiment(session, study, row, places)]
    new_ids = {row["id"] for row in new}
    for table in files.RESULTS:
        examples.copy(session, table.name, _results(study, table.name, new_ids, stranded, places, progress))
    for row in new:
        experiment = experiments.get(session, places.ids["experiment_id"][row["id"]])
        _settle_inputs(session, experiment, places)
        _end(session, experiment, study.manifest.runs[row["id"]])
        session.flush()
        upgrading.bring_up_to_date(session, experiment)
        session.flush()
        results.result(session, experiment.id)  # what cannot be shown must not be stored
    examples.bring_vectors(session, study)
    ids = places.ids["experiment_id"]
    return Opened(
        experiment=ids[main["id"]],
        members=[lab_id for study_id, lab_id in ids.items() if study_id != main["id"]],
        datasets=list(places.names.values()),
        reused=places.reused,
        known=main["id"] not in new_ids,
    )


def _bring_experiment(session: Session, study: Study, row: TableRow, places: Places) -> bool:
    """Store an experiment's row. Returns False if an earlier import has brought it, on the same examples."""
    run = study.manifest.runs[row["id"]]
    key = digest(row["created_at"].timestamp(), run.as_json(), row["report"])
    split_ids = [places.ids["split_id"][split_id] for split_id in row["split_ids"]]
    earlier = select(Experiment.id).filter_by(split_ids=split_ids)
    if known := session.scalar(earlier.where(Experiment.provenance["imported"]["key"].astext == key).limit(1)):
        places.ids["experiment_id"][row["id"]] = known
        return False
    mark = Imported(
        key=key,
        at=datetime.now(UTC),
        release=study.manifest.release,
        **run.model_dump(include={"finished_at", "seconds", "devices"}),
    )
    ids = places.ids["experiment_id"]
    row = names.experiment_from_study(row, places.dataset_ids, places.linked)
    for entry in (*row["spec"]["systems"], *(system["entry"] for system in row["plan"]["systems"])):
        stacking.state_earlier_fit(entry)
    moved = places.moved(row) | {
        "spec": _with_members(row["spec"], ids),
        "plan": _with_members(row["plan"], ids),
        "split_ids": split_ids,
        "member_ids": [ids[member_id] for member_id in row["member_ids"]],
        **{key: sorted(map(places.ids["example_id"].__getitem__, row[key])) for key in ("excluded", "near_copies")},
        "notes": [NOTE, *(note for note in row["notes"] if note != NOTE)],
        "provenance": row["provenance"] | {"imported": mark.as_json()},
    }
    ids[row["id"]] = examples.add(session, Experiment, moved)
    return True


def _with_members(value: Any, ids: dict[int, int]) -> Any:
    """A spec or a plan, with this lab's id for each member's experiment."""
    if isinstance(value, list):
        return [_with_members(element, ids) for element in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"system", "experiment"} and value["experiment"] is not None:
        return value | {"experiment": ids[value["experiment"]]}
    return {key: _with_members(member, ids) for key, member in value.items()}


def _results(
    study: Study, table: str, new_ids: set[int], stranded: Collection[Fit], places: Places, progress: Progress
) -> Iterator[TableRow]:
    """A table's rows for this lab. A fit whose scores are `stranded` under a former name comes without any."""
    for row in study.rows(table):
        progress(None, f"storing the {table.replace('_', ' ')}")
        if row["experiment_id"] not in new_ids:
            continue
        if "test_dataset" in row:
            if _fit_of(row) in stranded:
                continue
            row["test_dataset_id"] = places.dataset_ids[row["test_dataset"]]
        if "example_ids" in row:  # in the study's order, which a rerun follows
            row["example_ids"] = [places.ids["example_id"][example_id] for example_id in row["example_ids"]]
        yield places.moved(row)


def _fit_of(score: TableRow) -> Fit:
    return score["experiment_id"], score["system"], score["seed"], score["fold"]


def _settle_inputs(session: Session, experiment: Experiment, places: Places) -> None:
    """Point the plan's features at this lab's variants, and its masked-word trainings at this lab's splits.

    Computed values are not taken from a file, since every later experiment on those texts would trust them.
    """
    plan = experiments.plan_of(experiment)
    for feature in (feature for feature in plan.inputs if feature.variant):
        known = catalog.features().get(feature.use.name)
        if feature.version is None:
            feature.variant = places.ids["variant_id"][feature.variant or 0]
        elif known and known.version == feature.version:
            feature.variant = variants.ensure(session, feature.use)[known.name]
        else:
            feature.variant = None
    for training in (system.masked_training for system in plan.systems if system.masked_training):
        training.split_ids = [places.ids["split_id"][split_id] for split_id in training.split_ids]
    experiment.plan = plan.as_json()


def _end(session: Session, experiment: Experiment, run: files.Run) -> None:
    """Give an experiment the state that it had. With no jobs it is done, so a failed one gets jobs that say why."""
    for failure in run.failures:
        payload = learning.Fitting(system=failure.system, seed=failure.seed, fold=failure.fold)
        job_id = queue.ensure(
            session, fitting.FIT, failure.system, payload, standalone=False, experiment_id=experiment.id
        )
        queue.fail_queued(session, [job_id], failure.error)
        session.add(ExperimentJob(experiment_id=experiment.id, job_id=job_id))
    if run.state != "done" and not run.failures and experiment.cancelled_at is None:
        experiment.cancelled_at = func.now()


IMPORT_STUDY = Kind("import_study", StudyFile, Opened, run)
