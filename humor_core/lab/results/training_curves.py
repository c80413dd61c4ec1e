"""Training curves, as means over folds and seeds."""

from collections import defaultdict

from sqlalchemy.orm import Session

from humor_core.lab.store import db
from humor_core.render.charts import Series

_CURVES = """select metric, system, array_agg(step order by step) as steps, array_agg(mean order by step) as means
    from (
        select metric, system, step, avg(value) as mean from curve_points
        where experiment_id = :id and fold >= 0 group by 1, 2, 3
    ) points group by 1, 2 order by metric <> 'loss', 1, 2"""


def of_experiment(session: Session, experiment_id: int) -> dict[str, list[Series]]:
    """By metric, with the loss first, a line for each system."""
    curves = defaultdict(list)
    for curve in db.sql(session, _CURVES, id=experiment_id):
        curves[curve.metric].append(Series(curve.system, curve.steps, curve.means))
    return curves
