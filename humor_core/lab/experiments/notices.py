"""What a system has to say at its submission, such as how many calls it will make."""

import numpy as np

from humor_core.evaluation import folds
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.lab.experiments.partitioning import Division
from humor_core.specs import searching
from humor_core.specs.systems import Workload


def of_system(plan: Plan, system: PlannedSystem, division: Division) -> list[str]:
    options = system.options()
    # A search on inner folds predicts training rows too.
    everything = bool(options.search) and not searching.on_dev(options, plan.evaluation.has_dev)
    predicted = [
        everything | ~folds.training_rows(parts, fold)
        for parts in division.parts.values()
        for fold in plan.evaluation.test_folds
    ]
    workload = Workload(plan.targets_of(system), int(np.any(predicted, axis=0).sum()), int(np.sum(predicted)))
    return list(options.notices(workload))
