"""A dataset's name is only a label. What is queued, stored or shown follows the dataset, whatever it is called."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests import samples
from tests.labs import until
from tests.samples import SPLITS, TFIDF, spec


def rename(lab, name, new_name):
    lab.api("PATCH", f"/datasets/{name}", json={"name": new_name})


def swap(lab, first, second):
    for name, new_name in ((first, "aside"), (second, first), ("aside", second)):
        rename(lab, name, new_name)


def queue_import(lab, name, rows, **options):
    return lab.api("POST", "/datasets", data={"name": name, **options}, files={"file": ("r.csv", samples.as_csv(rows))})


def queue_derive(lab, name, condition):
    query = f"select text, label from lab.examples where {condition} order by example_id"
    return lab.api("POST", "/derivations", json={"name": name, "sql": query})


def sizes(lab):
    return dict(lab.sql("select dataset, sum(examples)::int from lab.datasets group by 1"))


def lineage_page(lab, name):
    return lab.request("GET", f"/datasets/{name}").text.replace("&#39;", "'")


@pytest.mark.parametrize(
    "evaluation", [{"folds": 3}, SPLITS | {"test_on": ["away"]}], ids=["its own dataset", "with test_on"]
)
def test_a_retry_after_a_rename_ends_with_every_score(stepped, evaluation):
    stepped.upload(samples.with_splits(samples.rows(60)), "home")
    stepped.upload(samples.rows(20, seed=1), "away")
    raw = spec("home", TFIDF, seeds=(0, 1, 2), controls=False, **evaluation)
    undisturbed, experiment = stepped.run(raw)["experiment"], stepped.submit(raw)
    stepped.work(2)
    stepped.api("POST", f"/experiments/{experiment}/cancel")
    assert 0 < len(stepped.outcome(experiment)[0]) < len(stepped.outcome(undisturbed)[0])
    swap(stepped, "home", "away")
    stepped.api("POST", f"/experiments/{experiment}/retry")
    assert stepped.wait(experiment) == "done"
    assert stepped.outcome(experiment) == stepped.outcome(undisturbed)
    retried, expected = (stepped.api("GET", f"/experiments/{key}") for key in (experiment, undisturbed))
    assert (retried["dataset"], retried["summary"]) == ("away", expected["summary"])
    assert list(retried["systems"][0]["other_datasets"]) == ["home"] * ("test_on" in evaluation)


def test_queued_jobs_keep_their_datasets_when_names_change_hands(stepped):
    stepped.upload(samples.rows(60), "a")
    stepped.upload(samples.rows(40, seed=1), "b")
    features = {"file": ("f.csv", b"id,mine\n" + b"".join(b"%05d,1\n" % at for at in range(60)))}
    jobs = [
        queue_derive(stepped, "both", "dataset in ('a', 'b')"),
        queue_derive(stepped, "only-b", "dataset = 'b'"),
        stepped.api("POST", "/datasets/a/pairs", json={"name": "pairs", "rule": "last-sentence"}),
        stepped.api("POST", "/datasets/a/feature-files", files=features),
        queue_import(stepped, "a", samples.rows(10, seed=2), split="more"),
    ]
    rename(stepped, "b", "c")
    rename(stepped, "a", "b")
    assert [stepped.finish_job(job)["error"] for job in jobs] == [None] * 5
    assert sizes(stepped) == {"b": 70, "c": 40, "both": 100, "only-b": 40, "pairs": 60}
    assert stepped.sql("select distinct dataset from lab.features where feature = 'mine'") == [("b",)]
    assert "Derived from 'c' (then named 'b') by a query" in lineage_page(stepped, "only-b")


def test_an_import_never_joins_a_dataset_that_was_renamed_to_its_name(stepped):
    stepped.upload(samples.rows(10), "old")
    job = queue_import(stepped, "new", samples.rows(12, seed=1), split="test")
    rename(stepped, "old", "new")
    assert "'new'" in stepped.finish_job(job)["error"]
    assert sizes(stepped) == {"new": 10}


def test_imports_that_are_queued_under_one_new_name_make_one_dataset(stepped):
    for seed, split in enumerate(("train", "test")):
        queue_import(stepped, "new", samples.rows(10, seed=seed), split=split)
    stepped.work()
    assert sizes(stepped) == {"new": 20}


def test_a_derive_fails_if_a_source_is_deleted_while_it_waits(stepped):
    stepped.upload(samples.rows(12), "a")
    stepped.upload(samples.rows(10, seed=1), "b")
    jobs = queue_derive(stepped, "both", "dataset in ('a', 'b')"), queue_derive(stepped, "one", "dataset = 'b'")
    stepped.api("DELETE", "/datasets/b")
    for job in jobs:
        assert "has been deleted since the query was given" in stepped.finish_job(job)["error"]
    assert sizes(stepped) == {"a": 12}


def test_a_pairing_fails_if_a_split_is_deleted_while_it_waits(stepped):
    stepped.upload(samples.with_splits(samples.rows(12)), "a")
    job = stepped.api("POST", "/datasets/a/pairs", json={"name": "pairs", "rule": "last-sentence"})
    stepped.api("DELETE", "/datasets/a?split=test")
    assert "A split has been deleted" in stepped.finish_job(job)["error"]


def test_the_console_saves_no_other_dataset_than_the_one_that_it_showed(stepped):
    stepped.upload(samples.rows(12), "a")
    query = "select * from lab.examples where dataset = 'a'"
    page = stepped.request("GET", "/sql", params={"q": query}).text
    form = dict(re.findall(r'name="(dataset_\d+)" value="(\w+)"', page)) | {"q": query, "name": "saved"}
    rename(stepped, "a", "b")
    stepped.upload(samples.rows(10, seed=1), "a")
    assert "renamed or deleted since the query ran" in stepped.request("POST", "/derive", data=form).text
    assert stepped.work() == []


def test_sources_that_are_only_guessed_from_the_texts_are_called_so(stepped):
    stepped.upload(samples.rows(12), "a")
    queue_derive(stepped, "copy", "dataset = 'a'")
    stepped.finish_job(queue_derive(stepped, "unclear", "dataset like 'a'"))
    assert "unclear: Made by a query, whose texts are also in 'a'." in lineage_page(stepped, "unclear")


def test_lineage_follows_renames_deletions_and_added_splits(stepped):
    stepped.upload(samples.rows(12), "raw")
    stepped.finish_job(queue_derive(stepped, "middle", "dataset = 'raw'"))
    stepped.finish_job(queue_import(stepped, "middle", samples.rows(10, seed=1), split="late"))
    stepped.finish_job(queue_derive(stepped, "leaf", "dataset = 'middle'"))
    rename(stepped, "raw", "root")
    page = lineage_page(stepped, "leaf")
    assert "root: Imported from rows.csv" in page
    assert "middle: Derived from 'root' (then named 'raw') by a query" in page
    assert "middle: The split late was added later, from r.csv" in page
    assert 'href="/datasets/root"' in page
    assert page.count("Open the query") == 1  # that of leaf, since the other would not find 'raw'

    stepped.api("DELETE", "/datasets/root")
    stepped.upload(samples.rows(14, seed=2), "raw")
    page = lineage_page(stepped, "leaf")
    assert "raw (since deleted): Imported from rows.csv" in page
    assert re.findall(r'href="/datasets/(raw|root|middle)"', page) == ["middle"]


def test_a_quoted_value_that_equals_a_datasets_name_is_no_source(stepped):
    stepped.upload(samples.rows(20), "mixed")
    stepped.upload(samples.rows(10, seed=1), "web")
    job = stepped.finish_job(queue_derive(stepped, "part", "dataset = 'mixed' and extra ->> 'source' = 'web'"))
    assert job["result"]["derivation"]["sources"] == ["mixed"]


def test_a_form_that_was_left_open_acts_on_the_dataset_that_it_showed(stepped):
    stepped.upload(samples.rows(12), "a")
    stepped.upload(samples.rows(10, seed=1), "b")
    (dataset_id,) = set(re.findall(r'name="dataset_id" value="(\d+)"', stepped.request("GET", "/datasets/a").text))
    swap(stepped, "a", "b")
    form = {"dataset_id": dataset_id, "name": "pairs", "rule": "last-sentence"}
    assert stepped.request("POST", "/datasets/a/pairs", data=form).ok
    assert stepped.request("POST", "/datasets/a/rename", data=form | {"name": "c"}).ok
    stepped.work()
    assert sizes(stepped) == {"a": 10, "c": 12, "pairs": 12}


def test_a_long_search_holds_up_nothing_but_the_deletion_of_its_dataset(stepped):
    stepped.upload(samples.rows(12), "searched")
    stepped.upload(samples.rows(30, seed=1), "other")
    stepped.api("POST", "/datasets/searched/near-duplicates")
    waiting = "select from pg_stat_activity where wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, psycopg.connect(stepped.server_url("postgres")) as blocker:
        blocker.execute("lock table store.near_duplicates in exclusive mode")  # the search stops as it stores
        search = stepped.start_job()
        until(lambda: stepped.private(waiting))
        rename(stepped, "searched", "renamed")
        deletion = pool.submit(stepped.api, "DELETE", "/datasets/renamed")
        until(lambda: len(stepped.private(waiting)) == 2)
        experiment = stepped.submit(spec("other", TFIDF, controls=False))
        stepped.api("POST", f"/experiments/{experiment}/cancel")
        assert stepped.request("GET", "/health").ok
        assert not search.done()
        blocker.rollback()
        deletion.result()
    assert stepped.api("GET", f"/jobs/{search.result()}")["state"] == "done"
    assert sizes(stepped) == {"other": 30}
