"""From a spec to its plan: the controls, and a pin for each model, file and feature."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError, SpecError, Unavailable
from humor_core.evaluation.plan import Plan, PlannedFeature, PlannedSystem
from humor_core.evaluation.targets import Target
from humor_core.lab.experiments.partitioning import Division
from humor_core.lab.experiments.submit import claims
from humor_core.lab.features import variants
from humor_core.lab.features.pins import Pinner
from humor_core.lab.store.tables import Dataset
from humor_core.specs import catalog, searching
from humor_core.specs.systems import System
from humor_core.specs.targets import RANKING_METRICS

Causes = dict[str, str]
"""For each system that cannot run, why not."""


def add_controls(spec: specs.Spec, targets: Sequence[Target]) -> None:
    """Append to the spec each control that suits its targets and metric, unless it has that method already."""
    if not spec.evaluation.controls:
        return
    for method, control in catalog.controls():
        predictable = [target.name for target in targets if target.kind in method.kinds]
        if control.stands_in:
            ranked = (target for target in targets if target.main_metric(spec.evaluation).startswith(RANKING_METRICS))
            predictable = [target.name for target in ranked]
        is_wanted = control.is_wanted(spec.evaluation.metric, has_training=spec.evaluation.has_training)
        if predictable and is_wanted and not any(system.method == method.name for system in spec.systems):
            taken = any(system.name == control.title for system in spec.systems)
            name = f"{control.title} (control)" if taken else control.title
            spec.systems.append(method.options(name=name, method=method.name, targets=predictable))
    # A reference or a claim may name a control that these targets do not call for.
    raw = spec.as_raw()
    specs.parse(raw | {"evaluation": raw["evaluation"] | {"controls": False}})


def pin(systems: Sequence[System], pinner: Pinner) -> tuple[list[System], Causes]:
    """Pin each system, and return the systems with the causes of those that cannot run.

    A system whose model or resource cannot be had stays as it was, and the others run without it.
    """
    pinned, causes = list(systems), {}
    for position, system in enumerate(systems):
        try:
            pinned[position] = system.pinned(pinner)
        except Unavailable as error:
            causes[system.name] = str(error)
        except HumorError as error:
            raise SpecError({f"systems.{system.name}": str(error)}) from error
        for member in system.used_members:
            if member.experiment is None and member.system in causes:
                causes.setdefault(system.name, causes[member.system])
    return pinned, causes


def draft(spec: specs.Spec, division: Division) -> Plan:
    """Make the plan, apart from its features' variants, which `settle_variants` adds."""
    return Plan(
        dataset_id=division.dataset_id,
        other_test_sets=division.other_test_sets,
        seeds=spec.seeds,
        evaluation=spec.evaluation.model_copy(update={"test_on": []}),
        claims=claims.planned(spec, division),
        targets=division.targets,
        systems=[planned(system, spec.evaluation) for system in spec.systems],
        pairing_rule=division.pairing_rule,
        alterations=division.alterations,
    )


def planned(system: System, evaluation: specs.Evaluation) -> PlannedSystem:
    """Record what the lab needs to know of a system, so that it can be read without its method."""
    control = catalog.method(system.method).control
    return PlannedSystem(
        name=system.name,
        method=system.method,
        targets=system.targets,
        published=system.published,
        members=system.used_members,
        member_folds=system.member_folds,
        features=[PlannedFeature(use=use) for use in system.used_features],
        outside=[PlannedFeature(use=use) for use in system.outside_predictions.values()],
        columns=system.used_columns,
        zero_fill=system.zero_fills(evaluation.zero_fill),
        fits_on_dev=searching.fits_on_dev(system, evaluation.has_dev),
        passes=system.passes,
        control=control is not None,
        reads_one_cue=control is not None and control.reads_one_cue,
        ranks_only=system.ranks_only,
        entry=system.model_dump(mode="json", exclude_none=True),
    )


def settle_variants(session: Session, features: Sequence[PlannedFeature], dataset: Dataset) -> None:
    """Record where pinned features are stored. This may insert variants, so lock the job graph first."""
    for feature in features:
        if known := catalog.features().get(feature.use.name):
            feature.version, feature.variant = known.version, variants.ensure(session, feature.use)[known.name]
        elif not feature.use.is_column:
            feature.variant = variants.imported(session, feature.use, dataset).id
