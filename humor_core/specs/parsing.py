"""Reading a spec, and checking all that can be checked without the data."""

import copy
import tomllib
from collections.abc import Iterator
from itertools import product
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from humor_core.base.errors import SpecError, listed
from humor_core.base.records import Raw
from humor_core.specs import catalog, searching
from humor_core.specs.options import TARGETS, FeatureUse, ImportedOptions, Options
from humor_core.specs.overriding import set_option
from humor_core.specs.spec import Spec
from humor_core.specs.systems import FeatureSystem, Problem, System

MAX_SYSTEMS = 200
MAX_FITS = 20_000
MAX_LISTED = 20_000
"""Features, members and other listed items, over all systems once their sweeps are expanded."""
MAX_DEPTH = 32
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep. Take out the extra brackets."
Model = TypeVar("Model", bound=BaseModel)


def read_toml(text: str) -> Raw:
    try:
        raw = tomllib.loads(text)
    except RecursionError as error:
        raise SpecError({"": TOO_DEEP}) from error
    except tomllib.TOMLDecodeError as error:
        raise SpecError({"": f"It is not TOML: {error}."}) from error
    except ValueError as error:
        raise SpecError({"": "It has a number with thousands of digits. Shorten it."}) from error
    level: list[object] = [raw]
    for _ in range(MAX_DEPTH):
        level = [
            part
            for own in level
            if isinstance(own, dict | list)
            for part in (own.values() if isinstance(own, dict) else own)
        ]
    if level:
        raise SpecError({"": TOO_DEEP})
    return raw


def parse(raw: Raw) -> Spec:
    """Expand the sweeps, and fill in the defaults."""
    entries = raw.get("systems")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise SpecError({"systems": "a spec needs one or more [[systems]] tables"})
    _check_size(entries)
    systems: list[System] = []
    problems: dict[str, str] = {}
    for position, entry in enumerate(entries, 1):
        key = f"systems.{entry.get('name') or position}"
        try:
            systems += [parse_system(swept, key) for swept in _sweep(entry, key)]
        except SpecError as error:
            problems |= error.problems
    if problems:
        raise SpecError(problems)
    spec = validated(Spec, {**raw, "systems": systems}, "")
    if problems := dict(_conflicts(spec)):
        raise SpecError(problems)
    return spec


def parse_feature(raw: object, key: str = "features") -> FeatureUse:
    """A feature with its defaults filled in. A name outside the catalog may be an imported feature."""
    use = validated(FeatureUse, raw, key)
    feature = catalog.features().get(use.name)
    schema = feature.options if feature else Options if use.is_column else ImportedOptions
    options = validated(schema, use.options, f"{key}.{use.name}")
    return FeatureUse(name=use.name, **options.model_dump(mode="json", exclude_none=True))


def validated(model: type[Model], raw: object, key: str) -> Model:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        problems = {}
        for problem in error.errors():
            place = ".".join(str(part) for part in (key, *problem["loc"]) if part != "")
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                valid = f" Valid keys: {', '.join(model.model_fields) or 'none'}" if len(problem["loc"]) == 1 else ""
                message = f"unknown key.{valid}"
            elif problem["type"] == "string_pattern_mismatch":
                message = f"must be {TARGETS if 'targets' in problem['loc'] else 'one line of text'}"
            elif not isinstance(problem["input"], dict | list):
                message += f", not {problem['input']!r}"
            problems[place] = message
        raise SpecError(problems) from error


def job_count(spec: Spec) -> int:
    """The fits of the systems that it lists. Submission adds those of the controls, and the jobs of features."""
    return len(spec.systems) * len(spec.seeds) * len(spec.evaluation.test_folds)


