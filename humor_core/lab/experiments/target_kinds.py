"""Settling a spec's targets on its data: their kinds, the strata of the folds, and what is to be said of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from humor_core import specs
from humor_core.base.errors import HumorError, SpecError, listed
from humor_core.evaluation import folds, targets
from humor_core.evaluation.targets import Target
from humor_core.evaluation.targets.cells import is_annotated
from humor_core.lab.features.frames import Frame


def settle(spec: specs.Spec, everything: Frame, at_home: Frame) -> list[Target]:
    """`everything` also has the other datasets that are tested on."""
    evaluation, kinds = spec.evaluation, spec.evaluation.kinds or {}
    if unused := [name for name in kinds if name not in spec.targets]:
        raise SpecError(
            {"evaluation.kinds": f"no system predicts {listed(unused)}. They predict {listed(spec.targets)}"}
        )
    found: dict[str, Target] = {}
    for system in spec.systems:
        columns = [use.name for use in system.used_features if use.is_column]
        for key, name in [*(("targets", name) for name in system.targets), *(("features", name) for name in columns)]:
            try:
                _check_present(at_home, name, spec.dataset)
                if key == "features":
                    everything.numbers(name)
                elif name not in found:
                    found[name] = targets.infer(name, at_home, kinds.get(name), evaluation.compare_within, everything)
                    found[name].encode(everything)
            except HumorError as error:
                raise SpecError({f"systems.{system.name}.{key}": str(error)}) from error
    if spec.zero_fills and "rating" in found and found["rating"].classes:
        problem = "‹spec.zero_fill› needs the rating to be a number. Leave one of them out"
        raise SpecError({"evaluation.kinds": problem})
    if evaluation.compare_within and (problem := _ranking_problem(list(found.values()), at_home, evaluation)):
        raise SpecError({"evaluation.compare_within": problem})
    return list(found.values())


def _check_present(frame: Frame, name: str, dataset: str) -> None:
    if not any(map(is_annotated, frame.cells(name))):
        has = [column for column in ("label", "rating") if not np.isnan(frame.numbers(column)).all()]
        has += sorted({f"extra.{column}" for row in frame.rows for column in row.extra})
        raise HumorError(f"{dataset!r} has no {name}. It has: {listed(has)}. Choose one, or import that column.")


def _ranking_problem(found: Sequence[Target], frame: Frame, evaluation: specs.Evaluation) -> str | None:
    if not (numbers := [target for target in found if target.ranks_pairs]):
        return "it ranks a number, and no system predicts one. Add a target such as rating"
    for target in numbers:
        truth = target.truth(frame, target.encode(frame))
        if target.measure(truth, np.zeros(len(truth)))["pair_accuracy"] is not None:
            return None
    return (
        f"no two examples share a value of {evaluation.compare_within} and differ in their gold. Choose another column"
    )


def strata(found: Sequence[Target], frame: Frame) -> np.ndarray:
    """Those of the first target that has any, cut further by a later target that has more classes."""
    if not (able := [target for target in found if target.classes]):
        return np.zeros(len(frame.ids))
    finest = max(able, key=lambda target: len(target.classes))
    first, finer = (np.asarray(target.strata(target.encode(frame))) for target in (able[0], finest))
    return first if finest is able[0] else first * (finer.max() + 1) + finer


def notes(
    spec: specs.Spec, found: Sequence[Target], frame: Frame, at_home: np.ndarray, parts: Sequence[np.ndarray]
) -> Iterator[str]:
    """`at_home` marks the examples of the spec's dataset, and `parts` has each example's part under each seed."""
    for target in found:
        gold = target.encode(frame)
        if target.classes:
            members = target.members(gold) & target.known(gold)[:, None]
            yield from _of_rare_classes(spec.evaluation, target, members, parts)
        if target.ranks_pairs:
            yield _of_pairs(spec, target, target.truth(frame, gold), at_home, parts[0])
        yield from target.warnings()


def _of_rare_classes(
    evaluation: specs.Evaluation, target: Target, members: np.ndarray, by_seed: Sequence[np.ndarray]
) -> Iterator[str]:
    unseen, untested = np.zeros((2, len(target.classes)), dtype=bool)
    for parts in by_seed:
        for fold in evaluation.test_folds:
            trained, tested = members[folds.training_rows(parts, fold)].any(axis=0), members[parts == fold].any(axis=0)
            unseen |= tested & ~trained
            untested |= ~tested
    names = np.array(target.classes, dtype=object)
    if unseen.any():
        rows = "the training rows of some folds" if evaluation.folds else "the training rows"
        yield (
            f"{target.name} has classes that are tested and are unseen in {rows}: {listed(names[unseen])}. "
            "No system can learn them there, and they lower the macro averages."
        )
    if untested.any() and len(names) > 2:
        cause = f"too rare to be in each of {evaluation.folds} folds" if evaluation.folds else "in no test row"
        yield (
            f"{target.name} has classes that are {cause}: {listed(names[untested])}. "
            "A macro average counts a class only where it is in the gold or in the predictions."
        )


def _of_pairs(spec: specs.Spec, target: Target, truth: np.ndarray, at_home: np.ndarray, parts: np.ndarray) -> str:
    tested = [truth[(parts == fold) & at_home] for fold in spec.evaluation.test_folds]
    pairs = sum(target.tallies(own, np.zeros(len(own)))[:, -1].sum() for own in tested)
    return (
        f"The pair accuracy of {target.name} is over {pairs:,.0f} pairs of test rows that share their "
        f"{spec.evaluation.compare_within} and differ in their gold. A tie in the predictions counts a half."
    )
