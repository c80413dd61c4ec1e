"""What an experiment's test rows have in common with the rows that its systems learn from."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.records import Raw
from humor_core.evaluation import folds, leaks
from humor_core.evaluation.leaks import Exposure, Leaks, Sides
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments import rows
from humor_core.lab.experiments.members import Located
from humor_core.lab.features.frames import Frame
from humor_core.lab.store.tables import Experiment


def measure(session: Session, experiment: Experiment) -> Raw:
    """The leaks of each test dataset, to be stored. Call it once the examples that lack a feature are left out."""
    frame, exposure = exposure_of(session, experiment)
    plan = experiments.plan_of(experiment)
    return {name: exposure.count(frame.datasets == name).as_json() for name in (plan.dataset, *plan.other_datasets)}


def stored(experiment: Experiment) -> dict[str, Leaks]:
    """By test dataset, its own first. Empty until its examples have been chosen."""
    plan, found = experiments.plan_of(experiment), experiment.leaks or {}
    return {name: Leaks.model_validate(found[name]) for name in (plan.dataset, *plan.other_datasets) if name in found}


def exposure_of(session: Session, experiment: Experiment) -> tuple[Frame, Exposure]:
    """The frame also holds the rows that only members from earlier experiments learned from."""
    plan, own = experiments.plan_of(experiment), rows.frame_of(session, experiment)
    earlier = [
        member
        for system in plan.systems
        for member in Located(experiment.id, plan, system).all(session)
        if member.experiment_id != experiment.id
    ]
    ids = own.ids
    for member, seed in product(earlier, plan.seeds):
        ids = np.union1d(ids, member.learned_from(session, seed, None))
    frame = own if len(ids) == len(own.ids) else Frame.of_ids(session, ids)
    learns_dev = any(system.fits_on_dev for system in plan.systems)

    def runs() -> Iterator[Sides]:
        for seed, fold in product(plan.seeds, plan.evaluation.test_folds):
            parts = rows.parts_of(session, experiment, seed, own)
            learned = np.isin(ids, own.ids[parts != fold if learns_dev else folds.training_rows(parts, fold)])
            for member in earlier:
                learned |= np.isin(ids, member.learned_from(session, seed, fold if plan.evaluation.folds else None))
            yield Sides(learned, np.isin(ids, own.ids[parts == fold]))

    exposure = leaks.exposure(runs(), folds.join_groups(frame.identities), _families(session, frame))
    return frame, exposure


def _families(session: Session, frame: Frame) -> np.ndarray:
    """A number for each group. Pairs are in the group of the text that they were cut from, in whichever dataset."""
    sources = {}
    for name in set(frame.datasets):
        pairing = datasets.origin_of(datasets.get(session, name)).pairing
        sources[name] = pairing.source if pairing else name
    return folds.join_groups(
        [(sources[row.dataset], row.group_id or f"{row.split}:{row.row_number}") for row in frame.rows]
    )
