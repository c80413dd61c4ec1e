"""What a dataset's surface gives away, and how one feature relates to labels and ratings."""

from typing import Any

import numpy as np
from scipy import stats

from humor_core.evaluation.metrics import correlation
from humor_core.features import surface

BINS = 40
POINTS = 600
MIN_ROWS = 10


def shortcuts(cues: np.ndarray, labels: np.ndarray, count: int = 3) -> list[dict[str, Any]]:
    """The surface cues that tell the classes apart best, each chosen and scored on these same rows."""
    known = ~np.isnan(labels)
    if len(np.unique(labels[known])) < 2:
        return []
    majority = float(max(labels[known].mean(), 1 - labels[known].mean()))
    found: list[dict[str, Any]] = []
    # Without pairs, the punchline's length is the text's, and one rule would be listed twice.
    for cue in sorted({cues[known, at].tobytes(): at for at in reversed(range(cues.shape[1]))}.values()):
        column = cues[known, cue]
        accuracy, threshold, above = surface.best_cut(column, labels[known])
        rule = {"rule": surface.describe_cut(cue, threshold, above), "accuracy": accuracy, "majority": majority}
        found.append(rule | {"cue": cue, "threshold": threshold, "above": above})
    found.sort(key=lambda rule: -rule["accuracy"])
    return [rule for rule in found[:count] if rule["accuracy"] > majority + 0.02]


def histogram(values: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """The bins' edges, and each class's counts and median."""
    edges = np.histogram_bin_edges(values, BINS)
    if len(values) and (values == values.round()).all():  # whole numbers need bins of whole width
        width = np.ptp(values) // BINS + 1
        edges = values.min() - 0.5 + width * np.arange(np.ptp(values) // width + 2)
    classes = {"jokes": values[labels == 1], "non-jokes": values[labels == 0], "unlabelled": values[np.isnan(labels)]}
    return {
        "edges": edges.tolist(),
        "classes": {
            name: {"counts": np.histogram(own, edges)[0].tolist(), "median": float(np.median(own))}
            for name, own in classes.items()
            if len(own)
        },
    }


def describe_feature(values: np.ndarray, labels: np.ndarray, ratings: np.ndarray, cues: np.ndarray) -> dict[str, Any]:
    """Histograms and medians by class, ROC AUC, and the relation to the rating. NaN marks what is missing."""
    known = ~np.isnan(values)
    values, labels, ratings, cues = values[known], labels[known], ratings[known], cues[known]
    summary = histogram(values, labels)
    summary["separation"] = _separation(values, labels)
    summary["rating"] = rating_relation(values, ratings, cues[:, surface.LENGTHS])
    for rule in shortcuts(cues, labels, 1):
        without = (cues[:, rule["cue"]] > rule["threshold"]) != rule["above"]
        if separation := _separation(values[without], labels[without]):
            summary["without_shortcut"] = separation | {"rule": rule["rule"]}
    return summary


def _separation(values: np.ndarray, labels: np.ndarray) -> dict[str, float] | None:
    """ROC AUC, with the Mann-Whitney test's p-value."""
    jokes, others = values[labels == 1], values[labels == 0]
    if min(len(jokes), len(others)) < 2:
        return None
    test = stats.mannwhitneyu(jokes, others, method="asymptotic")
    return {"auc": float(test.statistic / len(jokes) / len(others)), "p": float(np.nan_to_num(test.pvalue, nan=1))}


def rating_relation(values: np.ndarray, ratings: np.ndarray, lengths: np.ndarray) -> dict[str, Any] | None:
    """Spearman with its 95% interval (Bonett and Wright), and with the columns of `lengths` held fixed."""
    rated = ~np.isnan(ratings)
    x, y, size = values[rated], ratings[rated], int(rated.sum())
    if size < MIN_ROWS or not np.ptp(x) or not np.ptp(y):
        return None
    ranks = stats.rankdata(np.column_stack([x, y]), axis=0)
    controls = np.column_stack([np.ones(size), stats.rankdata(lengths[rated], axis=0)])
    residuals = (ranks - controls @ np.linalg.lstsq(controls, ranks)[0]).round(6)
    shown = np.random.default_rng(0).permutation(size)[:POINTS]
    return {
        "examples": size,
        "pearson": float(correlation(x, y, np.ones((1, size)))[0]),
        "spearman": _with_interval(ranks, size - 3),
        "length_fixed": _with_interval(residuals, size - 3 - lengths.shape[1]),
        "points": [x[shown].round(4).tolist(), y[shown].tolist()],
    }


def _with_interval(columns: np.ndarray, freedom: int) -> dict[str, float] | None:
    value = float(correlation(columns[:, 0], columns[:, 1], np.ones((1, len(columns))))[0])
    if np.isnan(value):
        return None
    centre, reach = np.arctanh(np.clip(value, -0.999999, 0.999999)), 1.96 * np.sqrt((1 + value**2 / 2) / freedom)
    return {"value": value, "low": float(np.tanh(centre - reach)), "high": float(np.tanh(centre + reach))}


def rating_sentence(name: str, relation: dict[str, Any]) -> str:
    def figure(estimate: dict[str, float]) -> str:
        return f"{estimate['value']:+.2f} (95% interval {estimate['low']:+.2f} to {estimate['high']:+.2f})"

    spearman, fixed = relation["spearman"], relation["length_fixed"]
    direction = (
        "rises with" if spearman["low"] > 0 else "falls with" if spearman["high"] < 0 else "shows no clear relation to"
    )
    return (
        f"The rating {direction} {name} on {relation['examples']:,} rated examples: Spearman {figure(spearman)}, "
        f"Pearson {relation['pearson']:+.2f}; with length held fixed, {figure(fixed) if fixed else 'nothing is left'}."
    )
