"""The analyses' charts as Plotly figures. `render.figures` draws the same ones as files."""

from typing import Any

from humor_core.render.charts import COLOURS, Chart, Series
from webapp import charts

SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]


def as_figure(chart: Chart) -> charts.Figure:
    data = [_trace(chart, own, at) for at, own in enumerate(chart.series)]
    if not chart.rows:
        return charts.figure(chart.title, data, chart.x_title, chart.y_title, 340, showlegend=True)
    rows = {
        "tickvals": list(range(len(chart.rows))),
        "ticktext": list(map(charts.label, chart.rows)),
        "range": [len(chart.rows) - 0.5, -0.5],
    }
    across = {"zeroline": chart.marks_zero, "rangemode": "tozero" if chart.marks_zero else "normal"}
    height = max(150, 90 + 22 * len(chart.rows))
    return charts.figure(chart.title, data, chart.x_title, "", height, xaxis=across, yaxis=rows, barmode="overlay")


def _trace(chart: Chart, series: Series, at: int) -> Any:
    colour = charts.GREY if series.guide else COLOURS[at % len(COLOURS)]
    name, comma, figure = series.name.rpartition(", ")  # so that a long name does not push its figure out
    trace: Any = {"name": charts.label(name) + comma + charts.label(figure), "x": list(series.x), "y": list(series.y)}
    if chart.kind == "bars":
        marker = {"color": colour, "pattern": {"shape": "/" if at else ""}}
        return trace | {"type": "bar", "orientation": "h", "marker": marker, "hoverinfo": "x+name"}
    trace["marker"] = {"color": colour, "symbol": SYMBOLS[at % len(SYMBOLS)], "size": 7}
    if series.intervals:
        axis, centres = ("error_x", series.x) if chart.kind == "dots" else ("error_y", series.y)
        around = list(zip(centres, series.intervals, strict=True))
        trace[axis] = {
            "array": [ends[1] - centre if ends else None for centre, ends in around],
            "arrayminus": [centre - ends[0] if ends else None for centre, ends in around],
            "color": colour,
            "width": 3,
        }
    if chart.kind == "dots":
        return trace | {"mode": "markers", "hoverinfo": "x+name"}
    line = {"dash": "dot", "width": 1} if series.guide else {"dash": charts.DASHES[at % len(charts.DASHES)]}
    marked = chart.kind == "points" and not series.guide
    return trace | {"mode": "lines+markers" if marked else "lines", "line": line | {"color": colour}}
