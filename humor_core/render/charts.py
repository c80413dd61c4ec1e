"""An experiment's charts as plain data, which a page draws with Plotly and `figures` as SVG or PDF."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from humor_core.base.records import digest
from humor_core.evaluation.analyses import Analyses, Calibration, Importance, LearningPoint, Ranking, StrongTerm
from humor_core.evaluation.result import Result
from humor_core.render import captions, tables

T = TypeVar("T")
Key = TypeVar("Key")
Interval = tuple[float, float] | None

COLOURS = ["#4338ca", "#d97706", "#0f766e", "#be185d", "#6b7280", "#0369a1"]


@dataclass
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    intervals: Sequence[Interval] = ()
    """Around each y in a chart of lines, and around each x in one of dots."""
    guide: bool = False
    """Whether it is only there to read the others against."""


@dataclass
class Chart:
    name: str
    """Fit for a file or an address."""
    title: str
    caption: str
    view: str
    """The SQL view that has its numbers."""
    kind: Literal["lines", "points", "dots", "bars"]
    """Points are lines with marks. In dots and bars each y is a position in `rows`."""
    series: list[Series]
    x_title: str
    y_title: str = ""
    rows: list[str] = field(default_factory=list)
    marks_zero: bool = False


def of_experiment(result: Result, analyses: Analyses) -> list[Chart]:
    return [
        *_scores(result),
        *_each(analyses.importances, lambda own: (own.system, own.target), _importance),
        *_learning(result, analyses.learning),
        *(chart for own in _grouped(analyses.rankings, lambda own: own.target) for chart in _rankings(own)),
        *_each(analyses.calibrations, lambda own: own.target, _calibration),
        *_each(analyses.terms, lambda own: (own.system, own.target, own.of_class), _terms),
    ]


def _scores(result: Result) -> Iterator[Chart]:
    for metric in result.main_metrics:
        shown = [(own, mean) for own in result.systems if (mean := own.metrics.get(metric)) is not None]
        series = [
            Series(
                name,
                [shown[at][1] for at in rows],
                rows,
                [shown[at][0].intervals.get(metric) for at in rows],
                guide=control,
            )
            for name, control in (("system", False), ("control", True))
            if (rows := [at for at, (own, _) in enumerate(shown) if own.control == control])
        ]
        if series:
            title, names = captions.title(metric), [own.name + tables.if_partial(own, metric) for own, _ in shown]
            caption = "Means over folds and seeds, with 95% intervals."
            yield Chart(_name("scores", metric), title, caption, "lab.scores", "dots", series, title, rows=names)


def _importance(features: list[Importance]) -> Chart:
    first, features = features[0], sorted(features, key=lambda own: -own.importance)
    intervals = [None if own.low is None or own.high is None else (own.low, own.high) for own in features]
    change = "rise" if first.metric.startswith("rmse") else "fall"
    return Chart(
        _name("importance", first.system, first.target),
        f"Feature importance: {first.system}{_of(first.target)}",
        "What the system loses on its test rows when one feature is shuffled, with 95% intervals. Features that say "
        "the same thing can stand in for each other, and then each looks unimportant.",
        "lab.importances",
        "dots",
        [Series("", [own.importance for own in features], range(len(features)), intervals)],
        f"{change} in {captions.title(first.metric)}",
        rows=[
            own.feature + (f" ({own.runs} of {own.planned_runs} runs)" if own.runs < own.planned_runs else "")
            for own in features
        ],
        marks_zero=True,
    )


def _learning(result: Result, points: Sequence[LearningPoint]) -> Iterator[Chart]:
    systems = {system.name: system for system in result.systems}
    for metric in result.main_metrics:
        series = []
        for curve in _grouped(points, lambda own: own.curve):
            rows = [(own.training_rows, systems[own.system]) for own in curve]
            known = [(size, mean, own) for size, own in rows if (mean := own.metrics.get(metric)) is not None]
            if len(known) > 1:
                sizes, means, members = zip(*known, strict=True)
                partial = " (some points lack runs)" if any(metric in own.partial for own in members) else ""
                series.append(
                    Series(curve[0].curve + partial, sizes, means, [own.intervals.get(metric) for own in members])
                )
        if series:
            yield Chart(
                _name("learning", metric),
                f"Learning curve: {captions.title(metric)}",
                "Each point is scored on the same test rows, with its 95% interval.",
                "lab.learning_curves",
                "points",
                series,
                "training examples",
                captions.title(metric),
            )


def _rankings(systems: list[Ranking]) -> Iterator[Chart]:
    target, share = systems[0].target, systems[0].share_positive
    caption = "All test rows together, under the first seed."
    roc = [
        Series(f"{own.system}, AUC {own.roc_auc:.3f}", [0, *own.false_positive_rates], [0, *own.recalls])
        for own in systems
    ]
    yield Chart(
        _name("roc", target),
        f"ROC curve{_of(target)}",
        caption,
        "lab.roc_curves",
        "lines",
        [*roc, Series("chance", [0, 1], [0, 1], guide=True)],
        "false positive rate",
        "true positive rate",
    )
    precision = [
        Series(f"{own.system}, AP {own.average_precision:.3f}", own.recalls, own.precisions) for own in systems
    ]
    yield Chart(
        _name("precision-recall", target),
        f"Precision and recall{_of(target)}",
        f"{caption} AP is the average precision.",
        "lab.roc_curves",
        "lines",
        [*precision, Series("chance", [0, 1], [share, share], guide=True)],
        "recall",
        "precision",
    )


def _calibration(systems: list[Calibration]) -> Chart:
    series = [Series(f"{own.system}, ECE {own.error:.3f}", own.probabilities, own.shares) for own in systems]
    return Chart(
        _name("calibration", systems[0].target),
        f"Calibration{_of(systems[0].target)}",
        "The test rows in ten bins of their probability, under the first seed. ECE is the mean gap to the diagonal.",
        "lab.calibration",
        "points",
        [*series, Series("calibrated", [0, 1], [0, 1], guide=True)],
        "predicted probability",
        "share that is positive",
    )


def _terms(terms: list[StrongTerm]) -> Chart:
    first = terms[0]
    series = [
        Series(unit, [terms[at].weight for at in rows], rows)
        for unit in sorted({own.unit for own in terms}, reverse=True)
        if (rows := [at for at, own in enumerate(terms) if own.unit == unit])
    ]
    runs = " A count says in how many runs a term was among the strongest." if first.planned_runs > 1 else ""
    return Chart(
        _name("terms", first.system, first.target, first.of_class),
        f"Terms for {first.of_class}: {first.system}{_of(first.target)}",
        f"The terms with the largest weights towards it.{runs}",
        "lab.terms",
        "bars",
        series,
        "weight",
        rows=[
            f"“{own.term.replace(chr(10), '¶')}”"
            + (f" ({own.runs} of {own.planned_runs})" if own.runs < own.planned_runs else "")
            for own in terms
        ],
    )


def _grouped(items: Iterable[T], key: Callable[[T], Key]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _each(items: Iterable[T], key: Callable[[T], Key], draw: Callable[[list[T]], Chart]) -> Iterator[Chart]:
    return map(draw, _grouped(items, key))


def _of(target: str) -> str:
    return "" if target == "label" else f", {target}"


def _name(*parts: str) -> str:
    """Where characters are lost, a hash keeps it apart from its like."""
    words = [re.sub(r"[^a-z0-9_]+", "_", part.lower()).strip("_")[:40] for part in parts[1:]]
    return "-".join(filter(None, [parts[0], *words, "" if words == list(parts[1:]) else digest(*parts)[:4]]))
