"""Reading a spec, and checking all that can be checked without the data."""

import copy
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice, product
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from humor_core.base.errors import SpecError, listed
from humor_core.base.records import Raw
from humor_core.specs import catalog, messages, searching
from humor_core.specs.options import FeatureUse, ImportedOptions, Options
from humor_core.specs.overriding import set_option
from humor_core.specs.spec import MAX_CLAIMS, Claim, Evaluation, Spec
from humor_core.specs.systems import FeatureSystem, Problem, System

MAX_SYSTEMS = 200
MAX_FITS = 20_000
MAX_LISTED = 20_000
"""Features, members and other listed items, over all systems once their sweeps are expanded."""
MAX_DEPTH = 32
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep. Take out the extra brackets."
MENDINGS = 3
"""A system's own keys are checked first, then its features' options, and the third reading is of what is left."""
Model = TypeVar("Model", bound=BaseModel)
Read = TypeVar("Read")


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


class Examined(NamedTuple):
    spec: Spec
    """What could be read. A faulty key has its default, and a system or claim that needs the key is left out."""
    problems: dict[str, str]


def parse(raw: Raw) -> Spec:
    """Expand the sweeps, and fill in the defaults."""
    spec, problems = examine(raw)
    if problems:
        raise SpecError(problems)
    return spec


def examine(raw: Raw) -> Examined:
    """Reads on past each fault, so that all of them are found at once."""
    check_outline(raw)
    problems: dict[str, str] = {}
    systems: list[System] = []
    for position, entry in enumerate(raw["systems"], 1):
        key = system_key(entry, position)
        systems += _mended(_parse_rows, entry, key, problems) or []
    read = {system.name for system in systems}
    unread = [name for entry in raw["systems"] for name in row_names(entry) if name not in read]
    evaluation = _mended(partial(validated, Evaluation), raw.get("evaluation", {}), "evaluation", problems)
    claims = {
        number: _mended(partial(validated, Claim), claim, f"claims.{number}", problems)
        for number, claim in enumerate(raw.get("claims", ()), 1)
    }
    stand_in = {"name": "?", "dataset": "?", "systems": [System(name="?", method="?")]}
    rest = {key: value for key, value in raw.items() if key not in ("systems", "evaluation", "claims")}
    problems |= {key: messages.REQUIRED for key in ("name", "dataset") if key not in raw}
    if not raw["systems"]:
        problems["systems"] = "needs at least one"
    spec = _mended(lambda own, key: validated(Spec, stand_in | own, key), rest, "", problems)
    spec = spec or Spec.model_validate(stand_in)
    spec.systems, spec.claims = systems, [claim for claim in claims.values() if claim]
    spec.evaluation = evaluation or spec.evaluation
    # A faulty evaluation may have been meant to have development rows.
    conflicts = _conflicts(spec, claims, unread, has_dev=spec.evaluation.has_dev or is_faulty("evaluation", problems))
    return Examined(spec, problems | {key: problem for key, problem in conflicts if key not in problems})


def is_faulty(key: str, problems: Iterable[str]) -> bool:
    """Whether a problem lies at this key, or within it."""
    return any(f"{place}.".startswith(f"{key}.") for place in problems)


def system_key(entry: Raw, position: int) -> str:
    """The key under which its problems are named. Positions count from 1."""
    return f"systems.{entry.get('name') or position}"


def row_names(entry: Raw) -> list[str]:
    """The names of the systems that an entry stands for: its own, or one for each setting of its sweep."""
    name, sweep = str(entry.get("name", "")), entry.get("sweep")
    if not sweep or not _is_sweep(sweep):
        return [name.strip()]
    settings = (zip(sweep, values, strict=True) for values in islice(product(*sweep.values()), MAX_SYSTEMS))
    return [f"{name} ({', '.join(f'{key}={value}' for key, value in own)})".strip() for own in settings]


def _mended(read: Callable[[Raw, str], Read], raw: Raw, key: str, problems: dict[str, str]) -> Read | None:
    """Adds to `problems`, and tries again without the faulty keys. What only follows from their lack is not added."""
    dropped: list[str] = []
    for _ in range(MENDINGS):
        try:
            return read(raw, key)
        except SpecError as error:
            for place, problem in error.problems.items():
                if not dropped or (place != key and place not in dropped):
                    problems.setdefault(place, problem)
            faulty = {place.removeprefix(key).lstrip(".").partition(".")[0] for place in error.problems} & set(raw)
            if not faulty:
                break
            dropped += [f"{key}.{own}".lstrip(".") for own in faulty]
            raw = {own: value for own, value in raw.items() if own not in faulty}
    return None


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
        raise SpecError(messages.of_error(error, model, raw, key)) from error


def job_count(spec: Spec) -> int:
    """The fits of the systems that it lists. Submission adds those of the controls, and the jobs of features."""
    return len(spec.systems) * len(spec.seeds) * len(spec.evaluation.test_folds)


