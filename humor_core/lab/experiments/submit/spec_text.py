"""An experiment's spec as its author wrote it, with no pins, no added controls and its sweeps unexpanded.

A clone starts from it. In the pinned spec a revision would outlive its model, and a row's name its setting.
"""

import re
import tomllib
from contextlib import suppress
from itertools import groupby
from typing import Any

import tomli_w
from pydantic import BaseModel
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.base.records import Raw
from humor_core.lab import datasets, experiments
from humor_core.lab.store.tables import Dataset, Experiment
from humor_core.specs import catalog

_SWEPT = re.compile(r"(.+?) \((\w+=.+)\)")
_SETTING = re.compile(r"(\w+)=(.+?)(?=, \w+=|$)")


def as_text(raw: Raw) -> str:
    """TOML keeps the order of a sweep's keys, on which its rows' names depend. Postgres's JSON does not."""
    return tomli_w.dumps(_without_nulls(raw))


def of(session: Session, experiment: Experiment) -> Raw:
    """With today's names of the experiment and its datasets."""
    pinned = experiments.spec_of(session, experiment.id)
    if experiment.written_spec is None:
        splits = datasets.splits(session, session.get_one(Dataset, experiment.dataset_id))
        return unpinned(pinned, [split.name for split in splits])
    raw = tomllib.loads(experiment.written_spec) | {"name": pinned["name"], "dataset": pinned["dataset"]}
    if test_on := pinned["evaluation"].get("test_on"):
        raw["evaluation"]["test_on"] = test_on
    for system in raw["systems"]:
        _name_stored_vectors(system, pinned)
    return raw


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(own) for key, own in value.items() if own is not None}
    return [_without_nulls(own) for own in value if own is not None] if isinstance(value, list) else value


def _name_stored_vectors(system: Raw, pinned: Raw) -> None:
    """A command may have named word vectors by their path. The lab has kept them under their hash."""
    name = system["name"].strip()
    rows = (own for own in pinned["systems"] if own["name"] == name or own["name"].startswith(f"{name} ("))
    row: Raw = min(rows, key=lambda own: own["name"] != name, default={})
    for use, settled in zip(system.get("features", ()), row.get("features", ()), strict=False):
        if isinstance(use, dict) and "vectors" in use:
            use["vectors"] = settled.get("vectors", use["vectors"])


def unpinned(pinned: Raw, all_splits: list[str]) -> Raw:
    """The nearest that a pinned spec comes to what was written, for an experiment that has kept nothing else."""
    evaluation = _chosen(pinned["evaluation"], specs.Evaluation)
    if evaluation.get("splits") == all_splits:
        del evaluation["splits"]
    systems = [_unpinned_system(system) for system in pinned["systems"]]
    while evaluation.get("controls", True) and len(systems) > 1 and _is_added_control(systems[-1]):
        systems.pop()
    by_sweep = groupby(systems, lambda own: match[1] if (match := _SWEPT.fullmatch(own["name"])) else None)
    systems = [system for name, rows in by_sweep for system in _as_sweep(name, list(rows))]
    raw = {key: pinned[key] for key in ("name", "dataset", "seeds")} | {"evaluation": evaluation, "systems": systems}
    claims = [_chosen(claim, specs.Claim) for claim in pinned.get("claims", ())]
    return raw | ({"claims": claims} if claims else {})


def _chosen(entry: Raw, options: type[BaseModel] | None) -> Raw:
    """Without its pins and its defaults."""
    defaults = {key: field.default for key, field in options.model_fields.items()} if options else {}
    return {
        key: value
        for key, value in entry.items()
        if value not in (None, defaults.get(key)) and key != "revision" and not str(value).startswith("hub:")
    }


def _unpinned_system(pinned: Raw) -> Raw:
    method = catalog.methods().get(pinned["method"])
    system = {"name": pinned["name"]} | _chosen(pinned, method.options if method else None)
    if "features" in system:
        system["features"] = [_unpinned_feature(use) for use in system["features"]]
    if "members" in system:
        system["members"] = [own if own.get("experiment") else own["system"] for own in system["members"]]
    return system


def _unpinned_feature(pinned: Raw) -> Raw | str:
    feature = catalog.features().get(pinned["name"])
    use = {"name": pinned["name"]} | _chosen(pinned, feature.options if feature else None)
    if feature is None:
        use.pop("version", None)
    if use.get("pooling") == "declared":
        del use["pooling"]
    return use if len(use) > 1 else str(use["name"])


def _is_added_control(system: Raw) -> bool:
    titles = {method.name: control.title for method, control in catalog.controls()}
    title = titles.get(system["method"])
    return system["name"] in (title, f"{title} (control)") and system.keys() <= {"name", "method", "targets"}


def _as_sweep(name: str | None, rows: list[Raw]) -> list[Raw]:
    """The one entry whose sweep gives exactly these rows, or else the rows."""
    if name is None:
        return rows
    sweep: dict[str, list[Any]] = {}
    for row in rows:
        for key, text in _SETTING.findall(row["name"][len(name) + 2 : -1]):
            if (value := _value_of(text)) not in sweep.setdefault(key, []):
                sweep[key].append(value)
    entry = {key: value for key, value in rows[0].items() if key not in sweep} | {"name": name, "sweep": sweep}
    with suppress(SpecError):
        found, wanted = (specs.parse({"name": name, "dataset": name, "systems": own}) for own in ([entry], rows))
        if found == wanted:
            return [entry]
    return rows


def _value_of(text: str) -> Any:
    """A value, from the way in which a row's name shows it."""
    try:
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
