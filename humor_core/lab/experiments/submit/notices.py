"""What a system has to say at its submission, such as how many calls it will make."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy.orm import Session

from humor_core.evaluation import folds
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.lab.experiments.members import UNSUBMITTED, Located
from humor_core.lab.experiments.partitioning import Division
from humor_core.specs import searching
from humor_core.specs.systems import Workload


def of_system(session: Session, plan: Plan, system: PlannedSystem, division: Division) -> list[str]:
    """Return what the submitter should know about a system, given the texts that it will be asked to predict."""
    options = system.options()
    # A search on inner folds predicts training rows too.
    everything = bool(options.search) and not searching.on_dev(options, plan.evaluation.has_dev)
    predicted = [
        everything | ~folds.training_rows(parts, fold)
        for parts in division.parts.values()
        for fold in plan.evaluation.test_folds
    ]
    workload = Workload(plan.targets_of(system), int(np.any(predicted, axis=0).sum()), int(np.sum(predicted)))
    return [*options.notices(workload), *_of_earlier_members(session, Located(UNSUBMITTED, plan, system))]


def _of_earlier_members(session: Session, ensemble: Located) -> Iterator[str]:
    """Yield a warning for each member, in an earlier experiment, whose predictions were made elsewhere."""
    for member in ensemble.with_all_members(session):
        if member.system.outside and member.experiment_id != UNSUBMITTED:
            yield (
                f"{ensemble.system.name!r} combines {member.system.name!r} of an earlier experiment. Its predictions "
                "were made elsewhere, and the lab cannot know what it was trained on."
            )
