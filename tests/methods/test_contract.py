"""What every method in the catalog must do, and the rules of single methods."""

import numpy as np
import pytest
from sklearn.svm import SVC

from humor_core import specs
from humor_core.base.texts import Text
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets import Binary, Classes, Number, Sets
from humor_core.methods.base import Rows, Run
from humor_core.specs import catalog
from tests import samples

KIND = Classes(name="extra.kind", names=["absurd", "irony", "pun", "unseen"])
TOPICS = Sets(name="extra.topics", names=["animals", "food", "unseen"])
TARGETS = {target.name: target for target in (Binary(name="label"), Number(name="rating"), KIND, TOPICS)}
NEEDS = {"features": ["ambiguity"], "members": ["other"], "model": samples.SMALL_BERT, "epochs": 1}
OWN_NEEDS = {
    "given": {"column": ["a", "b", "c", "d"]},
    "prompt": {"targets": ["label"], "model": "distilbert/distilgpt2", "examples": 1},
}


def rows(count, seed):
    found, random = samples.rows(count, seed), np.random.default_rng(seed)
    label = np.array([row["label"] for row in found], dtype=float)
    rating = np.where(label == 1, random.normal(2, 1, count), np.nan)
    member = {"label": Prediction.of_log_odds(label + random.normal(size=count)), "rating": Prediction(label * 2)}
    features = label[:, None] + random.normal(size=(count, 3))
    kind, topics = (features > 0.5).sum(axis=1).clip(max=2) * 1.0, np.column_stack([features[:, :2] > 0.5, 0 * label])
    member |= {
        target.name: target.of_outputs(4 * target.as_outputs(gold) - 2)
        for target, gold in ((KIND, kind), (TOPICS, topics))
    }
    kind[0] = topics[1] = np.nan
    targets = {"label": label, "rating": rating, KIND.name: kind, TOPICS.name: topics}
    outside = {name: prediction.predicted for name, prediction in member.items()}
    return Rows([Text(row["text"]) for row in found], features, targets, [member], outside=outside)


def make(name, **options):
    method = catalog.method(name)
    needed = {key: value for key, value in NEEDS.items() if key in method.options.model_fields}
    system = specs.validated(method.options, {"name": name, "method": name, **needed, **options}, "")
    return method.load()(system, Run([TARGETS[target] for target in system.targets], device="cpu"))


OF_WHOLE_TEXTS = [method for method in catalog.BUILT_IN_METHODS if set(method.kinds) != {"word"}]
"""`test_words.py` holds the methods that score words to the same contract."""


@pytest.mark.parametrize("method", OF_WHOLE_TEXTS, ids=lambda method: method.name)
def test_a_method_repeats_itself_and_survives_storage_without_pickle(method, tmp_path):
    options = {"targets": [name for name, target in TARGETS.items() if target.kind in method.kinds]}
    options |= OWN_NEEDS.get(method.name, {})
    targets = options["targets"]
    first, second, loaded = (make(method.name, **options) for _ in range(3))
    for model in (first, second):
        model.fit(rows(60, 0), rows(30, 1))
    first.save(tmp_path)
    loaded.load(tmp_path)
    new = rows(9, 2)
    new.targets = {}
    if first.options.ranks_only:
        new.features = new.features[:, :1]
    expected = first.predict(new)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".skops", ".safetensors", ".json", ".txt"}
    assert list(expected) == targets
    for target, prediction in expected.items():
        gold, classes = rows(9, 2).targets[target], TARGETS[target].classes
        assert prediction.predicted.shape == gold.shape
        assert prediction.ranks_only == first.options.ranks_only
        assert all(np.isfinite(values).all() for values in prediction[prediction.ranks_only :] if values is not None)
        assert prediction.ranks_only or not classes or np.isin(prediction.predicted, range(len(classes))).all()
        assert len(list(TARGETS[target].stored(gold, prediction))) == 9
        for model in (second, loaded):
            np.testing.assert_array_equal(model.predict(new)[target].predicted, prediction.predicted)


def test_the_default_svm_is_the_papers():
    train, test, model = rows(80, 0), rows(20, 1), make("svm")
    model.fit(train, None)
    expected = SVC(C=1, gamma=1 / 3).fit(train.features, train.targets["label"]).decision_function(test.features)
    np.testing.assert_allclose(model.predict(test)["label"].decision_value, expected)


