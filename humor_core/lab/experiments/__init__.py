"""Experiments, from a spec's submission to its result and the use of its models."""

from humor_core.lab.experiments.lookup import (
    cancel,
    check_trained_here,
    finished,
    get,
    job_list,
    listing,
    plan_of,
    runs_done,
    spec_of,
    state,
    without_names,
)

__all__ = [
    "cancel",
    "check_trained_here",
    "finished",
    "get",
    "job_list",
    "listing",
    "plan_of",
    "runs_done",
    "spec_of",
    "state",
    "without_names",
]
