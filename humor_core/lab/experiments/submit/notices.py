"""What a system has to say at its submission, such as how many calls it will make."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy.orm import Session

from humor_core.evaluation import folds
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.lab.experiments import masked_texts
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
    masked = masked_texts.notices(system.name, system.masked_training) if system.masked_training else ()
    return [*options.notices(workload), *masked, *_of_earlier_members(session, Located(UNSUBMITTED, plan, system))]


def _of_earlier_members(session: Session, ensemble: Located) -> Iterator[str]:
    """Yield a warning for each member, in an earlier experiment, that may have seen test texts."""
    for member in (member for member in ensemble.with_all_members(session) if member.experiment_id != UNSUBMITTED):
        combines = f"{ensemble.system.name!r} combines {member.system.name!r} of an earlier experiment."
        if member.system.outside:
            yield f"{combines} Its predictions were made elsewhere, and the lab cannot know what it was trained on."
        if member.system.masked_training and member.system.masked_training.test_texts:
            yield f"{combines} That system read test texts, without labels, in its masked-word training."
