"""Datasets: finding them, and the jobs that make them."""

from humor_core.lab.datasets.lookup import (
    check_name,
    describe,
    describe_all,
    export,
    find,
    get,
    origin_of,
    splits,
    summary,
)

__all__ = ["check_name", "describe", "describe_all", "export", "find", "get", "origin_of", "splits", "summary"]