def _check_size(entries: list[Raw]) -> None:
    """Before anything is expanded, so that a huge spec is refused at once."""
    systems = items = 0
    for position, entry in enumerate(entries, 1):
        sweep = entry.get("sweep")
        swept = [values for values in sweep.values() if isinstance(values, list)] if isinstance(sweep, dict) else []
        rows = 1
        for values in swept:
            if (rows := rows * len(values)) > MAX_SYSTEMS:
                key = f"systems.{entry.get('name') or position}.sweep"
                raise SpecError({key: f"expands to more than {MAX_SYSTEMS} systems. Sweep fewer values"})
        systems += rows
        items += rows * (len(swept) + sum(len(own) for own in entry.values() if isinstance(own, list | dict)))
    if systems > MAX_SYSTEMS:
        raise SpecError({"systems": f"there are {systems:,}, and the limit is {MAX_SYSTEMS}"})
    if items > MAX_LISTED:
        raise SpecError({"systems": f"they list {items:,} features and other items, and the limit is {MAX_LISTED:,}"})


def _sweep(entry: Raw, key: str) -> Iterator[Raw]:
    sweep = entry.get("sweep", {})
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for values in sweep.values()):
        raise SpecError({f"{key}.sweep": "must be a table of lists, such as { C = [0.1, 1, 10] }"})
    for values in product(*sweep.values()):
        system = copy.deepcopy({name: value for name, value in entry.items() if name != "sweep"})
        for option, value in zip(sweep, values, strict=True):
            if not set_option(system, option, value):
                raise SpecError({f"{key}.sweep.{option}": "neither the method nor its features have this key"})
        if sweep and "name" in entry:
            chosen = ", ".join(f"{option}={value}" for option, value in zip(sweep, values, strict=True))
            system["name"] = f"{entry['name']} ({chosen})"
        yield system


def parse_system(entry: Raw, key: str) -> System:
    method = catalog.methods().get(str(entry.get("method")))
    if method is None:
        raise SpecError({f"{key}.method": f"{entry.get('method')!r} is not one of: {', '.join(catalog.methods())}"})
    system = validated(method.options, entry, key)
    if isinstance(system, FeatureSystem):
        system.features = [parse_feature(use, f"{key}.features") for use in system.features]
    return system


def _conflicts(spec: Spec) -> Iterator[Problem]:
    if len(set(spec.seeds)) < len(spec.seeds):
        yield "seeds", "a seed is listed twice"
    if (fits := job_count(spec)) > MAX_FITS:
        yield "seeds", f"systems times seeds times folds is {fits:,}, and the limit is {MAX_FITS:,}. Use fewer of them"
    if sum(min(searching.size(own), searching.MAX_CANDIDATES) for own in spec.systems) > searching.MAX_IN_ALL:
        yield "systems", f"they search more than {searching.MAX_IN_ALL:,} candidates in all. Search fewer values"
        return
    names: list[str] = []
    for system in spec.systems:
        key = f"systems.{system.name}"
        if system.name in names:
            yield key, "two systems have this name"
        if leaked := {use.name for use in system.used_features} & set(system.targets):
            yield f"{key}.features", f"{listed(leaked)} is also this system's target"
        own_members = [member.system for member in system.used_members if member.experiment is None]
        if unknown := [name for name in own_members if name not in names]:
            yield f"{key}.members", f"{listed(unknown)} must be listed above this system, or name its experiment"
        if system.fits_on_dev and not spec.evaluation.has_dev:
            yield key, "is fit on development data. Use train and test with dev or dev_fraction"
        if system.train_fraction is not None and not system.trains:
            yield f"{key}.train_fraction", "does nothing here, since this system learns nothing from the training rows"
        if computed := [use.name for use in system.outside_predictions.values() if use.name in catalog.features()]:
            yield f"{key}.column", f"{listed(computed)} is a feature that the lab computes. Train a system on it"
        for part, problem in searching.problems(system, spec.evaluation.has_dev):
            yield f"{key}.{part}", problem
        names.append(system.name)
    if spec.evaluation.controls:
        names += [control.title for _, control in catalog.controls()]
    if spec.evaluation.reference not in (None, *names):
        yield "evaluation.reference", f"must be one of the systems: {listed(names)}"
    used = {use.name for system in spec.systems for use in system.used_features}
    for position, claim in enumerate(spec.claims, 1):
        if unknown := [name for name in (claim.system, *claim.beats) if name and name not in names]:
            yield f"claims.{position}", f"{listed(unknown)} is not a system"
        if claim.feature and claim.feature not in used:
            yield f"claims.{position}", f"no system uses the feature {claim.feature!r}"
