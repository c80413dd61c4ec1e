"""Every test set gets its controls, intervals, tests, slices, mistakes and sentence, in every output."""

import csv
import html
import io
import re
import zipfile

import pytest

from humor_core import Lab
from tests import samples


@pytest.fixture(scope="module")
def travelled(lab):
    """TF-IDF is perfect at home and on `same`, always wrong on `flipped`, and at chance on `noise`."""
    lab.upload(samples.with_splits(samples.rows(400, seed=70, noise=0)), "tt-home")
    lab.upload(samples.same_and_flipped(60), "tt-away")
    lab.upload(samples.rows(600, seed=71, noise=0.5), "tt-noise")
    evaluation = {"test_on": ["tt-away", "tt-noise"], "break_down_by": ["extra.source"]}
    claims = [
        {"text": f"It holds on {name}", "system": "tfidf", "beats": ["Majority"], "on": name}
        for name in ("tt-home:test", "tt-away:same", "tt-away:flipped", "tt-noise:train")
    ]
    return lab.run(samples.spec("tt-home", samples.TFIDF, **samples.SPLITS, **evaluation) | {"claims": claims})


def verdicts(result):
    return {test["test_dataset"]: test["verdict"] for test in result["comparisons"]}


def test_splits_of_one_dataset_are_scored_apart_and_together(lab, travelled):
    others = travelled["by_name"]["tfidf"]["other_datasets"]
    accuracies = {name: figures["metrics"]["accuracy"] for name, figures in others.items() if "away" in name}
    assert accuracies == {"tt-away": 0.5, "tt-away:same": 1, "tt-away:flipped": 0}
    stored = """select test_dataset, value from lab.scores
        where (experiment, system, metric) = (%s, 'tfidf', 'accuracy') and test_dataset like '%%away%%'"""
    assert dict(lab.sql(stored, travelled["experiment"])) == accuracies
    assert travelled["other_test_sets"][0]["pooled_splits"] == ["same", "flipped"]


def test_each_test_set_has_its_tests_and_the_summary_says_where_the_gain_holds(travelled):
    assert verdicts(travelled) == {
        "tt-home": "better",
        "tt-away": "no clear difference",
        "tt-away:same": "better",
        "tt-away:flipped": "worse",
        "tt-noise": "no clear difference",
    }
    assert travelled["summary"][1] == (
        "Away from tt-home, tfidf is at chance or below on tt-away:flipped and tt-noise; "
        "it is better than the best control on tt-away:same."
    )
    assert all("the best control" in other["summary"][0] for other in travelled["other_test_sets"])


def test_a_good_system_is_not_at_chance_where_nearly_all_are_jokes(lab, travelled):
    found = samples.rows(400, seed=76, noise=0.08)
    jokes, others = found[1::2], found[:40:2]
    skewed = lab.upload([*(row | {"split": "skewed"} for row in jokes + others), found[100] | {"split": "unused"}])
    only_jokes = lab.upload(jokes[:40])
    raw = samples.spec("tt-home", samples.TFIDF, **samples.SPLITS, test_on=[f"{skewed}:skewed", only_jokes])
    result = lab.run(raw | {"systems": [samples.TFIDF, {"name": "Always", "method": "always"}]})
    assert "better" not in [verdicts(result)[name] for name in (skewed, only_jokes)]
    assert "at chance" not in result["summary"][1]
    assert [other["only_split"] for other in result["other_test_sets"]] == ["skewed", None]
    raw["evaluation"]["metric"] = "roc_auc"
    raw["claims"] = [{"text": "So", "system": "tfidf", "beats": ["Random"], "on": only_jokes}]
    assert "only one class" in lab.request("POST", "/api/v1/experiments", json=raw).json()["problems"]["claims.1"]


def test_a_claim_is_about_the_test_set_that_it_names(travelled):
    assert [(claim["test_dataset"], claim["verdict"]) for claim in travelled["claims"]] == [
        ("tt-home", "supported"),
        ("tt-away:same", "supported"),
        ("tt-away:flipped", "contradicted"),
        ("tt-noise", "not supported"),
    ]


def test_a_claim_and_the_table_give_one_comparison(lab, travelled):
    table = lab.api("GET", f"/experiments/{travelled['experiment']}?reference=Majority")["comparisons"]
    assert all(claim["comparisons"][0] in table for claim in travelled["claims"])


def test_the_paper_table_marks_each_test_set_by_its_own_test(humor, travelled):
    latex = humor("experiments", "table", travelled["experiment"], "--spread", "none")
    cells = re.search(r"^tfidf & (.*) \\\\", latex, re.MULTILINE)[1].split(" & ")
    assert [re.findall(r"\\d?dagger", cell) for cell in cells] == [[r"\dagger"], [], [r"\dagger"], [r"\ddagger"], []]
    assert "2 splits together" in latex
    wide = humor(
        "experiments", "table", travelled["experiment"], "--metric", "f1", "--metric", "mcc", "--spread", "interval"
    )
    assert (wide.count(r"\begin{table"), wide.count(r"\begin{tabular}") > 1, wide.count("multicolumn")) == (1, True, 5)


def test_the_page_and_the_command_have_each_test_sets_sentence(lab, humor, travelled):
    page = lab.request("GET", f"/experiments/{travelled['experiment']}").text
    printed = humor("experiments", "show", travelled["experiment"])
    for other in travelled["other_test_sets"]:
        assert other["summary"][0] in printed
        assert other["summary"][0] in html.unescape(page)
    assert "On tt-noise, by source" in page
    assert "★ best" in page


