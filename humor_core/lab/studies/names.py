"""A study calls its datasets by name, where a lab refers to them by id. These functions translate the rows."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from humor_core.base.records import Raw
from humor_core.corpus import lineage
from humor_core.corpus.lineage import Origin
from humor_core.evaluation.report import VOID
from humor_core.lab import experiments

Key = TypeVar("Key")
BY_SYSTEM_AND_DATASET = ("intervals", "without_near_copies")
"""The parts of a report that are keyed so."""


def dataset_to_study(row: Raw, names: Mapping[int, str]) -> Raw:
    return row | {"origin": _named_origin(row["origin"], row["name"], names)}


def experiment_to_study(row: Raw, spec: Raw, names: Mapping[int, str]) -> Raw:
    """`spec` is the experiment's with its names."""
    plan = {key: value for key, value in row["plan"].items() if key not in ("dataset_id", "other_dataset_ids")}
    plan["evaluation"] |= {"test_on": spec["evaluation"]["test_on"]}
    origin = _named_origin(row["provenance"]["origin"], spec["dataset"], names)
    return row | {
        "spec": spec,
        "plan": plan | {key: spec[key] for key in ("name", "dataset")},
        "provenance": row["provenance"] | {"origin": origin},
        **_rekeyed(row, {str(dataset_id): name for dataset_id, name in names.items()}),
    }


def experiment_from_study(row: Raw, ids: Mapping[str, int], link: Callable[[Raw], Raw], *, lacks_scores: bool) -> Raw:
    """`ids` has this lab's id for each name in the study, and `link` gives an origin this lab's ids.

    Release b985c8b could store scores and reports under a dataset's former name. What rests on those is made again.
    """
    home_id, *other_ids = (ids[name] for name in test_datasets(row))
    plan = experiments.without_names(row["plan"]) | {"dataset_id": home_id, "other_dataset_ids": other_ids}
    try:
        keyed = _rekeyed(row, {name: ids[name] for name in test_datasets(row)})
    except KeyError:
        keyed, lacks_scores = {"leaks": {}}, True
    if lacks_scores and row["report"]:
        keyed["report"] = {"version": VOID, "notes": row["report"]["notes"]}
    return row | {
        "name": row["spec"]["name"],
        "spec": experiments.without_names(row["spec"]),
        "plan": plan,
        "provenance": row["provenance"] | {"origin": link(row["provenance"]["origin"])},
        **keyed,
    }


def test_datasets(row: Raw) -> list[str]:
    """The names of the datasets that a study's experiment is tested on, its own first."""
    others = (entry.partition(":")[0] for entry in row["spec"]["evaluation"]["test_on"])
    return list(dict.fromkeys([row["spec"]["dataset"], *others]))


def _named_origin(origin: Raw, name: str, names: Mapping[int, str]) -> Raw:
    current = lineage.with_current_names(Origin.model_validate(origin), name, names)
    return lineage.relinked(current, lambda _: None).as_json()


def _rekeyed(row: Raw, keys: Mapping[str, Key]) -> Raw:
    """An experiment's leaks and report, with each dataset under its new key."""

    def rekeyed(by_dataset: Raw) -> dict[Key, object]:
        return {keys[dataset]: value for dataset, value in by_dataset.items()}

    report = row["report"] and row["report"] | {
        part: {system: rekeyed(by_dataset) for system, by_dataset in row["report"][part].items()}
        for part in BY_SYSTEM_AND_DATASET
    }
    return {"leaks": row["leaks"] and rekeyed(row["leaks"]), "report": report}
