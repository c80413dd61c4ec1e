"""Which examples a spec trains and tests on, and whether they allow what it asks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound, SpecError, listed
from humor_core.evaluation import folds, leaks
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments.frames import Frame
from humor_core.lab.store.tables import Dataset, Split
from humor_core.specs import catalog
from humor_core.specs import spec as specs
from humor_core.specs.options import Svm

MAX_RBF_ROWS = 50_000


@dataclass
class Plan:
    splits: list[Split]
    ids: np.ndarray
    parts: dict[int, np.ndarray]
    """By seed."""
    binary: set[str]
    notes: list[str]


def plan(session: Session, spec: specs.Spec, dataset: Dataset) -> Plan:
    """Also pins the spec's splits."""
    evaluation = spec.evaluation
    own_splits, other_splits = _splits(session, spec, dataset)
    splits = own_splits + other_splits
    everything = Frame.of(session, "split_id = any(:ids)", texts=False, ids=[split.id for split in splits])
    _check_columns(spec, everything, dataset.name)
    scored = np.any([~np.isnan(everything.numbers(target)) for target in spec.targets], axis=0)
    if any(map(spec.zero_fills, spec.systems)) and "rating" in spec.targets:
        scored |= everything.numbers("label") == 0
    frame = Frame([row for row, kept in zip(everything.rows, scored, strict=True) if kept])
    own = frame.datasets == dataset.name
    binary = {
        target
        for target in spec.targets
        if target != "rating" and np.isin(np.nan_to_num(frame.numbers(target)[own]), (0, 1)).all()
    }
    strata = next((np.nan_to_num(frame.numbers(t)) for t in spec.targets if t in binary), np.zeros(len(own)))
    split_names = frame.column("split")
    parts = {}
    for seed in spec.seeds:
        parts[seed] = np.zeros(len(own), dtype=int)
        parts[seed][own] = folds.assign(evaluation, split_names[own], frame.groups[own], strata[own], seed)
    if problems := dict(_problems(spec, frame, own, parts, binary)):
        raise SpecError(problems)

    notes = leaks.describe(
        evaluation, parts[spec.seeds[0]], frame.groups, frame.column("text_key"), frame.datasets, dataset.name
    )
    if not scored.all():
        notes.append(f"{(~scored).sum():,} examples have no value for {' or '.join(spec.targets)}, and are left out.")
    if evaluation.folds and len(own_splits) > 1:
        notes.append(
            f"The folds pool the splits {listed(evaluation.named_splits)}. Choose others with evaluation.splits."
        )
    if any(map(specs.features_of, spec.systems)):
        notes += datasets.mixed_pairs_note(sum(s.with_setup for s in splits), sum(s.examples for s in splits))
    return Plan(splits, frame.ids, parts, binary, notes)


def _splits(session: Session, spec: specs.Spec, dataset: Dataset) -> tuple[list[Split], list[Split]]:
    evaluation = spec.evaluation
    others: dict[int, Split] = {}
    try:
        own = datasets.splits(session, dataset, evaluation.named_splits)
        pinned = []
        for entry in evaluation.test_on:
            name, _, split_name = entry.partition(":")
            if name == dataset.name:
                raise SpecError(
                    {"evaluation.test_on": f"{name!r} is the dataset that it trains on. Use evaluation.test"}
                )
            found = datasets.splits(session, datasets.get(session, name), [split_name] if split_name else None)
            for split in [split for split in found if split.name == "test"] or found:
                others[split.id] = split
                pinned.append(f"{name}:{split.name}")
    except NotFound as error:
        raise SpecError({"evaluation": str(error)}) from error
    evaluation.test_on = list(dict.fromkeys(pinned))
    if evaluation.folds:
        evaluation.splits = [split.name for split in own]
    return own, list(others.values())


def _check_columns(spec: specs.Spec, frame: Frame, dataset: str) -> None:
    for system in spec.systems:
        columns = [use.name for use in specs.features_of(system) if use.name.startswith("extra.")]
        for key, name in [*(("targets", target) for target in system.targets), *(("features", c) for c in columns)]:
            try:
                if np.isnan(frame.numbers(name)[frame.datasets == dataset]).all():
                    has = [column for column in ("label", "rating") if not np.isnan(frame.numbers(column)).all()]
                    has += sorted({f"extra.{column}" for row in frame.rows for column in row.extra})
                    raise HumorError(
                        f"{dataset!r} has no {name}. It has: {listed(has)}. Import it with that column named."
                    )
            except HumorError as error:
                raise SpecError({f"systems.{system.name}.{key}": str(error)}) from error


def _problems(
    spec: specs.Spec, frame: Frame, own: np.ndarray, parts: dict[int, np.ndarray], binary: set[str]
) -> Iterator[tuple[str, str]]:
    evaluation = spec.evaluation
    for assigned in parts.values():
        for fold in range(evaluation.folds or 1):
            where = f" of fold {fold}" * bool(evaluation.folds)
            sides = {"training": folds.training_rows(assigned, fold), "test": (assigned == fold) & own}
            sides |= {"development": assigned == folds.DEV} if evaluation.has_dev else {}
            for target in spec.targets:
                for side, rows in sides.items():
                    values = frame.numbers(target)[rows]
                    levels = len(np.unique(values[~np.isnan(values)]))
                    # A small fold may test one class only. No model can be trained on one.
                    if levels < (2 if target in binary and (side == "training" or not evaluation.folds) else 1):
                        lack = "only one class" if levels else "no value"
                        fix = "Use other splits, fewer folds or more data"
                        yield "evaluation", f"the {side} rows{where} have {lack} of {target}. {fix}"
                        return
    for name in evaluation.test_on:
        if not (frame.datasets == name.partition(":")[0]).any():
            yield "evaluation.test_on", f"{name!r} has no value of {' or '.join(spec.targets)}"
    size = int(folds.training_rows(parts[spec.seeds[0]], 0).sum())
    for system in spec.systems:
        method = catalog.METHODS[system.method]
        if unfit := [t for t in system.targets if not (method.binary if t in binary else method.numeric)]:
            yield f"systems.{system.name}.targets", f"{method.name} cannot predict {listed(unfit)}"
        if isinstance(system, Svm) and system.kernel == "rbf" and size > MAX_RBF_ROWS:
            yield (
                f"systems.{system.name}.kernel",
                f"an RBF SVM's time grows with the square of its {size:,} training rows, and the limit is "
                f'{MAX_RBF_ROWS:,}. Set kernel = "linear"',
            )
