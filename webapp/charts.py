"""Plotly figures, as plain data. Series differ in shape or pattern as well as in colour."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np

from humor_core.base.errors import shortened
from humor_core.evaluation.comparing import Matrix
from humor_core.evaluation.result import SystemRow
from humor_core.evaluation.summaries import Histogram, RatingRelation
from humor_core.render import tables


class Figure(TypedDict):
    title: str
    data: list[Any]
    layout: Any


INDIGO, ORANGE, GREY = "#4338ca", "#d97706", "#6b7280"
COLOURS = [INDIGO, ORANGE, "#0f766e", "#be185d", GREY, "#0369a1"]
DASHES = ["solid", "dash", "dot", "dashdot", "longdash"]
CLASSES = {
    "jokes": (ORANGE, "/", "triangle-up"),
    "non-jokes": (INDIGO, "", "circle"),
    "unlabelled": (GREY, ".", "square"),
}


def label(text: str, length: int = 40) -> str:
    """Plotly reads tags, and users' text must stay text. A long one keeps its end, which tells like names apart."""
    cut = text if len(text) <= length else shortened(text, length // 2) + text[-length // 2 :]
    return escape(cut, quote=False)


def figure(title: str, data: list[Any], x: str, y: str, height: int = 300, **layout: Any) -> Figure:
    axes = {
        axis: {
            "title": {"text": label(text)},
            "automargin": True,
            "zeroline": False,
            "gridcolor": "#eceef3",
            **layout.pop(axis, {}),
        }
        for axis, text in (("xaxis", x), ("yaxis", y))
    }
    look = {"margin": {"l": 10, "r": 10, "t": 10, "b": 10}, "font": {"family": "system-ui, sans-serif", "size": 12}}
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
    return {"title": title, "data": data, "layout": {"height": height, "legend": legend, **look, **axes, **layout}}


def histogram(title: str, counts: Histogram) -> Figure:
    """By class, with a line at each median."""
    centres = [(low + high) / 2 for low, high in pairwise(counts.edges)]
    bars, lines = [], []
    for (name, own), dash in zip(counts.classes.items(), DASHES[1:], strict=False):
        colour, pattern, _ = CLASSES[name]
        marker = {"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay", "size": 5}}
        legend = f"{name}, median {own.median:.2f}"
        bars.append({"type": "bar", "name": legend, "x": centres, "y": own.counts, "opacity": 0.55, "marker": marker})
        place = {"x0": own.median, "x1": own.median, "y0": 0, "y1": 1, "yref": "paper"}
        lines.append({"type": "line", **place, "line": {"color": colour, "dash": dash, "width": 2}})
    return figure(
        title,
        bars,
        title,
        "examples",
        barmode="overlay",
        bargap=0.05,
        shapes=lines,
        showlegend=True,
    )


def with_mark(chart: Figure, value: float) -> Figure:
    chart["layout"]["annotations"] = [
        {
            "x": value,
            "y": 0,
            "yref": "paper",
            "text": "<b>yours</b>",
            "ax": 0,
            "ay": -170,
            "arrowhead": 2,
            "bgcolor": "white",
        }
    ]
    return chart


def against_rating(name: str, relation: RatingRelation) -> Figure:
    x, y = relation.points
    points = {"mode": "markers", "x": x, "y": y, "marker": {"color": INDIGO, "size": 5, "opacity": 0.45}}
    return figure(f"{name} against the rating", [points], name, "rating")


