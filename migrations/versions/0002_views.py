"""The public views, in the schema `lab`. They only ever gain columns, and their keys never change."""

from alembic import op

revision = "0002"
down_revision = "0001"

SCALARS = {
    "uncertainty": "Mean entropy over the punchline under GPT-2, in nats",
    "surprisal": "Mean negative log probability of the punchline under GPT-2, in nats",
    "max_surprisal": "Surprisal of the punchline's most surprising token, in nats",
    "last_word_surprisal": "Surprisal of the punchline's last word, in nats",
    "setup_effect": "How much the set-up lowers the punchline's surprisal, in nats",
    "sim_lch": "Leacock-Chodorow similarity of the two parts",
    "sim_wup": "Wu-Palmer similarity of the two parts",
    "sim_path": "Path similarity of the two parts",
    "alliteration": "Number of alliteration and rhyme chains",
    "ambiguity": "Log of the product of the words' sense counts",
    "qe_uncertainty": "Quantum entropy of the set-up's word vectors",
    "qe_incongruity": "That entropy less the entropy of both parts together",
    "embedding_distance": "Cosine distance between the parts' sentence embeddings",
}
NEWEST = ", ".join(
    "(select v.value from store.variants r join store.feature_values v on v.variant_id = r.id"
    f" and v.text_key = e.text_key where r.feature = '{name}' and r.is_default order by r.id desc limit 1) as {name}"
    for name in SCALARS
)
EXAMPLES = "store.examples e join store.splits s on s.id = e.split_id join store.datasets d on d.id = s.dataset_id"
EXAMPLE = """e.id as example_id, d.name as dataset, s.name as split, e.row_number, e.source_id, e.group_id,
    e.text, e.setup, e.punchline, e.label, e.rating, e.extra"""
VARIANT = """e.id as example_id, r.id as variant_id, d.name as dataset, r.feature, r.options ->> 'model' as model,
    r.options ->> 'revision' as revision, r.options - 'model' - 'revision' as options, v.value"""

VIEWS = {
    "datasets": (
        "One row for each dataset and split",
        """select d.name as dataset, s.name as split, s.examples, s.humorous, s.labelled, s.rated
        from store.datasets d join store.splits s on s.dataset_id = d.id""",
    ),
    "examples": ("One row for each example_id", f"select {EXAMPLE} from {EXAMPLES}"),
    "features": (
        "One row for each example_id and variant_id: every stored value, whatever its model or options",
        f"""select {VARIANT}, v.vector from {EXAMPLES}
        join store.feature_values v on v.text_key = e.text_key join store.variants r on r.id = v.variant_id
        union all select {VARIANT}, null from {EXAMPLES}
        join store.imported_values v on v.example_id = e.id join store.variants r on r.id = v.variant_id""",
    ),
    "example_features": (
        "One row for each example_id, with each built-in feature's newest value at default options",
        f"select {EXAMPLE}, {NEWEST} from {EXAMPLES}",
    ),
    "token_scores": (
        "One row for each example_id, variant_id and position: a punchline's tokens, under the variant of surprisal",
        f"""select e.id as example_id, r.id as variant_id, t.position::int, d.name as dataset,
            r.options ->> 'model' as model, t.token, t.entropy::float8, t.surprisal::float8, v.setup_cut
        from {EXAMPLES} join store.token_scores v on v.text_key = e.text_key
        join store.variants r on r.id = v.variant_id,
        unnest(v.tokens, v.entropies, v.surprisals) with ordinality t(token, entropy, surprisal, position)""",
    ),
    "experiments": (
        "One row for each experiment",
        """select x.id as experiment, x.spec ->> 'name' as name, d.name as dataset,
            case when x.cancelled_at is not null then 'cancelled'
                 when j.active and j.started_at is not null then 'running' when j.active then 'queued'
                 when j.failed then 'failed' else 'done' end as state,
            x.spec,
            x.provenance || jsonb_build_object(
                'spec', x.spec,
                'revisions', (select coalesce(jsonb_object_agg(m ->> 'model', m -> 'revision'), '{}')
                    from jsonb_path_query(x.spec, 'strict $.systems.** ? (exists(@.revision))') m),
                'devices', (select coalesce(jsonb_agg(distinct device), '[]') from (
                    select device from store.fits f where f.experiment_id = x.id
                    union all select unnest(j.devices)) used),
                'seconds', round(extract(epoch from j.finished_at - j.started_at), 1)) as provenance,
            x.created_at, coalesce(x.cancelled_at, case when not j.active then j.finished_at end) as finished_at
        from store.experiments x join store.datasets d on d.id = x.dataset_id,
        lateral (select bool_or(state in ('queued', 'running')) as active,
                bool_or(state in ('failed', 'cancelled')) as failed,
                min(started_at) as started_at, max(finished_at) as finished_at,
                array_agg(distinct result ->> 'device') filter (where result ->> 'device' is not null) as devices
            from store.experiment_jobs link join store.jobs on jobs.id = link.job_id
            where link.experiment_id = x.id) j""",
    ),
    "scores": (
        "One row for each experiment, system, seed, fold, test_dataset, split, target and metric",
        """select experiment_id as experiment, system, seed, fold, test_dataset, split, target, metric, control, value
        from store.scores""",
    ),
    "predictions": (
        "One row for each experiment, system, seed, example_id and target",
        """select experiment_id as experiment, system, seed, example_id, target, fold, split, gold, predicted,
            decision_value, probability from store.predictions""",
    ),
    "folds": (
        "One row for each experiment, seed and example_id: where the example went",
        """select p.experiment_id as experiment, p.seed, t.example_id, greatest(t.part, 0) as fold,
            case t.part when -1 then 'train' when -2 then 'dev' else 'test' end as split,
            t.example_id = any(x.excluded) as excluded
        from store.partitions p join store.experiments x on x.id = p.experiment_id,
        unnest(p.example_ids, p.parts) t(example_id, part)""",
    ),
    "slices": (
        "One row for each experiment, system, slice, level, target and metric: on all test rows, averaged over seeds",
        """select experiment_id as experiment, system, slice, level, target, metric, examples, value
        from store.slice_scores""",
    ),
    "curves": (
        "One row for each experiment, system, seed, fold, step and metric of a fine-tuning",
        "select experiment_id as experiment, system, seed, fold, step, metric, value from store.curve_points",
    ),
    "jobs": (
        "One row for each job",
        """select j.id as job, array(select experiment_id from store.experiment_jobs link
                where link.job_id = j.id order by 1) as experiments,
            kind, queue, state, attempt, worker, error, title, progress, created_at, started_at, finished_at
        from store.jobs j""",
    ),
}

