"""Several experiments side by side, for the command line, the pages, the API and a paper's table."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound, listed
from humor_core.evaluation.result import Result
from humor_core.lab import experiments
from humor_core.lab.results import results
from humor_core.render import comparisons

MAX_EXPERIMENTS = 12
"""No more fit on a page, or in a paper's table."""


class SideBySide(NamedTuple):
    results: list[Result]
    metric: str
    """The key of the metric by which they are compared."""


def compare(
    session: Session, ids: Sequence[int], metric: str | None = None, reference: str | None = None
) -> SideBySide:
    """The experiments' results, by default under the first one's main metric.

    Each experiment that has a system named `reference` is tested against it.
    """
    plans = {number: experiments.plan_of(experiments.get(session, number)) for number in ids}
    having = [number for number, plan in plans.items() if any(system.name == reference for system in plan.systems)]
    compared = [
        results.result(session, number, reference if number in having or not having else None) for number in plans
    ]
    if metric and metric not in (known := comparisons.metric_keys(compared)):
        raise NotFound(f"None of these systems has the metric {metric!r}. Choose from: {listed(known, 40)}.")
    return SideBySide(compared, metric or compared[0].main_metrics[0])


def within_limit(ids: Sequence[int]) -> Sequence[int]:
    """The ids, if so many experiments fit on a page or in a table."""
    if not 0 < len(set(ids)) <= MAX_EXPERIMENTS:
        raise HumorError(f"Choose 1 to {MAX_EXPERIMENTS} experiments to compare.")
    return ids