def scatter(x: np.ndarray, y: np.ndarray, labels: np.ndarray, names: tuple[str, str], most: int = 700) -> Figure:
    series = []
    for name, own in (("non-jokes", labels == 0), ("jokes", labels == 1), ("unlabelled", np.isnan(labels))):
        rows = np.flatnonzero(own & ~np.isnan(x + y))
        if len(rows := rows[:: max(1, len(rows) // most)]):
            marker = {"color": CLASSES[name][0], "symbol": CLASSES[name][2], "size": 6, "opacity": 0.55}
            series.append(
                {
                    "mode": "markers",
                    "name": name,
                    "x": x[rows].round(3).tolist(),
                    "y": y[rows].round(3).tolist(),
                    "marker": marker,
                }
            )
    return figure(f"{names[1]} against {names[0]}", series, *names)


def dot_plot(systems: Sequence[SystemRow], metric: str) -> Figure | None:
    """Each system's mean with its 95% interval, and any published figure."""
    systems = [system for system in systems if system.metrics.get(metric) is not None]
    title = tables.title(metric)
    series: list[Any] = []
    for name, control, colour, symbol in (("system", False, INDIGO, "circle"), ("control", True, GREY, "square")):
        rows = [
            (at, mean, s.intervals.get(metric))
            for at, s in enumerate(systems)
            if s.control == control and (mean := s.metrics[metric]) is not None
        ]
        reach = {
            "array": [ends[1] - mean if ends else None for _, mean, ends in rows],
            "arrayminus": [mean - ends[0] if ends else None for _, mean, ends in rows],
        }
        series.append(
            {
                "name": name,
                "x": [mean for _, mean, _ in rows],
                "y": [at for at, _, _ in rows],
                "error_x": {"type": "data", "symmetric": False, "color": colour, "width": 3, **reach},
                "marker": {"color": colour, "symbol": symbol, "size": 8},
            }
        )
    published = {at: system.published[metric] for at, system in enumerate(systems) if metric in system.published}
    marker = {"color": ORANGE, "symbol": "diamond-open", "size": 9, "line": {"width": 2}}
    series.append({"name": "published", "x": list(published.values()), "y": list(published), "marker": marker})
    names = {
        "tickvals": list(range(len(systems))),
        "ticktext": [label(s.name) + tables.if_partial(s, metric) for s in systems],
        "range": [len(systems) - 0.5, -0.5],
    }
    data = [own | {"mode": "markers", "hoverinfo": "x+name"} for own in series if own["x"]]
    return (
        figure(f"{title}, with 95% intervals", data, title, "", 90 + 22 * len(systems), yaxis=names)
        if systems
        else None
    )


def lines(title: str, series: Mapping[str, tuple[Any, Any]], x: str, y: str, **layout: Any) -> Figure:
    data = [
        {
            "name": label(name, 60),
            "x": xs,
            "y": ys,
            "mode": "lines+markers" if len(xs) < 10 and name != "chance" else "lines",
            "line": {"color": COLOURS[at % len(COLOURS)], "dash": DASHES[at % len(DASHES)]},
        }
        for at, (name, (xs, ys)) in enumerate(series.items())
    ]
    return figure(title, data, x, y, showlegend=True, **layout)


def training_curves(curves: Mapping[str, Mapping[str, tuple[Any, Any]]], marks: Mapping[str, str]) -> list[Figure]:
    """A figure for each metric, with a line for each system. `marks` follow the systems' names."""
    titles = {
        metric: "Training loss" if metric == "loss" else f"Development {metric.removeprefix('dev_')}"
        for metric in curves
    }
    return [
        lines(titles[metric], {name + marks[name]: own for name, own in series.items()}, "step", metric, height=240)
        for metric, series in curves.items()
    ]


def matrix(compared: Matrix) -> Figure:
    datasets, rows, metric = compared.datasets, compared.rows, compared.metric
    cells = {
        "type": "heatmap",
        "z": [[row.values.get(dataset) for dataset in datasets] for row in rows],
        "text": [[row.if_partial(dataset) for dataset in datasets] for row in rows],
        "texttemplate": "%{z:.3f}%{text}",
        "colorscale": [[0, "#eef2ff"], [1, INDIGO]],
        "showscale": False,
        "hoverinfo": "z",
        "xgap": 2,
        "ygap": 2,
    }
    across = {"tickvals": list(range(len(datasets))), "ticktext": [label(name) for name in datasets], "showgrid": False}
    names = [f"{label(row.system)}, trained on {label(row.trained_on)}" for row in rows]
    if len(set(names)) < len(names):
        names = [f"{name} ({row.experiment})" for name, row in zip(names, rows, strict=True)]
    down = {"tickvals": list(range(len(rows))), "ticktext": names, "autorange": "reversed", "showgrid": False}
    return figure(f"{metric} across datasets", [cells], "tested on", "", 100 + 40 * len(rows), xaxis=across, yaxis=down)
