"""What can be run: the spec, the options of features and methods, and their catalog. Listing them loads nothing."""

from humor_core.specs.overriding import override, set_option
from humor_core.specs.parsing import job_count, parse, parse_feature, parse_system, validated
from humor_core.specs.spec import Claim, Evaluation, Spec, stored_as_toml
from humor_core.specs.toml import Unvalidated, read_toml, write_toml

__all__ = [
    "Claim",
    "Evaluation",
    "Spec",
    "Unvalidated",
    "job_count",
    "override",
    "parse",
    "parse_feature",
    "parse_system",
    "read_toml",
    "set_option",
    "stored_as_toml",
    "validated",
    "write_toml",
]
