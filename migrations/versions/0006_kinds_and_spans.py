"""Predictions of classes and sets, and examples with marked words."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"

SPAN_KEY = """case when span_start is not null then md5('span:' || span_start::text || ':' || span_end::text || ':'
    || coalesce(length(alternative), -1)::text || ':' || length(text)::text || ':' || coalesce(length(setup), -1)::text
    || ':' || coalesce(alternative, '') || text || coalesce(setup, '') || coalesce(punchline, ''))::uuid end"""
EXAMPLES = "store.examples e join store.splits s on s.id = e.split_id join store.datasets d on d.id = s.dataset_id"
VARIANT = """e.id as example_id, r.id as variant_id, d.name as dataset, r.feature, r.options ->> 'model' as model,
    r.options ->> 'revision' as revision, r.options - 'model' - 'revision' as options, v.value"""
SPAN_FEATURES = {
    "span_surprisal": "Summed surprisal of the marked words under GPT-2, in nats",
    "span_contrast": "How much likelier the text is with the alternative than with the marked words, in nats",
    "local_global_ratio": "That contrast near the marked words, over the whole text's; -1 unless both are positive",
}
MARKS = {
    "span_start": "Where the marked words start in the text, in characters from 0; null if none are marked",
    "span_end": "The position of the first character after the marked words",
    "alternative": "What could stand in place of the marked words",
}
COMMENTS = {
    "examples": MARKS,
    "example_features": MARKS | SPAN_FEATURES,
    "predictions": {
        "gold": "The true value; null where the example has none, and for classes and sets",
        "predicted": "The predicted 0, 1 or number; null for classes and sets",
        "decision_value": "Above 0 for class 1; the further from 0, the surer. For classes and sets, the closest call",
        "probability": "The probability of class 1, or of the predicted one of several, where the method gives one",
        "gold_classes": "For classes and sets, the true ones. Empty is the empty set, and null is not annotated",
        "predicted_classes": "For classes and sets, the predicted ones",
        "classes": "For classes and sets, all that the target has",
        "decision_values": "One for each of classes, in that order, where the method gives them",
        "probabilities": "One for each of classes, in that order, where the method gives them",
    },
}


def upgrade() -> None:
    execute = op.get_bind().exec_driver_sql
    op.alter_column("predictions", "predicted", nullable=True, schema="store")
    added: list[tuple[str, sa.Column[Any]]] = [
        *(
            ("predictions", sa.Column(name, postgresql.ARRAY(sa.Text())))
            for name in ("gold_classes", "predicted_classes")
        ),
        *(
            ("predictions", sa.Column(name, postgresql.ARRAY(sa.Double())))
            for name in ("decision_values", "probabilities")
        ),
        *(("examples", sa.Column(name, sa.Integer())) for name in ("span_start", "span_end")),
        ("examples", sa.Column("alternative", sa.Text())),
        ("examples", sa.Column("span_key", sa.Uuid(), sa.Computed(SPAN_KEY, persisted=True))),
        ("variants", sa.Column("reads_span", sa.Boolean(), server_default="false", nullable=False)),
    ]
    for table, column in added:
        op.add_column(table, column, schema="store")
    op.create_index(
        "examples_span_key_idx", "examples", ["span_key"], schema="store", postgresql_where="span_key is not null"
    )

    execute(
        """create or replace view lab.predictions as
        select experiment_id as experiment, system, seed, example_id, target, fold, split, gold, predicted,
            decision_value, probability, gold_classes, predicted_classes,
            case when predicted_classes is not null then array(
                select jsonb_array_elements_text(t -> 'names')
                from store.experiments x, jsonb_array_elements(x.plan -> 'targets') t
                where x.id = experiment_id and t ->> 'name' = target) end as classes,
            decision_values, probabilities
        from store.predictions"""
    )
    execute(
        f"""create or replace view lab.features as
        select {VARIANT}, v.vector from {EXAMPLES} join store.feature_values v on v.text_key = e.text_key
        join store.variants r on r.id = v.variant_id where not r.reads_span or e.span_key is null
        union all select {VARIANT}, v.vector from {EXAMPLES} join store.feature_values v on v.text_key = e.span_key
        join store.variants r on r.id = v.variant_id
        union all select {VARIANT}, null from {EXAMPLES}
        join store.imported_values v on v.example_id = e.id join store.variants r on r.id = v.variant_id"""
    )
    marks = [f"e.{name}" for name in MARKS]
    newest = [
        "(select v.value from store.variants r join store.feature_values v on v.variant_id = r.id"
        f" and v.text_key = e.span_key where r.feature = '{name}' and r.is_default order by r.id desc limit 1)"
        f" as {name}"
        for name in SPAN_FEATURES
    ]
    for view, columns in (("examples", marks), ("example_features", marks + newest)):
        # The outermost FROM is the only one that is not indented further.
        head, tail = execute(f"select pg_get_viewdef('lab.{view}')").scalar_one().split("\n   FROM ")
        execute(f"create or replace view lab.{view} as {head}, {', '.join(columns)} from {tail}")
    for view, comments in COMMENTS.items():
        for name, comment in comments.items():
            execute(f"comment on column lab.{view}.{name} is $${comment}$$")
