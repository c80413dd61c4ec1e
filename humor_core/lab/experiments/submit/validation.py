"""Finding all that is wrong with a spec before it is submitted. Submission itself stops at the first stage to fail."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError, NotFound, SpecError, Unavailable
from humor_core.lab import datasets
from humor_core.lab.experiments import given_predictions, masked_texts, members, partitioning, rows
from humor_core.lab.experiments.submit import claims, planning, recipes
from humor_core.lab.features import variants
from humor_core.lab.features.pins import Pinner
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset
from humor_core.specs import parsing
from humor_core.specs.options import FeatureUse
from humor_core.specs.systems import System
from humor_core.specs.toml import Unvalidated

SOURCES = ("model", "vectors", "column")
"""The keys that name something which has to be found."""
LARGE = 50_000
"""A page leaves it to a job to divide more examples than this."""
LARGE_TO_ALTER = 1000
"""And to alter more than this."""


@dataclass
class Checked:
    """What a check found in a spec. `problems` are by dotted key."""

    problems: dict[str, str]
    spec: specs.Spec | None = None
    """None unless it is valid as it is written, whatever the data and the hub say."""
    unavailable: set[str] = field(default_factory=set)
    """The keys of those problems that are a model or resource which cannot be had."""

    @property
    def only_unavailable(self) -> bool:
        """Whether there are problems, and each is a model or resource that cannot be had."""
        return bool(self.problems) and self.unavailable == set(self.problems)


def is_large(session: Session, raw: Unvalidated) -> bool:
    """Whether the datasets of a spec have so many examples that loading them would hold up a page."""
    if (spec := check_syntax(raw).spec) is None:
        names = {str(raw.get("dataset"))}
    else:
        names = {spec.dataset, *(entry.partition(":")[0] for entry in spec.evaluation.test_on)}
    found = filter(None, (datasets.find(session, name) for name in names))
    examples = sum(split.examples for dataset in found for split in datasets.splits(session, dataset))
    return examples > (LARGE_TO_ALTER if spec and spec.evaluation.alter else LARGE)


def check_syntax(raw: Unvalidated) -> Checked:
    """Validate a spec without reading data or calling the hub."""
    try:
        return Checked({}, specs.parse(raw))
    except SpecError as error:
        return Checked(error.problems)


def check(session: Session, raw: Unvalidated, *, against_data: bool = True) -> Checked:
    """Validate a spec, and ask the hub for each model. With `against_data`, also load and divide all the examples."""
    try:
        spec, problems = parsing.examine(raw)
    except SpecError as error:
        return Checked(error.problems)
    checked, dataset = Checked(dict(problems), None if problems else spec.model_copy(deep=True)), None
    try:
        dataset = datasets.get(session, spec.dataset)
    except NotFound as error:
        if spec.dataset not in recipes.by_dataset():
            checked.problems.setdefault("dataset", str(error))
    db.allow_slow_work(session)
    pinner = Pinner(session, dataset or Dataset(id=0, name=spec.dataset))
    for system in spec.systems:
        for key, fault in _unpinnable(system, pinner):
            checked.problems.setdefault(key, str(fault))
            if isinstance(fault, Unavailable):
                checked.unavailable.add(key)
    try:
        claims.pin_features(spec, pinner)
    except SpecError as error:
        checked.problems = error.problems | checked.problems
    if against_data and dataset and spec.systems:
        try:
            _check_data(session, spec, dataset, is_whole=checked.unavailable >= set(checked.problems))
        except SpecError as error:
            # A faulty evaluation was read with defaults in its place, which nobody has asked for.
            stands_in = parsing.is_faulty("evaluation", problems)
            of_data = {key: text for key, text in error.problems.items() if not (stands_in and key.startswith("eval"))}
            checked.problems = of_data | checked.problems
    return checked


def _unpinnable(system: System, pinner: Pinner) -> Iterator[tuple[str, HumorError]]:
    """Return the key and the error of each of a system's models and features that cannot be pinned."""
    key, faults = f"systems.{system.name}", []
    for use in system.used_features:
        try:
            pinner.feature(use)
        except HumorError as error:
            faults.append((f"{key}.features.{use.name}{_source(use)}", error))
    try:
        system.pinned(pinner)
    except HumorError as error:
        faults = faults or [(key + _source(system), error)]
    return iter(faults)


def _source(holder: System | FeatureUse) -> str:
    """Return the key that names what has to be found for a system or feature, as in ".model", or else ""."""
    return next((f".{key}" for key in SOURCES if getattr(holder, key, None)), "")


def _check_data(session: Session, spec: specs.Spec, dataset: Dataset, *, is_whole: bool) -> None:
    """Divide the examples. If the spec `is_whole`, with no part left out, also check members and given columns."""
    division = partitioning.divide(session, spec, dataset, rows.order_to_follow(session, spec))
    if is_whole:
        planning.add_controls(spec, division.targets)
        plan = planning.draft(spec, division)
        claims.check(session, plan, division, dataset)
        members.check(session, plan, division)
        masked_texts.settle(session, plan, division.frame, division.parts[plan.seeds[0]])
        for source in (given for system in plan.systems for given in system.outside if not given.use.is_column):
            source.variant = variants.imported(session, source.use, dataset).id
        given_predictions.check(session, plan, division)
