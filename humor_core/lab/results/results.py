"""An experiment's table and findings, as the command line, the pages and the API show them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session

from humor_core.corpus import lineage
from humor_core.evaluation.findings import Findings
from humor_core.evaluation.leaks import Leaks
from humor_core.evaluation.metrics import Metric
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import Figures, Provenance, Result, SliceLevel, SystemRow
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments import leak_counts
from humor_core.lab.experiments.run import fit_details, fitting
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment
from humor_core.render import findings as sentences


class MeanScore(NamedTuple):
    """A system's metric on one test dataset, over the runs that have finished."""

    metric: Metric
    system: str
    dataset_id: int
    mean: float | None
    spread: float | None
    runs: int


def result(session: Session, experiment_id: int, reference: str | None = None, *, quotes: bool = True) -> Result:
    """An experiment's table and findings. Its metrics are means over the test folds and seeds that have finished.

    Without `quotes` it leaves out what may repeat the texts: a language model's replies, errors, and queries.
    """
    experiment = experiments.get(session, experiment_id)
    plan = experiments.plan_of(experiment)
    if reference:
        plan.system(reference)
    # The state first, so that a result that says "done" has its report and its notes.
    overview = db.sql(
        session, "select state, provenance from lab.experiments where experiment = :id", id=experiment_id
    ).one()
    session.expire(experiment, ["leaks", "notes", "excluded", "report"])
    leaks, names = leak_counts.stored(experiment), datasets.names_by_id(session)
    provenance, report = Provenance.model_validate(overview.provenance), report_of(experiment)
    provenance.origin = lineage.with_current_names(provenance.origin, names[plan.dataset_id], names)
    findings = Findings(plan, report)
    standings = findings.standings(reference)
    gaps = fit_details.gaps(session, experiment_id)
    scores = _mean_scores(session, experiment_id)
    systems = _system_rows(session, experiment_id, plan, report, scores, gaps, names)
    if not quotes:
        provenance.origin = lineage.without_queries(provenance.origin)
        for system in systems:
            system.error = system.error and "It failed. The cause is left out, since it may quote a text."
    return Result(
        experiment=experiment.id,
        name=experiment.name,
        dataset=names[plan.dataset_id],
        state=overview.state,
        main_metrics=plan.main_keys,
        metrics_by_key=_metrics_by_key(plan, scores),
        systems=systems,
        summary=[sentences.of_standing(standing) for standing in standings],
        comparisons=[comparison for standing in standings for comparison in standing.comparisons],
        claims=[sentences.of_judgement(judgement) for judgement in findings.judgements()] if experiment.report else [],
        observations=[sentences.of_observation(observation) for observation in findings.observations()],
        notes=[
            *filter(None, [provenance.origin.note]),
            *(sentences.of_leaks(plan, dataset_id, names[dataset_id], counts) for dataset_id, counts in leaks.items()),
            *(
                sentences.without_near_copies(plan, dataset_id, names[dataset_id], counts, report)
                for dataset_id, counts in leaks.items()
                if counts.similar_text and experiment.report
            ),
            *experiment.notes,
            *plan.notices,
            *(sentences.of_choices(plan, system) for system in systems if system.choices),
            *(
                sentences.of_unanswered(system, gaps[system.name].commonest_reasons if quotes else [])
                for system in systems
                if system.unanswered
            ),
            *report.notes,
            *map(sentences.of_agreement, report.raters),
        ],
        leaks=Leaks.total(leaks.values()) if leaks else None,
        leaks_by_dataset={names[dataset_id]: counts for dataset_id, counts in leaks.items()},
        raters=report.raters,
        provenance=provenance,
    )


def report_of(experiment: Experiment) -> Report:
    """An experiment's stored report. It is empty until the experiment's last job has run."""
    return Report.model_validate(experiment.report or {})


def _system_rows(
    session: Session,
    experiment_id: int,
    plan: Plan,
    report: Report,
    scores: Sequence[MeanScore],
    gaps: Mapping[str, fit_details.Gaps],
    dataset_names: Mapping[int, str],
) -> list[SystemRow]:
    choices = fit_details.choices(session, experiment_id)
    figures = _figures(plan, report, scores)
    done = experiments.runs_done(session, experiment_id)
    errors = {key.system: job.error for key, job in fitting.jobs_of(session, experiment_id).items() if job.error}
    spent = "select system, sum(seconds) from fits where experiment_id = :id and fold >= 0 group by 1"
    seconds = dict(db.sql(session, spent, id=experiment_id).all())
    return [
        SystemRow(
            name=system.name,
            method=system.method,
            control=system.control,
            **dict(figures[system.name, plan.dataset_id]),
            published=system.published,
            published_by=system.published_by,
            other_datasets={dataset_names[other]: figures[system.name, other] for other in plan.other_dataset_ids},
            description=report.descriptions.get(system.name),
            choices=choices.get(system.name, []),
            trained_elsewhere=bool(system.outside),
            unanswered=gaps[system.name].examples if system.name in gaps else 0,
            done=done.get(system.name, 0),
            error=errors.get(system.name),
            seconds=seconds.get(system.name),
        )
        for system in plan.systems
    ]


def _mean_scores(session: Session, experiment_id: int) -> list[MeanScore]:
    rows = db.sql(
        session,
        "select target, metric, system, test_dataset_id, avg(value), stddev_samp(value), count(value) from scores"
        " where experiment_id = :id and split = 'test' group by 1, 2, 3, 4 order by 1, 2, 3, 4",
        id=experiment_id,
    )
    return [MeanScore(Metric.of(target, name), *rest) for target, name, *rest in rows]


def _metrics_by_key(plan: Plan, scores: Sequence[MeanScore]) -> dict[str, Metric]:
    """The metrics that have scores, and the main ones, which a table shows before they have any."""
    metrics = [*map(plan.main_metric, plan.targets), *(score.metric for score in scores)]
    return {plan.key_of(metric): metric for metric in metrics}


def _figures(plan: Plan, report: Report, scores: Sequence[MeanScore]) -> dict[tuple[str, int], Figures]:
    """Each system's figures, by its name and the test dataset's id."""
    by_system: dict[tuple[str, int], Figures] = defaultdict(lambda: Figures(runs=plan.runs))
    for score in scores:
        figures, key = by_system[score.system, score.dataset_id], plan.key_of(score.metric)
        figures.metrics[key], figures.spread[key] = score.mean, score.spread
        if 0 < score.runs < plan.runs:
            figures.partial[key] = score.runs
        figures.without_near_copies = report.without_near_copies.get(score.system, {}).get(score.dataset_id, {})
        figures.intervals = report.intervals.get(score.system, {}).get(score.dataset_id, {})
    return by_system


def slice_table(
    session: Session, experiment_id: int, by: str | None = None, metric: str | None = None
) -> list[SliceLevel]:
    """For each level of each slice, its size and every system's metric, by default the main one."""
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    metric = metric or plan.main_keys[0]
    levels: dict[tuple[str, str], SliceLevel] = {}
    query = (
        "select * from slice_scores where experiment_id = :id"
        " order by slice, level, array_position(cast(:names as text[]), system), system"
    )
    for row in db.sql(session, query, id=experiment_id, names=[system.name for system in plan.systems]):
        if plan.key_of(Metric.of(row.target, row.metric)) == metric and by in (None, row.slice):
            level = SliceLevel(slice=row.slice, level=row.level, examples=row.examples, metric=metric, systems={})
            levels.setdefault((row.slice, row.level), level).systems[row.system] = row.value
    return list(levels.values())
