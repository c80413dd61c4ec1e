"""The shared tasks' submission files and official scores."""

import io
import json
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from humor_core.base.errors import HumorError, listed
from humor_core.corpus import cells, writing
from humor_core.corpus.columns import ReadOptions, plain
from humor_core.corpus.formats import open_table
from humor_core.corpus.reading import Reader, about
from humor_core.corpus.rows import Source
from humor_core.evaluation.metrics import zero_filled
from humor_core.evaluation.targets import Binary, Number

COLUMNS = {
    "haha2019": {"is_humor": "label", "funniness_average": "rating"},
    "semeval2021": {
        "is_humor": "label",
        "humor_rating": "rating",
        "humor_controversy": "extra.humor_controversy",
        "offense_rating": "extra.offense_rating",
    },
}
"""Each task's columns after `id`, with the targets that fill them."""
SCORED_COLUMNS = {name for columns in COLUMNS.values() for names in columns.items() for name in names}
"""The names under which `evaluate` looks for predictions."""
BINARY = ("label", "extra.humor_controversy")


def read_by_id(source: Source, id_names: Sequence[str] = ("id",)) -> tuple[str, list[str], dict[str, list[Any]]]:
    """A file of values for examples: the first of `id_names` that it has, its ids, and its other columns."""
    with about(source.name):
        for id_column in id_names:
            header = open_table(source.path, source.name, ReadOptions(text=id_column)).columns
            if plain(id_column) in map(plain, header):
                break
        else:
            raise HumorError(f"It needs a column {' or '.join(id_names)}, and has {listed(header)}.")
    # The reader wants a text, and such a file need have none, so the id stands in.
    options = ReadOptions(text=id_column, id=id_column, label="", rating="", group="", split="all")
    reader = Reader([source], options, keep_empty=True)
    examples = list(reader)
    ids = [example.source_id or "" for example in examples]
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise HumorError(
            f"{source.name}: These ids are there more than once: {listed(repeated)}. Keep one row for each."
        )
    rows = [json.loads(example.extra) for example in examples]
    names = dict.fromkeys(name for row in rows for name in row if name not in id_names)
    return id_column, ids, {name: [row.get(name) for row in rows] for name in names}


def numeric(name: str, column: list[Any]) -> np.ndarray:
    try:
        return np.array(cells.numbers(column), dtype=float)
    except cells.BadRow as fault:
        raise HumorError(f"In the column {name!r}, {fault}.") from fault


def align(wanted: Sequence[str], given: Sequence[str]) -> np.ndarray:
    """The position in `given` of each id in `wanted`. Both must hold the same ids."""
    positions = {id_: at for at, id_ in enumerate(given)}
    known = set(wanted)
    faults = {
        "missing": [id_ for id_ in dict.fromkeys(wanted) if id_ not in positions],
        "extra": [id_ for id_ in given if id_ not in known],
    }
    if any(faults.values()):
        named = " ".join(f"{len(ids):,} {fault}: {listed(ids, 8)}." for fault, ids in faults.items() if ids)
        raise HumorError(f"Its ids do not match. {named} Give one row for each id.")
    return np.array([positions[id_] for id_ in wanted], dtype=int)


def evaluate(task: str, gold_file: Path, predictions_file: Path) -> dict[str, float | None]:
    """The task's scores, for each of its columns that the submission has."""
    ids, gold = _read_task_file(task, gold_file)
    given_ids, predicted = _read_task_file(task, predictions_file)
    if missing := [
        name for name, target in COLUMNS[task].items() if target not in gold and target in {*predicted, "label"}
    ]:
        raise HumorError(f"{gold_file.name}: It has no column {listed(missing)}. Give the task's gold file first.")
    jokes = gold["label"] == 1
    golds = {
        "label": {"": gold["label"]},
        "rating": {"": np.where(jokes, gold.get("rating", np.nan), np.nan)},
        "extra.humor_controversy": {
            "_controversy": np.where(jokes, gold.get("extra.humor_controversy", np.nan), np.nan)
        },
        "extra.offense_rating": {"_offense": gold.get("extra.offense_rating", np.empty(0))},
    }
    if task == "haha2019" and "rating" in gold:
        golds["rating"]["_zero_filled"] = zero_filled(gold["rating"], gold["label"])
    scores: dict[str, float | None] = {}
    with about(predictions_file.name):
        order = align(ids, given_ids)
        for column, target in COLUMNS[task].items():
            kind = Binary(name=target) if target in BINARY else Number(name=target)
            for suffix, truth in golds[target].items() if target in predicted else ():
                values = predicted[target][order]
                unfit = ~np.isnan(truth) & (~np.isin(values, (0, 1)) if kind.classes else np.isnan(values))
                if unfit.any():
                    needed = "0 or 1" if kind.classes else "a number"
                    raise HumorError(f"{column} must be {needed} for the ids {listed(np.array(ids)[unfit], 8)}.")
                scores |= {name + suffix: value for name, value in kind.measure(truth, values).items()}
    return scores


def _read_task_file(task: str, path: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    _, ids, columns = read_by_id(Source(path, path.name))
    # `humor predict` names a plain CSV's columns after the targets.
    targets = {plain(name): target for column, target in COLUMNS[task].items() for name in (column, target)}
    with about(path.name):
        found: dict[str, np.ndarray] = {}
        for name, column in columns.items():
            if target := targets.get(plain(name)):
                values = numeric(name, column)
                if not np.array_equal(found.setdefault(target, values), values, equal_nan=True):
                    rivals = [own for own in columns if targets.get(plain(own)) == target]
                    raise HumorError(f"Its columns {listed(rivals)} differ, and each could be the {target}. Keep one.")
        if not found:
            raise HumorError(f"It has no values in the columns of {task}: {', '.join(COLUMNS[task])}.")
    return ids, found


def check_ids(ids: Sequence[str | None] | None) -> None:
    """A task joins a submission on its ids, so made-up ones would be scored against other texts."""
    if ids is None:
        raise HumorError("A submission needs the task's ids, and no one column was found to hold them. Give ‹id›.")
    if blank := [number for number, id_ in enumerate(ids, 1) if not id_]:
        raise HumorError(f"A submission needs an id in each row, and these rows have none: {listed(blank)}. Add them.")
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise HumorError(
            f"A submission needs each id once, and these are repeated: {listed(repeated)}. "
            "Keep one row for each, or name another column with ‹id›."
        )


def submission(task: str, ids: Sequence[str | None], predictions: Mapping[str, Sequence[Any]]) -> bytes:
    """The zipped CSV that the task takes, with those of its columns that were predicted."""
    check_ids(ids)
    columns = {name: predictions[target] for name, target in COLUMNS[task].items() if target in predictions}
    if not columns:
        raise HumorError(f"The system predicts none of the targets of {task}: {', '.join(COLUMNS[task].values())}.")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        rows = zip(ids, *columns.values(), strict=True)
        archive.writestr("submission.csv", b"".join(writing.as_csv(["id", *columns], rows)))
    return content.getvalue()
