import pytest

TABLE_1 = ["Random", "lch", "wup", "path", "Alliteration", "Ambiguity", "U", "S", "U+S"]


def test_the_demo_gives_table_1_and_says_what_the_sample_is(lab, demo):
    assert demo["state"] == "done"
    assert [system["name"] for system in demo["systems"]][:9] == TABLE_1
    assert all(0 < system["metrics"]["accuracy"] < 1 for system in demo["systems"])
    assert "model-written" in demo["notes"][0]
    assert lab.sql("select examples, humorous from lab.datasets where dataset = 'sample'") == [(200, 100)]


def test_stored_features_answer_in_sql_and_agree_with_their_tokens(humor, demo):
    found = humor(
        "sql",
        "select label, max(abs(f.surprisal - t.mean)) as gap from lab.example_features f join (select example_id,"
        " avg(surprisal) as mean from lab.token_scores where model = 'openai-community/gpt2' group by 1) t"
        " using (example_id) where dataset = 'sample' group by 1 order by 1",
        "--json",
    )
    assert found == [{"label": label, "gap": pytest.approx(0, abs=1e-5)} for label in (0, 1)]


def test_a_second_run_computes_no_feature_and_scores_the_same(lab, humor, demo):
    again = humor("demo", "--json")["experiment"]
    assert {job.kind for job in lab.jobs(again)} == {"prepare", "fit", "report"}
    assert lab.outcome(again) == lab.outcome(demo["experiment"])


def test_a_benchmark_is_downloaded_checked_and_paired_as_in_the_paper(humor, real_data):
    splits = humor("datasets", "fetch", "semeval2021", "--json")["splits"]
    (paired,) = humor("datasets", "pair", "semeval2021", "--name", "fetched", "--split", "train", "--json")["splits"]
    for name in ("fetched", "semeval2021"):
        humor("datasets", "delete", name)
    assert [(split["split"], split["examples"]) for split in splits] == [("train", 8000), ("dev", 1000), ("test", 1000)]
    assert (paired["pairing"]["jokes"], paired["pairing"]["non_jokes"]) == pytest.approx((1815, 1526), abs=10)


@pytest.mark.slow
def test_xie2021_is_reproduced_and_its_shortcut_is_reported(humor, real_data):
    files = ["--data", real_data / "semeval2021", "--vectors", real_data / "glove/glove.6B.50d.subset.txt.gz"]
    result = humor("reproduce", "xie2021", *files, "--json")
    published = [system for system in result["systems"] if system["published"]]
    assert len(published) == 18
    for system in published:
        assert system["metrics"]["accuracy"] == pytest.approx(system["published"]["accuracy"], abs=0.03)
    observed = " ".join(result["observations"])
    for finding in ("ends with a question mark", "GloVe+U+S is", "The rating falls with surprisal"):
        assert finding in observed
