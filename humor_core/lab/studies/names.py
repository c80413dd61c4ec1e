"""A study calls its datasets by name, where a lab refers to them by id. These functions translate the rows."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pydantic import JsonValue

from humor_core.corpus import lineage
from humor_core.corpus.lineage import Origin
from humor_core.evaluation.plan import TestSet, test_sets_of
from humor_core.lab import experiments
from humor_core.lab.studies.files import TableRow
from humor_core.specs.toml import Unvalidated

Key = TypeVar("Key")


def dataset_to_study(row: TableRow, names: Mapping[int, str]) -> TableRow:
    """A dataset's row as a study holds it, with its sources named and not numbered."""
    return row | {"origin": _named_origin(row["origin"], row["name"], names)}


def experiment_to_study(row: TableRow, spec: Unvalidated, names: Mapping[int, str]) -> TableRow:
    """An experiment's row as a study holds it. `spec` is its spec with today's names."""
    plan = {key: value for key, value in row["plan"].items() if key not in ("dataset_id", "other_test_sets")}
    plan["evaluation"] |= {"test_on": spec["evaluation"]["test_on"]}
    origin = _named_origin(row["provenance"]["origin"], spec["dataset"], names)
    return row | {
        "spec": spec,
        "plan": plan | {key: spec[key] for key in ("name", "dataset")},
        "provenance": row["provenance"] | {"origin": origin},
        "leaks": _rekeyed_leaks(row, {str(dataset_id): name for dataset_id, name in names.items()}),
    }


def experiment_from_study(row: TableRow, ids: Mapping[str, int], link: Callable[[JsonValue], JsonValue]) -> TableRow:
    """An experiment's row as this lab stores it.

    `ids` has this lab's id for each name in the study, and `link` gives an origin this lab's ids. Release b985c8b could
    store leaks under a dataset's former name. Those are left empty, and so are counted again.
    """
    entries = (entry.partition(":") for entry in row["spec"]["evaluation"]["test_on"])
    other_test_sets = test_sets_of(TestSet(ids[name], split) for name, _, split in entries)
    plan = experiments.without_names(row["plan"])
    plan |= {"dataset_id": ids[row["spec"]["dataset"]], "other_test_sets": other_test_sets}
    try:
        leaks = _rekeyed_leaks(row, {name: ids[name] for name in test_datasets(row)})
    except KeyError:
        leaks = {}
    return row | {
        "name": row["spec"]["name"],
        "spec": experiments.without_names(row["spec"]),
        "plan": plan,
        "provenance": row["provenance"] | {"origin": link(row["provenance"]["origin"])},
        "leaks": leaks,
    }


def test_datasets(row: TableRow) -> list[str]:
    """The names of the datasets that a study's experiment is tested on, its own first."""
    others = (entry.partition(":")[0] for entry in row["spec"]["evaluation"]["test_on"])
    return list(dict.fromkeys([row["spec"]["dataset"], *others]))


def _named_origin(origin: JsonValue, name: str, names: Mapping[int, str]) -> JsonValue:
    current = lineage.with_current_names(Origin.model_validate(origin), name, names)
    return lineage.relinked(current, lambda _: None).as_json()


def _rekeyed_leaks(row: TableRow, keys: Mapping[str, Key]) -> dict[Key, JsonValue] | None:
    """An experiment's leaks, with each dataset under its new key."""
    return row["leaks"] and {keys[dataset]: counts for dataset, counts in row["leaks"].items()}
