"""The charts of a dataset's features."""

from itertools import pairwise

import numpy as np

from humor_core.base.rounding import fixed
from humor_core.evaluation.summaries import Histogram, RatingRelation
from humor_core.render.charts import GREY, INDIGO, ORANGE, Chart, Series

CLASS_COLOURS = {"non-jokes": INDIGO, "jokes": ORANGE, "unlabelled": GREY}
POINTS_PER_CLASS = 700
"""A scatter plot is thinned to about so many."""


def histogram(feature: str, counts: Histogram, pointer: float | None = None) -> Chart:
    """A feature's distribution in each class. `pointer` is the value of a text that the user has typed."""
    centres = [(low + high) / 2 for low, high in pairwise(counts.edges)]
    series = [
        Series(f"{name}, median {fixed(bins.median, 2)}", centres, bins.counts, colour=colour, median=bins.median)
        for name, colour in CLASS_COLOURS.items()
        if (bins := counts.classes.get(name))
    ]
    return Chart(feature, "histogram", series, feature, "examples", pointer=pointer)


def against_rating(feature: str, relation: RatingRelation) -> Chart:
    return Chart(f"{feature} against the rating", "scatter", [Series("", *relation.points)], feature, "rating")


def scatter(x: np.ndarray, y: np.ndarray, labels: np.ndarray, x_title: str, y_title: str) -> Chart:
    """Two features against each other, by class. Each array is (examples,)."""
    series = []
    for (name, colour), in_class in zip(
        CLASS_COLOURS.items(), (labels == 0, labels == 1, np.isnan(labels)), strict=True
    ):
        rows = np.flatnonzero(in_class & ~np.isnan(x + y))
        if len(rows := rows[:: max(1, len(rows) // POINTS_PER_CLASS)]):
            series.append(Series(name, x[rows].round(3).tolist(), y[rows].round(3).tolist(), colour=colour))
    return Chart(f"{y_title} against {x_title}", "scatter", series, x_title, y_title)
