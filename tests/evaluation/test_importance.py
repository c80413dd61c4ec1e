import numpy as np
import pytest

from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.stats import importance
from humor_core.evaluation.targets import Binary, Number

COLUMNS = {"useful": slice(0, 2), "noise": slice(2, 3), "unused": slice(3, 4)}


def losses(target, metric, rows, seed):
    """A fixed model, which leans on the noise as one that was fit to few rows would."""
    x = np.random.default_rng(seed).normal(size=(rows, 4))
    truth = x[:, 0] + x[:, 1]

    def predict(inputs):
        return {target.name: target.of_outputs(inputs @ [[1], [1], [0.5], [0]])}

    judged = [importance.Scoring(target, (truth > 0).astype(float) if target.classes else truth, metric)]
    return {loss.feature: loss for loss in importance.losses(predict, x, COLUMNS, judged, np.arange(rows), seed)}


def test_the_loss_is_the_one_that_theory_gives():
    found = losses(Number(name="rating"), "rmse", 4000, 0)
    assert found["useful"].value == pytest.approx(np.sqrt(4.25) - 0.5, abs=0.05)
    assert found["unused"].value == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("folds", [1, 3])
def test_a_useful_features_interval_is_above_0_and_a_noise_features_holds_it(folds):
    holds = []
    for trial in range(40):
        runs = [losses(Binary(name="label"), "accuracy", 90, trial * folds + fold) for fold in range(folds)]
        useful, noise = (importance.estimate([[run[name] for run in runs]], "accuracy") for name in ("useful", "noise"))
        assert useful.low > 0
        holds.append(noise.low < 0 < noise.high)
    assert np.mean(holds) >= 0.9


def test_a_target_with_no_value_in_the_fold_has_no_loss():
    judged = [importance.Scoring(Number(name="rating"), np.full(5, np.nan), "rmse")]
    found = importance.losses(
        lambda x: {"rating": Prediction(x[:, 0])}, np.ones((5, 4)), COLUMNS, judged, np.arange(5), 0
    )
    assert list(found) == []
