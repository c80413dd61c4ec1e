"""Bringing a study's datasets, imported features and word vectors into this lab."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from typing import Any

from psycopg.types.json import Jsonb
from pydantic import JsonValue
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.progress import Progress
from humor_core.base.records import digest
from humor_core.corpus import lineage
from humor_core.corpus.lineage import Origin
from humor_core.lab import datasets
from humor_core.lab.features import pins
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Example, Split, Variant
from humor_core.lab.studies import files
from humor_core.lab.studies.files import Study, TableRow


@dataclass
class Places:
    """The ids and names that a study's datasets, splits, examples and so on have in this lab."""

    ids: dict[str, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    """This lab's ids, by the column that holds them, such as `example_id`, and then by the id in the study."""
    names: dict[str, str] = field(default_factory=dict)
    """Each dataset's name here, by its name in the study."""
    dataset_ids: dict[str, int] = field(default_factory=dict)
    """Each dataset's id here, by its name in the study."""
    reused: list[str] = field(default_factory=list)

    def linked(self, origin: JsonValue) -> JsonValue:
        """An origin with this lab's id for each source that has come with the study so far."""
        return lineage.relinked(Origin.model_validate(origin), self.dataset_ids.get).as_json()

    def moved(self, row: TableRow) -> TableRow:
        """A study's row with each reference replaced by this lab's id."""
        return row | {name: ids[row[name]] for name, ids in self.ids.items() if row.get(name) is not None}


def copy(session: Session, table: str, rows: Iterable[TableRow], into: str | None = None) -> None:
    """COPY a study's rows into their table, or into the table `into`.

    A column that the rows lack, as an earlier release's would, gets its default.
    """
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        return
    columns = [column for column in files.columns_of(files.TABLES[table]) if column.name in first]
    kinds = [(column.name, files.type_name(column.type) == "json") for column in columns]
    cells = (
        [Jsonb(row[name]) if is_json and row[name] is not None else row[name] for name, is_json in kinds]
        for row in chain([first], rows)
    )
    names = ", ".join(f'"{column.name}"' for column in columns)
    db.copy(session, f"{into or table} ({names})", cells)


def add(session: Session, table: Any, row: TableRow) -> int:
    """Insert a study's row under a new id, and return that."""
    values = {name: value for name, value in row.items() if name != "id"}
    return session.scalars(insert(table).values(values).returning(table.id)).one()


def bring_datasets(session: Session, study: Study, main_id: int, name: str | None, progress: Progress) -> Places:
    """Store the study's datasets, with `name` as the name of the main one if it is given.

    One that the lab has already, with the same name and examples, is used as it is.
    """
    places, splits = Places(), list(study.rows("splits"))
    new_splits: dict[int, TableRow] = {}
    for row in study.rows("datasets"):
        its_splits = [split for split in splits if split["dataset_id"] == row["id"]]
        candidates = (
            [name] if name and row["id"] == main_id else [row["name"], *([f"{name}-{row['name']}"] if name else [])]
        )
        for candidate in candidates:
            datasets.check_name(candidate)
            progress(None, f"checking {candidate}")
            if (dataset := datasets.find(session, candidate)) is None:
                places.ids["dataset_id"][row["id"]] = add(
                    session, Dataset, row | {"name": candidate, "origin": places.linked(row["origin"])}
                )
                new_splits |= {split["id"]: split for split in its_splits}
                break
            if _match(session, study, dataset, its_splits, places):
                places.ids["dataset_id"][row["id"]] = dataset.id
                places.reused.append(candidate)
                break
        else:
            raise HumorError(
                f"This lab already has a dataset {candidates[-1]!r}, with other examples than the study's. Nothing was "
                "imported. Give the study's dataset another ‹name›, or rename or delete the one here."
            )
        places.names[row["name"]], places.dataset_ids[row["name"]] = candidate, places.ids["dataset_id"][row["id"]]
    for split_id, split in new_splits.items():
        places.ids["split_id"][split_id] = add(session, Split, places.moved(split))
    _bring_examples(session, study, set(new_splits), places, progress)
    return places


def _match(session: Session, study: Study, dataset: Dataset, splits: list[TableRow], places: Places) -> bool:
    """Whether the dataset has these splits with the same examples. If so, their places are noted."""
    datasets.lock(session, dataset.id)
    here = {split.name: split for split in datasets.splits(session, dataset)}
    if any(split["name"] not in here or here[split["name"]].examples != split["examples"] for split in splits):
        return False
    split_ids = {split["id"]: here[split["name"]].id for split in splits}
    query = select(*files.columns_of(Example.__table__)).order_by(Example.id)
    lab_rows = {
        study_id: iter(session.execute(query.where(Example.split_id == lab_id), execution_options={"yield_per": 2000}))
        for study_id, lab_id in split_ids.items()
    }
    example_ids = {}
    for row in study.rows("examples"):
        if row["split_id"] in lab_rows:
            stored = next(lab_rows[row["split_id"]])._mapping
            if any(stored[name] != value for name, value in row.items() if name not in ("id", "split_id")):
                return False
            example_ids[row["id"]] = stored["id"]
    places.ids["split_id"] |= split_ids
    places.ids["example_id"] |= example_ids
    return True


def _bring_examples(session: Session, study: Study, split_ids: set[int], places: Places, progress: Progress) -> None:
    """Store these splits' examples. Their new ids rise as the old ones did, since folds are drawn in that order."""
    old = sorted(row["id"] for row in study.rows("examples") if row["split_id"] in split_ids)
    drawn = "select nextval(pg_get_serial_sequence('examples', 'id')) from generate_series(1, :count) order by 1"
    places.ids["example_id"] |= dict(zip(old, db.sql(session, drawn, count=len(old)).scalars(), strict=True))

    def rows() -> Iterator[TableRow]:
        for count, row in enumerate(row for row in study.rows("examples") if row["split_id"] in split_ids):
            progress(None, f"storing example {count + 1:,}")
            yield places.moved(row) | {"id": places.ids["example_id"][row["id"]]}

    copy(session, "examples", rows())
    db.sql(session, "analyze (skip_locked) examples (split_id, row_number, text_key, label, rating)")


def bring_features(session: Session, study: Study, places: Places) -> None:
    """Store the study's imported features.

    A version that the dataset has already stays as it is, and so does the one that the feature's name stands for.
    """
    new: set[int] = set()
    for row in map(places.moved, study.rows("variants")):
        key = digest(int(row["dataset_id"]), row["feature"], row["options"]["version"])
        if (variant := session.scalar(select(Variant.id).filter_by(key=key))) is None:
            of_name = select(func.min(Variant.created_at)).filter_by(
                dataset_id=row["dataset_id"], feature=row["feature"]
            )
            if oldest := session.scalars(of_name.where(Variant.id.not_in(new))).one():
                row["created_at"] = oldest - timedelta(seconds=1)
            new.add(variant := add(session, Variant, row | {"key": key, "is_default": False}))
        places.ids["variant_id"][row["id"]] = variant
    # Another study may have brought a version's values for other splits only.
    db.sql(session, "create temporary table brought (like imported_values including defaults) on commit drop")
    copy(session, "imported_values", map(places.moved, study.rows("imported_values")), into="brought")
    db.sql(session, "insert into imported_values select * from brought on conflict do nothing")


def bring_vectors(session: Session, study: Study) -> None:
    """Store the study's files of word vectors, and check each against its hash."""
    for row in study.rows("vector_files"):
        with study.open(f"vectors/{row['sha256']}") as file:
            if pins.keep_vectors(session, file, row["name"]) != f"sha256:{row['sha256']}":
                raise files.Damaged(f"the word vectors {row['name']} do not have their checksum")
