"""Reading a spec, and checking all that can be checked without the data."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from humor_core.base.errors import SpecError, listed
from humor_core.specs import catalog, messages, searching, stacking
from humor_core.specs.methods import Ranker, Stack
from humor_core.specs.options import FeatureUse, ImportedOptions, Options
from humor_core.specs.overriding import set_option
from humor_core.specs.spec import DEFAULT_FOLDS, MAX_CLAIMS, Claim, Evaluation, Spec
from humor_core.specs.systems import FeatureSystem, Problem, System
from humor_core.specs.toml import Unvalidated

MAX_SYSTEMS = 200
MAX_FITS = 20_000
MAX_LISTED = 20_000
"""Features, members and other listed items, over all systems once their sweeps are expanded."""
READINGS = 3
"""A system's own keys are checked first, then its features' options, and the third reading is of what is left."""
Model = TypeVar("Model", bound=BaseModel)
Read = TypeVar("Read")


class Examined(NamedTuple):
    """A spec as far as it could be read, with its problems by dotted key."""

    spec: Spec
    """What could be read. A faulty key has its default, and a system or claim that needs the key is left out."""
    problems: dict[str, str]


def parse(raw: Unvalidated) -> Spec:
    """Validate a spec, expand its sweeps and fill in the defaults. A `SpecError` lists all its problems."""
    spec, problems = examine(raw)
    if problems:
        raise SpecError(problems)
    return spec


def examine(raw: Unvalidated) -> Examined:
    """Parse a spec, and read on past each fault, so that all of them are found at once."""
    check_outline(raw)
    problems: dict[str, str] = {}
    systems: list[System] = []
    for position, entry in enumerate(raw["systems"], 1):
        key = system_key(entry, position)
        systems += _read_past_faults(_parse_rows, entry, key, problems) or []
    read = {system.name for system in systems}
    unread = [name for entry in raw["systems"] for name in row_names(entry) if name not in read]
    evaluation = _read_past_faults(partial(validated, Evaluation), raw.get("evaluation", {}), "evaluation", problems)
    claims = {
        number: _read_past_faults(partial(validated, Claim), claim, f"claims.{number}", problems)
        for number, claim in enumerate(raw.get("claims", ()), 1)
    }
    stand_in = {"name": "?", "dataset": "?", "systems": [System(name="?", method="?")]}
    rest = {key: value for key, value in raw.items() if key not in ("systems", "evaluation", "claims")}
    problems |= {key: messages.REQUIRED for key in ("name", "dataset") if key not in raw}
    if not raw["systems"]:
        problems["systems"] = "needs at least one"
    spec = _read_past_faults(lambda keys, key: validated(Spec, stand_in | keys, key), rest, "", problems)
    spec = spec or Spec.model_validate(stand_in)
    spec.systems, spec.claims = systems, [claim for claim in claims.values() if claim]
    spec.evaluation = evaluation or spec.evaluation
    stacking.settle(systems)
    rules = spec.evaluation
    if not (rules.has_training or rules.test) and (unread or needs_protocol(systems)):
        rules.folds = DEFAULT_FOLDS
    # A faulty evaluation may have been meant to have development rows.
    conflicts = _conflicts(spec, claims, unread, has_dev=spec.evaluation.has_dev or is_faulty("evaluation", problems))
    return Examined(spec, problems | {key: problem for key, problem in conflicts if key not in problems})


def needs_training(system: System) -> bool:
    """Whether a system can only run where there are training rows."""
    if control := catalog.method(system.method).control:
        return control.needs_training
    return system.trains or bool(system.search) or system.fits_on_dev


def needs_protocol(systems: Sequence[System]) -> bool:
    """Whether these systems get folds if the spec names no protocol. Otherwise all rows are tested at once."""
    only_controls = all(catalog.method(system.method).control for system in systems)
    has_earlier_members = any(member.experiment for system in systems for member in system.used_members)
    return only_controls or has_earlier_members or any(map(needs_training, systems))


def is_faulty(key: str, problems: Iterable[str]) -> bool:
    """Whether a problem lies at this key, or within it."""
    return any(f"{place}.".startswith(f"{key}.") for place in problems)


def system_key(entry: Unvalidated, position: int) -> str:
    """Return the dotted key under which a system's problems are named. Positions count from 1."""
    return f"systems.{entry.get('name') or position}"


def row_names(entry: Unvalidated) -> list[str]:
    """Return the names of the systems that an entry stands for: one, or one for each setting of its sweep."""
    name, sweep = str(entry.get("name", "")), entry.get("sweep")
    if not sweep or not _is_sweep(sweep):
        return [name.strip()]
    settings = (zip(sweep, values, strict=True) for values in islice(product(*sweep.values()), MAX_SYSTEMS))
    return [f"{name} ({', '.join(f'{key}={value}' for key, value in pairs)})".strip() for pairs in settings]


