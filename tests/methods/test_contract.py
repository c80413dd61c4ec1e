"""What every method in the catalog must do, and the rules of single methods."""

import numpy as np
import pytest
from sklearn.svm import SVC

from humor_core import specs
from humor_core.base.texts import Text
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.targets import Binary, Number
from humor_core.methods.base import Rows, Run
from humor_core.specs import catalog
from tests import samples

TARGETS = {"label": Binary(name="label"), "rating": Number(name="rating")}
NEEDS = {"features": ["ambiguity"], "members": ["other"], "model": samples.SMALL_BERT, "epochs": 1}


def rows(count, seed):
    found, random = samples.rows(count, seed), np.random.default_rng(seed)
    label = np.array([row["label"] for row in found], dtype=float)
    rating = np.where(label == 1, random.normal(2, 1, count), np.nan)
    member = {"label": Prediction.of_log_odds(label + random.normal(size=count)), "rating": Prediction(label * 2)}
    features = label[:, None] + random.normal(size=(count, 3))
    return Rows([Text(row["text"]) for row in found], features, {"label": label, "rating": rating}, [member])


def make(name, **options):
    method = catalog.method(name)
    needed = {key: value for key, value in NEEDS.items() if key in method.options.model_fields}
    system = specs.validated(method.options, {"name": name, "method": name, **needed, **options}, "")
    return method.load()(system, Run([TARGETS[target] for target in system.targets], device="cpu"))


@pytest.mark.parametrize("method", catalog.BUILT_IN_METHODS, ids=lambda method: method.name)
def test_a_method_repeats_itself_and_survives_storage_without_pickle(method, tmp_path):
    targets = [name for name, target in TARGETS.items() if target.kind in method.kinds]
    first, second, loaded = (make(method.name, targets=targets) for _ in range(3))
    for model in (first, second):
        model.fit(rows(60, 0), rows(30, 1))
    first.save(tmp_path)
    loaded.load(tmp_path)
    new = rows(9, 2)
    new.targets = {}
    expected = first.predict(new)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".skops", ".safetensors", ".json", ".txt"}
    assert list(expected) == targets
    for target, prediction in expected.items():
        assert prediction.predicted.shape == (9,)
        assert np.isin(prediction.predicted, (0, 1)).all() if target == "label" else np.isfinite(prediction[0]).all()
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
    dev = Rows([], targets={"rating": 2 * label.probability}, members=[{"label": label}])
    model = make("stack", targets=["rating"])
    model.fit(dev, dev)
    assert model.predict(dev)["rating"].predicted == pytest.approx(dev.targets["rating"], abs=0.03)


def test_the_best_cue_is_found_and_named():
    texts = [Text.of_pair("Why?" if at % 2 else "Hi.", "No") for at in range(20)]
    model = make("best_cue")
    model.fit(Rows(texts, targets={"label": np.arange(20.0) % 2}), None)
    assert model.describe() == "the set-up ends with a question mark"
