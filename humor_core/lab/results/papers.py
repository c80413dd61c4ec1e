"""What goes into a paper: a table of one or more experiments, and an experiment's charts."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.evaluation.result import Result
from humor_core.lab import experiments
from humor_core.lab.results import analyses, results
from humor_core.render import charts

MAX_EXPERIMENTS = 12


def compared(session: Session, ids: Sequence[int], reference: str | None) -> list[Result]:
    """Each experiment's result, tested against `reference` if it has a system of that name."""
    if not 0 < len(ids := list(dict.fromkeys(ids))) <= MAX_EXPERIMENTS:
        raise HumorError(f"A table takes 1 to {MAX_EXPERIMENTS} experiments.")
    plans = {number: experiments.plan_of(experiments.get(session, number)) for number in ids}
    having = [number for number, plan in plans.items() if any(own.name == reference for own in plan.systems)]
    return [results.result(session, number, reference if number in having or not having else None) for number in ids]


def charts_of(session: Session, result: Result, systems: Sequence[str] = ()) -> list[charts.Chart]:
    if len(set(systems)) > analyses.MAX_SYSTEMS:
        raise HumorError(f"A chart can tell {analyses.MAX_SYSTEMS} systems apart. Choose fewer.")
    return charts.of_experiment(result, analyses.of_experiment(session, result.experiment, systems))
