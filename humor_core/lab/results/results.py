"""An experiment's table and findings, as the command line, the pages and the API show them."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy.orm import Session

from humor_core.corpus import lineage
from humor_core.evaluation.findings import Findings
from humor_core.evaluation.leaks import Leaks
from humor_core.evaluation.metrics import figure_name
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import Figures, Provenance, Result, SliceLevel, SystemRow
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments import leak_counts
from humor_core.lab.experiments.run import fit_details, fitting
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment
from humor_core.render import findings as sentences


def result(session: Session, experiment_id: int, reference: str | None = None, *, quotes: bool = True) -> Result:
    """Metrics are means over the test folds and seeds that have finished.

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
    systems = _rows(session, experiment_id, plan, report, gaps, names)
    if not quotes:
        provenance.origin = lineage.without_queries(provenance.origin)
        for system in systems:
            system.error = system.error and "It failed. The cause is left out, since it may quote a text."
    return Result(
        experiment=experiment.id,
        name=experiment.name,
        dataset=names[plan.dataset_id],
        state=overview.state,
        main_metrics=[plan.main_figure(target) for target in plan.targets],
        systems=systems,
        summary=[sentences.of_standing(standing) for standing in standings],
        comparisons=[comparison for standing in standings for comparison in standing.comparisons],
        claims=[sentences.of_judgement(own) for own in findings.judgements()] if experiment.report else [],
        observations=[sentences.of_observation(own) for own in findings.observations()],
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
            *(sentences.of_choices(plan, own) for own in systems if own.choices),
            *(
                sentences.of_unanswered(own, gaps[own.name].commonest_reasons if quotes else [])
                for own in systems
                if own.unanswered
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
    """Empty until the experiment's last job has run."""
    return Report.model_validate(experiment.report or {})


def _rows(
    session: Session,
    experiment_id: int,
    plan: Plan,
    report: Report,
    gaps: Mapping[str, fit_details.Gaps],
    dataset_names: Mapping[int, str],
) -> list[SystemRow]:
    choices = fit_details.choices(session, experiment_id)
    figures = _figures(session, experiment_id, plan, report)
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


def _figures(session: Session, experiment_id: int, plan: Plan, report: Report) -> dict[tuple[str, int], Figures]:
    """By system and the test dataset's id."""
    figures: dict[tuple[str, int], Figures] = defaultdict(lambda: Figures(runs=plan.runs))
    for row in db.sql(
        session,
        "select system, test_dataset_id, target, metric, avg(value) as mean, stddev_samp(value) as spread,"
        " count(value) as runs from scores where experiment_id = :id and split = 'test'"
        " group by 1, 2, 3, 4 order by 1, 2, 3, 4",
        id=experiment_id,
    ):
        own, name = figures[row.system, row.test_dataset_id], figure_name(row.target, row.metric)
        own.metrics[name], own.spread[name] = row.mean, row.spread
        if 0 < row.runs < plan.runs:
            own.partial[name] = row.runs
        own.without_near_copies = report.without_near_copies.get(row.system, {}).get(row.test_dataset_id, {})
        own.intervals = report.intervals.get(row.system, {}).get(row.test_dataset_id, {})
    return figures


def slice_table(
    session: Session, experiment_id: int, by: str | None = None, metric: str | None = None
) -> list[SliceLevel]:
    """For each level of each slice, its size and every system's metric, by default the main one."""
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    metric = metric or plan.main_figure(plan.targets[0])
    levels: dict[tuple[str, str], SliceLevel] = {}
    query = (
        "select * from slice_scores where experiment_id = :id"
        " order by slice, level, array_position(cast(:names as text[]), system), system"
    )
    for row in db.sql(session, query, id=experiment_id, names=[system.name for system in plan.systems]):
        if figure_name(row.target, row.metric) == metric and by in (None, row.slice):
            level = SliceLevel(slice=row.slice, level=row.level, examples=row.examples, metric=metric, systems={})
            levels.setdefault((row.slice, row.level), level).systems[row.system] = row.value
    return list(levels.values())
