"""The private tables, in the schema `store`."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("origin", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name="datasets_pkey"),
        sa.UniqueConstraint("name", name="datasets_name_key"),
        schema="store",
    )
    op.create_table(
        "examples",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("split_id", sa.Integer(), nullable=False),
        sa.Column("row_number", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Text()),
        sa.Column("group_id", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("setup", sa.Text()),
        sa.Column("punchline", sa.Text()),
        sa.Column("label", sa.SmallInteger()),
        sa.Column("rating", sa.Double()),
        sa.Column("extra", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.Column(
            "text_key",
            sa.Uuid(),
            sa.Computed(
                "md5(length(coalesce(setup, ''))::text || ':' || coalesce(setup, '')"
                " || coalesce(punchline, text))::uuid",
                persisted=True,
            ),
            nullable=False,
        ),
        sa.CheckConstraint("label in (0, 1)", name="label"),
        sa.PrimaryKeyConstraint("id", name="examples_pkey"),
        schema="store",
    )
    op.create_index(
        "examples_split_id_row_number_idx", "examples", ["split_id", "row_number"], unique=True, schema="store"
    )
    op.create_index("examples_text_key_idx", "examples", ["text_key"], schema="store")
    op.create_table(
        "logins",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", name="logins_pkey"),
        schema="store",
    )
    op.create_table(
        "vector_files",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="vector_files_pkey"),
        schema="store",
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("devices", postgresql.JSONB(), nullable=False),
        sa.Column("processes", sa.Integer(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("name", name="workers_pkey"),
        schema="store",
    )
    op.create_table(
        "experiments",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("request_key", sa.Text()),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("spec", postgresql.JSONB(), nullable=False),
        sa.Column("split_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("member_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("binary_targets", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("inputs", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.Column("excluded", postgresql.ARRAY(sa.BigInteger()), server_default="{}", nullable=False),
        sa.Column("notes", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("provenance", postgresql.JSONB(), nullable=False),
        sa.Column("report", postgresql.JSONB()),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("served_at", sa.DateTime(timezone=True)),
        sa.Column("cancelled_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["dataset_id"], ["store.datasets.id"], name="experiments_dataset_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="experiments_pkey"),
        sa.UniqueConstraint("request_key", name="experiments_request_key_key"),
        schema="store",
    )
    op.create_table(
        "splits",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("examples", sa.Integer(), server_default="0", nullable=False),
        sa.Column("labelled", sa.Integer(), server_default="0", nullable=False),
        sa.Column("humorous", sa.Integer(), server_default="0", nullable=False),
        sa.Column("rated", sa.Integer(), server_default="0", nullable=False),
        sa.Column("with_setup", sa.Integer(), server_default="0", nullable=False),
        sa.Column("report", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["store.datasets.id"], name="splits_dataset_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="splits_pkey"),
        sa.UniqueConstraint("dataset_id", "name", name="splits_dataset_id_name_key"),
        schema="store",
    )
    op.create_table(
        "variants",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("feature", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("options", postgresql.JSONB(), nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("dataset_id", sa.Integer()),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["store.datasets.id"], name="variants_dataset_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="variants_pkey"),
        sa.UniqueConstraint("key", name="variants_key_key"),
        schema="store",
    )
    op.create_table(
        "curve_points",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="curve_points_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "system", "seed", "fold", "step", "metric", name="curve_points_pkey"),
        schema="store",
    )
    op.create_table(
        "feature_values",
        sa.Column("variant_id", sa.Integer(), nullable=False),
        sa.Column("text_key", sa.Uuid(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("vector", postgresql.ARRAY(sa.REAL())),
        sa.ForeignKeyConstraint(
            ["variant_id"], ["store.variants.id"], name="feature_values_variant_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("variant_id", "text_key", name="feature_values_pkey"),
        schema="store",
    )
    op.create_index(
        "feature_values_variant_id_value_idx",
        "feature_values",
        ["variant_id", "value"],
        schema="store",
        postgresql_where=sa.text("value is not null"),
    )
    op.create_table(
        "fits",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("description", sa.Text()),
        sa.Column("model_path", sa.Text()),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="fits_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "system", "seed", "fold", name="fits_pkey"),
        schema="store",
    )
    op.create_table(
        "imported_values",
        sa.Column("variant_id", sa.Integer(), nullable=False),
        sa.Column("example_id", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.ForeignKeyConstraint(
            ["variant_id"], ["store.variants.id"], name="imported_values_variant_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("variant_id", "example_id", name="imported_values_pkey"),
        schema="store",
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("payload", postgresql.JSONB(), nullable=False),
        sa.Column("standalone", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("tolerant", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("experiment_id", sa.Integer()),
        sa.Column("split_id", sa.Integer()),
        sa.Column("state", sa.Text(), server_default="queued", nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("lease_until", sa.DateTime(timezone=True)),
        sa.Column("progress", sa.Double()),
        sa.Column("message", sa.Text()),
        sa.Column("expected_seconds", sa.Double()),
        sa.Column("checkpoint", sa.Text()),
        sa.Column("result", postgresql.JSONB()),
        sa.Column("error", sa.Text()),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("progressed_at", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.CheckConstraint("(state = 'running') = (lease_until is not null)", name="lease"),
        sa.CheckConstraint("state in ('queued', 'running', 'done', 'failed', 'cancelled')", name="state"),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="jobs_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["split_id"], ["store.splits.id"], name="jobs_split_id_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="jobs_pkey"),
        sa.UniqueConstraint("key", name="jobs_key_key"),
        schema="store",
    )
    op.create_index("jobs_experiment_id_idx", "jobs", ["experiment_id"], schema="store")
    op.create_index("jobs_state_queue_idx", "jobs", ["state", "queue"], schema="store")
    op.create_table(
        "partitions",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("example_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("parts", postgresql.ARRAY(sa.SmallInteger()), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="partitions_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "seed", name="partitions_pkey"),
        schema="store",
    )
    op.create_table(
        "predictions",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("example_id", sa.BigInteger(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("gold", sa.Double()),
        sa.Column("predicted", sa.Double(), nullable=False),
        sa.Column("decision_value", sa.Double()),
        sa.Column("probability", sa.Double()),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="predictions_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "system", "seed", "example_id", "target", name="predictions_pkey"),
        schema="store",
    )
    op.create_table(
        "scores",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("test_dataset", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("control", sa.Boolean(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="scores_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "experiment_id", "system", "seed", "fold", "test_dataset", "split", "target", "metric", name="scores_pkey"
        ),
        schema="store",
    )
    op.create_table(
        "slice_scores",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("slice", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("examples", sa.Integer(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="slice_scores_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "experiment_id", "system", "slice", "level", "target", "metric", name="slice_scores_pkey"
        ),
        schema="store",
    )
    op.create_table(
        "token_scores",
        sa.Column("variant_id", sa.Integer(), nullable=False),
        sa.Column("text_key", sa.Uuid(), nullable=False),
        sa.Column("tokens", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("entropies", postgresql.ARRAY(sa.REAL()), nullable=False),
        sa.Column("surprisals", postgresql.ARRAY(sa.REAL()), nullable=False),
        sa.Column("setup_cut", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["variant_id"], ["store.variants.id"], name="token_scores_variant_id_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("variant_id", "text_key", name="token_scores_pkey"),
        schema="store",
    )
    op.create_table(
        "dependencies",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("needs_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["store.jobs.id"], name="dependencies_job_id_fkey", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["needs_id"], ["store.jobs.id"], name="dependencies_needs_id_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "needs_id", name="dependencies_pkey"),
        schema="store",
    )
    op.create_index("dependencies_needs_id_idx", "dependencies", ["needs_id"], schema="store")
    op.create_table(
        "experiment_jobs",
        sa.Column("experiment_id", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["store.experiments.id"], name="experiment_jobs_experiment_id_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["store.jobs.id"], name="experiment_jobs_job_id_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("experiment_id", "job_id", name="experiment_jobs_pkey"),
        schema="store",
    )
    op.create_index("experiment_jobs_job_id_idx", "experiment_jobs", ["job_id"], schema="store")
