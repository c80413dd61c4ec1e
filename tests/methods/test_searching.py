"""`search` and `train_fraction`."""

import numpy as np
import pytest

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.base.texts import Text
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.subsampling import share_of
from humor_core.evaluation.targets import Binary, Number
from humor_core.methods.base import Rows, Run
from humor_core.methods.searching import build
from humor_core.methods.svm import Svm
from tests import samples

FIFTY = {"C": np.logspace(-1, 3, 10).tolist(), "gamma": [0.01, 0.1, 0.3, 1, 3]}


def make(entry, target=None):
    return build(specs.parse_system(entry, ""), Run([target or Binary(name="label")]))


def rows(x, gold, name="label", **rest):
    return Rows([Text(str(at)) for at in range(len(gold))], x, {name: gold.astype(float)}, **rest)


def test_on_random_labels_the_winner_looks_good_inside_and_stays_at_chance_on_the_test_rows():
    random, inside, tested = np.random.default_rng(0), [], []
    for _ in range(8):
        train, dev, test = (rows(random.normal(size=(n, 5)), random.integers(2, size=n)) for n in (60, 40, 500))
        model = make(samples.svm("ambiguity", search=FIFTY))
        model.fit(train, dev)
        inside += [trial.value for trial in model.trials if trial.chosen]
        tested.append(np.mean(model.predict(test)["label"].predicted == test.targets["label"]))
    assert len(model.trials) == 50
    assert np.mean(inside) > 0.56
    assert np.mean(tested) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("has_dev", [True, False])
def test_the_best_candidate_is_the_one_that_predicts_and_is_saved(has_dev, tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2))
    train, dev, test = (rows(part, part[:, 0] * 3, "rating") for part in np.split(x, 3))
    entry, target = {"name": "r", "method": "ridge", "features": ["ambiguity"]}, Number(name="rating")
    model, loaded = (make(entry | {"search": {"alpha": [1000, 0.01, 10]}}, target) for _ in range(2))
    plain = make(entry | {"alpha": 0.01}, target)
    model.fit(train, dev if has_dev else None)
    plain.fit(train, None)
    model.save(tmp_path)
    loaded.load(tmp_path)
    assert [(trial.chosen, trial.metric) for trial in model.trials] == [
        (False, "rmse"),
        (True, "rmse"),
        (False, "rmse"),
    ]
    assert {trial.compared_on for trial in model.trials} == {"dev" if has_dev else "folds"}
    for fitted in (model, loaded):
        np.testing.assert_array_equal(fitted.predict(test)["rating"].predicted, plain.predict(test)["rating"].predicted)


def test_inner_folds_keep_groups_whole_and_hide_the_gold(monkeypatch):
    seen, fit, predict = [], Svm.fit, Svm.predict
    monkeypatch.setattr(Svm, "fit", lambda self, train, dev: seen.append(train) or fit(self, train, dev))
    monkeypatch.setattr(Svm, "predict", lambda self, held: seen.append(held) or predict(self, held))
    groups = np.arange(60) // 3
    make(samples.svm("ambiguity", search={"C": [1]})).fit(rows(groups[:, None] * 1.0, groups % 2, groups=groups), None)
    assert [len(given.texts) for given in seen] == [48, 12] * 5 + [60]
    for train, held in zip(seen[:-1:2], seen[1::2], strict=True):
        assert not held.targets
        assert set(train.groups).isdisjoint(held.groups)


def test_a_system_that_fits_on_the_development_rows_is_searched_on_folds_of_them(monkeypatch):
    gold = np.arange(50) % 2
    dev = rows(np.empty((50, 0)), gold, members=[{"label": Prediction.of_log_odds(gold - 0.5)}])
    model = make({"name": "s", "method": "stack", "members": ["m"], "fit_on": "dev", "search": {"cues": [False, True]}})
    sizes, stack = [], type(build(model.candidates[0].system, model.run))
    fit = stack.fit
    monkeypatch.setattr(stack, "fit", lambda self, train, dev: sizes.append(len(dev.texts)) or fit(self, train, dev))
    model.fit(dev, dev)
    assert sizes == [40] * 10 + [50]


@pytest.mark.parametrize(
    ("options", "key", "problem"),
    [
        ({"search": {"C": [1, -1]}}, "search.C", "above 0, not -1"),
        ({"search": {"C": []}}, "search.C", "one or more"),
        ({"search": {"model": ["gpt2"]}}, "search.model", "Use sweep"),
        ({"search": {"targets": [["rating"]]}}, "search.targets", "Use sweep"),
        ({"search": {"C": [*range(1, 21)], "gamma": [*range(1, 21)]}}, "search", "more than 200"),
        ({"search": {"C": [1]}, "search_on": "dev"}, "search", "needs the development examples"),
        ({"search_on": "folds"}, "search_on", "needs a search"),
        ({"train_fraction": 0}, "train_fraction", " 0, not 0"),
    ],
)
def test_a_search_that_could_not_run_is_refused(options, key, problem):
    with pytest.raises(SpecError) as refusal:
        specs.parse(samples.spec("any", samples.svm("surprisal", **options)))
    assert problem in refusal.value.problems[f"systems.svm.{key}"]


def test_an_ensemble_takes_no_share_of_the_training_rows_and_no_search_on_them():
    mean = {"name": "mean", "method": "corrected", "members": ["tfidf"], "train_fraction": 0.5, "search": {"low": [0]}}
    with pytest.raises(SpecError) as refusal:
        specs.parse(samples.spec("any", samples.TFIDF, mean))
    assert set(refusal.value.problems) == {"systems.mean.train_fraction", "systems.mean.search"}


def test_shares_of_the_training_rows_are_nested_stratified_and_of_whole_groups():
    groups = np.arange(1000) // 2
    strata = (groups < 100).astype(float)
    tiny, tenth, half, whole = (share_of(groups, strata, fraction, seed=3) for fraction in (1e-6, 0.1, 0.5, 1))
    assert [(mask.sum(), strata[mask].sum()) for mask in (tiny, tenth, half, whole)] == [
        (4, 2),
        (100, 20),
        (500, 100),
        (1000, 200),
    ]
    assert (tiny <= tenth).all()
    assert (tenth <= half).all()
    assert (half[::2] == half[1::2]).all()
    assert (half != share_of(groups, strata, 0.5, seed=4)).any()
