"""What a dataset offers to a spec: its splits, its targets and its inputs. A large one is judged by a sample."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError
from humor_core.base.loaded import Recent
from humor_core.evaluation import targets
from humor_core.evaluation.targets.base import as_numbers
from humor_core.evaluation.targets.cells import group_keys
from humor_core.lab import datasets
from humor_core.lab.experiments.submit import recipes
from humor_core.lab.features.frames import Frame
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Variant
from humor_core.specs.spec import DEFAULT_FOLDS
from humor_core.specs.targets import KIND_OF_COLUMN

SAMPLE_ROWS = 2000
MAX_COLUMNS = 100
EARLIER_EXPERIMENTS = 30


@dataclass(frozen=True)
class OfferedTarget:
    """A column that can be predicted."""

    name: str
    kind: str | None = None
    """None until the dataset has been fetched."""
    classes: int = 0
    most_folds: int = DEFAULT_FOLDS
    """Each fold needs examples of two classes."""
    lacking_in: tuple[str, ...] = ()
    """The splits that have no value for it."""


@dataclass(frozen=True)
class EarlierSystem:
    """A system of a finished experiment, which an ensemble may take as a member."""

    experiment: int
    experiment_name: str
    system: str


@dataclass(frozen=True)
class Offer:
    """What a spec can choose from in one dataset."""

    name: str
    splits: dict[str, int] = field(default_factory=dict)
    """Each one's examples, or 0 until the dataset has been fetched."""
    targets: dict[str, OfferedTarget] = field(default_factory=dict)
    """The likeliest first."""
    columns: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    """The columns that hold numbers."""
    groupings: list[str] = field(default_factory=list)
    """The columns in which examples share values."""
    has_pairs: bool = True
    has_spans: bool = True
    imported: list[str] = field(default_factory=list)
    earlier: list[EarlierSystem] = field(default_factory=list)
    """The systems of its newest finished experiments, which an ensemble may combine."""

    @property
    def examples(self) -> int:
        return sum(self.splits.values())


_sampled: Recent[Offer] = Recent(16)


def of(session: Session, name: str) -> Offer:
    """Return a dataset's offer.

    One that a recipe would fetch offers what the recipe uses, and an unknown one nothing.
    """
    if (dataset := datasets.find(session, name)) is None:
        return _of_recipe(recipe) if (recipe := recipes.by_dataset().get(name)) else Offer(name)
    split_ids = [split.id for split in datasets.splits(session, dataset)]
    offer = _sampled.get((*split_ids, dataset.created_at), lambda: _of_sample(session, dataset, split_ids))
    imported = select(Variant.feature).filter_by(dataset_id=dataset.id).distinct().order_by(Variant.feature)
    return replace(
        offer,
        name=name,
        splits={split.name: split.examples for split in datasets.splits(session, dataset)},
        imported=list(session.scalars(imported)),
        earlier=_earlier_systems(session, name),
    )


def _of_recipe(recipe: str) -> Offer:
    spec = specs.parse(specs.read_toml(recipes.toml_of(recipe)))
    splits = dict.fromkeys(spec.evaluation.named_splits, 0)
    return Offer(spec.dataset, splits, {name: OfferedTarget(name) for name in spec.targets})


def _of_sample(session: Session, dataset: Dataset, split_ids: list[int]) -> Offer:
    sample = Frame.sample(session, split_ids, SAMPLE_ROWS)
    columns = sorted({f"extra.{column}" for row in sample.rows for column in row.extra})[:MAX_COLUMNS]
    learnable = {name: target for name in (*KIND_OF_COLUMN, *columns) if (target := _target(sample, name))}
    numbers = [name for name in columns if name in learnable and as_numbers(name, sample) is not None]
    likeliest_first = sorted(learnable, key=lambda name: (name in columns, name != "extra.label", name in numbers))
    shares = [_target(sample, name.replace("extra.", "share.", 1)) for name in numbers if "_" in name]
    return Offer(
        dataset.name,
        targets={target.name: target for target in (*map(learnable.get, likeliest_first), *shares) if target},
        columns=columns,
        numbers=numbers,
        groupings=[name for name in ("group_id", *columns) if _has_groups(sample, name)],
        has_pairs=datasets.describe(session, dataset).with_setup > 0,
        has_spans=any(row.span_start is not None for row in sample.rows),
    )


def _target(sample: Frame, name: str) -> OfferedTarget | None:
    """Describe a column as a target. None if it has nothing to learn: one value, say, or a class for each example."""
    with suppress(HumorError):
        target = targets.infer(name, sample)
        gold = target.encode(sample)
        known = target.known(gold)
        if not known.any() or target.why_unlearnable(gold) or len(target.classes) > max(known.sum() / 2, 2):
            return None
        groups, splits = sample.groups[known], sample.column("split")
        strata = np.asarray(target.strata(gold[known])) if target.classes else np.zeros(len(groups))
        sizes = sorted(len(np.unique(groups[strata == value])) for value in np.unique(strata))
        lacking = tuple(set(splits) - set(splits[known]))
        return OfferedTarget(name, target.kind, len(target.classes), sizes[-2:][0], lacking)
    return None


def _has_groups(sample: Frame, name: str) -> bool:
    with suppress(HumorError):
        keys = [key for key in group_keys(sample.cells(name)) if key]
        return len(set(keys)) > 1 and (name == "group_id" or len(set(keys)) < len(keys))
    return False


def _earlier_systems(session: Session, dataset: str) -> list[EarlierSystem]:
    rows = db.sql(
        session,
        "select v.experiment, v.name, s.system ->> 'name' from ("
        " select experiment, name from lab.experiments where dataset = :dataset and state = 'done'"
        " order by experiment desc limit :limit) v join experiments e on e.id = v.experiment,"
        " jsonb_array_elements(e.plan -> 'systems') with ordinality s (system, position)"
        " where not (s.system -> 'control')::boolean order by v.experiment desc, s.position",
        dataset=dataset,
        limit=EARLIER_EXPERIMENTS,
    )
    return [EarlierSystem(*row) for row in rows]
