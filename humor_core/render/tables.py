"""A result as a table: of text cells for people, or of exact numbers for programs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from humor_core.evaluation.metrics import DEFINITIONS
from humor_core.evaluation.result import Figures, Result, SystemRow

USUAL_METRICS = [
    *("precision_macro", "recall_macro", "f1_macro", "precision", "recall", "f1", "accuracy"),
    *("rmse", "rmse_zero_filled", "pearson", "spearman", "pair_accuracy"),
]
"""Those of the label and the rating that a table shows, in its order."""


class ScoreRow(NamedTuple):
    """One metric of one system on one test dataset, at full precision."""

    system: str
    control: bool
    test_dataset: str
    metric: str
    mean: float | None
    spread: float | None
    low: float | None
    high: float | None
    published: float | None
    runs: int
    """Those that the mean rests on."""
    planned_runs: int
    published_by: str | None


SCORE_TYPES = ["string", "bool", "string", "string", *["float64"] * 5, "int64", "int64", "string"]


def title(key: str, *results: Result) -> str:
    """The title of the metric that has this key in these results."""
    unscored = DEFINITIONS[key].title if key in DEFINITIONS else key
    return next((result.metrics_by_key[key].title for result in results if key in result.metrics_by_key), unscored)


def shown_metrics(result: Result) -> list[str]:
    """The keys of a table's columns: macro or joke-class metrics, as the main one suggests, and the published ones."""
    of_jokes = ["precision", "recall", "f1"]
    skipped = [f"{name}_macro" for name in of_jokes] if "f1" in result.main_metrics else of_jokes
    scored = {key for system in result.systems for key in system.metrics}
    published = [key for system in result.systems for key in system.published if key in scored or key in USUAL_METRICS]
    usual = [key for key in USUAL_METRICS if key in published or (key in scored and key not in skipped)]
    return list(dict.fromkeys([*usual, *_of_other_targets(result, alone=not usual), *result.main_metrics, *published]))


def _of_other_targets(result: Result, *, alone: bool) -> Iterator[str]:
    """Two metrics of each ranked column. Classes and sets get three, if no label or rating takes the room."""
    keys = {(metric.target, metric.name): key for key, metric in result.metrics_by_key.items() if not metric.of_class}
    shown = {
        "pair_accuracy": ("rmse", "pair_accuracy"),
        "f1_micro": ("accuracy", "f1_micro", "f1_macro") if alone else (),
    }
    for target, name in sorted(keys, key=keys.__getitem__):
        yield from (keys[target, other] for other in shown.get(name, ()) if (target, other) in keys)


def ceiling(result: Result) -> dict[str, float]:
    """By metric, the best score that can be expected, where the raters' answers give an estimate."""
    return {key: value for agreement in result.raters for key, value in agreement.ceiling.items()}


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def cell(figures: Figures, metric: str) -> str:
    """A metric's mean and standard deviation, as in "0.7950 ± 0.021"."""
    mean, spread = figures.metrics.get(metric), figures.spread.get(metric)
    text = number(mean) if mean is None or spread is None else f"{number(mean)} ± {spread:.3f}"
    return text + if_partial(figures, metric)


def if_partial(figures: Figures, metric: str) -> str:
    """The remark that follows a mean of fewer than all runs, as in " (3 of 5 runs)". Else it is empty."""
    return f" ({figures.partial[metric]} of {figures.runs} runs)" if metric in figures.partial else ""


def as_cells(result: Result) -> list[list[str]]:
    """The header, then a row for each system and test dataset. A metric is followed by its published figures."""
    others = dict.fromkeys(dataset for system in result.systems for dataset in system.other_datasets)
    tested: list[tuple[SystemRow, str, Figures]] = [
        *((system, result.dataset, system) for system in result.systems),
        *((system, dataset, system.other_datasets[dataset]) for dataset in others for system in result.systems),
    ]
    columns = [["System", *(f"{system.name} (control)" if system.control else system.name for system, _, _ in tested)]]
    if others:
        columns.append(["Tested on", *(dataset for _, dataset, _ in tested)])
    blanks = [number(None)] * (len(tested) - len(result.systems))
    for metric in shown_metrics(result):
        columns.append([title(metric, result), *(cell(figures, metric) for _, _, figures in tested)])
        if any(metric in system.published for system in result.systems):
            columns.append([*_published(result.systems, metric), *blanks])
    seconds = ["–" if system.seconds is None else f"{system.seconds:.1f}" for system in result.systems]
    columns.append(["Seconds", *seconds, *blanks])
    return [list(row) for row in zip(*columns, strict=True)]


def _published(systems: Sequence[SystemRow], metric: str) -> list[str]:
    """The column of a metric's published figures, headed by their source. With several sources, each cell names one."""
    source, *more_sources = dict.fromkeys(system.published_by for system in systems if metric in system.published)
    column = ["Published" if more_sources else source[0].upper() + source[1:]]
    for system in systems:
        names_source = more_sources and metric in system.published
        column.append(number(system.published.get(metric)) + (f" ({system.published_by})" if names_source else ""))
    return column


def score_rows(result: Result) -> Iterator[ScoreRow]:
    """Every metric of every system, on each test dataset."""
    for system in result.systems:
        for dataset, figures in {result.dataset: system, **system.other_datasets}.items():
            for metric, mean in figures.metrics.items():
                low, high = figures.intervals.get(metric, (None, None))
                published = system.published.get(metric) if figures is system else None
                yield ScoreRow(
                    system=system.name,
                    control=system.control,
                    test_dataset=dataset,
                    metric=metric,
                    mean=mean,
                    spread=figures.spread[metric],
                    low=low,
                    high=high,
                    published=published,
                    runs=0 if mean is None else figures.partial.get(metric, figures.runs),
                    planned_runs=figures.runs,
                    published_by=None if published is None else system.published_by,
                )


def as_markdown(cells: Sequence[Sequence[str]]) -> str:
    rows = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text) for text in row] for row in cells]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
