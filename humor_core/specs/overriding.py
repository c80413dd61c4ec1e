"""Changing single keys of a spec before it is parsed."""

import copy
import tomllib
from collections.abc import Iterable

from humor_core.base.errors import SpecError, listed
from humor_core.specs import catalog
from humor_core.specs.toml import Unvalidated


def override(raw: Unvalidated, settings: Iterable[str]) -> Unvalidated:
    """Return a copy of the spec with each KEY=VALUE applied. A value is read as TOML, or failing that as text."""
    spec = copy.deepcopy(raw)
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise SpecError({setting: "must be KEY=VALUE, such as evaluation.folds=5"})
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):  # not TOML, or too many digits or brackets
            value = text
        section, _, rest = key.strip().partition(".")
        if section == "systems" and rest:
            name, _, option = rest.rpartition(".")
            entries = spec.get("systems")
            systems = [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
            if isinstance(value, dict) and (named := [entry for entry in systems if entry.get("name") == rest]):
                _replace(named[0], value)
                continue
            chosen = [system for system in systems if name in ("*", system.get("name"))]
            if not chosen:
                raise SpecError({key: f"no such system. Choose from: {listed(s.get('name') for s in systems)}"})
            if not [system for system in chosen if set_option(system, option, value)]:
                raise SpecError({key: f"no chosen system has the key {option!r}"})
        elif rest and isinstance(spec.setdefault(section, {}), dict):
            spec[section][rest] = value
        else:
            spec[key.strip()] = value
    return spec


def _replace(system: Unvalidated, entry: Unvalidated) -> None:
    """Put another entry in a system's place. The name, targets and published figures stay, unless it gives them."""
    kept = {key: system[key] for key in ("name", "targets", "published", "published_by") if key in system}
    system.clear()
    system.update(kept | entry)


def set_option(system: Unvalidated, option: str, value: object) -> bool:
    """Set a key of a system, or else that option of each of its features that has it. Return False if none does."""
    method = catalog.methods().get(str(system.get("method")))
    holders = [system] if method and option in (*method.options.model_fields, "sweep") else []
    if not holders and isinstance(system.get("features"), list):
        system["features"] = [{"name": use} if isinstance(use, str) else use for use in system["features"]]
        for use in system["features"]:
            feature = catalog.features().get(str(use.get("name"))) if isinstance(use, dict) else None
            if feature and option in feature.options.model_fields:
                holders.append(use)
    for holder in holders:
        if option == "model" and holder.get("model") != value:
            holder.pop("revision", None)
        holder[option] = value
    return bool(holders)
