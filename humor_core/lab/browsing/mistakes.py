"""Error analysis: where a system is wrong, and where two systems differ. All on test rows, under the first seed."""

from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment

PAGE_ROWS = 25
CURVE_POINTS = 200

_OWN = (
    "from predictions p join examples e on e.id = p.example_id join splits s on s.id = e.split_id"
    " where (p.experiment_id, p.system, p.seed, p.target, p.split) = (:id, :system, :seed, :target, 'test')"
    " and p.gold is not null and s.dataset_id = :dataset"
)
_SHOWN = "p.example_id, e.text, e.setup, e.punchline, p.gold, p.predicted, p.decision_value, p.probability"


def _query(session: Session, query: str, experiment: Experiment, system: str, target: str, **values: Any) -> Any:
    key = {"id": experiment.id, "seed": experiment.spec["seeds"][0], "dataset": experiment.dataset_id}
    return db.sql(session, query, **key, system=system, target=target, **values)


def diagnostics(session: Session, experiment: Experiment, system: str, target: str) -> dict[str, Any]:
    """The confusion matrix by gold and then predicted class and, given decision values, the ROC and PR curves."""
    rows = _query(session, f"select gold, predicted, decision_value {_OWN}", experiment, system, target).all()
    gold, predicted, scores = np.array([tuple(row) for row in rows], dtype=float).reshape(-1, 3).T
    found: dict[str, Any] = {
        "confusion": np.bincount((2 * gold + predicted).astype(int), minlength=4).reshape(2, 2).tolist()
    }
    if len(np.unique(gold)) == 2 and not np.isnan(scores).any():
        level_of = np.unique(-scores, return_inverse=True)[1]
        hits, calls = np.bincount(level_of, gold).cumsum(), np.bincount(level_of).cumsum()
        recall, alarms = np.append(0, hits / hits[-1]), np.append(0, (calls - hits) / (calls - hits)[-1])
        shown = np.unique(np.linspace(0, len(hits), CURVE_POINTS).astype(int))
        found["auc"] = float(np.trapezoid(recall, alarms))
        found["roc"] = alarms[shown].tolist(), recall[shown].tolist()
        found["precision_recall"] = recall[shown[1:]].tolist(), (hits / calls)[shown[1:] - 1].tolist()
    return found


def worst(session: Session, experiment: Experiment, system: str, target: str, page: int = 1) -> list[Any]:
    """The surest mistakes, or the largest errors. One more than a page, if there are more."""
    order = "abs(p.decision_value)" if target in experiment.binary_targets else "abs(p.gold - p.predicted)"
    query = f"select {_SHOWN} {_OWN} and p.gold <> p.predicted order by {order} desc, e.id limit :limit offset :offset"
    return _query(session, query, experiment, system, target, limit=PAGE_ROWS + 1, offset=(page - 1) * PAGE_ROWS).all()


def disagreements(
    session: Session, experiment: Experiment, system: str, other: tuple[Experiment, str], target: str, page: int = 1
) -> list[Any]:
    """Each row also has how many there are in `total`, and in how many the first system is `closer` to the truth."""
    query = (
        "select *, count(*) over () as total,"
        " count(*) filter (where abs(gold - predicted) < abs(gold - theirs)) over () as closer"
        f" from (select {_SHOWN}, (select o.predicted from predictions o"
        "  where (o.experiment_id, o.system, o.seed, o.example_id, o.target)"
        f"  = (:other, :its_system, :its_seed, p.example_id, p.target)) as theirs {_OWN}) compared"
        " where theirs <> predicted order by abs(theirs - predicted) desc, abs(decision_value) desc, example_id"
        " limit :limit offset :offset"
    )
    paging = {"limit": PAGE_ROWS + 1, "offset": (page - 1) * PAGE_ROWS}
    theirs = {"other": other[0].id, "its_system": other[1], "its_seed": other[0].spec["seeds"][0]}
    return _query(session, query, experiment, system, target, **theirs, **paging).all()
