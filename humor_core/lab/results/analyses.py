"""An experiment's analyses, read from the same views that users query."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import digest
from humor_core.evaluation.analyses import Analyses, Calibration, Importance, LearningPoint, RocCurve, StrongTerm
from humor_core.evaluation.plan import Plan
from humor_core.lab import datasets, experiments
from humor_core.lab.results import results
from humor_core.lab.store import db
from humor_core.render import result_charts
from humor_core.render.charts import Chart

MAX_SYSTEMS = 6
"""More curves than this could not be told apart."""
TERMS = 15
POINTS = 200
"""A ROC curve is thinned to about so many."""

_OF_SYSTEMS = "experiment = :id and system = any(:systems)"
_TESTED = f"{_OF_SYSTEMS} and seed = :seed and split = 'test' and test_dataset = :dataset"
_IN_ORDER = "array_position(cast(:systems as text[]), system)"


def default_systems(plan: Plan) -> list[str]:
    """The systems that the charts show unless others are chosen: the last few that are no controls.

    Of the points of a learning curve, only the one with the most training rows is among them.
    """
    systems = plan.real_systems or plan.systems
    largest = {
        digest(system.entry | {"name": "", "train_fraction": 1}): system.name
        for system in sorted(systems, key=lambda system: float(str(system.entry.get("train_fraction", 1))))
    }
    shown = (system for system in systems if "train_fraction" not in system.entry or system.name in largest.values())
    return [system.name for system in shown][-MAX_SYSTEMS:]


def charts_of(session: Session, experiment_id: int, systems: Sequence[str] = ()) -> list[Chart]:
    """An experiment's charts for a paper, with the chosen systems or else the `default_systems`."""
    if len(set(systems)) > MAX_SYSTEMS:
        raise HumorError(f"A chart can tell {MAX_SYSTEMS} systems apart. Choose fewer.")
    return result_charts.for_paper(
        results.result(session, experiment_id), of_experiment(session, experiment_id, systems)
    )


def of_experiment(session: Session, experiment_id: int, systems: Sequence[str] = ()) -> Analyses:
    """The analyses of the chosen systems that have finished. Learning curves cover all that have finished."""
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    finished = [system.name for system in experiments.finished(session, experiment_id, plan)]
    chosen = [plan.system(name).name for name in systems] or default_systems(plan)
    shown = [name for name in chosen if name in finished]

    def rows(query: str, names: Sequence[str] = shown) -> Sequence[Any]:
        return _rows(session, query, experiment_id, plan, names)

    importances = f"select {', '.join(Importance._fields)} from lab.importances where {_OF_SYSTEMS}"
    learning = f"select distinct curve, system, training_rows from lab.learning_curves where {_OF_SYSTEMS}"
    return Analyses(
        importances=[Importance(*row) for row in rows(f"{importances} order by {_IN_ORDER}, target, feature")],
        terms=[StrongTerm._make([*row, plan.runs]) for row in rows(_TERMS)],
        learning=[LearningPoint(*row) for row in rows(f"{learning} order by 1, 3", finished)],
        roc_curves=roc_curves(session, experiment_id, shown),
        calibrations=[Calibration(*row) for row in rows(_CALIBRATIONS)],
    )


def roc_curves(
    session: Session, experiment_id: int, systems: Sequence[str], dataset_id: int | None = None
) -> list[RocCurve]:
    """A curve for each 0/1 target of each of these systems that has decision values, under the first seed.

    It is on the test rows of one dataset, by default the experiment's.
    """
    curves = defaultdict(list)
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    for point in _rows(session, _ROC_POINTS, experiment_id, plan, systems, dataset_id):
        curves[point.system, point.target].append(point)
    return [
        RocCurve(
            system=system,
            target=target,
            roc_auc=points[0].roc_auc,
            average_precision=points[0].average_precision,
            share_positive=points[-1].precision,
            false_positive_rates=[point.false_positive_rate for point in points],
            recalls=[point.recall for point in points],
            precisions=[point.precision for point in points],
        )
        for (system, target), points in curves.items()
    ]


def _rows(
    session: Session, query: str, experiment_id: int, plan: Plan, systems: Sequence[str], dataset_id: int | None = None
) -> Sequence[Any]:
    dataset = datasets.by_id(session, dataset_id or plan.dataset_id).name
    return db.sql(session, query, id=experiment_id, seed=plan.seeds[0], dataset=dataset, systems=list(systems)).all()


# A term that misses a run's list counts as 0 there, so that one fold's favourite does not lead.
_TERMS = f"""select system, target, of_class, unit, term, weight, runs from (
        select system, target, of_class, unit, term, avg(weight) as weight, count(*) as runs,
            row_number() over (partition by system, target, of_class order by sum(weight) desc, unit, term) as place
        from lab.terms where {_OF_SYSTEMS} group by 1, 2, 3, 4, 5
    ) ranked where place <= {TERMS} order by {_IN_ORDER}, target, of_class, place"""

_ROC_POINTS = f"""select * from (
        select *, sum((false_positive_rate - last_rate) * (recall + last_recall) / 2) over curve as roc_auc,
            sum((recall - last_recall) * precision) over curve as average_precision
        from (
            select system, target, false_positive_rate, recall, precision,
                lag(false_positive_rate, 1, 0) over points as last_rate, lag(recall, 1, 0) over points as last_recall,
                row_number() over points as point, count(*) over (partition by system, target) as points
            from lab.roc_curves where {_TESTED} and recall is not null and false_positive_rate is not null
            window points as (partition by system, target order by threshold desc)
        ) steps window curve as (partition by system, target)
    ) areas where point = points or mod(point - 1, 1 + points / {POINTS}) = 0 order by target, {_IN_ORDER}, point"""

_CALIBRATIONS = f"""select system, target, array_agg(probability order by bin), array_agg(share_positive order by bin),
        array_agg(examples order by bin)
    from lab.calibration where {_TESTED} group by 1, 2 order by target, {_IN_ORDER}"""
