import re

import pytest

from humor_core import specs
from humor_core.lab.experiments.submit import recipes


def test_the_demo_runs_both_papers_methods_and_finds_the_shortcut_that_the_sample_declares(lab, demo):
    assert demo["state"] == "done"
    assert [system["name"] for system in demo["systems"] if not system["control"]] == [
        "U",
        "S",
        "U+S",
        "Small BERT",
        "TF-IDF",
    ]
    assert len(demo["claims"]) == 2
    assert "has an exclamation mark" in demo["summary"][1]
    assert "U is worse than All cues" in demo["summary"][2]
    assert re.search("model-written.*on purpose.*60 of its 100 jokes.*and 5 of", demo["notes"][0])
    marked = "select label, count(*), count(*) filter (where text like '%%!') n from lab.examples where dataset = %s"
    assert lab.sql(f"{marked} group by 1 order by 1", "sample") == [(0, 100, 5), (1, 100, 60)]
    features = [job for job in lab.jobs(demo["experiment"]) if job.kind not in ("prepare", "fit", "report")]
    assert {job.queue for job in features} <= {"gpu"}  # so nothing waits for WordNet


def test_stored_features_answer_in_sql_and_agree_with_their_tokens(humor, demo):
    found = humor(
        "sql",
        "select label, max(abs(f.surprisal - t.mean)) as gap from lab.example_features f join (select example_id,"
        " avg(surprisal) as mean from lab.token_scores where model = 'openai-community/gpt2' group by 1) t"
        " using (example_id) where dataset = 'sample' group by 1 order by 1",
        "--json",
    )
    assert found == [{"label": label, "gap": pytest.approx(0, abs=1e-5)} for label in (0, 1)]


def test_a_second_run_computes_no_feature_and_scores_the_same(lab, demo):
    spec = specs.read_toml(recipes.toml_of("demo"))
    again = lab.run(spec | {"systems": spec["systems"][:3]})["experiment"]
    assert {job.kind for job in lab.jobs(again)} == {"prepare", "fit", "report"}
    for second, first in zip(lab.outcome(again), lab.outcome(demo["experiment"]), strict=True):
        assert second == [row for row in first if row[0] not in ("Small BERT", "TF-IDF")]


def test_a_benchmark_is_downloaded_checked_and_paired_as_in_the_paper(humor, real_data):
    splits = humor("datasets", "fetch", "semeval2021", "--json")["splits"]
    (paired,) = humor("datasets", "pair", "semeval2021", "--name", "fetched", "--split", "train", "--json")["splits"]
    for name in ("fetched", "semeval2021"):
        humor("datasets", "delete", name)
    assert [(split["split"], split["examples"]) for split in splits] == [("train", 8000), ("dev", 1000), ("test", 1000)]
    assert (paired["pairing"]["jokes"], paired["pairing"]["non_jokes"]) == pytest.approx((1815, 1526), abs=10)


def test_pun_unintended_finds_the_detector_at_chance_away_from_home(humor, real_data):
    result = humor("reproduce", "pun-unintended", "--json")
    for name in ("PunEval", "NAP", "PunBreak", "PunnyPattern"):
        humor("datasets", "delete", name, "--cascade")
    detector = result["systems"][0]
    others = [detector["other_datasets"][name] for name in ("NAP", "PunBreak", "PunnyPattern")]
    assert [figures["metrics"]["f1"] for figures in (detector, *others)] == pytest.approx(
        [0.867, 0.611, 0.301, 0.654], abs=2e-3
    )
    assert "is at chance or below on NAP, PunBreak and each split of PunnyPattern" in result["summary"][1]
    by_type = {level["level"]: level["systems"]["TF-IDF"] for level in result["breakdowns"]}
    assert by_type == pytest.approx(
        {"pos": 0.87, "ns": 0.125, "sp": 0.11, "sa": 0.125, "ra": 0.13, "neg": 0.19}, abs=0.011
    )
    # Majority and Always give the same answers here, so the claim against one agrees with the table against the other.
    (in_table,) = (test for test in result["comparisons"] if test["test_dataset"] == "NAP")
    assert (in_table["reference"], in_table["p"]) == ("Majority", result["claims"][1]["p"])


@pytest.mark.slow
def test_xie2021_is_reproduced_and_its_shortcut_is_reported(humor, real_data):
    files = ["--data", real_data / "semeval2021", "--vectors", real_data / "glove/glove.6B.50d.subset.txt.gz"]
    result = humor("reproduce", "xie2021", *files, "--json")
    published = [system for system in result["systems"] if system["published"]]
    assert len(published) == 18
    for system in published:
        assert system["metrics"]["accuracy"] == pytest.approx(system["published"]["accuracy"], abs=0.03)
    observed = " ".join([*result["summary"], *result["observations"]])
    for finding in (
        "ends with a question mark",
        "GloVe+U+S does not differ clearly from GloVe ",
        "The rating falls with surprisal",
    ):
        assert finding in observed