COLUMNS = {
    **SCALARS,
    "dataset": "The dataset's name",
    "split": "The split's name",
    "examples": "Number of examples",
    "humorous": "Number of examples labelled 1",
    "labelled": "Number of examples with a label",
    "rated": "Number of examples with a rating",
    "example_id": "The example's id in this lab",
    "row_number": "Its place among the file's data rows, from 1",
    "source_id": "The file's own id, as text",
    "group_id": "Examples that share it stay in one fold",
    "text": "The whole text, with LF line ends",
    "setup": "The set-up; null unless the example is a pair",
    "punchline": "The punchline; null unless the example is a pair",
    "label": "1 humorous, 0 not, or null",
    "rating": "The funniness rating, or null",
    "extra": "The file's other columns",
    "variant_id": "One feature with one model, revision and set of options",
    "feature": "The feature's name",
    "model": "The model's name, if it uses one",
    "revision": "The model's commit",
    "options": "The other options; for an imported feature its version",
    "value": "The value; null where it is undefined",
    "vector": "The values of a feature that has several, such as glove",
    "position": "The token's place in the punchline, from 1",
    "token": "The token as text",
    "entropy": "Entropy of the distribution that predicts the token, in nats",
    "token_scores.surprisal": "The token's negative log probability, in nats",
    "setup_cut": "Whether the set-up was cut to fit the model's context",
    "experiment": "The experiment's id",
    "name": "The spec's name",
    "state": "queued, running, done, failed or cancelled",
    "spec": "The spec, with its splits, revisions and controls pinned",
    "provenance": "Spec, seeds, file hashes, model revisions, library versions, devices and run time",
    "created_at": "When it was submitted",
    "started_at": "When its latest attempt started",
    "finished_at": "When it ended",
    "system": "The system's name",
    "seed": "The run's seed",
    "fold": "The fold, from 0; always 0 under train and test",
    "test_dataset": "The dataset that the scored examples belong to",
    "scores.split": "dev or test; a held-out fold is test",
    "predictions.split": "dev or test; a held-out fold is test",
    "folds.split": "train, dev or test; under folds every example is test in its own fold",
    "target": "label, rating, extra.COLUMN or share.COLUMN",
    "metric": "The metric's name",
    "control": "Whether the system is a trivial control",
    "gold": "The true value; null where the example has none",
    "predicted": "The predicted class or number",
    "decision_value": "Above 0 for class 1; the further from 0, the surer",
    "probability": "The probability of class 1, where the method gives one",
    "excluded": "Whether it was left out for lack of a feature's value",
    "slice": "A surface cue, a length, or a column",
    "level": "The slice's value or quartile",
    "step": "Updates so far",
    "job": "The job's id",
    "experiments": "The experiments that it serves",
    "kind": "import, import_features, pair, recipe, features, prepare, fit, report, predict or playground",
    "queue": "gpu, cpu or live",
    "attempt": "How often it has been started",
    "worker": "The worker of its latest attempt",
    "error": "Why it failed",
    "title": "What it does",
    "progress": "The share that is done, where known",
}


def upgrade() -> None:
    execute = op.get_bind().exec_driver_sql
    execute("create schema lab")
    for view, (comment, query) in VIEWS.items():
        execute(f"create view lab.{view} as {query}")
        execute(f"comment on view lab.{view} is $${comment}$$")
        for column in list(execute(f"select * from lab.{view} limit 0").keys()):
            execute(
                f"comment on column lab.{view}.{column} is $${COLUMNS.get(f'{view}.{column}') or COLUMNS[column]}$$"
            )
