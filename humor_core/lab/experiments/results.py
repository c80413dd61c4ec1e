"""An experiment's table and findings, as the command line, the pages and the API show them."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from humor_core.evaluation.findings import Findings
from humor_core.evaluation.metrics import figure_name
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.store import db
from humor_core.specs import catalog

Result = dict[str, Any]


def result(session: Session, experiment_id: int, reference: str | None = None) -> Result:
    """Metrics are means over the test folds and seeds that have finished. `spread` is their standard deviation."""
    experiment = experiments.get(session, experiment_id)
    spec = experiments.spec_of(experiment)
    if reference:
        spec.system(reference)
    overview = db.sql(
        session, "select state, provenance from lab.experiments where experiment = :id", id=experiment_id
    ).one()
    report = experiment.report or {"intervals": {}, "evidence": {}, "descriptions": {}, "features": [], "notes": []}
    figures: dict[tuple[str, str], dict[str, Any]] = defaultdict(lambda: {"metrics": {}, "spread": {}})
    for row in db.sql(
        session,
        "select system, test_dataset, target, metric, avg(value) as mean, stddev_samp(value) as spread from scores"
        " where experiment_id = :id and split = 'test' group by 1, 2, 3, 4 order by 1, 2, 3, 4",
        id=experiment_id,
    ):
        own, name = figures[row.system, row.test_dataset], figure_name(row.target, row.metric)
        own["metrics"][name], own["spread"][name] = row.mean, row.spread
    work = db.sql(
        session,
        "select payload ->> 'system' as system, count(*) filter (where state = 'done') as done, count(*) as runs,"
        " min(error) as error, (select sum(seconds) from fits f where f.experiment_id = :id and f.fold >= 0"
        "  and f.system = min(payload ->> 'system')) as seconds"
        " from jobs where experiment_id = :id and kind = 'fit' and (payload ->> 'fold')::int >= 0 group by 1",
        id=experiment_id,
    )
    work_of = {row.pop("system"): row for row in map(dict, work.mappings())}

    def on(system: str, dataset: str) -> dict[str, Any]:
        return figures[system, dataset] | {"intervals": report["intervals"].get(system, {}).get(dataset, {})}

    others = list(dict.fromkeys(entry.partition(":")[0] for entry in spec.evaluation.test_on))
    findings = Findings(spec, report)
    comparisons = findings.against_reference(reference)
    return {
        "experiment": experiment.id,
        "name": spec.name,
        "dataset": spec.dataset,
        "state": overview.state,
        "main_metrics": [
            figure_name(target, experiments.main_metric(experiment, spec, target)) for target in spec.targets
        ],
        "systems": [
            {
                "name": system.name,
                "method": system.method,
                "control": catalog.METHODS[system.method].control,
                **on(system.name, spec.dataset),
                "published": system.published,
                "other_datasets": {dataset: on(system.name, dataset) for dataset in others},
                "description": report["descriptions"].get(system.name),
                **work_of[system.name],
            }
            for system in spec.systems
        ],
        "summary": findings.summary(comparisons),
        "comparisons": [asdict(comparison) for comparison in comparisons],
        "claims": findings.claims() if experiment.report else [],
        "observations": findings.observations(),
        "notes": [*filter(None, [overview.provenance["origin"].get("note")]), *experiment.notes, *report["notes"]],
        "provenance": overview.provenance,
    }


def matrix(results: list[Result], metric: str) -> tuple[list[str], list[dict[str, Any]]]:
    """The test datasets, and for each system that is no control its metric on each of them."""
    rows = [
        {
            "experiment": own["experiment"],
            "system": system["name"],
            "trained_on": own["dataset"],
            "values": {own["dataset"]: system["metrics"].get(metric)}
            | {dataset: found["metrics"].get(metric) for dataset, found in system["other_datasets"].items()},
        }
        for own in results
        for system in own["systems"]
        if not system["control"] and metric in system["metrics"]
    ]
    return list(
        dict.fromkeys([*(row["trained_on"] for row in rows), *(name for row in rows for name in row["values"])])
    ), rows


def slice_table(
    session: Session, experiment_id: int, by: str | None = None, metric: str | None = None
) -> list[dict[str, Any]]:
    """For each level of each slice, its size and every system's metric, by default the main one."""
    experiment = experiments.get(session, experiment_id)
    spec = experiments.spec_of(experiment)
    metric = metric or figure_name(spec.targets[0], experiments.main_metric(experiment, spec, spec.targets[0]))
    levels: dict[tuple[str, str], dict[str, Any]] = {}
    query = (
        "select * from slice_scores where experiment_id = :id"
        " order by slice, level, array_position(cast(:names as text[]), system), system"
    )
    for row in db.sql(session, query, id=experiment_id, names=[system.name for system in spec.systems]):
        if figure_name(row.target, row.metric) == metric and by in (None, row.slice):
            level = {"slice": row.slice, "level": row.level, "examples": row.examples, "metric": metric, "systems": {}}
            levels.setdefault((row.slice, row.level), level)["systems"][row.system] = row.value
    return list(levels.values())


def differences(found: list[Result]) -> dict[str, list[Any]]:
    """The settings on which the experiments differ, of those systems that more than one of them has."""
    settings = []
    for own in found:
        spec = own["provenance"]["spec"]
        flat = {"dataset": spec["dataset"], "seeds": spec["seeds"]}
        flat |= {f"evaluation.{key}": value for key, value in spec["evaluation"].items()}
        flat |= {
            f"systems.{system['name']}.{key}": value for system in spec["systems"] for key, value in system.items()
        }
        settings.append(flat)
    values = {key: [flat.get(key) for flat in settings] for flat in settings for key in flat}
    return {
        key: own
        for key, own in values.items()
        if len({repr(value) for value in own if value is not None or not key.startswith("systems.")}) > 1
    }