def test_slices_and_mistakes_are_those_of_the_chosen_test_set(lab, humor, travelled):
    experiment = travelled["experiment"]
    for name, accuracy in (("tt-away:same", 1), ("tt-away:flipped", 0)):
        levels = humor("experiments", "slices", experiment, "--by", "extra.source", "--on", name, "--json")
        assert [level["systems"]["tfidf"] for level in levels] == [accuracy] * 2
        assert sum(level["examples"] for level in levels) == 60
        mistakes = lab.api("GET", f"/experiments/{experiment}/mistakes", params={"on": name})["items"]
        assert {mistake["example"]["split"] for mistake in mistakes} == (set() if accuracy else {"flipped"})
        for page in ("errors", "slices"):
            assert lab.request("GET", f"/experiments/{experiment}/{page}", params={"on": name}).ok
    assert "Choose from: 'tt-home'" in humor("experiments", "slices", experiment, "--on", "nowhere", status=1)
    by_default = humor("experiments", "slices", experiment, "--json")
    assert {level["test_dataset"] for level in by_default if level["slice"] == "extra.source"} == {"tt-home"}


def test_a_slice_of_one_class_shows_recall(lab, humor):
    rows = [row | {"kind": "pun" if row["label"] else "news"} for row in samples.rows(120, seed=72, noise=0.1)]
    result = lab.run(samples.spec(lab.upload(rows), samples.TFIDF, metric="f1_macro"))
    levels = humor("experiments", "slices", result["experiment"], "--by", "extra.kind", "--json")
    assert [(level["metric"], level["only_class"]) for level in levels] == [("recall", "non-joke"), ("recall", "joke")]
    recalls = [level["systems"]["tfidf"] for level in levels]
    assert sum(recalls) / 2 == pytest.approx(result["by_name"]["tfidf"]["metrics"]["recall_macro"])
    for level, recall in zip(levels, recalls, strict=True):
        assert level["intervals"]["tfidf"][0] < recall <= level["intervals"]["tfidf"][1]
    stored = "select distinct value from lab.slices where (experiment, slice, metric) = (%s, 'extra.kind', 'f1_macro')"
    assert lab.sql(stored, result["experiment"]) == [(None,)]


def test_the_client_reads_them_all(lab, travelled):
    with Lab(lab.url, lab.token) as client:
        result = client.experiment(travelled["experiment"])
        assert dict(zip(result.comparisons.test_dataset, result.comparisons.verdict, strict=True)) == verdicts(
            travelled
        )
        assert set(result.slices.test_dataset) == set(result.figures.test_dataset) == set(result.summaries)
        assert result.slices.query("metric == 'accuracy' and examples > 5").low.notna().all()
        assert set(result.mistakes.query("system == 'tfidf' and dataset == 'tt-away'").source_split) == {"flipped"}
        assert "worse than" in result.to_markdown()


def test_the_archive_has_the_other_slices_but_no_value_of_a_column(lab, travelled):
    archive = zipfile.ZipFile(io.BytesIO(lab.request("GET", f"/experiments/{travelled['experiment']}/export").content))
    named = [
        {row["test_dataset"] for row in csv.DictReader(io.StringIO(archive.read(name).decode()))}
        for name in ("slices.csv", "other_slices.csv")
    ]
    assert named == [{"tt-home"}, set(verdicts(travelled)) - {"tt-home"}]
    assert not [name for name in archive.namelist() if b"book" in archive.read(name)]


def test_a_claim_follows_its_test_set_through_a_rename_a_clone_and_a_rerun(lab, travelled):
    experiment = travelled["experiment"]
    lab.api("PATCH", "/datasets/tt-away", json={"name": "tt-moved"})
    try:
        renamed = lab.api("GET", f"/experiments/{experiment}")
        assert renamed["provenance"]["spec"]["claims"][2]["on"] == renamed["claims"][2]["test_dataset"]
        assert "tt-moved:flipped&#34;" in lab.request("GET", f"/experiments/new?clone={experiment}").text
        again = lab.api("POST", f"/experiments/{experiment}/rerun")["experiment"]
        assert lab.wait(again) == "done"
        assert lab.api("GET", f"/experiments/{again}")["claims"] == renamed["claims"]
        assert renamed["claims"][2]["test_dataset"] == "tt-moved:flipped"
    finally:
        lab.api("PATCH", "/datasets/tt-moved", json={"name": "tt-away"})


@pytest.mark.parametrize(
    ("at_home", "away", "problem"),
    [
        (["pun", "irony"], [0.25, 0.75, 3.5], "has the classes '0.25'"),
        (["pun", "irony"], [0, 1], "where the systems learn 'irony', 'pun'"),
        ([0, 1], [0.25, 3], "cannot be binary"),
        ([0.5, 2.5, 4], ["pun", "irony"], "must hold numbers"),
        ([0.5, 2.5, 4], [0, 1], "holds only 0 and 1"),
    ],
)
def test_a_column_of_another_kind_is_refused(lab, at_home, away, problem):
    def upload(values, count):
        rows = samples.with_splits(samples.rows(count, seed=73))
        return lab.upload([row | {"kind": values[at % len(values)]} for at, row in enumerate(rows)])

    other = upload(away, 24)
    spec = samples.spec(
        upload(at_home, 40), samples.TFIDF | {"targets": ["extra.kind"]}, **samples.SPLITS, test_on=[other]
    )
    said = lab.request("POST", "/api/v1/experiments", json=spec).json()["problems"]["evaluation.test_on"]
    assert other in said
    assert problem in said
