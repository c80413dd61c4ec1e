"""Which examples a spec trains and tests on, and whether they allow what it asks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import NotFound, SpecError, counted, listed
from humor_core.evaluation import folds
from humor_core.evaluation.plan import TestSet, test_sets_of
from humor_core.evaluation.targets import Target
from humor_core.lab import datasets
from humor_core.lab.datasets import altering
from humor_core.lab.experiments import altered_rows, shown_columns, target_kinds
from humor_core.lab.features.frames import Frame
from humor_core.lab.store.tables import Dataset, Split
from humor_core.render import reports
from humor_core.specs import catalog, searching, titles
from humor_core.specs.new_texts import AlterationRule
from humor_core.specs.systems import Problem

FIRST_ROWS = 100
"""Nearly always, so few of a part's rows already show that a target can be learned from it."""
PARTNERS_TOGETHER = (
    "Examples that swap punchlines are tested together, so the examples are divided otherwise than without that test."
)


class Dealt(NamedTuple):
    """The examples that take part, and by seed the part of each."""

    frame: Frame
    parts: dict[int, np.ndarray]
    notes: list[str]


@dataclass
class Division:
    """An experiment's examples and targets, and how each seed divides those examples."""

    dataset_id: int
    splits: list[Split]
    """Those of that dataset, and then those of `test_on`."""
    other_test_sets: list[TestSet]
    positions: dict[str, int]
    """By each NAME and NAME:SPLIT that a claim may give, the position of that test set. The main one has 0."""
    frame: Frame
    """The examples that have a value for some target."""
    parts: dict[int, np.ndarray]
    """By seed, each example's test fold, or `folds.TRAIN` or `folds.DEV`."""
    targets: list[Target]
    pairing_rule: str | None
    alterations: dict[int, AlterationRule]
    """By their positions, the test sets of altered examples, each with its rule."""
    notes: list[str]

    @property
    def altered_dataset_ids(self) -> list[int]:
        return [self.other_test_sets[position - 1].dataset_id for position in self.alterations]


def divide(session: Session, spec: specs.Spec, dataset: Dataset, order: np.ndarray | None = None) -> Division:
    """Deal the examples into folds, in the `order` of those ids or else by rising id. Also pins the spec's splits."""
    evaluation = spec.evaluation
    home_splits, other_splits = _splits(session, spec, dataset)
    splits = [*home_splits, *other_splits.values()]
    everything = Frame.of_splits(session, [split.id for split in splits])
    if order is not None:
        everything = everything.in_order(order)
    names = {split.dataset_id: name.partition(":")[0] for name, split in other_splits.items()}
    targets = target_kinds.settle(spec, everything, everything.take(everything.dataset_ids == dataset.id), names)
    everything.together = evaluation.compare_within
    scored = np.any([target.known(everything.gold(target)) for target in targets], axis=0)
    if spec.zero_fills and "rating" in spec.targets:
        scored |= everything.numbers("label") == 0
    rules = {key: rule for key in names if (rule := altering.rule_of(session, key))}
    frame, parts, notes = _deal(spec, everything.take(scored), dataset.id, targets, rules)
    at_home = frame.dataset_ids == dataset.id
    tested = [TestSet(split.dataset_id, split.name) for split in other_splits.values()]
    division = Division(
        dataset_id=dataset.id,
        splits=splits,
        other_test_sets=test_sets_of(tested),
        positions=_positions(TestSet(dataset.id, evaluation.test or ""), tested, names | {dataset.id: dataset.name}),
        frame=frame,
        parts=parts,
        targets=targets,
        pairing_rule=_pairing_rule(dataset, home_splits, evaluation),
        alterations={at: rules[key] for at, (key, _) in enumerate(test_sets_of(tested), 1) if key in rules},
        notes=notes,
    )
    if problems := dict(
        [
            *islice(_thin_parts(spec, division), 1),
            *_unscored(spec, frame, other_splits, rules),
            *_problems(spec, division),
        ]
    ):
        raise SpecError(problems)

    notes += target_kinds.notes(spec, targets, frame, at_home, list(parts.values()))
    is_original = ~np.isin(everything.dataset_ids, list(rules))
    notes += [note for target in targets for note in target.left_out(everything.take(is_original))]
    if unscored := int((~scored & is_original).sum()):
        lacking = " or ".join(map(titles.column_in_words, spec.targets))
        notes.append(f"{counted(unscored, 'example is', 'examples are')} left out, for lack of {lacking}.")
    if evaluation.splits and len(home_splits) > 1:
        pool = "The folds pool" if evaluation.folds else "The test examples are those of"
        notes.append(f"{pool} the splits {listed(evaluation.splits)}. Choose others with ‹spec.splits›.")
    if any(system.used_features and not system.scores_words for system in spec.systems):
        unaltered = [split for split in splits if split.dataset_id not in rules]
        notes += reports.of_mixed_pairs(sum(s.with_setup for s in unaltered), sum(s.examples for s in unaltered))
    return division


