"""The experiment spec: one validated form for TOML files, the web form and the API."""

import copy
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import BaseModel, Field, SerializeAsAny, ValidationError, model_validator

from humor_core.base.errors import SpecError, listed
from humor_core.specs import catalog
from humor_core.specs.options import (
    LINE,
    TARGETS,
    Ensemble,
    FeatureLearner,
    FeatureUse,
    ImportedOptions,
    Learner,
    Name,
    Options,
)

MAX_SYSTEMS = 200
DEFAULT_FOLDS = 10
Fraction = Annotated[float, Field(gt=0, lt=1)]
Model = TypeVar("Model", bound=BaseModel)


class Evaluation(Options):
    folds: int | None = Field(None, ge=2, le=100, description="Default: 10")
    splits: list[Name] | None = Field(None, min_length=1, description="The splits to pool. Default: all")
    train: Name | None = Field(None, description="The split to train on")
    dev: Name | None = Field(None, description="A development split")
    dev_fraction: Fraction | None = Field(None, description="Or this share of train")
    test: Name | None = Field(None, description="The split to test on")
    test_fraction: Fraction | None = Field(None, description="Or this share of train")
    test_on: list[Name] = Field([], description="Other datasets to test on")
    metric: Literal["accuracy", "f1", "f1_macro"] = Field("accuracy", description="Compares systems on a label")
    reference: Name | None = Field(None, description="The system to test against. Default: a control")
    grouped: bool = Field(True, description="Keep each group and each text on one side")
    controls: bool = Field(True, description="Add trivial systems to the table")
    zero_fill: bool = Field(False, description="Count non-jokes as rated 0")

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if self.train is None:
            if self.dev or self.test or self.dev_fraction or self.test_fraction or self.test_on:
                raise ValueError("dev, test, their fractions and test_on need a train split, in place of folds")
            self.folds = self.folds or DEFAULT_FOLDS
        elif self.folds or self.splits:
            raise ValueError("give either folds (and splits), or train and test")
        elif (self.test is None) == (self.test_fraction is None):
            raise ValueError("train needs either test or test_fraction")
        elif self.dev and self.dev_fraction:
            raise ValueError("give either dev or dev_fraction")
        elif len(set(self.named_splits)) < len(self.named_splits):
            raise ValueError("train, dev and test must be different splits")
        return self

    @property
    def named_splits(self) -> list[str]:
        return self.splits or [name for name in (self.train, self.dev, self.test) if name]

    @property
    def has_dev(self) -> bool:
        return bool(self.dev or self.dev_fraction)


class Claim(Options):
    """That `system` beats each of `beats`, or that `feature` is higher in jokes."""

    text: Annotated[str, Field(max_length=500, pattern=f"^{LINE}$")]
    system: Name | None = None
    beats: list[Name] = []
    feature: Name | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.feature) == bool(self.system) or bool(self.system) != bool(self.beats):
            raise ValueError("a claim has either system and beats, or feature")
        return self


class Spec(Options):
    name: Name
    dataset: Name
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field([0], min_length=1, max_length=100)
    evaluation: Evaluation = Field(default_factory=lambda: Evaluation.model_validate({}))
    systems: list[SerializeAsAny[Learner]] = Field(min_length=1)
    claims: list[Claim] = []

    def system(self, name: str) -> Learner:
        for system in self.systems:
            if system.name == name:
                return system
        raise SpecError({"system": f"there is no {name!r}. Choose from: {listed(s.name for s in self.systems)}"})

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for system in self.systems for target in system.targets))

    def zero_fills(self, system: Learner) -> bool:
        return self.evaluation.zero_fill if system.zero_fill is None else system.zero_fill

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_dict())


def features_of(system: Learner) -> list[FeatureUse]:
    return system.features if isinstance(system, FeatureLearner) else []


def read_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SpecError({"": f"It is not TOML: {error}."}) from error


def parse(raw: Mapping[str, Any]) -> Spec:
    """Expand the sweeps, fill in the defaults, and check all that can be checked without the data."""
    entries = raw.get("systems")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise SpecError({"systems": "a spec needs one or more [[systems]] tables"})
    systems: list[Learner] = []
    problems: dict[str, str] = {}
    for position, entry in enumerate(entries, 1):
        key = f"systems.{entry.get('name') or position}"
        try:
            systems += [_system(swept, key) for swept in _sweep(entry, key)]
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
    schema = feature.options if feature else Options if use.name.startswith("extra.") else ImportedOptions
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


