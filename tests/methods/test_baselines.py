"""The methods `linear` and `boosting`."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from humor_core.base.texts import Text
from humor_core.methods.base import Rows
from tests import samples
from tests.methods.test_contract import make

BOTH = ["label", "rating"]


def rows(features, signal, groups=None):
    targets = {"label": (signal > 0).astype(float), "rating": signal}
    return Rows([Text("Any text")] * len(signal), features, targets, groups=groups)


def fitted(method, train, **options):
    model = make(method, targets=BOTH, **options)
    model.fit(train, None)
    return model


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_linear_is_scikit_learns_standardised_regression(random):
    x = random.normal(size=(200, 4)) * [1, 10, 1000, 0]
    train = rows(x, x[:, 0] + random.normal(size=200))
    said = fitted("linear", train, C=0.1, alpha=30).predict(train)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(x, train.targets["label"])
    ridge = make_pipeline(StandardScaler(), Ridge(30)).fit(x, train.targets["rating"])
    np.testing.assert_allclose(said["label"].probability, logistic.predict_proba(x)[:, 1], atol=1e-6)
    np.testing.assert_allclose(said["rating"].predicted, ridge.predict(x), atol=1e-6)


def test_linear_penalises_noise_much_and_a_clean_signal_little(random):
    x = random.normal(size=(200, 50))
    noise, clean = fitted("linear", rows(x, random.normal(size=200))), fitted("linear", rows(x[:, :2], x[:, 0]))
    assert noise.state["label"]["C"] <= 0.01
    assert noise.state["rating"]["alpha"] >= 1000
    assert clean.describe() == "C = 100, alpha = 0.1"


@pytest.mark.parametrize(("method", "key"), [("linear", "C"), ("boosting", "trees")])
def test_copies_within_a_group_do_not_talk_a_method_into_memorising(method, key, random):
    x, signal = np.repeat(random.normal(size=(30, 30)), 4, axis=0), np.repeat(random.normal(size=30), 4)
    apart, grouped = (make(method) for _ in range(2))
    apart.fit(rows(x, signal), None)
    grouped.fit(rows(x, signal, np.arange(120) // 4), None)
    assert grouped.state["label"][key] * 5 < apart.state["label"][key]


def test_the_stored_trees_predict_as_scikit_learns_do(random):
    x = random.normal(size=(300, 3)).round(1)
    train = rows(x, x[:, 0] * x[:, 1])
    said = fitted("boosting", train, trees=20, min_leaf_rows=5).predict(train)
    same = {"max_iter": 20, "max_leaf_nodes": 15, "min_samples_leaf": 5, "l2_regularization": 1.0}
    classifier = HistGradientBoostingClassifier(**same).fit(x, train.targets["label"])
    regressor = HistGradientBoostingRegressor(**same).fit(x, train.targets["rating"])
    np.testing.assert_allclose(said["label"].probability, classifier.predict_proba(x)[:, 1], atol=1e-9)
    np.testing.assert_allclose(said["rating"].predicted, regressor.predict(x), atol=1e-9)


def test_boosting_finds_an_interaction_that_no_line_can(random):
    train, test = (rows(x, x[:, 0] * x[:, 1]) for x in random.normal(size=(2, 400, 3)))
    right = {
        method: np.mean(fitted(method, train).predict(test)["label"].predicted == test.targets["label"])
        for method in ("boosting", "linear")
    }
    assert right["boosting"] > 0.9 > 0.6 > right["linear"]


@pytest.mark.parametrize("method", ["linear", "boosting"])
def test_two_training_rows_are_enough(method):
    train = rows(np.array([[0.0], [1.0]]), np.array([-1.0, 1.0]))
    assert fitted(method, train).predict(train)["label"].predicted.tolist() == [0, 1]


@pytest.mark.parametrize("method", ["linear", "boosting"])
def test_balanced_class_weights_find_the_rare_class(method, random):
    train, test = (rows(x, x[:, 0] + random.normal(size=600) - 2) for x in random.normal(size=(2, 600, 1)))
    rare = test.targets["label"] == 1
    plain, balanced = (make(method, **options) for options in ({}, {"class_weight": "balanced"}))
    for model in (plain, balanced):
        model.fit(train, None)
    assert plain.predict(test)["label"].predicted[rare].mean() < 0.4
    assert balanced.predict(test)["label"].predicted[rare].mean() > 0.6


def test_the_strongest_terms_are_those_that_move_the_decision():
    found = samples.rows(200, noise=0)
    model = make("tfidf")
    model.fit(Rows([Text(row["text"]) for row in found], targets={"label": np.arange(200.0) % 2}), None)
    for name, words in {"joke": samples.SILLY, "non-joke": samples.SOBER}.items():
        terms = [term for term in model.strongest_terms(50) if term.of_class == name]
        assert [term.rank for term in terms] == list(range(1, 51))
        strongest = [term.term.split()[0] for term in terms if term.unit == "words"][:4]
        assert [term in words for term in strongest] == [True] * 4