def _deal(
    spec: specs.Spec, frame: Frame, dataset_id: int, targets: Sequence[Target], rules: Mapping[int, AlterationRule]
) -> Dealt:
    """Give each example its part under each seed. `rules` are those of the altered datasets, by their ids."""
    evaluation, notes = spec.evaluation, []
    at_home = frame.dataset_ids == dataset_id
    altered = np.isin(frame.dataset_ids, list(rules)) | (~at_home & altered_rows.are_altered(frame))
    home = frame.take(at_home)  # its groups owe nothing to the other datasets, but for swapped punchlines
    strata, units = target_kinds.strata(targets, home), home.units(evaluation)
    swapped = [key for key, rule in rules.items() if rule == "swap-punchlines"]
    if swapped and evaluation.grouped and (evaluation.folds or evaluation.test_fraction):
        apart, units = units, altered_rows.with_partners(units, home, frame.take(frame.dataset_ids == swapped[0]))
        notes += [PARTNERS_TOGETHER] if units.max() < apart.max() else []
    parts = np.zeros((len(spec.seeds), len(at_home)), dtype=int)
    for of_seed, seed in zip(parts, spec.seeds, strict=True):
        of_seed[at_home] = folds.assign(evaluation, home.splits, units, strata, seed)
    if altered.any():
        others = frame.take(~altered)
        parts[:, altered] = altered_rows.parts_of(frame.take(altered), others, list(parts[:, ~altered]), rules)
    if (untested := altered & (parts[0] == altered_rows.UNTESTED)).any():
        notes.append(
            f"{untested.sum():,} of the {altered.sum():,} altered examples are not tested, since a model may have "
            "learned from their original, or from the text that gave them their punchline."
        )
    return Dealt(frame.take(~untested), dict(zip(spec.seeds, parts[:, ~untested], strict=True)), notes)


def _positions(home: TestSet, tested: Sequence[TestSet], names: Mapping[int, str]) -> dict[str, int]:
    """Each test set's position by its name. A dataset's only tested split is another name for that dataset."""
    test_sets = [TestSet(home.dataset_id), *test_sets_of(tested)]
    aliases = {split.name(names): test_sets.index(TestSet(split.dataset_id)) for split in (home, *tested)}
    return aliases | {test_set.name(names): position for position, test_set in enumerate(test_sets)}


def _pairing_rule(dataset: Dataset, splits: Sequence[Split], evaluation: specs.Evaluation) -> str | None:
    """Return the rule that cuts a new text most as the training rows were cut, or None if they are whole texts."""
    if not any(split.with_setup for split in splits if evaluation.train in (None, split.name)):
        return None
    return datasets.origin_of(dataset).rule_for_new_texts


def _splits(session: Session, spec: specs.Spec, dataset: Dataset) -> tuple[list[Split], dict[str, Split]]:
    """Return the dataset's splits that the spec uses, and those of `test_on` by "DATASET:SPLIT"."""
    evaluation = spec.evaluation
    others: dict[str, Split] = {}
    try:
        home_splits = datasets.splits(session, dataset, evaluation.named_splits)
        for entry in evaluation.test_on:
            name, _, split_name = entry.partition(":")
            if name == dataset.name:
                raise SpecError(
                    {"evaluation.test_on": f"{name!r} is the dataset that it trains on. Use evaluation.test"}
                )
            other = datasets.get(session, name)
            is_altered = altering.rule_of(session, other.id) is not None
            if evaluation.folds and not is_altered:
                problem = (
                    f"{name!r} needs a train split, in place of folds. Only altered examples can be tested in folds"
                )
                raise SpecError({"evaluation.test_on": problem})
            candidates = datasets.splits(session, other, [split_name] if split_name else None)
            preferred = tested_splits(evaluation, home_splits) if is_altered else ["test"]
            for split in [split for split in candidates if split.name in preferred] or candidates:
                others[f"{name}:{split.name}"] = split
    except NotFound as error:
        raise SpecError({"evaluation": str(error)}) from error
    if not (evaluation.train or evaluation.test):
        evaluation.splits = [split.name for split in home_splits]
    return home_splits, others