def override(raw: Mapping[str, Any], settings: Iterable[str]) -> dict[str, Any]:
    """Apply each KEY=VALUE. A value is read as TOML, or failing that as text."""
    spec = copy.deepcopy(dict(raw))
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise SpecError({setting: "--set takes KEY=VALUE, such as evaluation.folds=5"})
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        section, _, rest = key.strip().partition(".")
        if section == "systems" and rest:
            name, _, option = rest.rpartition(".")
            systems = [system for system in spec.get("systems", []) if isinstance(system, dict)]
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


def set_option(system: dict[str, Any], option: str, value: object) -> bool:
    """Set a system's own key, or else that option of each of its features that has it. False if none does."""
    method = catalog.METHODS.get(str(system.get("method")))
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


def _sweep(entry: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    sweep = entry.get("sweep", {})
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for values in sweep.values()):
        raise SpecError({f"{key}.sweep": "must be a table of lists, such as { C = [0.1, 1, 10] }"})
    if prod(map(len, sweep.values())) > MAX_SYSTEMS:
        raise SpecError({f"{key}.sweep": f"expands to more than {MAX_SYSTEMS} systems. Sweep fewer values"})
    for values in product(*sweep.values()):
        system = copy.deepcopy({name: value for name, value in entry.items() if name != "sweep"})
        for option, value in zip(sweep, values, strict=True):
            if not set_option(system, option, value):
                raise SpecError({f"{key}.sweep.{option}": "neither the method nor its features have this key"})
        if sweep and "name" in entry:
            chosen = ", ".join(f"{option}={value}" for option, value in zip(sweep, values, strict=True))
            system["name"] = f"{entry['name']} ({chosen})"
        yield system


def _system(entry: dict[str, Any], key: str) -> Learner:
    method = catalog.METHODS.get(str(entry.get("method")))
    if method is None:
        raise SpecError({f"{key}.method": f"{entry.get('method')!r} is not one of: {', '.join(catalog.METHODS)}"})
    system = validated(method.options, entry, key)
    if isinstance(system, FeatureLearner):
        system.features = [parse_feature(use, f"{key}.features") for use in system.features]
    return system


def _conflicts(spec: Spec) -> Iterator[tuple[str, str]]:
    if len(set(spec.seeds)) < len(spec.seeds):
        yield "seeds", "a seed is listed twice"
    if len(spec.systems) > MAX_SYSTEMS:
        yield "systems", f"there are {len(spec.systems)}, and the limit is {MAX_SYSTEMS}"
    names: list[str] = []
    for system in spec.systems:
        key = f"systems.{system.name}"
        if system.name in names:
            yield key, "two systems have this name"
        if leaked := {use.name for use in features_of(system)} & set(system.targets):
            yield f"{key}.features", f"{listed(leaked)} is also this system's target"
        if isinstance(system, Ensemble):
            if unknown := [m.system for m in system.members if m.experiment is None and m.system not in names]:
                yield f"{key}.members", f"{listed(unknown)} must be listed above this system, or name its experiment"
            if (system.method == "stack" or getattr(system, "tune", False)) and not spec.evaluation.has_dev:
                yield key, "is fit on development data. Use train and test with dev or dev_fraction"
            if system.method == "corrected" and system.targets != ["label"]:
                yield f"{key}.targets", "the rule corrects the label only"
        names.append(system.name)
    names += catalog.CONTROLS.values() if spec.evaluation.controls else []
    if spec.evaluation.reference not in (None, *names):
        yield "evaluation.reference", f"must be one of the systems: {listed(names)}"
    used = {use.name for system in spec.systems for use in features_of(system)}
    for position, claim in enumerate(spec.claims, 1):
        if unknown := [name for name in (claim.system, *claim.beats) if name and name not in names]:
            yield f"claims.{position}", f"{listed(unknown)} is not a system"
        if claim.feature and claim.feature not in used:
            yield f"claims.{position}", f"no system uses the feature {claim.feature!r}"