@pytest.mark.parametrize(("name", "options"), [("svm", {"standardize": True}), ("tfidf", {}), ("all_cues", {})])
def test_a_prediction_owes_nothing_to_the_other_test_rows(name, options):
    model, test = make(name, **options), rows(20, 1)
    model.fit(rows(80, 0), None)
    alone = model.predict(Rows(test.texts[:1], test.features[:1]))["label"].decision_value
    assert alone[0] == pytest.approx(model.predict(test)["label"].decision_value[0])


def test_the_score_overrules_the_label_only_past_its_thresholds():
    member = {"label": Prediction(np.array([1, 1, 0, 0])), "rating": Prediction(np.array([0.19, 0.2, 1.7, 1.71]))}
    model = make("corrected")
    model.fit(rows(10, 0), None)
    assert model.predict(Rows([], members=[member]))["label"].predicted.tolist() == [0, 1, 0, 1]


def test_a_stack_follows_a_rating_that_levels_off_with_the_probability():
    label = Prediction.of_log_odds(np.linspace(-9, 9, 500))
    dev = Rows([Text("")] * 500, targets={"rating": 2 * label.probability}, members=[{"label": label}])
    model = make("stack", targets=["rating"])
    model.fit(dev, dev)
    assert model.predict(dev)["rating"].predicted == pytest.approx(dev.targets["rating"], abs=0.03)


def test_the_best_cue_is_found_and_named():
    texts = [Text.of_pair("Why?" if at % 2 else "Hi.", "No") for at in range(20)]
    model = make("best_cue")
    model.fit(Rows(texts, targets={"label": np.arange(20.0) % 2}), None)
    assert model.describe() == "the set-up ends with a question mark"


@pytest.mark.parametrize("name", ["svm", "ridge", "average", "stack"])
def test_classes_and_sets_are_learned_and_an_unseen_class_is_never_said(name):
    model, test = make(name, targets=[KIND.name, TOPICS.name]), rows(200, 2)
    model.fit(rows(300, 0), rows(300, 1))
    for target, prediction in zip((KIND, TOPICS), model.predict(test).values(), strict=True):
        assert target.measure(test.targets[target.name], prediction.predicted)["f1_micro"] > 0.6
        assert not target.members(prediction.predicted)[:, -1].any()


@pytest.mark.parametrize("name", ["tfidf", "bert"])
def test_classes_and_sets_are_learned_from_words(name):
    def worded(seed):
        texts = [Text(row["text"]) for row in samples.rows(200, seed)]
        words = [samples.SILLY[:4], samples.SILLY[4:], samples.SOBER]
        has = np.array([[text.text[:-1].split()[-1] in of_class for of_class in words] for text in texts], dtype=float)
        topics = np.column_stack([has[:, 0], has[:, 0] + has[:, 1], 0 * has[:, 0]])
        return Rows(texts, targets={KIND.name: has.argmax(axis=1) * 1.0, TOPICS.name: topics})

    options = {"epochs": 8, "learning_rate": 2e-3, "freeze_embeddings": True} if name == "bert" else {}
    model, test = make(name, targets=[KIND.name, TOPICS.name], class_weight="balanced", **options), worded(1)
    model.fit(worded(0), None)
    for target, prediction in zip((KIND, TOPICS), model.predict(test).values(), strict=True):
        assert target.measure(test.targets[target.name], prediction.predicted)["f1_macro"] > 0.9


WEIGHTED = [method.name for method in catalog.BUILT_IN_METHODS if "class_weight" in method.options.model_fields]


@pytest.mark.parametrize("name", WEIGHTED)
def test_balanced_weights_make_a_rare_class_likelier(name):
    train, scores = rows(100, 0), []
    train.targets["label"] = (np.arange(100) % 10 == 1) * 1.0
    for weight in (None, "balanced"):
        model = make(
            name, targets=["label"], class_weight=weight, **({"learning_rate": 1e-3} if name == "bert" else {})
        )
        model.fit(train, train)
        scores.append(model.predict(rows(40, 1))["label"].decision_value.mean())
    assert scores[1] > scores[0] + 0.05


def test_an_average_takes_its_threshold_from_the_development_rows():
    gold = np.array([0.0, 0, 1, 1])
    dev = Rows([], targets={"label": gold}, members=[{"label": Prediction.of_probability(0.1 + 0.2 * gold)}])
    model = make("average", tune_threshold=True)
    model.fit(dev, dev)
    assert model.options.fits_on_dev
    assert model.predict(dev)["label"].predicted.tolist() == gold.tolist()
