"""An experiment's spec as its author wrote it, with no pins, no added controls and its sweeps unexpanded.

A clone starts from it. In the pinned spec a revision would outlive its model, and a row's name its setting. It is
stored as TOML, which unlike Postgres's JSON keeps the order of a sweep's keys, and so the names of the sweep's rows.
"""

from itertools import product

from pydantic import BaseModel
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.lab import datasets, experiments
from humor_core.lab.store.tables import Dataset, Experiment
from humor_core.specs import catalog, parsing
from humor_core.specs.toml import Unvalidated


def of(session: Session, experiment: Experiment) -> Unvalidated:
    """Return an experiment's spec as it was written, with today's names of the experiment and its datasets."""
    pinned = experiments.spec_of(session, experiment.id)
    if experiment.written_spec is None:
        splits = datasets.splits(session, session.get_one(Dataset, experiment.dataset_id))
        return unpinned(pinned, [split.name for split in splits])
    raw = specs.read_toml(experiment.written_spec) | {"name": pinned["name"], "dataset": pinned["dataset"]}
    evaluation, test_on = raw.get("evaluation", {}), pinned["evaluation"].get("test_on", [])
    if evaluation.get("alter"):  # it stands for the altered datasets
        altered = set(map(datasets.names_by_id(session).get, experiments.plan_of(experiment).altered_dataset_ids))
        # The datasets that its author listed come first, and stay even if they are altered ones.
        written = len({entry.partition(":")[0] for entry in evaluation.pop("test_on", ())})
        added = altered.intersection(list(dict.fromkeys(entry.partition(":")[0] for entry in test_on))[written:])
        test_on = [entry for entry in test_on if entry.partition(":")[0] not in added]
    if test_on:
        evaluation["test_on"] = test_on
    for claim, settled in zip(raw.get("claims", ()), pinned["claims"], strict=True):
        claim.pop("on", None)
        claim.update({"on": settled["on"]} if "on" in settled else {})
        if "vectors" in claim.get("options", ()):
            claim["options"]["vectors"] = settled["options"]["vectors"]
    for system in raw["systems"]:
        _name_stored_inputs(system, pinned)
    return raw


def _name_stored_inputs(system: Unvalidated, pinned: Unvalidated) -> None:
    """Give the datasets for masked words today's names, and replace a path to word vectors by their stored hash."""
    name = system["name"].strip()
    rows: dict[str, Unvalidated] = {row["name"]: row for row in pinned["systems"]}
    row = rows.get(name) or next((rows[swept] for swept in rows if swept.startswith(f"{name} (")), {})
    if system.get("masked_on"):
        system["masked_on"] = row["masked_on"]
    if "masked_on" in system.get("sweep", ()):
        _name_swept_datasets(system, rows)
    for use, settled in zip(system.get("features", ()), row.get("features", ()), strict=False):
        if isinstance(use, dict) and "vectors" in use:
            use["vectors"] = settled.get("vectors", use["vectors"])


def _name_swept_datasets(system: Unvalidated, rows: dict[str, Unvalidated]) -> None:
    """Rewrite the values of a sweep of `masked_on` whose datasets were renamed. The others keep their rows' names."""

    def dataset_names(entries: str | list[str]) -> set[str]:
        return {entry.partition(":")[0] for entry in ([entries] if isinstance(entries, str) else entries)}

    sweep = system["sweep"]
    values, column = sweep["masked_on"], list(sweep).index("masked_on")
    settings = product(*(range(len(swept)) for swept in sweep.values()))
    for name, positions in zip(parsing.row_names(system), settings, strict=True):
        if dataset_names(values[positions[column]]) != dataset_names(today := rows[name]["masked_on"]):
            values[positions[column]] = today


def unpinned(pinned: Unvalidated, all_splits: list[str]) -> Unvalidated:
    """Strip a pinned spec of its pins, defaults and added controls. Its sweeps stay expanded.

    This stands in for the written spec of an experiment from the first release, which kept none.
    """
    evaluation = _without_defaults(pinned["evaluation"], specs.Evaluation)
    if evaluation.get("splits") == all_splits:
        del evaluation["splits"]
    systems = [_unpinned_system(system) for system in pinned["systems"]]
    while evaluation.get("controls", True) and len(systems) > 1 and _is_added_control(systems[-1]):
        systems.pop()
    raw = {key: pinned[key] for key in ("name", "dataset", "seeds")} | {"evaluation": evaluation, "systems": systems}
    claims = [_without_defaults(claim, specs.Claim) for claim in pinned.get("claims", ())]
    return raw | ({"claims": claims} if claims else {})


def _without_defaults(entry: Unvalidated, options: type[BaseModel] | None) -> Unvalidated:
    """Return a table without its pins, and without the values that are the defaults of `options`."""
    defaults = {key: field.default for key, field in options.model_fields.items()} if options else {}
    return {
        key: value
        for key, value in entry.items()
        if value not in (None, defaults.get(key))
        if key not in ("revision", "correction") and not str(value).startswith("hub:")
    }


def _unpinned_system(pinned: Unvalidated) -> Unvalidated:
    method = catalog.methods().get(pinned["method"])
    system = {"name": pinned["name"]} | _without_defaults(pinned, method.options if method else None)
    if "features" in system:
        system["features"] = [_unpinned_feature(use) for use in system["features"]]
    if "members" in system:
        system["members"] = [member if member.get("experiment") else member["system"] for member in system["members"]]
    return system


def _unpinned_feature(pinned: Unvalidated) -> Unvalidated | str:
    feature = catalog.features().get(pinned["name"])
    use = {"name": pinned["name"]} | _without_defaults(pinned, feature.options if feature else None)
    if feature is None:
        use.pop("version", None)
    if use.get("pooling") == "declared":
        del use["pooling"]
    return use if len(use) > 1 else str(use["name"])


def _is_added_control(system: Unvalidated) -> bool:
    titles = {method.name: control.title for method, control in catalog.controls()}
    title = titles.get(system["method"])
    return system["name"] in (title, f"{title} (control)") and system.keys() <= {"name", "method", "targets"}
