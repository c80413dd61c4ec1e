"""Datasets: finding them, and the jobs that make them."""

from humor_core.lab.datasets.lookup import (  # noqa: F401
    NameTaken,
    by_id,
    check_name,
    check_new_name,
    current_origin,
    describe,
    describe_all,
    find,
    get,
    lock,
    names_by_id,
    near_duplicates_of,
    origin_of,
    splits,
    summary,
)
