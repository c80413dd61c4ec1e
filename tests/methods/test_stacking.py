"""The stack's weights, on simulated members whose worth is known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.base.texts import Text
from humor_core.evaluation.predictions import Prediction
from humor_core.methods.base import Rows
from humor_core.methods.shrinkage import Regression
from humor_core.methods.stacking import mean_of_models
from tests import samples
from tests.methods.test_contract import KIND, TARGETS, make

STACK = {"name": "stack", "method": "stack", "members": ["tfidf"]}


def simulated(random, count, errors, shift=0.0):
    """Rows whose members each see the truth through so much noise. One with an error of None is noise alone."""
    truth = random.normal(size=count)
    gold = {"rating": truth + shift + random.normal(0, 0.5, count)}
    gold["label"] = (random.random(count) < expit(3 * (truth + shift))) * 1.0
    members = []
    for error in errors:
        seen = random.normal(size=count) if error is None else random.normal(truth, error) / (1 + error**2)
        members.append({"rating": Prediction(seen), "label": Prediction.of_log_odds(2.5 * seen)})
    return Rows([Text("")] * count, targets=gold, members=members)


def scores(predictions, rows):
    """Accuracy and the negative RMSE, so that more is better in both."""
    label, rating = (
        TARGETS[name].measure(rows.targets[name], predictions[name].predicted) for name in ("label", "rating")
    )
    return label["accuracy"], -rating["rmse"]


def mean_gain_over_the_best_member(errors, runs=15, **options):
    gains = []
    for random in map(np.random.default_rng, range(runs)):
        train, dev, test = (
            simulated(random, count, errors, shift) for count, shift in ((1000, 0), (200, 0.5), (5000, 0))
        )
        model = make("stack", targets=["label", "rating"], **options)
        model.fit(train, dev)
        gains.append(scores(model.predict(test), test) - np.max([scores(member, test) for member in test.members], 0))
    return np.mean(gains, axis=0)


@pytest.mark.parametrize("errors", [(0.5, 1.0), (0.5, 1.0, None)], ids=["shifted dev", "and a member that is noise"])
def test_a_stack_is_on_average_no_worse_than_its_best_member(errors):
    assert (mean_gain_over_the_best_member(errors) > 0).all()
    assert (mean_gain_over_the_best_member(errors, fit_on="dev", shrink=False) < -0.01).all()


def test_with_nothing_to_gain_it_costs_next_to_nothing():
    assert (mean_gain_over_the_best_member((0.5, None)) > -0.002).all()


def test_it_says_how_it_weighs_its_members():
    model = make("stack", targets=["rating"], members=["exact", "noise"])
    train = simulated(np.random.default_rng(0), 500, (0.5, None))
    train.targets["rating"] = train.members[0]["rating"].predicted
    model.fit(train, None)
    assert model.describe() == "fit on folds, with the weights 1.00 for exact, 0.00 for noise"


def test_on_few_rows_shrinking_beats_free_weights():
    def mean_scores(shrink):
        found = []
        for random in map(np.random.default_rng, range(15)):
            train, test = (simulated(random, count, [1.0] * 6) for count in (60, 3000))
            model = make("stack", targets=["label", "rating"], shrink=shrink)
            model.fit(train, None)
            found.append(scores(model.predict(test), test))
        return np.mean(found, axis=0)

    assert (mean_scores(True) > mean_scores(False) + 0.005).all()


@pytest.mark.parametrize("is_logistic", [False, True])
def test_the_penalised_regression_is_scikit_learns(is_logistic):
    random = np.random.default_rng(0)
    x, emphasis = random.normal(size=(200, 3)), random.random(200)
    y = (x[:, 0] + random.normal(size=200) > 0) * 1.0
    rows = np.arange(200) < 150
    found = Regression(x, y, emphasis, is_logistic, np.zeros(200), np.zeros(3)).solve(4.0, rows)
    theirs = (LogisticRegression(C=1 / 4, tol=1e-8) if is_logistic else Ridge(4)).fit(x[rows], y[rows], emphasis[rows])
    assert found == pytest.approx(np.append(theirs.coef_, theirs.intercept_), abs=1e-3)


def test_the_models_of_one_system_are_averaged_on_their_own_scale():
    label = [Prediction.of_log_odds(np.array(values)) for values in ([4.0, -1, 1], [2.0, -3, 1])]
    label[1] = label[1].take(np.arange(2)).placed_at(np.arange(3) < 2)
    kind = [KIND.of_outputs(np.eye(4)[[at] * 3] * size) for at, size in ((0, 1), (2, 5))]
    outputs = [{"label": first, KIND.name: second} for first, second in zip(label, kind, strict=True)]
    means = mean_of_models([TARGETS["label"], KIND], outputs)
    np.testing.assert_array_equal(means["label"].decision_value, [3, -2, np.nan])
    assert means[KIND.name].predicted.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ({"method": "given", "column": "extra.votes"}, "learns nothing"),
        ({"method": "average", "members": ["svm"]}, "itself an ensemble"),
        ({"method": "prompt", "model": "any", "server": True, "examples": 2}, "would call the server"),
    ],
)
def test_a_member_that_cannot_be_trained_again_sends_the_stack_to_the_development_rows(member, cause):
    def parsed(stack, **evaluation):
        systems = samples.svm("surprisal"), member | {"name": "tfidf"}, stack
        return specs.parse(samples.spec("any", *systems, **samples.SPLITS, **evaluation)).systems[-1]

    assert parsed(STACK, dev="dev").fit_on == "dev"
    with pytest.raises(SpecError, match=f"is fit on development data, since 'tfidf' .*{cause}"):
        parsed(STACK)
    with pytest.raises(SpecError, match=f"cannot be fit on folds, since 'tfidf' .*{cause}"):
        parsed(STACK | {"fit_on": "folds"}, dev="dev")


def test_the_inner_fits_count_as_jobs_and_are_shared():
    spec = specs.parse(samples.spec("any", samples.TFIDF, STACK, STACK | {"name": "cues", "cues": True}, folds=2))
    assert specs.job_count(spec) == 2 * (3 + 5)