def tested_splits(evaluation: specs.Evaluation, home_splits: Sequence[Split]) -> list[str]:
    """The names of the splits that have test rows, among those of the dataset that the evaluation uses."""
    named = evaluation.test or evaluation.train
    return [named] if named else [split.name for split in home_splits]


def _thin_parts(spec: specs.Spec, division: Division) -> Iterator[Problem]:
    """Yield a problem for each training, development or test part in which a target has too few values."""
    evaluation, at_home = spec.evaluation, division.frame.dataset_ids == division.dataset_id
    for parts, fold, target in product(division.parts.values(), evaluation.test_folds, division.targets):
        gold = division.frame.gold(target)
        sides = {"training": folds.training_rows(parts, fold) & at_home} if evaluation.has_training else {}
        sides["test"] = (parts == fold) & at_home
        if evaluation.has_dev:
            sides["development"] = parts == folds.DEV
        for side, rows in sides.items():
            if not target.why_unlearnable(gold[np.flatnonzero(rows)[:FIRST_ROWS]]):
                continue
            # A small fold may test one class only. No model can be trained on one.
            tolerated = side == "test" and evaluation.folds and target.known(gold[rows]).any()
            if (lack := target.why_unlearnable(gold[rows])) and not tolerated:
                where = f"the {side} rows of fold {fold}" if evaluation.folds else f"the {side} rows"
                yield "evaluation", f"{where} have {lack} of {target.name}. Use other splits, fewer folds or more data"


def _unscored(
    spec: specs.Spec, scored: Frame, test_on: Mapping[str, Split], altered: Collection[int]
) -> Iterator[Problem]:
    """Yield a problem for each split of `test_on` that has no value of any target."""
    for name, split in test_on.items():
        if not scored.in_test_set(TestSet(split.dataset_id, split.name)).any():
            problem = f"{name!r} has no value of {' or '.join(spec.targets)}"
            if split.dataset_id in altered:
                problem += (
                    ", or none of its examples can be tested. An altered example needs its original among the test "
                    "examples, and the text that gave it its punchline in the same fold. Test on the dataset that it "
                    "was made from, and keep groups together"
                )
            yield "evaluation.test_on", problem


def _problems(spec: specs.Spec, division: Division) -> Iterator[Problem]:
    """Yield each system's problems with the targets' kinds, and with the number of training rows."""
    at_home = division.frame.dataset_ids == division.dataset_id
    training_rows = int(folds.training_rows(division.parts[spec.seeds[0]][at_home], 0).sum())
    by_name = {target.name: target for target in division.targets}
    for system in spec.systems:
        method = catalog.method(system.method)
        targets = [by_name[name] for name in system.targets]
        if unfit := [target.name for target in targets if target.kind not in method.kinds]:
            problem = (
                f"{method.name} cannot predict {listed(unfit)}. Its kinds of target are: {', '.join(method.kinds)}"
            )
            yield f"systems.{system.name}.targets", problem
        for key, problem in (
            shown_columns.problems(system, targets, division.frame.take(at_home)) if system.used_columns else ()
        ):
            yield f"systems.{system.name}.{key}", problem
        candidates = [candidate.system for candidate in searching.candidates(system)]
        if any(candidate.reads_span for candidate in candidates):
            unaltered = ~np.isin(division.frame.dataset_ids, division.altered_dataset_ids)
            if fault := shown_columns.span_problem(targets, division.frame.take(unaltered)):
                yield f"systems.{system.name}.mark_span", fault
        used_rows = round(training_rows * (system.train_fraction or 1))
        for candidate in candidates:
            for key, problem in (*candidate.problems(used_rows), *candidate.target_problems(targets)):
                yield f"systems.{system.name}.{key}", problem
