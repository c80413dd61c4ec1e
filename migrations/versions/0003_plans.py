"""Each experiment stores its plan, in place of its binary targets and its inputs.

The plan of an older experiment is worked out here, with what the earlier release knew of its methods.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"

CONTROLS = ("random", "majority", "always", "best_cue", "all_cues", "mean", "length")


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("experiments", sa.Column("plan", postgresql.JSONB()), schema="store")
    computed = connection.execute(sa.text("select id, version from store.variants where dataset_id is null"))
    versions = {variant.id: variant.version for variant in computed}
    experiments = connection.execute(
        sa.text(
            """select x.id, x.spec, x.binary_targets, x.inputs, d.origin #>> '{pairing,rule}' as rule,
                exists (select from store.splits s
                    where s.id = any(x.split_ids) and s.dataset_id = d.id and s.with_setup > 0
                    and s.name = coalesce(x.spec #>> '{evaluation,train}', s.name)) as reads_pairs
            from store.experiments x join store.datasets d on d.id = x.dataset_id"""
        )
    )
    for experiment in experiments.all():
        connection.execute(
            sa.text("update store.experiments set plan = cast(:plan as jsonb) where id = :id"),
            {"id": experiment.id, "plan": json.dumps(_plan(experiment, versions))},
        )
    op.alter_column("experiments", "plan", nullable=False, schema="store")
    op.drop_column("experiments", "binary_targets", schema="store")
    op.drop_column("experiments", "inputs", schema="store")


def _plan(experiment: Any, versions: dict[int, int]) -> Any:
    spec = experiment.spec
    targets = dict.fromkeys(target for system in spec["systems"] for target in system["targets"])
    rule = "last-clause" if experiment.rule == "last-clause" else "last-sentence"
    return {
        **{key: spec[key] for key in ("name", "dataset", "seeds", "evaluation", "claims")},
        "targets": [
            {"name": name, "kind": "binary" if name in experiment.binary_targets else "number"} for name in targets
        ],
        "systems": [
            _system(entry, spec["evaluation"], experiment.inputs.get(entry["name"]), versions)
            for entry in spec["systems"]
        ],
        "pairing_rule": rule if experiment.reads_pairs else None,
    }


def _system(entry: Any, evaluation: Any, inputs: list[int | str] | None, versions: dict[int, int]) -> Any:
    """`inputs` has a variant's id or a column's name for each feature, unless the system could not be pinned."""
    uses = entry.get("features", [])
    variants = [source if isinstance(source, int) else 0 for source in inputs or [0] * len(uses)]
    return {
        **{key: entry[key] for key in ("name", "method", "targets", "published")},
        "members": entry.get("members", []),
        "features": [
            {"use": use, "variant": variant or None, "version": versions.get(variant)}
            for use, variant in zip(uses, variants, strict=True)
        ],
        "zero_fill": entry.get("zero_fill", evaluation["zero_fill"]),
        "fits_on_dev": entry["method"] == "stack" or entry.get("tune", False),
        "passes": entry.get("epochs", 1),
        "control": entry["method"] in CONTROLS,
        "reads_one_cue": entry["method"] in ("best_cue", "length"),
        "entry": entry,
    }
