"""Metrics of a 0/1 target and of a number, for one sample or for many reweightings of it at once."""

import numpy as np
from scipy.stats import rankdata


def measure(gold: np.ndarray, predicted: np.ndarray, binary: bool) -> dict[str, float | None]:
    """Metrics on the rows whose `gold` is not NaN. An undefined one is None."""
    values = weighted(gold, predicted, binary, np.ones((1, len(gold))))
    return {name: float(value[0]) if np.isfinite(value[0]) else None for name, value in values.items()}


def weighted(gold: np.ndarray, predicted: np.ndarray, binary: bool, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric under each row of `weights` (samples, examples): (samples,), NaN where it is undefined."""
    known = ~np.isnan(gold)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (_of_labels if binary else _of_numbers)(gold[known], predicted[known], weights[:, known])


def _of_labels(gold: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    cells = (2 * gold + predicted)[:, None] == np.arange(4)
    tn, fp, fn, tp = (weights @ cells).T
    total = tn + fp + fn + tp
    positive = {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "f1": 2 * tp / (2 * tp + fp + fn)}
    negative = {"precision": tn / (tn + fn), "recall": tn / (tn + fp), "f1": 2 * tn / (2 * tn + fp + fn)}
    # In a macro average a class that is never predicted counts as 0, as in scikit-learn and the papers.
    macro = {
        f"{name}_macro": np.where(
            total > 0, (np.nan_to_num(positive[name]) + np.nan_to_num(negative[name])) / 2, np.nan
        )
        for name in positive
    }
    return {"accuracy": (tp + tn) / total, **macro, **positive}


def _of_numbers(gold: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "rmse": np.sqrt(weights @ (gold - predicted) ** 2 / weights.sum(axis=1)),
        "pearson": correlation(gold, predicted, weights),
        "spearman": correlation(rankdata(gold), rankdata(predicted), weights),
    }


def correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.full(len(weights), np.nan)
    x, y = x - x.mean(), y - y.mean()
    mx, my, xx, yy, xy = (weights @ np.column_stack([x, y, x * x, y * y, x * y])).T / weights.sum(axis=1)
    return (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2))


def zero_filled(ratings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ratings with every non-joke at 0."""
    return np.where(labels == 0, 0.0, ratings)


def figure_name(target: str, metric: str) -> str:
    """A metric's key in a system's row. Those of another column end with its name, as `rmse_share_votes_no` does."""
    kind, _, column = target.partition(".")
    return {"extra": f"{metric}_{column}", "share": f"{metric}_share_{column}"}.get(kind, metric)


def best_threshold(gold: np.ndarray, scores: np.ndarray) -> float:
    """The threshold with the best F1, for predicting 1 above it. It lies midway between two scores."""
    levels, level_of = np.unique(-scores, return_inverse=True)
    f1 = 2 * np.bincount(level_of, gold).cumsum() / (np.bincount(level_of).cumsum() + gold.sum())
    best = int(f1.argmax())
    return float(-(levels[best] + np.append(levels, levels[-1] + 1)[best + 1]) / 2)
