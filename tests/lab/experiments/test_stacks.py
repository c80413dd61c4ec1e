"""Stacks on their members' out-of-fold predictions."""

import numpy as np
import pytest

from tests import samples
from tests.samples import SPLITS, spec

BOTH = {"targets": ["label", "rating"]}
MEMBERS = [
    samples.TFIDF | BOTH,
    {"name": "searched", "method": "ridge", "features": ["extra.votes"], "search": {"alpha": [1, 100]}} | BOTH,
]
STACK = {
    "name": "stack",
    "method": "stack",
    "members": ["tfidf", "searched"],
    "folds": 3,
    "tune_threshold": True,
} | BOTH
ROWS = samples.with_splits(samples.rows(160, seed=5))
PREDICTIONS = """select system, target, row_number, predicted, decision_value from lab.predictions p
    join lab.examples using (example_id) where experiment = %s and p.split = 'test' order by 1, 2, 3"""


@pytest.fixture(scope="module")
def stacked(lab):
    return lab.run(spec(lab.upload(ROWS), *MEMBERS, STACK, **SPLITS, controls=False))


def test_it_needs_no_development_rows_and_takes_a_searched_member(lab, stacked):
    assert stacked["provenance"]["spec"]["systems"][-1]["fit_on"] == "folds"
    assert stacked["by_name"]["stack"]["metrics"]["roc_auc"] > 0.8
    assert stacked["by_name"]["stack"]["metrics"]["rmse"] < stacked["by_name"]["tfidf"]["metrics"]["rmse"]
    inner = [job.title for job in lab.jobs(stacked["experiment"]) if job.kind == "inner_fit"]
    assert inner == [f"{name}, inner fold {at} of 3" for name in STACK["members"] for at in (1, 2, 3)]


def test_poisoned_test_labels_change_no_prediction(lab, stacked):
    poisoned = [
        row | {"label": 1 - row["label"], "rating": 1000 * at} if row["split"] == "test" else row
        for at, row in enumerate(ROWS)
    ]
    again = lab.run(spec(lab.upload(poisoned), *MEMBERS, STACK, **SPLITS, controls=False))
    assert again["by_name"]["stack"]["metrics"]["roc_auc"] < 0.2
    assert (
        again["by_name"]["stack"]["metrics"]["rmse"] > 10**5
    )  # so large that a summary's margin for ties is lost in it
    assert lab.sql(PREDICTIONS, again["experiment"]) == lab.sql(PREDICTIONS, stacked["experiment"])


def test_under_folds_a_poisoned_fold_changes_only_the_other_folds(lab):
    def predictions(rows):
        systems = (
            samples.TFIDF | {"targets": ["extra.votes"]},
            STACK | {"members": ["tfidf"], "targets": ["extra.votes"]},
        )
        experiment = lab.run(spec(lab.upload(rows), *systems, folds=2, controls=False))["experiment"]
        query = """select fold, predicted from lab.predictions join lab.examples using (example_id)
            where experiment = %s and system = 'stack' order by source_id"""
        return np.array(lab.sql(query, experiment)).T

    fold, clean = predictions(ROWS[:80])
    same_fold, poisoned = predictions(
        [row | {"votes": row["votes"] + 50 * (fold[at] == 0)} for at, row in enumerate(ROWS[:80])]
    )
    assert (same_fold == fold).all()
    assert ((poisoned == clean) == (fold == 0)).all()


def test_a_member_that_only_memorises_gets_no_say(lab):
    """An RBF kernel this narrow is right on every row that it was trained on, and knows nothing of others."""
    rows = [row | {"serial": at, "hint": row["label"] + at % 7 / 5} for at, row in enumerate(ROWS)]
    systems = [samples.svm("extra.serial", name="memory", gamma=100.0, C=100), samples.svm("extra.hint", name="hint")]
    stack = {"name": "stack", "method": "stack", "members": ["memory", "hint"], "folds": 3}
    by_name = lab.run(spec(lab.upload(rows), *systems, stack, **SPLITS, controls=False))["by_name"]
    memory, hint, combined = (by_name[name]["metrics"]["accuracy"] for name in ("memory", "hint", "stack"))
    assert by_name["stack"]["description"].startswith("fit on folds, with the weights ")
    assert memory < 0.6 < 0.8 < hint - 0.05 < combined


def test_a_member_scores_as_it_does_alone(lab, stacked):
    alone = lab.run(spec(stacked["dataset"], MEMBERS[0], **SPLITS, controls=False))
    assert alone["by_name"]["tfidf"]["metrics"] == stacked["by_name"]["tfidf"]["metrics"]


def test_new_texts_get_the_mean_of_the_members_models_as_the_test_rows_did(lab, humor, stacked, write):
    tested = write([row for row in ROWS if row["split"] == "test"])
    found = [row["decision_value"] for row in humor("predict", stacked["experiment"], tested, "--json")]
    stored = [row for row in lab.sql(PREDICTIONS, stacked["experiment"]) if row[:2] == ("stack", "label")]
    assert found == pytest.approx([row.decision_value for row in stored])


def test_a_cross_validated_stack_is_refit_to_predict(lab, humor, stacked, write):
    stack = STACK | {"members": ["tfidf"], "folds": 2}
    result = lab.run(spec(stacked["dataset"], MEMBERS[0], stack, folds=2, controls=False))
    new = write("text\nThe old door. My town clown.\nThe old door. My town tax.\n")
    assert [row["label"] for row in humor("predict", result["experiment"], new, "--json")] == [1, 0]
