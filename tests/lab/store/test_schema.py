import subprocess
from collections import defaultdict

import pytest
from alembic import command
from alembic.script import ScriptDirectory

from humor_core.lab.store import db, schema
from tests import samples
from tests.labs import HUMOR, Lab, query

EXAMPLE = "example_id dataset split row_number source_id group_id text setup punchline label rating extra"
CONTRACT = {
    "datasets": "dataset split examples humorous",
    "examples": EXAMPLE,
    "features": "example_id variant_id dataset feature model revision options value vector",
    "example_features": f"{EXAMPLE} uncertainty surprisal sim_lch sim_wup sim_path alliteration ambiguity",
    "token_scores": "example_id variant_id position dataset model token entropy surprisal",
    "experiments": "experiment name dataset state spec provenance",
    "scores": "experiment system seed fold test_dataset split target metric control value",
    "predictions": "experiment system seed example_id target fold split gold predicted decision_value probability",
    "jobs": "job experiments kind queue state attempt worker error created_at started_at finished_at",
}
LAST_WITH_NAMES = "0012"
ONLY_THEN = {"scores": " and test_split = ''", "slice_scores": " and test_set = 0"}
"""The first revision had no scores for single splits, and no slices for other test sets."""
WITH_NAMES = {
    "scores": "(select s.*, d.name as test_dataset from scores s join datasets d on d.id = test_dataset_id)",
    "experiments": """(select (jsonb_populate_record(x, jsonb_build_object('spec', v.spec))).*
        from experiments x join lab.experiments v on v.experiment = x.id)""",
}
"""Today's tables as they were up to that revision, when they held the names of datasets."""


def test_the_views_keep_their_columns_and_each_has_a_comment(lab):
    columns = lab.sql(
        "select relname, attname, obj_description(c.oid) as of_view, col_description(c.oid, attnum) as of_column"
        " from pg_class c join pg_attribute on attrelid = c.oid where relnamespace = 'lab'::regnamespace"
    )
    assert all(column.of_view and column.of_column for column in columns)
    assert {(view, name) for view, names in CONTRACT.items() for name in names.split()} <= {c[:2] for c in columns}


def test_migrations_have_one_head_and_match_the_tables(empty_database):
    options = schema.config()
    assert len(ScriptDirectory.from_config(options).get_heads()) == 1
    with db.transaction() as session:
        schema.upgrade(session)
        db.sql(session, "set local search_path = public")
        session.connection().dialect.default_schema_name = "public"
        options.attributes["connection"] = session.connection()
        command.check(options)


def test_a_database_filled_at_the_first_revision_upgrades_with_every_row(lab, trained, empty_database):
    with db.transaction() as session:
        schema.upgrade(session, schema.revisions()[-1])
    stored = (
        "select table_name, column_name from information_schema.columns"
        " where table_schema = 'store' and is_generated = 'NEVER' and table_name not in ('alembic_version', 'logins')"
    )
    tables, columns_today = defaultdict(list), {*lab.private(stored), ("scores", "test_dataset")}
    for table, column in sorted(set(query(empty_database, stored)) & columns_today):
        tables[table].append(f'"{column}"')
    # Other tests leave rows that the first revision could not hold, such as a class in place of a predicted number.
    required = defaultdict(lambda: "true")
    for table, column in set(query(empty_database, f"{stored} and is_nullable = 'NO'")) & set(lab.private(stored)):
        required[table] += f' and "{column}" is not null'
    filled = {}
    with db.transaction() as session:
        db.sql(session, "set local session_replication_role = replica")  # any order of tables will do
        db.sql(session, "alter table experiments alter binary_targets set default '{}', alter inputs set default '{}'")
        for table, columns in tables.items():
            cells = ", ".join(f"{name}::text" for name in columns)
            filled[table] = f"select array[{cells}] from store.{table} where {required[table]}"
            source = filled[table].replace(f"store.{table} ", f"{WITH_NAMES.get(table, table)} as named ")
            source += ONLY_THEN.get(table, "")
            db.copy(session, f"{table} ({', '.join(columns)})", (row[0] for row in lab.private(source)))
    before = {table: query(empty_database, f"{text} order by 1") for table, text in filled.items()}
    with db.transaction() as session:
        schema.upgrade(session, LAST_WITH_NAMES)
    assert all(before[table] for table in ("examples", "jobs", "predictions", "scores", "curve_points"))
    assert {table: query(empty_database, f"{text} order by 1") for table, text in filled.items()} == before
    with db.transaction() as session:
        schema.upgrade(session, schema.revisions()[0])
    assert query(empty_database, "select 1 from lab.experiments where state = 'done'")
    assert len(query(empty_database, "select from lab.scores where test_dataset !~ ':'")) == len(before["scores"])


def test_two_processes_may_migrate_at_once(empty_database):
    with Lab(database_url=empty_database) as other:
        processes = [subprocess.Popen([HUMOR, "db", "upgrade"], env=other.environment) for _ in range(3)]
        assert [process.wait() for process in processes] == [0] * 3
    assert query(empty_database, "select version_num from store.alembic_version") == [(schema.revisions()[0],)]


@pytest.mark.parametrize(("revision", "advice"), [("0001", "humor db upgrade"), ("9999", "newer release")])
def test_a_worker_refuses_another_schema(lab, empty_database, revision, advice):
    with db.transaction() as session:
        schema.upgrade(session)
        db.sql(session, "update alembic_version set version_num = :revision", revision=revision)
    with Lab(database_url=empty_database, redis_url=lab.server_url("valkey")) as other:
        assert advice in other.humor("worker", "--queue", "cpu", status=1).stderr


def test_a_backup_restores_into_a_new_lab_with_its_models(lab, humor, trained, write, tmp_path):
    new, experiment = write(samples.rows(5, seed=3)), trained["experiment"]
    humor("db", "backup", tmp_path / "lab.tar")
    assert "not empty" in humor("db", "restore", tmp_path / "lab.tar", status=1)
    predict = ["predict", experiment, new, "--system", "tfidf"]
    count = ["sql", "select count(*), sum(predicted::numeric) from lab.predictions"]
    with Lab() as other, other.commands() as run:
        other.humor("db", "restore", tmp_path / "lab.tar")
        assert run(*count) == humor(*count, "--json")
        assert run(*predict) == humor(*predict, "--json")
        assert run("status")["processes"] == []
