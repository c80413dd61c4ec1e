"""Altered examples as test sets: who may be tested on them, and what the result says of the changes."""

import pytest

from tests import samples

RULES = ["swap-punchlines", "drop-punchline", "shuffle-words", "plain"]
TESTED = """select seed, fold, dataset, text, extra ->> 'altered_from' as original, extra ->> 'punchline_from' as donor,
        label, predicted
    from lab.predictions p join lab.examples using (example_id)
    where experiment = %s and system = 'tfidf' and p.split = 'test'"""


@pytest.fixture(scope="module")
def dataset(lab):
    """Pairs with a silly word in each part of a joke. Every four rows are a group."""
    rows = []
    for at, row in enumerate(samples.rows(200, seed=5)):
        setup, _, punchline = row["text"].partition(". ")
        word = (samples.SILLY if row["label"] else samples.SOBER)[at % 3]
        rows.append({"setup": f"{setup} {word}?", "punchline": punchline, "label": row["label"], "group_id": at // 4})
    return lab.upload(samples.with_splits(rows))


@pytest.fixture(scope="module")
def result(lab, dataset):
    reader = {"name": "set-ups", "method": "prompt", "server": True, "model": dataset, "template": "Text: {setup}"}
    return lab.run(samples.spec(dataset, samples.TFIDF, reader, seeds=(0, 1), alter=True, controls=False))


def assert_no_model_knows_a_source(lab, result):
    """Returns the predictions for altered examples, each with that for its original."""
    rows = lab.sql(TESTED, result["experiment"])
    originals = {(row.seed, row.text): row for row in rows if row.dataset == result["dataset"]}
    altered = [row for row in rows if row.dataset != result["dataset"]]
    for row in altered:
        assert {originals[row.seed, text].fold for text in (row.original, row.donor) if text} == {row.fold}
    return [(row, originals[row.seed, row.original]) for row in altered]


def test_each_altered_example_is_tested_by_the_model_that_holds_out_both_its_sources(lab, dataset, result):
    assert len(assert_no_model_knows_a_source(lab, result)) == 2 * len(RULES) * 200
    sizes = lab.private(
        "select seed, sum(training_rows) from fits where experiment_id = %s and system = 'tfidf' group by 1",
        result["experiment"],
    )
    assert sorted(sizes) == [(0, 400), (1, 400)]


def test_the_changes_are_those_of_the_stored_predictions(lab, dataset, result):
    pairs, by_name = (
        assert_no_model_knows_a_source(lab, result),
        {other["name"]: other for other in result["other_test_sets"]},
    )
    for rule in RULES:
        other, of_rule = (
            by_name[f"{dataset}-{rule}"],
            [pair for pair in pairs if pair[0].dataset == f"{dataset}-{rule}"],
        )
        change, jokes = other["answer_changes"][0], [pair for pair in of_rule if pair[0].label]
        assert (other["alteration"], change["system"], change["examples"], change["jokes"]) == (rule, "tfidf", 200, 100)
        assert change["changed"] == pytest.approx(sum(new.predicted != old.predicted for new, old in of_rule) / 400)
        assert [change["after"], change["before"]] == pytest.approx(
            [sum(row.predicted for row in side) / 200 for side in zip(*jokes, strict=True)]
        )


def test_the_summary_finds_a_system_that_reads_only_set_ups(result):
    assert any(
        sentence.startswith("set-ups never changes its answer when punchlines are swapped")
        for sentence in result["summary"]
    )
    assert not any("Away from" in sentence for sentence in result["summary"])
    assert sum("nobody has checked" in note for note in result["notes"]) == 1


def test_the_tick_makes_its_datasets_once_and_stays_a_tick_in_a_clone(lab, dataset, result):
    spec = samples.spec(dataset, samples.TFIDF, folds=2, alter=True, controls=False)
    lab.api("POST", f"/experiments/{lab.submit(spec)}/cancel")
    assert len(lab.sql("select distinct dataset from lab.datasets where dataset like %s", f"{dataset}-%")) == len(RULES)
    form = lab.request("GET", f"/experiments/new?clone={result['experiment']}").text
    assert ("alter = true" in form, "test_on =" in form) == (True, False)
    spec["evaluation"]["test_on"] = [f"{dataset}-plain"]
    lab.api("POST", f"/experiments/{(listing := lab.submit(spec))}/cancel")
    form = lab.request("GET", f"/experiments/new?clone={listing}").text
    test_on = next(line for line in form.splitlines() if line.startswith("test_on ="))
    assert [rule for rule in RULES if f"{dataset}-{rule}" in test_on] == ["plain"]


@pytest.mark.parametrize(
    ("evaluation", "least", "most"),
    [
        (samples.SPLITS, 50, 50),
        ({"train": "train", "test_fraction": 0.3, "dev_fraction": 0.2}, 36, 56),
        ({"folds": 2, "grouped": False}, 60, 140),
    ],
)
def test_under_any_protocol_no_model_is_tested_on_what_it_has_learned(lab, humor, dataset, evaluation, least, most):
    name = f"swapped-{dataset}-{least}"
    humor("datasets", "alter", name, "--from", dataset, "--rule", "swap-punchlines", "--seed", 3)
    result = lab.run(samples.spec(dataset, samples.TFIDF, test_on=[name], controls=False, **evaluation))
    assert least <= len(assert_no_model_knows_a_source(lab, result)) <= most
    assert any("altered examples are not tested" in note for note in result["notes"]) == (least != 50)


@pytest.mark.parametrize("query", [None, "dataset like '%-swap-punchlines' or dataset like '%-plain'"])
def test_an_altered_example_is_guarded_after_an_export_or_a_query(lab, dataset, result, query):
    name, swapped = f"copy-{len(query or '')}-of-swaps", f"{dataset}-swap-punchlines"
    if query:
        chosen = f"select * from lab.examples where dataset like '{dataset}-%' and split = 'train' and ({query})"
        job = lab.api("POST", "/derivations", json={"name": name, "sql": chosen})
    else:
        export = lab.request("GET", f"/api/v1/datasets/{swapped}/export").content
        job = lab.api("POST", "/datasets", data={"name": name}, files={"file": ("swaps.csv", export)})
    assert lab.finish_job(job)["state"] == "done"
    found = lab.run(
        samples.spec(dataset, samples.TFIDF, train="train", test_fraction=0.3, test_on=[name], controls=False)
    )
    assert assert_no_model_knows_a_source(lab, found)
    assert found["other_test_sets"][0]["alteration"] == (None if "plain" in (query or "") else "swap-punchlines")


def test_what_cannot_be_tested_is_refused(lab, dataset, texts, result):
    for spec, cause in [
        (samples.spec(dataset, samples.TFIDF, test_on=[texts]), "Only altered examples can be tested in folds"),
        (
            samples.spec(texts, samples.TFIDF, test_on=[f"{dataset}-plain"]),
            "needs its original among the test examples",
        ),
        (samples.spec(f"{dataset}-plain", samples.TFIDF, alter=True), "is already altered"),
    ]:
        assert cause in lab.request("POST", "/api/v1/experiments", json=spec).json()["error"]


def test_a_feature_that_an_altered_example_lacks_costs_only_its_own_system(lab):
    rows = samples.rows(40)
    dataset, values = lab.upload(rows), samples.as_csv([{"id": row["id"], "mine": row["votes"]} for row in rows])
    lab.finish_job(lab.api("POST", f"/datasets/{dataset}/feature-files", files={"file": ("f.csv", values)}))
    result = lab.run(samples.spec(dataset, samples.TFIDF, samples.svm("mine"), folds=2, alter=True, controls=False))
    assert result["by_name"]["svm"]["unanswered"] == 0
    for other in result["other_test_sets"]:
        assert [(change["system"], change["examples"]) for change in other["answer_changes"]] == [("tfidf", 40)]
        assert other["summary"][-1].startswith("This does not test svm")


def test_a_study_keeps_the_changes_and_reruns_to_them(stepped):
    dataset = stepped.upload(samples.rows(40))
    first = stepped.run(samples.spec(dataset, samples.TFIDF, folds=2, alter=True, controls=False))
    study = stepped.request("GET", f"/api/v1/experiments/{first['experiment']}/study").content
    stepped.restore(stepped.home / "empty.tar")
    job = stepped.finish_job(stepped.api("POST", "/studies", data={"name": "theirs"}, files={"file": ("s.zip", study)}))
    again = stepped.api("POST", f"/experiments/{job['result']['experiment']}/rerun")["experiment"]
    assert stepped.wait(again) == "done"
    for experiment in (job["result"]["experiment"], again):
        found = stepped.api("GET", f"/experiments/{experiment}")["other_test_sets"]
        assert [other["answer_changes"] for other in found] == [
            other["answer_changes"] for other in first["other_test_sets"]
        ]
        assert all(other["answer_changes"] for other in found)