def check_outline(raw: Raw) -> None:
    """That its sections are tables, and that it is not huge. Nothing is expanded, so a refusal is quick."""
    entries, claims = raw.get("systems"), raw.get("claims", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise SpecError({"systems": "a spec needs one or more [[systems]] tables"})
    if not isinstance(raw.get("evaluation", {}), dict):
        raise SpecError({"evaluation": "must be a table, under the heading [evaluation]"})
    if not isinstance(claims, list) or not all(isinstance(claim, dict) for claim in claims):
        raise SpecError({"claims": "each must be a table, under the heading [[claims]]"})
    if len(claims) > MAX_CLAIMS:
        raise SpecError({"claims": f"there are {len(claims):,}, and the limit is {MAX_CLAIMS}"})
    systems = items = 0
    for position, entry in enumerate(entries, 1):
        sweep = entry.get("sweep")
        swept = [values for values in sweep.values() if isinstance(values, list)] if isinstance(sweep, dict) else []
        rows = 1
        for values in swept:
            if (rows := rows * len(values)) > MAX_SYSTEMS:
                key = f"{system_key(entry, position)}.sweep"
                raise SpecError({key: f"expands to more than {MAX_SYSTEMS} systems. Sweep fewer values"})
        systems += rows
        items += rows * (len(swept) + sum(len(own) for own in entry.values() if isinstance(own, list | dict)))
    if systems > MAX_SYSTEMS:
        raise SpecError({"systems": f"there are {systems:,}, and the limit is {MAX_SYSTEMS}"})
    if items > MAX_LISTED:
        raise SpecError({"systems": f"they list {items:,} features and other items, and the limit is {MAX_LISTED:,}"})


def _is_sweep(sweep: object) -> bool:
    return isinstance(sweep, dict) and all(isinstance(values, list) and values for values in sweep.values())


def _parse_rows(entry: Raw, key: str) -> list[System]:
    if not _is_sweep(sweep := entry.get("sweep", {})):
        problem = "needs ‹spec.sweep_values|a list of values for each option, such as C = [0.1, 1, 10]›"
        raise SpecError({f"{key}.sweep": problem})
    systems = []
    for name, values in zip(row_names(entry), product(*sweep.values()), strict=False):
        system = copy.deepcopy({option: value for option, value in entry.items() if option != "sweep"})
        for option, value in zip(sweep, values, strict=True):
            if not set_option(system, option, value):
                problem = "‹spec.sweep_option|neither the method nor its features have this key›"
                raise SpecError({f"{key}.sweep.{option}": problem})
        if sweep and entry.get("name"):
            system["name"] = name
        systems.append(parse_system(system, key))
    return systems


def parse_system(entry: Raw, key: str) -> System:
    if (method := catalog.methods().get(str(entry.get("method")))) is None:
        given = f", not {listed([entry['method']])}" if isinstance(entry.get("method"), str) else ""
        raise SpecError({f"{key}.method": f"must be one of {', '.join(catalog.methods())}{given}"})
    system = validated(method.options, entry, key)
    if isinstance(system, FeatureSystem):
        problems: dict[str, str] = {}
        for position, use in enumerate(system.features):
            try:
                system.features[position] = parse_feature(use, f"{key}.features")
            except SpecError as error:
                problems |= error.problems
        if problems:
            raise SpecError(problems)
    return system


def _conflicts(
    spec: Spec, claims: Mapping[int, Claim | None], unread: list[str], *, has_dev: bool
) -> Iterator[Problem]:
    """`claims` are by their numbers. `unread` are the systems that have faults of their own, and may be named."""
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
        if unknown := [name for name in own_members if name not in names and name not in unread]:
            problem = "‹spec.member_above|must be listed above this system, or name its experiment›"
            yield f"{key}.members", f"{listed(unknown)} {problem}"
        if system.fits_on_dev and not has_dev:
            yield key, f"is fit on development data. {messages.USE_DEV_ROWS}"
        if system.train_fraction is not None and not system.trains:
            yield f"{key}.train_fraction", "does nothing here, since this system learns nothing from the training rows"
        if computed := [use.name for use in system.outside_predictions.values() if use.name in catalog.features()]:
            yield f"{key}.column", f"{listed(computed)} is a feature that the lab computes. Train a system on it"
        for part, problem in searching.problems(system, has_dev):
            yield f"{key}.{part}", problem
        names.append(system.name)
    names += unread
    if spec.evaluation.controls:
        names += [control.title for _, control in catalog.controls()]
    if spec.evaluation.reference not in (None, *names):
        yield "evaluation.reference", f"must be one of the systems: {listed(names)}"
    used = {use.name for system in spec.systems for use in system.used_features}
    for number, claim in claims.items():
        if claim is None:
            continue
        if unknown := [name for name in (claim.system, *claim.beats) if name and name not in names]:
            yield f"claims.{number}", f"{listed(unknown)} is not a system. Choose another, or remove the claim"
        if claim.feature and claim.feature not in used and not unread:
            yield f"claims.{number}", f"no system uses the feature {claim.feature!r}"
