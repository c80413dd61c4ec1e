import zipfile

import pytest

from tests import samples
from tests.samples import spec, svm

TEST_ROWS = samples.rows(400)[300:]


def stored(lab, experiment, system, target="label"):
    rows = lab.sql(
        "select source_id, predicted from lab.predictions p join lab.examples using (example_id)"
        " where (experiment, system, target, p.split) = (%s, %s, %s, 'test')",
        experiment,
        system,
        target,
    )
    return dict(rows)


@pytest.mark.parametrize("system", ["bert", "tfidf", "corrected", "average", "stack"])
def test_predicting_repeats_the_stored_predictions_in_the_files_order(lab, humor, trained, write, system):
    found = humor("predict", trained["experiment"], write(TEST_ROWS[::-1]), "--system", system, "--json")
    assert [row["id"] for row in found] == [row["id"] for row in TEST_ROWS[::-1]]
    assert {row["id"]: row["label"] for row in found} == stored(lab, trained["experiment"], system)


def test_a_submission_gets_the_experiments_own_scores(humor, trained, write, tmp_path):
    gold, entry = write(TEST_ROWS), tmp_path / "entry.zip"
    humor("predict", trained["experiment"], gold, "--task", "haha2019", "--output", entry)
    assert zipfile.ZipFile(entry).read("submission.csv").startswith(b"id,is_humor,funniness_average")
    scores = humor("evaluate", gold, entry, "--task", "haha2019", "--json")
    expected = {name: value for name, value in trained["by_name"]["stack"]["metrics"].items() if name != "roc_auc"}
    assert scores == pytest.approx(expected, abs=1e-5)  # a submission has labels, and no scores to rank by


def test_a_cross_validated_system_is_refit_and_an_empty_row_keeps_its_place(lab, humor, texts, write):
    experiment = lab.run(spec(texts, svm("letters"), controls=False))["experiment"]
    found = humor("predict", experiment, write("id,text\n1,A short one.\n2,\n3,Another.\n"), "--json")
    assert [(row["id"], row["label"] is None) for row in found] == [("1", False), ("2", True), ("3", False)]


def test_transformers_loads_an_exported_model(lab, humor, trained, tmp_path):
    from transformers import pipeline

    humor("experiments", "export-model", trained["experiment"], tmp_path / "model", "--system", "bert")
    outputs = pipeline("text-classification", str(tmp_path / "model"), top_k=None, device="cpu")([TEST_ROWS[1]["text"]])
    rating = {output["label"]: output["score"] for output in outputs[0]}["rating"]
    assert rating == pytest.approx(stored(lab, trained["experiment"], "bert", "rating")[TEST_ROWS[1]["id"]], abs=0.05)


def test_a_files_ids_and_other_columns_come_back(humor, trained, write, tmp_path):
    file = write("tweet_id,text,label,place\n901,A clown.,0,x\n77,A budget.,1,y\n")
    predict = ("predict", trained["experiment"], file, "--system", "tfidf")
    found = humor(*predict, "--json")
    assert [(row["id"], row["place"], row["input.label"]) for row in found] == [("901", "x", "0"), ("77", "y", "1")]
    assert list(found[0])[:3] == ["id", "text", "label"]
    humor(*predict, "--task", "haha2019", "--output", tmp_path / "entry.zip")
    lines = zipfile.ZipFile(tmp_path / "entry.zip").read("submission.csv").splitlines()
    assert [line.split(b",")[0] for line in lines] == [b"id", b"901", b"77"]


@pytest.mark.parametrize(
    ("content", "ids", "refusal"),
    [("id,text\n2,One.\n,Two.\n", ["2", None], "these rows have none: '2'"), ("text\nOne.\n", ["1"], "Give --id")],
)
def test_no_id_is_made_up_beside_real_ones_or_for_a_submission(humor, trained, write, tmp_path, content, ids, refusal):
    predict = ("predict", trained["experiment"], write(content), "--system", "tfidf")
    assert [row["id"] for row in humor(*predict, "--json")] == ids
    assert refusal in humor(*predict, "--task", "haha2019", "--output", tmp_path / "entry.zip", status=1)
