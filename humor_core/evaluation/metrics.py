"""What metrics have in common, whatever the kind of target."""

import numpy as np


def gain(metric: str) -> int:
    """1 if a higher value is better, and -1 if a lower one is."""
    return -1 if metric.startswith("rmse") else 1


def bounds(metric: str) -> tuple[float, float]:
    if metric.startswith("rmse"):
        return 0, np.inf
    return (-1, 1) if metric.startswith(("pearson", "spearman")) else (0, 1)


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1, with the mean rank for ties. Importing SciPy's would take every command half a second."""
    _, level_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[level_of]


def correlation_tally(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each example's x, y, x², y² and xy, about their means: (examples, 5)."""
    x, y = (values - values.mean() if len(values) and np.ptp(values) else np.zeros(len(values)) for values in (x, y))
    return np.column_stack([x, y, x * x, y * y, x * y])


@np.errstate(divide="ignore", invalid="ignore")
def correlation_of(means: np.ndarray) -> np.ndarray:
    """Pearson's r from means of `correlation_tally` (samples, 5): (samples,), NaN where either side is constant."""
    x, y, xx, yy, xy = means.T
    x_variance, y_variance = xx - x**2, yy - y**2
    varies = (x_variance > 1e-12 * xx) & (y_variance > 1e-12 * yy)  # less is rounding error
    return np.where(varies, (xy - x * y) / np.sqrt(x_variance * y_variance), np.nan)


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    return float(correlation_of(correlation_tally(x, y).mean(axis=0, keepdims=True))[0])


@np.errstate(divide="ignore", invalid="ignore")
def precision_recall_f1(hits: np.ndarray, called: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    """From how often a class was rightly predicted, was predicted, and was the gold. NaN where undefined."""
    return {"precision": hits / called, "recall": hits / true, "f1": 2 * hits / (called + true)}


@np.errstate(divide="ignore", invalid="ignore")
def macro_averages(hits: np.ndarray, called: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    """From (samples, classes) to (samples,), as in scikit-learn.

    The mean is over the classes that are in the gold or in the predictions. An undefined value of one counts as 0.
    """
    present = (called + true > 0).sum(axis=1)
    by_class = precision_recall_f1(hits, called, true)
    return {f"{name}_macro": np.nansum(values, axis=1) / present for name, values in by_class.items()}


def zero_filled(ratings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ratings with every non-joke at 0."""
    return np.where(labels == 0, 0.0, ratings)


def figure_name(target: str, metric: str) -> str:
    """A metric's key in a system's row. Those of another column have its name, as `rmse_share_votes_no` does.

    One class's metric keeps that class at its end, as in `f1_mechanism:irony`.
    """
    kind, _, column = target.partition(".")
    name, colon, of_class = metric.partition(":")
    return name + {"extra": f"_{column}", "share": f"_share_{column}"}.get(kind, "") + colon + of_class


def best_threshold(gold: np.ndarray, scores: np.ndarray) -> float:
    """The threshold with the best F1, for predicting 1 above it. It lies midway between two scores."""
    levels, level_of = np.unique(-scores, return_inverse=True)
    f1 = 2 * np.bincount(level_of, gold).cumsum() / (np.bincount(level_of).cumsum() + gold.sum())
    best = int(f1.argmax())
    return float(-(levels[best] + np.append(levels, levels[-1] + 1)[best + 1]) / 2)
