"""The job that trains an encoder on masked words, once for all the fits that start from it."""

from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.evaluation.plan import MaskedTraining, Plan, PlannedSystem
from humor_core.lab import experiments
from humor_core.lab.experiments import masked_texts, rows
from humor_core.lab.features.frames import Frame
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import KeptFolder, Kind, Payload, Work
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Job
from humor_core.methods.base import Run


class Masking(Payload):
    system: str
    """The first of the systems that share it."""

    def work(self) -> Work:
        return Work(f"masked words for {self.system}")


def add_all(session: Session, experiment_id: int, plan: Plan) -> dict[str, int]:
    """Queue a new experiment's masked-word trainings, and return for each system that has one the id of its job."""
    firsts = {system.name: system.masked_training.system for system in plan.systems if system.masked_training}
    names = list(dict.fromkeys(firsts.values()))
    jobs = [
        queue.NewJob(
            _key(experiment_id, name), f"{name}, on masked words", Masking(system=name), plan.system(name).queue
        )
        for name in names
    ]
    ids = dict(zip(names, queue.add_all(session, MASKED_TRAINING, jobs, experiment_id), strict=True))
    return {name: ids[first] for name, first in firsts.items()}


def job_of(session: Session, experiment_id: int, training: MaskedTraining) -> Job:
    """The job of one of an experiment's masked-word trainings."""
    return session.scalars(select(Job).filter_by(key=_key(experiment_id, training.system))).one()


def encoder_of(experiment_id: int, system: PlannedSystem, stack: ExitStack) -> Path | None:
    """The folder of the encoder that was trained for a system, if any was. It can be read until `stack` closes."""
    if (training := system.masked_training) is None:
        return None
    result = db.patiently(lambda session: job_of(session, experiment_id, training).result)
    return stack.enter_context(storage.reading(KeptFolder.model_validate(result).folder))


def _key(experiment_id: int, system: str) -> str:
    return f"masked_training:{experiment_id}:{system}"


def run(attempt: Attempt, masking: Masking) -> None:
    with db.transaction() as session:
        experiment = experiments.get(session, attempt.experiment_id)
        plan = experiments.plan_of(experiment)
        system, (ids, parts) = plan.system(masking.system), rows.partition(session, experiment, plan.seeds[0])
        assert system.masked_training is not None
        chosen = masked_texts.choose(session, plan, system.masked_training.split_ids, Frame.of_ids(session, ids), parts)
    # By name, because the web app imports this module and must not import torch.
    train = resolve_name("humor_core.methods.bert.masked_words:train")
    with ExitStack() as stack:
        context = Run(
            targets=(),
            device=attempt.device,
            progress=attempt.progress,
            checkpoint=attempt.checkpoint,
            resume_from=attempt.last_checkpoint(stack),
        )
        train(system.options(), chosen.texts, context, stack.enter_context(storage.writing(attempt.folder)))
    attempt.finish(KeptFolder.of(attempt))


MASKED_TRAINING = Kind("masked_training", Masking, KeptFolder, run, queue="gpu", trains=True)
