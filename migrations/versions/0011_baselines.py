"""What searches chose, examples with no prediction, language models' answers, and the analyses' tables and views."""

from alembic import op

revision = "0011"
down_revision = "0010"

OF_RUN = "seed integer not null, fold integer not null"
TABLES = {
    "trials": (
        "seed, fold, candidate",
        f"""{OF_RUN}, candidate integer not null, settings jsonb not null, compared_on text not null,
        metric text not null, value float8, chosen boolean not null""",
    ),
    "gaps": (
        "seed, fold, example_id, target",
        f"{OF_RUN}, example_id bigint not null, target text not null, split text not null, reason text not null",
    ),
    "terms": (
        "seed, fold, target, of_class, rank",
        f"""{OF_RUN}, target text not null, of_class text not null, rank integer not null, unit text not null,
        term text not null, weight float8 not null""",
    ),
    "feature_losses": (
        "seed, fold, target, feature",
        f"""{OF_RUN}, target text not null, feature text not null, value float8 not null, resamples real[] not null,
        groups integer not null""",
    ),
    "importances": (
        "target, feature",
        """target text not null, feature text not null, metric text not null, importance float8 not null, low float8,
        high float8, runs integer not null""",
    ),
}
"""Each one's key and columns, after those of the experiment and the system."""

PLANNED_RUNS = "jsonb_array_length(x.spec -> 'seeds') * coalesce((x.spec #>> '{evaluation,folds}')::int, 1)"
CURVE = "experiment, system, seed, split, test_dataset, target"
ZERO_OR_ONE = """select p.experiment_id as experiment, p.system, p.seed, p.split, d.name as test_dataset, p.target,
        p.gold, p.decision_value, p.probability
    from store.predictions p join store.examples e on e.id = p.example_id join store.splits s on s.id = e.split_id
    join store.datasets d on d.id = s.dataset_id where p.gold in (0, 1)"""

VIEWS = {
    "searches": (
        "One row for each experiment, system, seed, fold and candidate of a search",
        """select experiment_id as experiment, system, seed, fold, candidate, settings, compared_on, metric, value,
            chosen from store.trials""",
    ),
    "unanswered": (
        "One row for each experiment, system, seed, example_id and target that has a true value and no prediction",
        "select experiment_id as experiment, system, seed, example_id, target, fold, split, reason from store.gaps",
    ),
    "importances": (
        "One row for each experiment, system, target and feature: what shuffling it costs on the test rows",
        f"""select experiment_id as experiment, system, target, feature, metric, importance, low, high, runs,
            {PLANNED_RUNS} as planned_runs
        from store.importances join store.experiments x on x.id = experiment_id""",
    ),
    "terms": (
        "One row for each experiment, system, seed, fold, target, of_class and rank: the n-grams that speak for it",
        """select experiment_id as experiment, system, seed, fold, target, of_class, rank, unit, term, weight
        from store.terms""",
    ),
    "learning_curves": (
        "One row for each experiment, system, test_dataset, target and metric, of systems that differ only in "
        "train_fraction",
        rf"""select experiment, curve, system, train_fraction, training_rows, test_dataset, target, metric, value, runs,
            planned_runs
        from (
            select experiment, system, train_fraction, planned_runs,
                regexp_replace(first_value(system) over family,
                    ' \(train_fraction=[^,]*\)$|train_fraction=[^,]*, |, train_fraction=[^,)]*', '') as curve,
                min(train_fraction) over family < max(train_fraction) over family as varies
            from (
                select x.id as experiment, own ->> 'name' as system, {PLANNED_RUNS} as planned_runs,
                    coalesce((own ->> 'train_fraction')::float8, 1) as train_fraction,
                    own - array['name', 'train_fraction', 'published', 'published_by'] as settings
                from store.experiments x, jsonb_array_elements(x.spec -> 'systems') own
            ) systems
            window family as (partition by experiment, settings order by train_fraction desc, system
                rows between unbounded preceding and unbounded following)
        ) points,
        lateral (select avg(f.training_rows)::float8 as training_rows from store.fits f
            where (f.experiment_id, f.system) = (experiment, points.system) and f.fold >= 0) sizes,
        lateral (select test_dataset, target, metric, avg(s.value) as value, count(s.value)::int as runs
            from store.scores s where (s.experiment_id, s.system, s.split) = (experiment, points.system, 'test')
            group by 1, 2, 3) means
        where varies""",
    ),
    "roc_curves": (
        "One row for each experiment, system, seed, split, test_dataset, target and threshold, with the folds pooled",
        f"""select {CURVE}, threshold,
            sum(zeros) over so_far / nullif(sum(zeros) over whole, 0) as false_positive_rate,
            sum(ones) over so_far / nullif(sum(ones) over whole, 0) as recall,
            sum(ones) over so_far / sum(ones + zeros) over so_far as precision
        from (
            select {CURVE}, decision_value as threshold, sum(gold) as ones, sum(1 - gold) as zeros
            from ({ZERO_OR_ONE}) said where decision_value is not null group by {CURVE}, decision_value
        ) steps window whole as (partition by {CURVE}), so_far as (whole order by threshold desc)""",
    ),
    "calibration": (
        "One row for each experiment, system, seed, split, test_dataset, target and bin, with the folds pooled",
        f"""select {CURVE}, least(floor(probability * 10)::int, 9) + 1 as bin, count(*)::int as examples,
            avg(probability) as probability, avg(gold) as share_positive
        from ({ZERO_OR_ONE}) said where probability between 0 and 1 group by {CURVE}, bin""",
    ),
}