def _read_past_faults(
    read: Callable[[Unvalidated, str], Read], raw: Unvalidated, key: str, problems: dict[str, str]
) -> Read | None:
    """Call `read`, and if it fails, add to `problems` and call it again without the faulty keys.

    Problems that only follow from the lack of those keys are not added. Returns None if nothing could be read.
    """
    dropped: list[str] = []
    for _ in range(READINGS):
        try:
            return read(raw, key)
        except SpecError as error:
            for place, problem in error.problems.items():
                if not dropped or (place != key and place not in dropped):
                    problems.setdefault(place, problem)
            faulty = {place.removeprefix(key).lstrip(".").partition(".")[0] for place in error.problems} & set(raw)
            if not faulty:
                break
            dropped += [f"{key}.{name}".lstrip(".") for name in faulty]
            raw = {name: value for name, value in raw.items() if name not in faulty}
    return None


def parse_feature(raw: object, key: str = "features") -> FeatureUse:
    """Validate a feature and fill in its defaults. A name outside the catalog may be an imported feature."""
    use = validated(FeatureUse, raw, key)
    feature = catalog.features().get(use.name)
    schema = feature.options if feature else Options if use.is_column else ImportedOptions
    options = validated(schema, use.options, f"{key}.{use.name}")
    return FeatureUse(name=use.name, **options.model_dump(mode="json", exclude_none=True))


def validated(model: type[Model], raw: object, key: str) -> Model:
    """Validate `raw` as this model, or raise a `SpecError` whose keys start with `key`."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        raise SpecError(messages.of_error(error, model, raw, key)) from error


def job_count(spec: Spec) -> int:
    """Count the fits of the systems that a spec lists. Submission adds the controls' fits and the features' jobs."""
    in_a_run = len(spec.systems) + sum(folds for _, folds in stacking.folded_members(spec.systems))
    return in_a_run * len(spec.seeds) * len(spec.evaluation.test_folds)


def check_outline(raw: Unvalidated) -> None:
    """Check that a spec's sections are tables and within the limits. It expands nothing, so a refusal is quick."""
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
        items += rows * (len(swept) + sum(len(value) for value in entry.values() if isinstance(value, list | dict)))
    if systems > MAX_SYSTEMS:
        raise SpecError({"systems": f"there are {systems:,}, and the limit is {MAX_SYSTEMS}"})
    if items > MAX_LISTED:
        raise SpecError({"systems": f"they list {items:,} features and other items, and the limit is {MAX_LISTED:,}"})


def _is_sweep(sweep: object) -> bool:
    return isinstance(sweep, dict) and all(isinstance(values, list) and values for values in sweep.values())


def _parse_rows(entry: Unvalidated, key: str) -> list[System]:
    """Parse an entry into its systems: one, or one for each setting of its sweep."""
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


def parse_system(entry: Unvalidated, key: str) -> System:
    """Validate an entry with no sweep against its method's options, and those of its features."""
    if (method := catalog.methods().get(str(entry.get("method")))) is None:
        given = f", not {listed([entry['method']])}" if isinstance(entry.get("method"), str) else ""
        raise SpecError({f"{key}.method": f"must be one of {', '.join(catalog.methods())}{given}"})
    system = validated(method.options, entry, key)
    learns_by_word = isinstance(system, FeatureSystem | Stack) or system.fits_on_dev
    if system.scores_words and len(system.targets) > 1 and learns_by_word:
        raise SpecError({f"{key}.targets": "span is learned from single words, so give it a system of its own"})
    if isinstance(system, FeatureSystem):
        problems: dict[str, str] = {}
        for position, use in enumerate(system.features):
            try:
                system.features[position] = parse_feature(_for_unit(use, system, key), f"{key}.features")
            except SpecError as error:
                problems |= error.problems
        if problems:
            raise SpecError(problems)
    return system


def _for_unit(use: FeatureUse, system: System, key: str) -> FeatureUse:
    """The feature of each word that a name means in a system that scores words. Any other system must have none."""
    feature, of_words = (
        catalog.features().get(use.name),
        [entry for entry in catalog.features().values() if entry.of_words],
    )
    if not system.scores_words:
        if feature in of_words:
            raise SpecError(
                {f"{key}.features": f"{use.name!r} has a value for each word, so it suits only the target span"}
            )
        return use
    if feature and feature.reads_span(validated(feature.options, use.options, f"{key}.features.{use.name}")):
        problem = f"{use.name!r} reads the marked words here, which would give the answer away. Remove it"
        raise SpecError({f"{key}.features": problem})
    for entry in of_words:
        if use.name == entry.name or use.name in entry.stands_for:
            return use.model_copy(update={"name": entry.name})
    choices = listed(entry.name for entry in of_words)
    raise SpecError({f"{key}.features": f"{use.name!r} has no value for each word. Choose from: {choices}"})


