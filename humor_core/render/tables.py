"""A result as a table of text, Markdown or LaTeX."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]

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


def shown_metrics(result: Result) -> list[str]:
    """Macro or humorous-class figures, as the main metric suggests, and all that a paper published."""
    skipped = (
        ("precision_macro", "recall_macro", "f1_macro")
        if "f1" in result["main_metrics"]
        else ("precision", "recall", "f1")
    )
    present = {name for system in result["systems"] for name in system["metrics"]}
    published = {name for system in result["systems"] for name in system["published"]}
    usual = [name for name in TITLES if name in published or (name in present and name not in skipped)]
    return list(dict.fromkeys([*usual, *result["main_metrics"]]))


def cell(system: Mapping[str, Any], metric: str) -> str:
    mean, spread = system["metrics"].get(metric), system["spread"].get(metric)
    return "–" if mean is None else f"{mean:.4f}" if spread is None else f"{mean:.4f} ± {spread:.3f}"


def as_cells(result: Result) -> list[list[str]]:
    """The header, then a row for each system. A metric with published figures is followed by a column of them."""
    columns = [["System", *(s["name"] + " (control)" * s["control"] for s in result["systems"])]]
    for metric in shown_metrics(result):
        columns.append([TITLES.get(metric, metric), *(cell(system, metric) for system in result["systems"])])
        published = [system["published"].get(metric) for system in result["systems"]]
        if any(value is not None for value in published):
            columns.append(["Paper", *("–" if value is None else f"{value:.4f}" for value in published)])
    columns.append(["Seconds", *("–" if s["seconds"] is None else f"{s['seconds']:.1f}" for s in result["systems"])])
    return [list(row) for row in zip(*columns, strict=True)]


def as_figures(result: Result) -> tuple[list[str], list[list[Any]]]:
    """Every figure at full precision, one to a row."""
    rows = [
        [
            system["name"],
            system["control"],
            dataset,
            metric,
            mean,
            own["spread"][metric],
            *own["intervals"].get(metric, [None, None]),
            own.get("published", {}).get(metric),
        ]
        for system in result["systems"]
        for dataset, own in {result["dataset"]: system, **system["other_datasets"]}.items()
        for metric, mean in own["metrics"].items()
    ]
    return ["system", "control", "test_dataset", "metric", "mean", "spread", "low", "high", "published"], rows


def as_markdown(cells: Sequence[Sequence[str]]) -> str:
    rows = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text) for text in row] for row in cells]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(cells: Sequence[Sequence[str]]) -> str:
    """For the booktabs package."""
    header, *rows = (" & ".join(text.translate(str.maketrans(_LATEX)) for text in row) + r" \\" for row in cells)
    opening = r"\begin{tabular}{l" + "r" * (len(cells[0]) - 1) + "}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])
