"""An experiment's stored slices, as the command line, the pages and the API show them."""

from sqlalchemy.orm import Session

from humor_core.evaluation.metrics import Metric
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.result import SliceLevel
from humor_core.lab import datasets, experiments
from humor_core.lab.store import db

_ROWS = """select * from slice_scores
    where experiment_id = :id and target = :target and metric = any(:metrics) and coalesce(slice = :by, true)
    order by test_set, slice, level, array_position(cast(:systems as text[]), system)"""


def table(
    session: Session, experiment_id: int, by: str | None = None, metric: str | None = None, on: str | None = None
) -> list[SliceLevel]:
    """For each level of each slice, its size and every system's metric, by default the main one.

    `on` names a test set. By default each slice is shown for the first test set that has it.
    """
    plan, names = experiments.plan_of(experiments.get(session, experiment_id)), datasets.names_by_id(session)
    plan.test_set_position(on, names)
    levels, first = _levels(session, experiment_id, plan, by, metric or plan.main_keys[0]), dict[str, str]()
    return [
        level for level in levels if level.test_dataset == (on or first.setdefault(level.slice, level.test_dataset))
    ]


def breakdowns(session: Session, experiment_id: int) -> list[SliceLevel]:
    """The main metric on the slices that the spec's `break_down_by` names, on each test set that has them."""
    plan = experiments.plan_of(experiments.get(session, experiment_id))
    columns = plan.evaluation.break_down_by or ()
    return [level for by in columns for level in _levels(session, experiment_id, plan, by, plan.main_keys[0])]


def _levels(session: Session, experiment_id: int, plan: Plan, by: str | None, key: str) -> list[SliceLevel]:
    stored = db.sql(session, "select distinct target, metric from scores where experiment_id = :id", id=experiment_id)
    chosen = next((row for row in stored.all() if plan.key_of(Metric.of(*row)) == key), None)
    if chosen is None:
        return []
    # Examples of one class show only how often that class is found.
    stand_in = chosen.metric if chosen.metric.startswith(("accuracy", "recall:")) else "recall_macro"
    names, levels = datasets.names_by_id(session), dict[tuple[int, str, str], SliceLevel]()
    systems, metrics = [system.name for system in plan.systems], [chosen.metric, stand_in]
    for row in db.sql(session, _ROWS, id=experiment_id, target=chosen.target, metrics=metrics, by=by, systems=systems):
        if row.metric != (stand_in if row.only_class else chosen.metric):
            continue
        level = SliceLevel(
            test_dataset=plan.test_sets[row.test_set].name(names),
            slice=row.slice,
            level=row.level,
            examples=row.examples,
            only_class=row.only_class,
            metric="recall" if row.only_class and stand_in == "recall_macro" else key,
            systems={},
            intervals={},
        )
        level = levels.setdefault((row.test_set, row.slice, row.level), level)
        level.systems[row.system] = row.value
        if row.low is not None:
            level.intervals[row.system] = row.low, row.high
    return list(levels.values())
