"""Several experiments side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import JsonValue

from humor_core.base.records import Record
from humor_core.evaluation.result import Result


class MatrixRow(Record):
    """One system's metric on each dataset that it was tested on."""

    experiment: int
    system: str
    trained_on: str
    values: dict[str, float | None]
    runs: int
    partial: dict[str, int]
    """For each dataset whose value rests on fewer than all runs, on how many."""

    def if_partial(self, dataset: str) -> str:
        """The remark that follows a mean of fewer than all runs, as in " (3 of 5 runs)". Else it is empty."""
        return f" ({self.partial[dataset]} of {self.runs} runs)" if dataset in self.partial else ""


class Matrix(Record):
    metric: str
    datasets: list[str]
    rows: list[MatrixRow]


def matrix(results: Sequence[Result], metric: str) -> Matrix:
    """One metric by test dataset, with a row for each system that has the metric and is no control."""
    rows = []
    for result in results:
        for system in result.systems:
            if not system.control and metric in system.metrics:
                tested = {result.dataset: system, **system.other_datasets}
                rows.append(
                    MatrixRow(
                        experiment=result.experiment,
                        system=system.name,
                        trained_on=result.dataset,
                        values={name: figures.metrics.get(metric) for name, figures in tested.items()},
                        runs=system.runs,
                        partial={
                            name: figures.partial[metric]
                            for name, figures in tested.items()
                            if metric in figures.partial
                        },
                    )
                )
    datasets = [*(row.trained_on for row in rows), *(name for row in rows for name in row.values)]
    return Matrix(metric=metric, datasets=list(dict.fromkeys(datasets)), rows=rows)


class Setting(NamedTuple):
    """One key of the spec, with its value in each experiment."""

    system: str | None
    key: str | None
    """None for the system itself, and then each value says whether that experiment has it."""
    values: list[JsonValue]
    applies: list[bool]
    """False for an experiment that lacks the system."""


def differing_settings(results: Sequence[Result]) -> list[Setting]:
    """The keys of the specs on which the experiments differ. Controls are left out, since they follow from those."""
    specs: list[Any] = [result.provenance.spec for result in results]
    general = [
        {
            "dataset": spec["dataset"],
            "seeds": spec["seeds"],
            **{f"evaluation.{key}": value for key, value in spec["evaluation"].items()},
            "claims": spec.get("claims", []),
        }
        for spec in specs
    ]
    settings = _differing(None, general)
    controls = {system.name for result in results for system in result.systems if system.control}
    entries = [{system["name"]: system for system in spec["systems"]} for spec in specs]
    for name in dict.fromkeys(name for systems in entries for name in systems):
        if name not in controls and not all(name in systems for systems in entries):
            settings.append(Setting(name, None, [name in systems for systems in entries], [True] * len(entries)))
        settings += _differing(name, [systems.get(name) for systems in entries])
    return settings


def _differing(system: str | None, sides: Sequence[Any]) -> list[Setting]:
    """The keys whose values differ. `sides` has each experiment's settings, or None if it lacks the system."""
    present, applies = [side for side in sides if side], [side is not None for side in sides]
    return [
        Setting(system, key, [side and side.get(key) for side in sides], applies)
        for key in dict.fromkeys(key for side in present for key in side)
        if any(side.get(key) != present[0].get(key) for side in present)
    ]


def differences(results: Sequence[Result]) -> dict[str, list[JsonValue]]:
    """The settings that differ, by their dotted keys."""
    return {
        ".".join(filter(None, [setting.system and f"systems.{setting.system}", setting.key])): setting.values
        for setting in differing_settings(results)
    }
