"""Datasets: finding them, and the jobs that make them."""

from humor_core.lab.datasets.lookup import (
    check_name,
    check_new_name,
    describe,
    describe_all,
    export,
    find,
    get,
    near_duplicates_of,
    origin_of,
    splits,
    summary,
)

__all__ = [
    "check_name",
    "check_new_name",
    "describe",
    "describe_all",
    "export",
    "find",
    "get",
    "near_duplicates_of",
    "origin_of",
    "splits",
    "summary",
]