COLUMNS = {
    "experiment": "The experiment's id",
    "system": "The system's name",
    "seed": "The run's seed",
    "fold": "The fold, from 0; always 0 under train and test",
    "split": "dev or test; a held-out fold is test",
    "test_dataset": "The dataset that the scored examples belong to",
    "target": "label, rating, extra.COLUMN or share.COLUMN",
    "metric": "The metric's name",
    "example_id": "The example's id in this lab",
    "runs": "How many seeds and folds have a value",
    "planned_runs": "How many seeds and folds the experiment has",
    "candidate": "Its place in the search, from 1",
    "settings": "The searched keys, with this candidate's values",
    "compared_on": "dev for the development rows, or folds for folds of the training rows",
    "searches.value": "The metric on those rows. The chosen candidate's is too kind, since it won by it",
    "chosen": "Whether the run went on with this candidate",
    "reason": "Why there is no prediction",
    "feature": "The feature's name, with the options that are not the defaults",
    "importance": "How much worse the metric gets once the feature is shuffled, as a mean over runs",
    "low": "The lower end of its 95 percent interval; null where the data sets no limit",
    "high": "The upper end of that interval",
    "of_class": "The class that the term speaks for; for a number, higher or lower",
    "rank": "From 1, for the largest weight",
    "unit": "characters or words",
    "term": "The n-gram",
    "weight": "Its weight towards the class",
    "curve": "The name that the systems of one curve share",
    "train_fraction": "The share of the training rows that the system learned from",
    "training_rows": "How many rows that was, as a mean over runs",
    "learning_curves.value": "The metric on the test rows, as a mean over runs",
    "threshold": "Examples with this decision value or a higher one count as 1",
    "false_positive_rate": "The share of the 0s that then count as 1",
    "recall": "The share of the 1s that then count as 1, which is the true positive rate",
    "precision": "The share of those that then count as 1 that are 1",
    "bin": "The tenth of the probability, from 1 to 10",
    "examples": "Number of examples",
    "probability": "Their mean probability of class 1",
    "share_positive": "The share of them that are 1",
}


def upgrade() -> None:
    execute = op.get_bind().exec_driver_sql
    execute("alter table store.fits add column training_rows integer")
    execute("create table store.answers (key text primary key, answer jsonb not null)")
    for table, (key, columns) in TABLES.items():
        execute(
            f"""create table store.{table} (
            experiment_id integer not null references store.experiments on delete cascade, system text not null,
            {columns}, primary key (experiment_id, system, {key}))"""
        )
    for view, (comment, query) in VIEWS.items():
        execute(f"create view lab.{view} as {query}")
        execute(f"comment on view lab.{view} is $${comment}$$")
        for column in list(execute(f"select * from lab.{view} limit 0").keys()):
            words = COLUMNS.get(f"{view}.{column}") or COLUMNS[column]
            execute(f"comment on column lab.{view}.{column} is $${words}$$")
