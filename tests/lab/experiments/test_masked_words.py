"""Masked-word training and marked spans in experiments."""

import pytest

from humor_core.lab import experiments
from humor_core.lab.experiments import masked_texts, rows
from humor_core.lab.experiments.submit import spec_text
from humor_core.lab.features.frames import Frame
from humor_core.lab.store import db
from tests import samples
from tests.lab.experiments.test_running import refusal
from tests.samples import SPLITS, spec

ROWS = samples.with_splits(samples.rows(48, seed=21))
TEST_TEXTS = {row["text"] for row in ROWS if row["split"] == "test"}
MASKED = samples.bert(epochs=1, masked_epochs=1, masked_learning_rate=1e-3)


@pytest.fixture(scope="module")
def dataset(lab):
    return lab.upload(ROWS)


def texts_read(experiment_id):
    with db.transaction() as session:
        experiment = experiments.get(session, experiment_id)
        plan, (ids, parts) = experiments.plan_of(experiment), rows.partition(session, experiment, 0)
        chosen = masked_texts.choose(session, plan, plan.masked_split_ids, Frame.of_ids(session, ids), parts)
        return {text.text for text in chosen.texts}


def test_seeds_and_systems_share_one_training_on_the_training_texts(lab, dataset):
    swept = MASKED | {"sweep": {"layer_decay": [1, 0.5]}}
    plain = samples.bert("plain", epochs=1)
    result = lab.run(spec(dataset, swept, plain, seeds=(0, 1), **SPLITS, dev_fraction=0.2, controls=False))
    (job,) = (job for job in lab.jobs(result["experiment"]) if job.kind == "masked_training")
    assert job.queue == "gpu"
    assert texts_read(result["experiment"]) == {row["text"] for row in ROWS} - TEST_TEXTS
    expected = [f"'bert (layer_decay={decay})' is first trained on masked words in 36 texts." for decay in (1, 0.5)]
    assert [note for note in result["notes"] if "masked" in note] == expected
    query = "select count(distinct decision_value) from lab.predictions where experiment = %s and split = 'test'"
    assert lab.sql(query, result["experiment"]) == [(3 * 2 * len(TEST_TEXTS),)]


def test_a_result_says_that_the_spec_named_its_test_texts(lab, dataset):
    result = lab.run(spec(dataset, MASKED | {"masked_on": dataset}, **SPLITS, controls=False))
    assert texts_read(result["experiment"]) > TEST_TEXTS
    assert any(note.startswith("'bert' reads 12 test texts, without labels") for note in result["notes"])


def test_a_named_dataset_gives_no_test_text_and_is_followed_through_a_rename_and_a_study(lab, dataset):
    others = [{"text": row["text"]} for row in samples.rows(20, seed=22)]
    corpus = lab.upload([*others, *({"text": text.upper()} for text in sorted(TEST_TEXTS)[:3])])
    result = lab.run(spec(dataset, MASKED | {"masked_on": [corpus]}, **SPLITS, controls=False))
    experiment, renamed = result["experiment"], f"{corpus}-renamed"
    assert texts_read(experiment) == {row["text"] for row in others}
    assert any("leaves out 3 texts that the test examples have too" in note for note in result["notes"])

    lab.api("PATCH", f"/datasets/{corpus}", json={"name": renamed})
    lab.upload([{"text": "A newer dataset with the old name."}], corpus)
    assert f"{renamed}:train" in lab.request("GET", f"/experiments/new?clone={experiment}").text
    assert f"used by experiment {experiment}" in lab.request("DELETE", f"/api/v1/datasets/{renamed}").text
    expected, study = lab.outcome(experiment)[0], lab.request("GET", f"/api/v1/experiments/{experiment}/study").content
    lab.api("DELETE", f"/datasets/{renamed}", params={"cascade": True})
    imported = lab.finish_job(lab.api("POST", "/studies", files={"file": ("study.zip", study)}))["result"]["experiment"]
    again = lab.api("POST", f"/experiments/{imported}/rerun")["experiment"]
    assert lab.wait(again) == "done"
    assert (texts_read(again), lab.outcome(again)[0]) == ({row["text"] for row in others}, expected)


def test_a_clone_follows_a_swept_dataset_through_a_rename(lab, dataset):
    kept, moved = (lab.upload(samples.rows(8, seed=seed)) for seed in (23, 24))
    swept = MASKED | {"sweep": {"epochs": [1, 2], "masked_on": [[], kept, [moved]]}}
    lab.api("POST", f"/experiments/{(experiment := lab.submit(spec(dataset, swept, **SPLITS)))}/cancel")
    lab.api("PATCH", f"/datasets/{moved}", json={"name": f"{moved}-renamed"})
    with db.transaction() as session:
        (system,) = spec_text.of(session, experiments.get(session, experiment))["systems"]
    assert system["sweep"]["masked_on"] == [[], kept, [f"{moved}-renamed:train"]]


@pytest.mark.parametrize(
    ("keys", "evaluation", "message"),
    [
        ({}, {"folds": 2}, "needs a fixed test set"),
        ({"masked_on": "nowhere"}, SPLITS, "no dataset 'nowhere'"),
        ({"masked_on": "any", "masked_epochs": 0}, SPLITS, "does nothing without masked_epochs"),
        ({"search": {"masked_epochs": [0, 1]}}, SPLITS, "Use sweep"),
        ({"mark_span": True}, SPLITS, "48 of 48 have none"),
    ],
)
def test_what_cannot_work_is_refused(lab, dataset, keys, evaluation, message):
    assert message in refusal(lab, spec(dataset, MASKED | keys, **evaluation))


def test_predicting_says_that_marked_words_are_lacking(lab, humor, write):
    name = lab.upload([row | {"word": row["text"].split()[-1][:-1]} for row in ROWS], span="word")
    experiment = lab.run(spec(name, samples.bert(mark_span=True, epochs=1), **SPLITS, controls=False))["experiment"]
    new = write("text,word\nMy small duck.,duck\nMy small tax.,\n")
    assert "needs marked words, and no text has any. Give them with --span" in humor(
        "predict", experiment, new, status=1
    )
    assert [row["label"] is None for row in humor("predict", experiment, new, "--span", "word", "--json")] == [
        False,
        True,
    ]


def test_marks_that_would_tell_the_answer_are_refused(lab):
    marked = [row | {"word": row["text"].split()[-1][:-1], "other": "door" * row["label"]} for row in ROWS]
    name, system = lab.upload(marked, span="word", alternative="other"), samples.bert(mark_span=True)
    assert "whether an example has an alternative" in refusal(lab, spec(name, system, **SPLITS))
    assert "the marked words are the target" in refusal(lab, spec(name, system | {"targets": ["span"]}, **SPLITS))
