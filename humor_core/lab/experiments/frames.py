"""An experiment's examples as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.texts import Text
from humor_core.corpus import cells
from humor_core.evaluation import folds
from humor_core.lab.features import variants as features
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Partition, Variant


@dataclass
class Frame:
    """Examples in the order of their ids. Loaded features are kept, since stored values never change."""

    rows: Sequence[Any]
    loaded: dict[int | str, np.ndarray] = field(default_factory=dict)
    partitions: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, session: Session, condition: str, *, texts: bool = True, **values: Any) -> "Frame":
        words = ", text, setup, punchline" if texts else ""
        query = (
            f"select e.id, d.name as dataset, s.name as split, group_id, text_key::text, label, rating, extra{words}"
            " from examples e join splits s on s.id = e.split_id join datasets d on d.id = s.dataset_id"
            f" where {condition} order by e.id"
        )
        return cls(db.sql(session, query, **values).all())

    def column(self, name: str, dtype: Any = object) -> np.ndarray:
        return np.array([getattr(row, name) for row in self.rows], dtype=dtype)

    @cached_property
    def ids(self) -> np.ndarray:
        return self.column("id", np.int64)

    @cached_property
    def datasets(self) -> np.ndarray:
        return self.column("dataset")

    @cached_property
    def texts(self) -> list[Text]:
        return [Text(row.text, row.setup, row.punchline) for row in self.rows]

    @cached_property
    def groups(self) -> np.ndarray:
        """Examples that share a `group_id` or a text, directly or through others, share a number."""
        own = [row.group_id and (row.dataset, row.group_id) for row in self.rows]
        return folds.join_groups(own, [row.text_key for row in self.rows])

    def numbers(self, name: str) -> np.ndarray:
        """`label`, `rating`, `extra.COLUMN` or `share.COLUMN`, with NaN where a value is missing."""
        if name not in self.loaded:
            if name.startswith("extra."):
                try:
                    found = cells.numbers([row.extra.get(name.removeprefix("extra.")) for row in self.rows])
                except cells.BadRow as fault:
                    raise HumorError(f"{name} must hold numbers, but {fault}.") from fault
                self.loaded[name] = np.array(found, dtype=float)
            elif name.startswith("share."):
                self.loaded[name] = self._share(name.removeprefix("share."))
            else:
                self.loaded[name] = self.column(name, float)
        return self.loaded[name]

    def _share(self, column: str) -> np.ndarray:
        """A count over the sum of the columns that are named like it up to its last underscore."""
        counts = self.numbers(f"extra.{column}")
        if np.isnan(counts).all():
            return counts
        stem = column[: column.rfind("_") + 1]
        family = sorted({name for row in self.rows for name in row.extra if stem and name.startswith(stem)})
        if len(family) < 2:
            raise HumorError(f"share.{column} needs counts in columns with one stem, such as votes_no and votes_yes.")
        total = np.nansum([self.numbers(f"extra.{name}") for name in family], axis=0)
        return counts / np.where(total > 0, total, np.nan)

    def feature(self, session: Session, source: int | str) -> np.ndarray:
        """(examples, numbers), from a variant's id or "extra.COLUMN"."""
        if isinstance(source, str):
            return self.numbers(source)[:, None]
        if source in self.loaded:
            return self.loaded[source]
        values = features.load(session, session.get_one(Variant, source), self.ids)
        if not np.isnan(values).any():  # else a retry may yet fill it
            self.loaded[source] = values
        return values

    def parts(self, session: Session, experiment: Experiment, seed: int) -> np.ndarray:
        if seed not in self.partitions:
            stored = session.get_one(Partition, (experiment.id, seed))
            self.partitions[seed] = np.array(stored.parts)[np.searchsorted(stored.example_ids, self.ids)]
        return self.partitions[seed]


@lru_cache(maxsize=2)
def _slot(experiment: int, created: object, excluded: int) -> list[Frame]:
    return []


def of_experiment(session: Session, experiment: Experiment) -> Frame:
    """The examples on which all its systems are scored. A worker keeps the last ones for the next fold."""
    slot = _slot(experiment.id, experiment.created_at, len(experiment.excluded))
    if not slot:
        included = (
            "e.id in (select unnest(example_ids) from partitions where experiment_id = :id and seed = :seed"
            " except select unnest(excluded) from experiments where id = :id)"
        )
        slot.append(Frame.of(session, included, id=experiment.id, seed=experiment.spec["seeds"][0]))
    return slot[0]
