"""An experiment's result on a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from humor_core.base.rounding import fixed
from humor_core.base.wording import for_command
from humor_core.cli.output import print_table, say
from humor_core.evaluation import comparing
from humor_core.evaluation.result import OtherTestSet, Result, SliceLevel
from humor_core.render import tables
from humor_core.render.reports import duration


def print_result(result: Result) -> None:
    say(f"Experiment {result.experiment}: {result.name}, on {result.dataset}, {result.state}\n")
    metrics = tables.shown_metrics(result)
    print_table(["System", *(tables.title(metric, result) for metric in metrics), "Time"], _rows(result, metrics))
    legend = ["* A control."] if any(system.control for system in result.systems) else []
    legend += ["± is the standard deviation over folds and seeds."] if result.systems[0].runs > 1 else []
    if legend:
        say(f"\n{' '.join(legend)}")
    for test_set in result.other_test_sets:
        _print_test_set(result, test_set)
    print_slices(result.breakdowns, result)
    failures = defaultdict(list)
    for system in result.systems:
        failures[system.error].append(system.name)
    sections = {
        "Failed": [f"{', '.join(names)}: {for_command(error)}" for error, names in failures.items() if error],
        "95% intervals": list(_intervals(result)),
        "What it shows": [*result.summary, *result.observations],
        "Claims": [f"{claim.verdict.capitalize()}: {claim.claim}. {claim.reason}" for claim in result.claims],
        "Notes": list(map(for_command, result.notes)),
    }
    for title, lines in sections.items():
        if lines:
            say("\n".join([f"\n{title}", *(f"- {line}" for line in lines)]))


def _print_test_set(result: Result, test_set: OtherTestSet) -> None:
    say(f"\nOn {test_set.title}")
    rows = [
        [
            f"{system.name} *" if system.control else system.name,
            *(
                f"{tables.marked_cell(figures, key)} {tables.interval(figures.intervals.get(key))}"
                for key in result.main_metrics
            ),
        ]
        for system, figures in result.figures_on(test_set.name)
    ]
    print_table(["System", *(f"{tables.title(key, result)} [95% interval]" for key in result.main_metrics)], rows)
    for sentence in test_set.summary:
        say(f"- {sentence}")


def print_slices(levels: Sequence[SliceLevel], result: Result) -> None:
    for of_slice in tables.by_slice(levels):
        say(f"\nOn {of_slice[0].test_dataset}, by {of_slice[0].slice}, with 95% intervals")
        header, *rows = tables.slice_cells(of_slice, result)
        print_table(header, rows)


def _rows(result: Result, metrics: list[str]) -> Iterator[list[str]]:
    for system in result.systems:
        name = f"{system.name} *" if system.control else system.name
        if system.done < system.runs:
            name += f" ({system.done}/{system.runs})"
        seconds = "–" if system.seconds is None else duration(system.seconds)
        yield [name, *(tables.marked_cell(system, metric) for metric in metrics), seconds]
        if published := system.published:
            yield [
                f"  {system.published_by}",
                *(tables.number(published[metric]) if metric in published else "" for metric in metrics),
                "",
            ]
    if ceiling := tables.ceiling(result):
        yield [
            "Raters' ceiling",
            *(tables.number(ceiling[metric]) if metric in ceiling else "" for metric in metrics),
            "",
        ]


def _intervals(result: Result) -> Iterator[str]:
    for metric in result.main_metrics:
        if known := {system.name: system.intervals[metric] for system in result.systems if metric in system.intervals}:
            yield f"{metric}: " + "; ".join(f"{name} {' to '.join(map(fixed, ends))}" for name, ends in known.items())


def print_matrix(matrix: comparing.Matrix) -> None:
    print_table(
        ["Experiment", "System", "Trained on", *(f"{matrix.metric} on {dataset}" for dataset in matrix.datasets)],
        (
            [
                row.experiment,
                row.system,
                row.trained_on,
                *(tables.number(row.values.get(name)) + row.if_partial(name) for name in matrix.datasets),
            ]
            for row in matrix.rows
        ),
    )
