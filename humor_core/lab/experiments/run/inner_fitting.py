"""The job that fits a stack's member without one inner fold of its training rows, and what the stack reads of it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.evaluation.plan import FitKey, Plan
from humor_core.evaluation.predictions import Prediction, Predictions
from humor_core.lab.experiments.run import learning
from humor_core.lab.experiments.run.fold import Fold
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import KeptFolder, Kind, Work
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Job
from humor_core.methods.stacking import mean_of_models

PREDICTIONS = "predictions.npz"


class InnerFitting(learning.Fitting):
    """The payload of a member's fit without one inner fold. Its `key` is that of the fit on all the training rows."""

    inner_fold: int
    inner_folds: int

    def job_key(self, experiment_id: int) -> str:
        return f"inner_fit:{experiment_id}:{self.seed}:{self.fold}:{self.inner_fold}/{self.inner_folds}:{self.system}"

    def work(self) -> Work:
        return super().work()._replace(size=self.epochs * (1 - 1 / self.inner_folds))


def of_member(plan: Plan, member: FitKey, folds: int) -> list[InnerFitting]:
    """A member's inner fits in one run, for a stack with so many folds."""
    epochs = plan.system(member.system).passes
    return [InnerFitting(**member._asdict(), inner_fold=at, inner_folds=folds, epochs=epochs) for at in range(folds)]


def of_stack(plan: Plan, stack: FitKey) -> Iterator[InnerFitting]:
    """Yield the inner fits that a system's fit needs, which are none unless it is a stack on folds."""
    system = plan.system(stack.system)
    for name in system.members_here if system.member_folds else ():
        yield from of_member(plan, stack._replace(system=name), system.member_folds)


def add_all(session: Session, experiment_id: int, plan: Plan) -> dict[str, int]:
    """Queue the inner fits that a new experiment's stacks need, and return their jobs' ids by their keys."""
    jobs = {}
    stacks = [system.name for system in plan.systems if system.member_folds]
    for stack in map(FitKey._make, product(stacks, plan.seeds, plan.evaluation.test_folds)):
        for inner in of_stack(plan, stack):
            title = f"{plan.title_of(inner.key)}, inner fold {inner.inner_fold + 1} of {inner.inner_folds}"
            key = inner.job_key(experiment_id)
            jobs[key] = queue.NewJob(key, title, inner, plan.system(inner.system).queue)
    return dict(zip(jobs, queue.add_all(session, INNER_FIT, list(jobs.values()), experiment_id), strict=True))


def outcomes(session: Session, experiment_id: int, fits: list[InnerFitting]) -> list[KeptFolder]:
    """What these finished inner fits have stored, in their order."""
    keys = [inner.job_key(experiment_id) for inner in fits]
    results = dict(session.execute(select(Job.key, Job.result).where(Job.key.in_(keys))).all())
    return [KeptFolder.model_validate(results[key]) for key in keys]


def run(attempt: Attempt, inner: InnerFitting) -> None:
    """Fit the member, and store its predictions for the inner fold and for all the held-out rows."""
    with db.transaction() as session:
        whole = Fold.load(session, attempt.experiment_id, inner.key)
    fold = replace(whole, inner_fold=whole.inner_parts(inner.inner_folds) == inner.inner_fold)
    model = learning.fitted_model(attempt, fold)
    asked = (fold.held_out | fold.inner_fold) & fold.has_inputs
    predictions = model.predict(fold.to_predict(asked))
    with storage.writing(attempt.folder) as folder:
        if inner.fold == fold.plan.fold_for_use:
            model.save(folder)
        arrays = {
            f"{at}.{part}": values
            for at, target in enumerate(fold.targets)
            for part, values in predictions[target.name]._asdict().items()
            if values is not None
        }
        np.savez_compressed(folder / PREDICTIONS, allow_pickle=False, ids=fold.frame.ids[asked], **arrays)
    attempt.finish(KeptFolder.of(attempt))


def with_out_of_fold_outputs(session: Session, experiment_id: int, stack: Fold) -> tuple[Fold, float]:
    """A stack's fold with honest outputs of its members, and the seconds that their inner fits took.

    On a training row, a member's output is that of the model which left the row out. On a held-out row, it is the mean
    of all the member's models.
    """
    outputs, seconds, held_out = [], 0.0, stack.held_out
    parts = stack.inner_parts(stack.system.member_folds)
    for name, of_all_rows in zip(stack.system.members_here, stack.outputs_of_members, strict=True):
        fits = of_member(stack.plan, FitKey(name, stack.seed, stack.number), stack.system.member_folds)
        targets, models = stack.plan.targets_of(stack.plan.system(name)), []
        for outcome in outcomes(session, experiment_id, fits):
            with storage.reading(f"{outcome.folder}/{PREDICTIONS}") as path:
                models.append(_read(path, [target.name for target in targets], stack.frame.ids))
            seconds += outcome.seconds
        of_held_out = [
            {key: output.take(held_out) for key, output in model.items()} for model in (of_all_rows, *models)
        ]
        member = {key: mean.placed_at(held_out) for key, mean in mean_of_models(targets, of_held_out).items()}
        for at, model in enumerate(models):
            for key, output in member.items():
                output.overwrite(parts == at, model[key])
        outputs.append(member)
    return replace(stack, outputs_of_members=outputs), seconds


def _read(path: Path, targets: list[str], ids: np.ndarray) -> Predictions:
    """An inner fit's predictions for the examples with these ids, with NaN where it has none."""
    with np.load(path) as arrays:
        kept, has_one = np.isin(arrays["ids"], ids), np.isin(ids, arrays["ids"])
        stored = [
            Prediction(*(arrays.get(f"{at}.{part}") for part in Prediction._fields)) for at in range(len(targets))
        ]
    return {name: prediction.take(kept).placed_at(has_one) for name, prediction in zip(targets, stored, strict=True)}


INNER_FIT = Kind("inner_fit", InnerFitting, KeptFolder, run, trains=True)
