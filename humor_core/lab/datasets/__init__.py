"""Datasets: finding them, and the jobs that make them."""

from humor_core.lab.datasets.lookup import (
    NameTaken,
    by_id,
    check_name,
    check_new_name,
    current_origin,
    describe,
    describe_all,
    export,
    find,
    get,
    lock,
    names_by_id,
    near_duplicates_of,
    origin_of,
    splits,
    summary,
)

__all__ = [
    "NameTaken",
    "by_id",
    "check_name",
    "check_new_name",
    "current_origin",
    "describe",
    "describe_all",
    "export",
    "find",
    "get",
    "lock",
    "names_by_id",
    "near_duplicates_of",
    "origin_of",
    "splits",
    "summary",
]
