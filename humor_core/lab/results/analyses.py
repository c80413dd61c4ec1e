"""An experiment's analyses, read from the same views that users query."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from humor_core.base.records import digest
from humor_core.evaluation.analyses import Analyses, Calibration, Importance, LearningPoint, Ranking, StrongTerm
from humor_core.evaluation.plan import Plan
from humor_core.lab import datasets, experiments
from humor_core.lab.store import db

MAX_SYSTEMS = 6
"""More curves than this could not be told apart."""
TERMS = 15
POINTS = 200

_OF_SYSTEMS = "experiment = :id and system = any(:systems)"
_TESTED = f"{_OF_SYSTEMS} and seed = :seed and split = 'test' and test_dataset = :dataset"
_IN_ORDER = "array_position(cast(:systems as text[]), system)"


def default_systems(plan: Plan) -> list[str]:
    """The last few that are no controls. Of a learning curve's points, the one with the most rows."""
    real = plan.real_systems or plan.systems
    largest = {
        digest(own.entry | {"name": "", "train_fraction": 1}): own.name
        for own in sorted(real, key=lambda own: float(str(own.entry.get("train_fraction", 1))))
    }
    shown = [own.name for own in real if "train_fraction" not in own.entry or own.name in largest.values()]
    return shown[-MAX_SYSTEMS:]


def of_experiment(session: Session, experiment_id: int, systems: Sequence[str] = ()) -> Analyses:
    """Learning curves cover all systems, and the rest the chosen ones."""
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    finished = [system.name for system in experiments.finished(session, experiment_id, plan)]
    chosen = [plan.system(name).name for name in systems] or default_systems(plan)
    place = {"id": experiment_id, "seed": plan.seeds[0], "dataset": datasets.by_id(session, plan.dataset_id).name}

    def rows(query: str, names: Sequence[str] = chosen) -> Sequence[Any]:
        return db.sql(session, query, **place, systems=[name for name in names if name in finished]).all()

    importances = f"select {', '.join(Importance._fields)} from lab.importances where {_OF_SYSTEMS}"
    learning = f"select distinct curve, system, training_rows from lab.learning_curves where {_OF_SYSTEMS}"
    return Analyses(
        importances=[Importance(*row) for row in rows(f"{importances} order by {_IN_ORDER}, target, feature")],
        terms=[StrongTerm._make([*row, plan.runs]) for row in rows(_TERMS)],
        learning=[LearningPoint(*row) for row in rows(f"{learning} order by 1, 3", finished)],
        rankings=_rankings(rows(_RANKINGS)),
        calibrations=[Calibration(*row) for row in rows(_CALIBRATIONS)],
    )


# A term that misses a run's list counts as 0 there, so that one fold's favourite does not lead.
_TERMS = f"""select system, target, of_class, unit, term, weight, runs from (
        select system, target, of_class, unit, term, avg(weight) as weight, count(*) as runs,
            row_number() over (partition by system, target, of_class order by sum(weight) desc, unit, term) as place
        from lab.terms where {_OF_SYSTEMS} group by 1, 2, 3, 4, 5
    ) ranked where place <= {TERMS} order by {_IN_ORDER}, target, of_class, place"""

_RANKINGS = f"""select * from (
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


def _rankings(points: Sequence[Any]) -> list[Ranking]:
    curves = defaultdict(list)
    for point in points:
        curves[point.system, point.target].append(point)
    return [
        Ranking(
            system=system,
            target=target,
            roc_auc=own[0].roc_auc,
            average_precision=own[0].average_precision,
            share_positive=own[-1].precision,
            false_positive_rates=[point.false_positive_rate for point in own],
            recalls=[point.recall for point in own],
            precisions=[point.precision for point in own],
        )
        for (system, target), own in curves.items()
    ]
