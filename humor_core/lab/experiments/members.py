"""An ensemble's members: finding them, and whether they can be combined honestly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, SpecError
from humor_core.evaluation import folds
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.lab import experiments
from humor_core.lab.experiments import rows
from humor_core.lab.experiments.partitioning import Division
from humor_core.lab.store.tables import Experiment
from humor_core.specs.systems import Ensemble

UNSUBMITTED = 0
"""Stands for the id of the experiment that is being checked."""


@dataclass(frozen=True)
class Located:
    """A system with the experiment that it is in."""

    experiment_id: int
    plan: Plan
    system: PlannedSystem

    def members(self, session: Session) -> Iterator["Located"]:
        """Yield the systems that this one combines, from this experiment or from earlier ones."""
        for member in self.system.members:
            plan = experiments.plan_of(experiments.get(session, member.experiment)) if member.experiment else self.plan
            yield Located(member.experiment or self.experiment_id, plan, plan.system(member.system))

    def with_all_members(self, session: Session) -> Iterator["Located"]:
        """Yield this system, its members, their members, and so on."""
        yield self
        for member in self.members(session):
            yield from member.with_all_members(session)

    def has_seen_dev(self, session: Session) -> bool:
        """Whether this system, or a member at any depth, has learned from the development rows."""
        return self.system.fits_on_dev or any(member.has_seen_dev(session) for member in self.members(session))

    def learned_from(self, session: Session, seed: int, fold: int | None) -> np.ndarray:
        """Return the ids of the examples that trained the predictions for a fold, or with None for any fold."""
        ids, parts = rows.partition(session, experiments.get(session, self.experiment_id), self.plan.seed_for(seed))
        if fold is None and self.plan.evaluation.folds:
            return ids  # each of its rows trained the models of all the other folds
        learned = folds.training_rows(parts, fold or 0)
        return ids[learned | (parts == folds.DEV) if self.has_seen_dev(session) else learned]


def check(session: Session, plan: Plan, division: Division) -> list[Experiment]:
    """Refuse members that would leak, and return the earlier experiments that the ensembles use."""
    for system in plan.systems:
        if isinstance(options := system.options(), Ensemble):
            try:
                _check_ensemble(session, Located(UNSUBMITTED, plan, system), options, division)
            except HumorError as error:
                raise SpecError({f"systems.{system.name}.members": str(error)}) from error
    earlier = {member.experiment for system in plan.systems for member in system.members if member.experiment}
    return [experiments.get(session, experiment_id) for experiment_id in sorted(earlier)]


def _check_ensemble(session: Session, ensemble: Located, options: Ensemble, division: Division) -> None:
    members = list(ensemble.members(session))
    if problem := options.members_problem([member.system.targets for member in members]):
        raise HumorError(problem)
    for member in members:
        if member.system.ranks_only:
            raise HumorError(f"{member.system.name!r} only ranks, and predicts nothing. Train a system on its feature")
        if member.experiment_id != UNSUBMITTED:
            _check_earlier(session, ensemble, member, division)
        elif ensemble.system.fits_on_dev and member.has_seen_dev(session):
            raise HumorError(
                f"{member.system.name!r} was fit on the development examples, which this system needs held out"
            )


def _check_earlier(session: Session, ensemble: Located, member: Located, division: Division) -> None:
    """Refuse a member from an earlier experiment that is unfinished, has other targets, or saw held-out rows."""
    name, evaluation = f"{member.system.name!r} of experiment {member.experiment_id}", ensemble.plan.evaluation
    if member.system not in experiments.finished(session, member.experiment_id, member.plan):
        raise HumorError(f"{name} has not finished. Wait for it, or retry it")
    for target in ensemble.plan.targets_of(ensemble.system):
        if target.name in member.system.targets and not member.plan.target(target.name).is_like(target):
            raise HumorError(f"{name} has another kind, or other classes, for {target.name}. Use its evaluation")
    for seed, parts in division.parts.items():
        for fold in evaluation.test_folds:
            held_out = (parts == fold) | (parts == folds.DEV) if ensemble.system.fits_on_dev else parts == fold
            learned = member.learned_from(session, seed, fold if evaluation.folds else None)
            if overlap := len(np.intersect1d(learned, division.frame.ids[held_out])):
                raise HumorError(
                    f"{name} was trained on {overlap:,} of the rows that this system holds out, which would leak. "
                    "Use the same evaluation and seeds as that experiment, or list it as a system here"
                )
        earlier = rows.partition(session, experiments.get(session, member.experiment_id), member.plan.seed_for(seed))
        if missing := len(
            np.setdiff1d(division.frame.ids[parts != folds.TRAIN], earlier.ids[earlier.parts != folds.TRAIN])
        ):
            raise HumorError(f"{name} has no predictions for {missing:,} held-out rows. Use its dataset and evaluation")
