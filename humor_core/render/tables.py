"""A result as a table of text, Markdown or LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from humor_core.evaluation.result import Figures, Result, SystemRow

TITLES = {
    "precision_macro": "P (macro)",
    "recall_macro": "R (macro)",
    "f1_macro": "F1 (macro)",
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "accuracy": "Accuracy",
    "rmse": "RMSE",
    "rmse_zero_filled": "RMSE (non-jokes 0)",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "pair_accuracy": "Pair accuracy",
}
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "*": "{*}",
    **{mark: "\\" + mark for mark in "&%$#_{}"},
}


class Figure(NamedTuple):
    """A row of the table that holds every figure at full precision."""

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


FIGURE_TYPES = ["string", "bool", "string", "string", *["float64"] * 5, "int64", "int64", "string"]


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def shown_metrics(result: Result) -> list[str]:
    """Macro or humorous-class figures, as the main metric suggests, and all that were published."""
    of_jokes = ["precision", "recall", "f1"]
    skipped = [f"{name}_macro" for name in of_jokes] if "f1" in result.main_metrics else of_jokes
    present = {name for system in result.systems for name in system.metrics}
    published = {name for system in result.systems for name in system.published}
    usual = [name for name in TITLES if name in published or (name in present and name not in skipped)]
    others = [name for system in result.systems for name in system.published if name in present]
    return list(dict.fromkeys([*usual, *_of_other_columns(present, alone=not usual), *result.main_metrics, *others]))


def _of_other_columns(present: set[str], *, alone: bool) -> list[str]:
    """A ranked column's two figures. Classes and sets have three, where no label or rating takes the room."""
    marks = {
        "pair_accuracy": ("rmse", "pair_accuracy"),
        "f1_micro": ("accuracy", "f1_micro", "f1_macro") if alone else (),
    }
    return [
        metric + name.removeprefix(mark)
        for name in sorted(present - {"pair_accuracy_zero_filled"})
        for mark, metrics in marks.items()
        if name.startswith(f"{mark}_")
        for metric in metrics
        if metric + name.removeprefix(mark) in present
    ]


def ceiling(result: Result) -> dict[str, float]:
    """By metric, where the raters' answers give an estimate of the best score."""
    return {metric: value for own in result.raters for metric, value in own.ceiling.items()}


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def cell(figures: Figures, metric: str) -> str:
    mean, spread = figures.metrics.get(metric), figures.spread.get(metric)
    text = figure(mean) if mean is None or spread is None else f"{figure(mean)} ± {spread:.3f}"
    return text + if_partial(figures, metric)


def if_partial(figures: Figures, metric: str) -> str:
    """What must follow a figure that rests on fewer than all runs."""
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
    blanks = [figure(None)] * (len(tested) - len(result.systems))
    for metric in shown_metrics(result):
        columns.append([title(metric), *(cell(own, metric) for _, _, own in tested)])
        if any(metric in system.published for system in result.systems):
            columns.append([*_published(result.systems, metric), *blanks])
    seconds = ["–" if system.seconds is None else f"{system.seconds:.1f}" for system in result.systems]
    columns.append(["Seconds", *seconds, *blanks])
    return [list(row) for row in zip(*columns, strict=True)]


def _published(systems: Sequence[SystemRow], metric: str) -> list[str]:
    """A column that is headed by its source. With several sources, each cell names its own."""
    source, *more = dict.fromkeys(system.published_by for system in systems if metric in system.published)
    if not more:
        return [source[0].upper() + source[1:], *(figure(system.published.get(metric)) for system in systems)]
    return [
        "Published",
        *(
            f"{figure(own.published[metric])} ({own.published_by})" if metric in own.published else "–"
            for own in systems
        ),
    ]


def as_figures(result: Result) -> list[Figure]:
    rows = []
    for system in result.systems:
        for dataset, own in {result.dataset: system, **system.other_datasets}.items():
            for metric, mean in own.metrics.items():
                low, high = own.intervals.get(metric, (None, None))
                published = system.published.get(metric) if own is system else None
                rows.append(
                    Figure(
                        system=system.name,
                        control=system.control,
                        test_dataset=dataset,
                        metric=metric,
                        mean=mean,
                        spread=own.spread[metric],
                        low=low,
                        high=high,
                        published=published,
                        runs=0 if mean is None else own.partial.get(metric, own.runs),
                        planned_runs=own.runs,
                        published_by=None if published is None else system.published_by,
                    )
                )
    return rows


def as_markdown(cells: Sequence[Sequence[str]]) -> str:
    rows = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text) for text in row] for row in cells]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(cells: Sequence[Sequence[str]]) -> str:
    """For the booktabs package."""
    header, *rows = (" & ".join(text.translate(str.maketrans(LATEX)) for text in row) + r" \\" for row in cells)
    opening = r"\begin{tabular}{l" + "r" * (len(cells[0]) - 1) + "}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])
