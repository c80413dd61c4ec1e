"""Error analysis: where a system is wrong, and where two systems differ. All on test rows, under the first seed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from humor_core.evaluation.targets import Target
from humor_core.lab import experiments
from humor_core.lab.store.tables import Example, Experiment, Prediction, Split

PAGE_ROWS = 25
CURVE_POINTS = 200
RIVAL_EXPERIMENTS = 20

Curve = tuple[list[float], list[float]]


class Side(NamedTuple):
    experiment: Experiment
    system: str


@dataclass
class Ranking:
    """How well the decision values order the examples."""

    auc: float
    roc: Curve
    precision_recall: Curve


@dataclass
class Diagnostics:
    confusion: list[list[int]]
    """By gold, and then by predicted class."""
    ranking: Ranking | None


@dataclass
class Mistake:
    example: Example
    prediction: Prediction
    theirs: float | None = None
    """What the other system predicted."""


@dataclass
class Page:
    rows: list[Mistake]
    more: bool
    differing: int = 0
    closer: int = 0
    """On how many of the differing examples the first system is closer to the truth."""


def rivals(session: Session, side: Side, target: Target) -> list[Side]:
    """The other systems with this target: in this experiment, and then in the latest others on its dataset."""
    same = select(Experiment).filter_by(dataset_id=side.experiment.dataset_id)
    latest = same.order_by(Experiment.id != side.experiment.id, Experiment.id.desc()).limit(RIVAL_EXPERIMENTS)
    return [
        rival
        for experiment in session.scalars(latest)
        for system in experiments.plan_of(experiment).systems
        if target.name in system.targets and (rival := Side(experiment, system.name)) != side
    ]


def diagnostics(session: Session, side: Side, target: Target) -> Diagnostics:
    """For a target that has classes."""
    columns = Prediction.gold, Prediction.predicted, Prediction.decision_value
    rows = session.execute(_tested(side, target).with_only_columns(*columns)).all()
    gold, predicted, scores = np.array([tuple(row) for row in rows], dtype=float).reshape(-1, 3).T
    size = len(target.classes)
    confusion = np.bincount((size * gold + predicted).astype(int), minlength=size**2).reshape(size, size)
    ranks = size == len(np.unique(gold)) == 2 and not np.isnan(scores).any()
    return Diagnostics(confusion.tolist(), _ranking(gold, scores) if ranks else None)


def worst(session: Session, side: Side, target: Target, page: int) -> Page:
    """The surest mistakes, or the largest errors."""
    size = func.abs(Prediction.decision_value if target.classes else Prediction.gold - Prediction.predicted)
    wrong = _tested(side, target).where(Prediction.gold != Prediction.predicted).order_by(size.desc(), Example.id)
    return _page(session, wrong, page)


def disagreements(session: Session, side: Side, rival: Side, target: Target, page: int) -> Page:
    theirs = aliased(Prediction)
    differing = (
        _tested(side, target)
        .join(theirs, theirs.example_id == Prediction.example_id)
        .where(*_of(theirs, rival, target), theirs.predicted != Prediction.predicted)
    )
    order = func.abs(theirs.predicted - Prediction.predicted).desc(), func.abs(Prediction.decision_value).desc()
    found = _page(session, differing.add_columns(theirs.predicted).order_by(*order, Example.id), page)
    closer = func.abs(Prediction.gold - Prediction.predicted) < func.abs(Prediction.gold - theirs.predicted)
    found.differing, found.closer = session.execute(
        differing.with_only_columns(func.count(), func.count().filter(closer))
    ).one()
    return found


def _of(predictions: Any, side: Side, target: Target) -> list[Any]:
    return [
        predictions.experiment_id == side.experiment.id,
        predictions.system == side.system,
        predictions.seed == experiments.plan_of(side.experiment).seeds[0],
        predictions.target == target.name,
    ]


def _tested(side: Side, target: Target) -> Select[Example, Prediction]:
    """The system's predictions for the test rows of its own dataset that have a true value."""
    return (
        select(Example, Prediction)
        .join_from(Prediction, Example, Example.id == Prediction.example_id)
        .join(Split, Split.id == Example.split_id)
        .where(*_of(Prediction, side, target), Prediction.split == "test", Prediction.gold.is_not(None))
        .where(Split.dataset_id == side.experiment.dataset_id)
    )


def _page(session: Session, query: Any, page: int) -> Page:
    rows = session.execute(query.limit(PAGE_ROWS + 1).offset((page - 1) * PAGE_ROWS)).all()
    return Page([Mistake(*row) for row in rows[:PAGE_ROWS]], len(rows) > PAGE_ROWS)


def _ranking(gold: np.ndarray, scores: np.ndarray) -> Ranking:
    level_of = np.unique(-scores, return_inverse=True)[1]
    hits, calls = np.bincount(level_of, gold).cumsum(), np.bincount(level_of).cumsum()
    recall, alarms = np.append(0, hits / hits[-1]), np.append(0, (calls - hits) / (calls - hits)[-1])
    shown = np.unique(np.linspace(0, len(hits), CURVE_POINTS).astype(int))
    return Ranking(
        auc=float(np.trapezoid(recall, alarms)),
        roc=(alarms[shown].tolist(), recall[shown].tolist()),
        precision_recall=(recall[shown[1:]].tolist(), (hits / calls)[shown[1:] - 1].tolist()),
    )
