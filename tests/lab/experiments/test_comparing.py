"""The command line, the pages and the API show one comparison, and one title for each metric."""

import pytest

from tests import samples


@pytest.fixture(scope="module")
def result(lab):
    rows = [row | {"macro": int(row["votes"] > 3)} for row in samples.rows(60, seed=21)]
    return lab.run(
        samples.spec(lab.upload(rows), samples.TFIDF | {"targets": ["label", "extra.macro"]}, controls=False)
    )


def test_the_f1_of_a_column_named_macro_is_not_the_labels_macro_f1(lab, result):
    query = "select avg(value) from lab.scores where experiment = %s and target = %s and metric = %s"
    (system,) = result["systems"]
    for key, (target, name) in {"f1_macro": ("label", "f1_macro"), "f1_extra.macro": ("extra.macro", "f1")}.items():
        ((mean,),) = lab.sql(query, result["experiment"], target, name)
        assert system["metrics"][key] == pytest.approx(mean)
        assert system["intervals"][key][0] < mean < system["intervals"][key][1]
        assert result["metrics_by_key"][key] == {"name": name, "target": target, "of_class": None}


def test_every_front_end_compares_by_the_metric_that_was_asked_for(lab, humor, result):
    asked, f1 = {"id": result["experiment"], "metric": "f1"}, result["systems"][0]["metrics"]["f1"]
    for path in ("/api/v1/comparison/export", "/compare/export", "/compare"):
        assert f"{f1:.4f} ±" in lab.request("GET", path, params=asked | {"format": "md"}).text
        assert lab.request("GET", path, params=asked | {"metric": "f2"}).status_code == 404
    rows = humor("experiments", "compare", result["experiment"], "--metric", "f1", "--json")
    assert rows == lab.api("GET", "/comparison", params=asked)["rows"]
    assert rows[0]["values"] == {result["dataset"]: f1}
    assert "| F1 |" in lab.request("GET", "/api/v1/comparison/export", params=asked | {"format": "md"}).text
