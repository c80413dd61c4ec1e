"""Several experiments side by side, in words and as tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from humor_core.evaluation import comparing
from humor_core.evaluation.result import Result, SystemRow
from humor_core.render import tables

NOT_RUN = "not run"
COLUMNS = ("experiment", "name", *tables.Figure._fields)
TYPES = ["int64", "string", *tables.FIGURE_TYPES]
REVISION_LENGTH = 7


class Difference(NamedTuple):
    setting: str
    values: list[str]
    """One for each experiment."""


def by_system(results: Sequence[Result]) -> dict[str, list[SystemRow | None]]:
    """Each system's row in each experiment that has it. The controls come last."""
    systems = sorted((system for result in results for system in result.systems), key=lambda system: system.control)
    named = [{system.name: system for system in result.systems} for result in results]
    return {system.name: [own.get(system.name) for own in named] for system in systems}


def as_cells(results: Sequence[Result], metric: str) -> list[list[str]]:
    """The header, then a row for each system, with one metric."""
    header = [tables.title(metric), *(f"{own.experiment}. {own.name} ({own.dataset})" for own in results)]
    rows = [
        [
            f"{name} (control)" if all(own.control for own in found if own) else name,
            *(tables.cell(own, metric) if own else NOT_RUN for own in found),
        ]
        for name, found in by_system(results).items()
    ]
    return [header, *rows]


def as_figures(results: Sequence[Result]) -> Iterator[tuple[object, ...]]:
    """Every figure at full precision, under `COLUMNS`."""
    return ((own.experiment, own.name, *figure) for own in results for figure in tables.as_figures(own))


def differences(results: Sequence[Result]) -> list[Difference]:
    found = []
    for setting in comparing.differing_settings(results):
        if setting.key is None:
            found.append(Difference(f"System {setting.system}", ["run" if own else NOT_RUN for own in setting.values]))
            continue
        key = setting.key.replace("_", " ").replace("evaluation.", "")
        values = zip(_without_shared_options(setting.values), setting.applies, strict=True)
        found.append(
            Difference(
                f"{setting.system}: {key}" if setting.system else key.capitalize(),
                [in_words(value, setting.key) if applies else NOT_RUN for value, applies in values],
            )
        )
    return found


def _without_shared_options(values: Sequence[JsonValue]) -> list[JsonValue]:
    """In lists of features, each keeps only the options on which its uses differ."""
    uses = [item for value in values if isinstance(value, list) for item in value if isinstance(item, dict)]

    def brief(item: JsonValue) -> JsonValue:
        if not isinstance(item, dict) or "name" not in item:
            return item
        alike = [use for use in uses if use.get("name") == item["name"]]
        return {key: own for key, own in item.items() if key == "name" or any(use.get(key) != own for use in alike)}

    return [list(map(brief, value)) if isinstance(value, list) else value for value in values]


def in_words(value: JsonValue, key: str = "") -> str:
    """Any value of a spec or of an example's column, as a person would say it."""
    if value is None:
        return "not set"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        nested = any(isinstance(item, dict | list) for item in value)
        return ("; " if nested else ", ").join(in_words(item) for item in value) or "none"
    if isinstance(value, dict):
        head = next((own for own in ("name", "system", "text") if own in value), None)
        details = ", ".join(
            f"{name.replace('_', ' ')}: {in_words(own, name)}"
            for name, own in value.items()
            if name != head and own not in (None, [])
        )
        if head is None:
            return details or "none"
        return in_words(value[head]) + (f" ({details})" if details else "")
    return str(value)[:REVISION_LENGTH] if key == "revision" else str(value)
