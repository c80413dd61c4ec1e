"""What the jobs that fit a system share: their payload, and the training of the model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from humor_core.evaluation.plan import FitKey
from humor_core.lab.experiments.run import masked_training, prompt_answers
from humor_core.lab.experiments.run.fold import Fold
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Payload, Work
from humor_core.methods.base import Model, Run
from humor_core.methods.searching import build


class Fitting(Payload):
    """The payload of a job that fits a system under one seed and fold."""

    system: str
    seed: int
    fold: int
    epochs: int = 1

    @property
    def key(self) -> FitKey:
        return FitKey(self.system, self.seed, self.fold)

    def work(self) -> Work:
        return Work(f"system {self.system}", self.epochs)


def fitted_model(
    attempt: Attempt, fold: Fold, log: Callable[[int, Mapping[str, float | None]], None] = lambda step, values: None
) -> Model[Any]:
    """Train a fold's system on its training rows, from the job's last checkpoint if it has one."""
    fold.check()
    with ExitStack() as stack:
        context = Run(
            targets=fold.targets,
            seed=fold.seed,
            fold=max(fold.number, 0),
            device=attempt.device,
            progress=attempt.progress,
            log=log,
            checkpoint=attempt.checkpoint,
            resume_from=attempt.last_checkpoint(stack),
            encoder=masked_training.encoder_of(attempt.experiment_id, fold.system, stack),
            evaluation=fold.plan.evaluation,
            answers=prompt_answers.StoredAnswers(),
            server=prompt_answers.server(),
        )
        model = build(fold.options, context)
        model.fit(fold.to_learn(fold.training), fold.to_learn(fold.usable_dev) if fold.sees_dev else None)
    return model
