"""An experiment's result on a terminal."""

from collections import defaultdict
from typing import Any

from humor_core.cli.output import print_table, say
from humor_core.lab.experiments import results
from humor_core.lab.jobs import progress as watching
from humor_core.render import tables


def print_result(result: results.Result) -> None:
    say(f"Experiment {result['experiment']}: {result['name']}, on {result['dataset']}, {result['state']}\n")
    metrics = tables.shown_metrics(result)
    rows = []
    for system in result["systems"]:
        name = (
            system["name"]
            + " *" * system["control"]
            + f" ({system['done']}/{system['runs']})" * (system["done"] < system["runs"])
        )
        seconds = "–" if system["seconds"] is None else watching.duration(system["seconds"])
        rows.append([name, *(tables.cell(system, metric) for metric in metrics), seconds])
        if published := system["published"]:
            rows.append(
                ["  paper", *(f"{published[metric]:.4f}" if metric in published else "" for metric in metrics), ""]
            )
    print_table(["System", *(tables.TITLES.get(metric, metric) for metric in metrics), "Time"], rows)
    say("\n* A control. ± is the standard deviation over folds and seeds.")
    if any(system["other_datasets"] for system in result["systems"]):
        say()
        print_matrix([result], result["main_metrics"][0])
    failures = defaultdict(list)
    for system in result["systems"]:
        failures[system["error"]].append(system["name"])
    sections = {
        "Failed": [f"{', '.join(names)}: {error}" for error, names in failures.items() if error],
        "95% intervals": [line for metric in result["main_metrics"] if (line := _intervals(result, metric))],
        "What it shows": [*result["summary"], *result["observations"]],
        "Claims": [
            f"{claim['verdict'].capitalize()}: {claim['claim']}. {claim['reason']}" for claim in result["claims"]
        ],
        "Notes": result["notes"],
    }
    for title, lines in sections.items():
        if lines:
            say("\n".join([f"\n{title}", *(f"- {line}" for line in lines)]))


def _intervals(result: results.Result, metric: str) -> str:
    known = {
        system["name"]: system["intervals"][metric] for system in result["systems"] if metric in system["intervals"]
    }
    return f"{metric}: " * bool(known) + "; ".join(
        f"{name} {low:.3f} to {high:.3f}" for name, (low, high) in known.items()
    )


def print_matrix(found: list[results.Result], metric: str) -> None:
    datasets, rows = results.matrix(found, metric)

    def cell(value: Any) -> str:
        return "–" if value is None else f"{value:.4f}"

    print_table(
        ["Experiment", "System", "Trained on", *(f"{metric} on {dataset}" for dataset in datasets)],
        (
            [row["experiment"], row["system"], row["trained_on"], *(cell(row["values"].get(name)) for name in datasets)]
            for row in rows
        ),
    )
