"""A system's `search`: the candidates that it stands for, and the rows on which they are compared."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from pydantic import JsonValue, ValidationError

from humor_core.specs import messages
from humor_core.specs.systems import Problem, System

MAX_CANDIDATES = 200
MAX_IN_ALL = 2000
"""Candidates, over all of a spec's systems."""


class Candidate(NamedTuple):
    """One combination of a search's values, and the system that has them."""

    settings: dict[str, JsonValue]
    system: System


def size(system: System) -> int:
    """Count a system's candidates, without making them."""
    return prod(map(len, (system.search or {}).values()))


def candidates(system: System) -> list[Candidate]:
    """Return a candidate for each combination of values. A system with no search is its only candidate."""
    # In the order of their names, because a stored spec does not keep that of its keys.
    search = dict(sorted((system.search or {}).items()))
    fixed = system.model_dump(mode="json", exclude={"search", "search_on"})
    combinations = (dict(zip(search, values, strict=True)) for values in product(*search.values()))
    validate = type(system).model_validate
    return [Candidate(settings, validate(fixed | settings) if settings else system) for settings in combinations]


def on_dev(system: System, has_dev: bool) -> bool:
    """Whether a system's candidates are compared on the development rows."""
    return bool(system.search) and has_dev and system.search_on != "folds"


def fits_on_dev(system: System, has_dev: bool) -> bool:
    """Whether anything about a system, a searched setting included, is learned from the development rows."""
    return on_dev(system, has_dev) or any(candidate.system.fits_on_dev for candidate in candidates(system))


def problems(system: System, has_dev: bool) -> Iterator[Problem]:
    """Yield what is wrong with a system's search, each with its key."""
    if not system.search:
        if system.search_on:
            yield "search_on", "needs a search"
        return
    free = [key for key in type(system).model_fields if key not in system.settled_keys]
    for key, values in system.search.items():
        if key not in free:
            advice = "Use sweep" if key in system.settled_keys or system.used_features else "Check its spelling"
            searchable = ", ".join(f"‹spec.{option}›" for option in free) or "none"
            yield f"search.{key}", f"cannot be searched. {advice}, or choose from: {searchable}"
            return
        if not values or None in values:
            yield f"search.{key}", "needs one or more values, and takes no null"
            return
    if size(system) > MAX_CANDIDATES:
        yield "search", f"expands to more than {MAX_CANDIDATES} candidates. Search fewer values"
        return
    try:
        # Only out of fold do members have honest predictions for the training rows.
        needs_dev = bool(system.used_members) and not system.member_folds
        needs_dev |= any(candidate.system.fits_on_dev for candidate in candidates(system))
    except ValidationError as error:
        yield from messages.of_error(error, type(system), dict.fromkeys(system.search), "search").items()
        return
    if (needs_dev or system.search_on == "dev") and not on_dev(system, has_dev):
        advice = "Leave out ‹spec.search_on›" if has_dev else messages.USE_DEV_ROWS
        yield "search", f"needs the development examples. {advice}"