def _conflicts(
    spec: Spec, claims: Mapping[int, Claim | None], unread: list[str], *, has_dev: bool
) -> Iterator[Problem]:
    """Yield the problems between the parts of a spec, each of which is valid alone.

    `claims` are by their numbers. `unread` names the systems that could not be parsed, to which others may still refer.
    """
    if len(set(spec.seeds)) < len(spec.seeds):
        yield "seeds", "a seed is listed twice"
    if (fits := job_count(spec)) > MAX_FITS:
        yield "seeds", f"systems times seeds times folds is {fits:,}, and the limit is {MAX_FITS:,}. Use fewer of them"
    if sum(min(searching.size(system), searching.MAX_CANDIDATES) for system in spec.systems) > searching.MAX_IN_ALL:
        yield "systems", f"they search more than {searching.MAX_IN_ALL:,} candidates in all. Search fewer values"
        return
    if not spec.evaluation.has_training and (learners := [s.name for s in spec.systems if needs_training(s)]):
        yield "evaluation", f"{listed(learners)} must be trained, so test needs a train split"
    names: list[str] = []
    for system in spec.systems:
        key = f"systems.{system.name}"
        if system.name in names:
            yield key, "two systems have this name"
        if leaked := {use.name for use in system.used_features} & set(system.targets):
            yield f"{key}.features", f"{listed(leaked)} is also this system's target"
        members_here = [member.system for member in system.used_members if member.experiment is None]
        if unknown := [name for name in members_here if name not in names and name not in unread]:
            problem = "‹spec.member_above|must be listed above this system, or name its experiment›"
            yield f"{key}.members", f"{listed(unknown)} {problem}"
        if obstacle := stacking.problem(system, spec.systems, has_dev=has_dev):
            yield key, obstacle
        elif system.fits_on_dev and not has_dev:
            yield key, f"is fit on development data. {messages.USE_DEV_ROWS}"
        if system.masked_datasets and system.masked_settings is None:
            yield f"{key}.masked_on", "does nothing without ‹spec.masked_epochs›"
        elif system.masked_settings and spec.evaluation.folds and not system.masked_datasets:
            problem = "needs a fixed test set, since under folds every training text is tested too"
            yield f"{key}.masked_epochs", f"{problem}. Use one, or name other texts with ‹spec.masked_on›"
        if system.train_fraction is not None and not system.trains:
            yield (
                f"{key}.train_fraction",
                "does nothing here, since this system learns nothing from the training examples",
            )
        if computed := [use.name for use in system.outside_predictions.values() if use.name in catalog.features()]:
            yield f"{key}.column", f"{listed(computed)} is a feature that the lab computes. Use the method score"
        if isinstance(system, Ranker) and system.search:
            yield f"{key}.search", "would choose by the data, and this system learns nothing. Use a sweep"
        uses = (catalog.features().get(use.name) for use in system.used_features)
        if isinstance(system, Ranker) and (vectors := [feature.name for feature in uses if feature and feature.vector]):
            yield f"{key}.features", f"{listed(vectors)} is a vector, which gives no order. Choose one of one number"
        for part, problem in searching.problems(system, has_dev):
            yield f"{key}.{part}", problem
        names.append(system.name)
    names += unread
    if spec.evaluation.controls:
        names += [control.title for _, control in catalog.controls()]
    if spec.evaluation.reference not in (None, *names):
        yield "evaluation.reference", f"must be one of the systems: {listed(names)}"
    for number, claim in claims.items():
        if claim:
            yield from ((f"claims.{number}", problem) for problem in islice(_claim_problems(spec, claim, names), 1))


def _claim_problems(spec: Spec, claim: Claim, systems: list[str]) -> Iterator[str]:
    """Yield each reason why a claim could never be tested, whatever the data."""
    if unknown := [name for name in (claim.system, *claim.beats) if name and name not in systems]:
        yield f"{listed(unknown)} is not a system. Choose another, or remove the claim"
    if claim.system in claim.beats:
        yield f"{claim.system!r} cannot beat itself. Take it out of the systems that it beats"
    targets = {system.name: set(system.targets) for system in spec.systems}
    for other in (name for name in claim.beats if name in targets and claim.system in targets):
        if targets[other].isdisjoint(targets[str(claim.system)]):
            yield f"{claim.system!r} and {other!r} predict no target in common. Compare systems that do"
    for name in (name for name in (claim.system, *claim.beats) if claim.target and name in targets):
        if claim.target not in targets[str(name)]:
            yield f"{name!r} does not predict {claim.target}. Choose a target that all these systems predict"
    tested = [spec.dataset, *(entry.partition(":")[0] for entry in spec.evaluation.test_on)]
    if claim.on and claim.on.partition(":")[0] not in tested:
        yield f"{claim.on!r} is no test set. Add it to ‹spec.test_on›, or choose from: {listed(dict.fromkeys(tested))}"
    if claim.feature in catalog.features() and catalog.features()[claim.feature].vector:
        yield f"{claim.feature!r} is a vector, which cannot be higher in jokes. Choose a feature of one number"
    elif claim.feature in catalog.features() and catalog.features()[claim.feature].of_words:
        yield f"{claim.feature!r} has a value for each word, and none for a text. Choose a feature of one number"
    elif claim.feature:
        try:
            parse_feature(claim.feature_use, "options")
        except SpecError as error:
            yield from (f"options.{key.rpartition('.')[2]}: {problem}" for key, problem in error.problems.items())
