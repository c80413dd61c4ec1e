"""What a study or an archive takes to another lab, and what it must not."""

import io
import zipfile

from tests import samples
from tests.samples import TFIDF, spec

FOLDS = """select e.text, f.seed, f.fold from lab.folds f join lab.examples e using (example_id)
    where experiment = %s order by 1, 2"""
ROWS = samples.rows(60)
SPLITS = {"train": ROWS[:40], "test": ROWS[40:]}


def test_a_study_reruns_in_the_same_folds_though_its_splits_were_imported_in_another_order(stepped):
    for split, rows in SPLITS.items():
        stepped.upload(rows, "jokes", split=split)
    original = stepped.run(spec("jokes", TFIDF, seeds=(0, 1), controls=False))["experiment"]
    folds, scores = stepped.sql(FOLDS, original), stepped.outcome(original)[0]
    study = stepped.request("GET", f"/api/v1/experiments/{original}/study").content

    stepped.restore(stepped.home / "empty.tar")
    for split, rows in reversed(SPLITS.items()):
        stepped.upload(rows, "jokes", split=split)
    opened = stepped.finish_job(stepped.api("POST", "/studies", files={"file": ("study.zip", study)}))["result"]
    assert opened["reused"] == ["jokes"]
    again = opened["experiment"]
    for _ in range(2):
        again = stepped.api("POST", f"/experiments/{again}/rerun")["experiment"]
        assert stepped.wait(again) == "done"
        assert (stepped.sql(FOLDS, again), stepped.outcome(again)[0]) == (folds, scores)


def test_the_archive_has_no_text_that_a_query_quoted(stepped):
    stepped.upload(ROWS, "raw")
    for name, source, row in (("middle", "raw", ROWS[0]), ("clean", "middle", ROWS[1])):
        query = f"select * from lab.examples where dataset = '{source}' and text <> '{row['text']}' order by 1"
        stepped.finish_job(stepped.api("POST", "/derivations", json={"name": name, "sql": query}))
    experiment = stepped.run(spec("clean", TFIDF, controls=False))["experiment"]
    assert ROWS[0]["text"] in stepped.request("GET", f"/experiments/{experiment}").text
    with zipfile.ZipFile(io.BytesIO(stepped.request("GET", f"/experiments/{experiment}/export").content)) as archive:
        everything = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    assert "middle" in everything
    assert [row["text"] for row in ROWS if row["text"] in everything] == []
