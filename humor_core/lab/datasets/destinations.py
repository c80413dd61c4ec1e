"""Where an upload could go: free names for a dataset or a split, and how that dataset's files were read."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, count

from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.corpus.cells import YES, label_key
from humor_core.corpus.columns import ROLES, USUAL_NAMES, ColumnOptions, plain
from humor_core.corpus.reports import DatasetSummary, FileReport
from humor_core.lab.store.tables import Dataset

LONGEST_STEM = 90
_ENDINGS = re.compile(r"(\.(csv|tsv|tab|txt|dat|xlsx?|xlsm|ods|jsonl?|ndjson|parquet|gz|zip))+$", re.IGNORECASE)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|dev|valid(?:ation)?|val|test|trial)(?![a-z])")


def names(session: Session) -> list[str]:
    """The names of all datasets, in order."""
    return list(session.scalars(select(Dataset.name).order_by(Dataset.name)))


def free_name(file_name: str, taken: Collection[str]) -> str:
    """A name for a new dataset: the file's name without its format's endings, and numbered if that is taken."""
    stem = _ENDINGS.sub("", file_name).replace(":", "-")[:LONGEST_STEM].strip(" .") or "dataset"
    return _first_free(chain([stem], (f"{stem}-{number}" for number in count(2))), taken)


def free_split(file_name: str, taken: Collection[str]) -> str:
    """A name for a new split: the one that the file's name speaks of, or else the next usual one."""
    *named, last = _SPLIT_WORD.findall(file_name.casefold())[-1:] or ("train", "test", "dev", "split")
    numbered = (f"{last}-{number}" for number in count(2))
    return _first_free(chain(named or [last], numbered), taken)


def _first_free(candidates: Iterable[str], taken: Collection[str]) -> str:
    return next(name for name in candidates if name not in taken)


def columns_of(dataset: DatasetSummary) -> ColumnOptions:
    """The column options that the dataset's newest file needed. What was found by its usual name is left open."""
    reports = [file for split in dataset.splits for file in split.files if isinstance(file, FileReport)]
    if not reports or dataset.origin.derivation:
        return ColumnOptions.model_validate({})
    file = reports[-1]
    options = {key: file.options[key] for key in (*ROLES, "separator", "threshold") if key in file.options}
    for role, column in file.roles.items():
        if role in options or (role in ROLES and plain(column) not in USUAL_NAMES.get(role, [plain(role)])):
            options[role] = column
    humorous_cells = [cell for cell, label in file.labels.items() if label == 1 and label_key(cell) not in YES]
    options["positive"] = file.options.get("positive", next(iter(humorous_cells), None))
    return ColumnOptions.model_validate(options)
