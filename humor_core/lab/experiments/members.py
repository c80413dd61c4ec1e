"""An ensemble's members: whether they can be combined honestly, and their stored predictions."""

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, SpecError, listed
from humor_core.evaluation import folds
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.experiments.partitioning import Plan
from humor_core.lab.store.tables import Experiment, Fit, Partition
from humor_core.specs import spec as specs
from humor_core.specs.options import Ensemble, Learner, Member


def check(session: Session, spec: specs.Spec, plan: Plan) -> tuple[list[int], list[int]]:
    """Refuse leaks. Returns the earlier experiments that are used, and the examples that those left out."""
    earlier: dict[int, Experiment] = {}
    for system in spec.systems:
        if isinstance(system, Ensemble):
            try:
                _check_system(session, spec, system, plan, earlier)
            except HumorError as error:
                raise SpecError({f"systems.{system.name}.members": str(error)}) from error
    lacking = np.intersect1d([example for used in earlier.values() for example in used.excluded], plan.ids)
    return sorted(earlier), [int(example) for example in lacking]


def locate(session: Session, spec: specs.Spec, member: Member) -> tuple[specs.Spec, Learner]:
    if member.experiment is not None:
        spec = experiments.spec_of(experiments.get(session, member.experiment))
    return spec, spec.system(member.system)


def seed_for(member_spec: specs.Spec, seed: int) -> int:
    """A member that was not run with this seed takes part with its first."""
    return seed if seed in member_spec.seeds else member_spec.seeds[0]


def _check_system(
    session: Session, spec: specs.Spec, system: Ensemble, plan: Plan, earlier: dict[int, Experiment]
) -> None:
    located = [locate(session, spec, member) for member in system.members]
    if system.method == "corrected":
        if "label" not in located[0][1].targets or "rating" not in located[-1][1].targets:
            raise HumorError("the first member must predict label, and the last one rating")
    elif lacking := [t for t in system.targets if not any(t in found.targets for _, found in located)]:
        raise HumorError(f"no member predicts {listed(lacking)}")
    for member, (its_spec, found) in zip(system.members, located, strict=True):
        saw_dev = _has_seen_dev(session, its_spec, found)
        if member.experiment is None:
            if saw_dev and _fits_on_dev(system):
                raise HumorError(f"{member.system!r} was fit on the development rows, which this system needs held out")
            continue
        earlier[member.experiment] = experiments.get(session, member.experiment)
        name = f"{member.system!r} of experiment {member.experiment}"
        fits = select(func.count()).where(
            Fit.experiment_id == member.experiment, Fit.system == member.system, Fit.fold >= 0
        )
        if session.scalar(fits) != len(its_spec.seeds) * (its_spec.evaluation.folds or 1):
            raise HumorError(f"{name} has not finished. Wait for it, or retry it")
        for seed, parts in plan.parts.items():
            stored = session.get_one(Partition, (member.experiment, seed_for(its_spec, seed)))
            its_ids, its_parts = np.array(stored.example_ids), np.array(stored.parts)
            for fold in range(spec.evaluation.folds or 1):
                if its_spec.evaluation.folds and not spec.evaluation.folds:
                    trained = its_ids  # each of its rows trained the models of all the other folds
                else:
                    trained = its_ids[folds.training_rows(its_parts, fold) | ((its_parts == folds.DEV) & saw_dev)]
                held_out = plan.ids[(parts == fold) | ((parts == folds.DEV) & _fits_on_dev(system))]
                if overlap := len(np.intersect1d(trained, held_out)):
                    raise HumorError(
                        f"{name} was trained on {overlap:,} of the rows that this system holds out, which would leak. "
                        "Use the same evaluation and seeds as that experiment"
                    )
            if missing := len(np.setdiff1d(plan.ids[parts != folds.TRAIN], its_ids[its_parts != folds.TRAIN])):
                raise HumorError(
                    f"{name} has no predictions for {missing:,} held-out rows. Use its dataset and evaluation"
                )


def _fits_on_dev(system: Learner) -> bool:
    return system.method == "stack" or getattr(system, "tune", False)


def _has_seen_dev(session: Session, spec: specs.Spec, system: Learner) -> bool:
    members = system.members if isinstance(system, Ensemble) else []
    return _fits_on_dev(system) or any(_has_seen_dev(session, *locate(session, spec, member)) for member in members)
