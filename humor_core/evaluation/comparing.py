"""Several experiments side by side."""

from collections.abc import Sequence
from typing import Any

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
        return f" ({self.partial[dataset]} of {self.runs} runs)" if dataset in self.partial else ""


class Matrix(Record):
    metric: str
    datasets: list[str]
    rows: list[MatrixRow]


def matrix(results: Sequence[Result], metric: str) -> Matrix:
    """With a row for each system that has the metric and is no control."""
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
                        values={name: own.metrics.get(metric) for name, own in tested.items()},
                        runs=system.runs,
                        partial={name: own.partial[metric] for name, own in tested.items() if metric in own.partial},
                    )
                )
    datasets = [*(row.trained_on for row in rows), *(name for row in rows for name in row.values)]
    return Matrix(metric=metric, datasets=list(dict.fromkeys(datasets)), rows=rows)


def differences(results: Sequence[Result]) -> dict[str, list[JsonValue]]:
    """The settings on which the experiments differ, of those systems that more than one of them has."""
    settings = [_flat(result.provenance.spec) for result in results]
    found = {}
    for key in dict.fromkeys(key for own in settings for key in own):
        values = [own.get(key) for own in settings]
        compared = [value for value in values if value is not None] if key.startswith("systems.") else values
        if any(value != compared[0] for value in compared):
            found[key] = values
    return found


def _flat(spec: Any) -> dict[str, JsonValue]:
    return {
        "dataset": spec["dataset"],
        "seeds": spec["seeds"],
        **{f"evaluation.{key}": value for key, value in spec["evaluation"].items()},
        **{f"systems.{system['name']}.{key}": value for system in spec["systems"] for key, value in system.items()},
    }
