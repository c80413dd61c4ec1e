"""Training curves, as means over folds and seeds."""

from collections import defaultdict

from sqlalchemy.orm import Session

from humor_core.lab.store import db

Curve = tuple[list[float], list[float]]
"""The steps, and the values."""


def of_experiment(session: Session, experiment_id: int) -> dict[str, dict[str, Curve]]:
    """By metric, with the loss first, and then by system."""
    curves: dict[str, dict[str, Curve]] = defaultdict(lambda: defaultdict(lambda: ([], [])))
    for point in db.sql(
        session,
        "select system, metric, step, avg(value) as value from curve_points where experiment_id = :id and fold >= 0"
        " group by 1, 2, 3 order by metric <> 'loss', 2, 1, 3",
        id=experiment_id,
    ):
        steps, values = curves[point.metric][point.system]
        steps.append(point.step)
        values.append(point.value)
    return curves
