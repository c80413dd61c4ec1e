"""A result as a table of text, Markdown or LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from humor_core.evaluation.result import Figures, Result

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
}
_LATEX = {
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


FIGURE_TYPES = ["string", "bool", "string", "string", *["float64"] * 5]


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def shown_metrics(result: Result) -> list[str]:
    """Macro or humorous-class figures, as the main metric suggests, and all that were published."""
    of_jokes = ["precision", "recall", "f1"]
    skipped = [f"{name}_macro" for name in of_jokes] if "f1" in result.main_metrics else of_jokes
    present = {name for system in result.systems for name in system.metrics}
    published = {name for system in result.systems for name in system.published}
    usual = [name for name in TITLES if name in published or (name in present and name not in skipped)]
    return list(dict.fromkeys([*usual, *result.main_metrics]))


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def cell(figures: Figures, metric: str) -> str:
    mean, spread = figures.metrics.get(metric), figures.spread.get(metric)
    return figure(mean) if mean is None or spread is None else f"{figure(mean)} ± {spread:.3f}"


def as_cells(result: Result) -> list[list[str]]:
    """The header, then a row for each system. A metric with published figures is followed by a column of them."""
    systems = result.systems
    columns = [["System", *(f"{system.name} (control)" if system.control else system.name for system in systems)]]
    for metric in shown_metrics(result):
        columns.append([title(metric), *(cell(system, metric) for system in systems)])
        if any(metric in system.published for system in systems):
            columns.append(["Paper", *(figure(system.published.get(metric)) for system in systems)])
    columns.append(["Seconds", *("–" if system.seconds is None else f"{system.seconds:.1f}" for system in systems)])
    return [list(row) for row in zip(*columns, strict=True)]


def as_figures(result: Result) -> list[Figure]:
    rows = []
    for system in result.systems:
        for dataset, own in {result.dataset: system, **system.other_datasets}.items():
            for metric, mean in own.metrics.items():
                low, high = own.intervals.get(metric, (None, None))
                published = system.published.get(metric) if own is system else None
                rows.append(
                    Figure(system.name, system.control, dataset, metric, mean, own.spread[metric], low, high, published)
                )
    return rows


def as_markdown(cells: Sequence[Sequence[str]]) -> str:
    rows = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text) for text in row] for row in cells]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(cells: Sequence[Sequence[str]]) -> str:
    """For the booktabs package."""
    header, *rows = (" & ".join(text.translate(str.maketrans(_LATEX)) for text in row) + r" \\" for row in cells)
    opening = r"\begin{tabular}{l" + "r" * (len(cells[0]) - 1) + "}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])
