"""Linear weights on several systems' outputs, shrunk toward the plain average of those systems."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from humor_core.methods import inner_folds
from humor_core.methods.linear_weights import Weights, spread_of

PENALTIES = [100_000.0, 10_000.0, 3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.01]
"""On the squared distance from the starting weights, beside a loss that is summed over the rows. Strongest first."""
ENOUGH_ROWS = 20_000
STANDARD_ERRORS = 2
"""By so many, the further inputs must lower the held-out loss to be used."""


@dataclass(frozen=True)
class Regression:
    """A logistic or least-squares regression whose weights are penalised for leaving `start`."""

    x: np.ndarray
    """(examples, inputs)"""
    y: np.ndarray
    emphasis: np.ndarray
    """Each example's weight in the loss."""
    is_logistic: bool
    offset: np.ndarray
    """What is added to each example's score."""
    start: np.ndarray
    least_weight: float | None = None

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Each example's log-odds or number. The last coefficient is the bias."""
        return self.offset + self.x @ coefficients[:-1] + coefficients[-1]

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """Each example's log loss, or half its squared error."""
        return self.emphasis * (
            np.logaddexp(0, scores) - self.y * scores if self.is_logistic else (scores - self.y) ** 2 / 2
        )

    def solve(self, penalty: float, rows: np.ndarray) -> np.ndarray:
        """Return the weights and then the bias that suit the rows of a mask best."""

        def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            scores, moved = self.scores(coefficients), coefficients[:-1] - self.start
            errors = rows * self.emphasis * ((special.expit(scores) if self.is_logistic else scores) - self.y)
            gradient = np.append(errors @ self.x + penalty * moved, errors.sum())
            return self.losses(scores) @ rows + penalty * moved @ moved / 2, gradient

        bounds = [(self.least_weight, None)] * len(self.start) + [(None, None)]
        return optimize.minimize(objective, np.append(self.start, 0), jac=True, bounds=bounds, method="L-BFGS-B").x

    def held_out_losses(self, penalty: float, masks: list[np.ndarray]) -> np.ndarray:
        """Each example's loss under the fit that held it out, or 0 if none did."""
        by_fold = (mask * self.losses(self.scores(self.solve(penalty, ~mask))) for mask in masks)
        return sum(by_fold, np.zeros(len(self.y)))

    def best_penalty(self, masks: list[np.ndarray]) -> tuple[float, np.ndarray]:
        """The penalty with the least held-out loss, and its losses. Three worse ones in a row end the search."""
        tried: list[np.ndarray] = []
        for penalty in PENALTIES:
            tried.append(self.held_out_losses(penalty, masks))
            if len(tried) - (best := int(np.sum(tried, axis=1).argmin())) > 3:
                break
        return PENALTIES[best], tried[best]


def fit_toward_average(
    x: np.ndarray,
    y: np.ndarray,
    averaged: np.ndarray,
    groups: np.ndarray,
    *,
    emphasis: np.ndarray,
    is_logistic: bool,
    seed: int,
) -> Weights:
    """Learn `y` from (examples, inputs), starting from the mean of the columns at the positions `averaged`.

    Those columns' weights are never negative, and leave the mean as far as cross-validation supports. All columns then
    correct that fit, if this clearly lowers the held-out loss.
    """
    masks = inner_folds.held_out(groups, y if is_logistic else None, seed, ENOUGH_ROWS)
    everything, nothing = np.ones(len(y), dtype=bool), np.zeros(len(y))
    # A number is standardised, and its members with it, so that the penalties suit any scale.
    level, unit = (0.0, 1.0) if is_logistic else (y.mean(), y.std() or 1.0)
    y, centre, spread = (y - level) / unit, x.mean(axis=0), spread_of(x)
    centred, equal = x - centre, np.full(len(averaged), 1 / max(len(averaged), 1))

    of_members = Regression(centred[:, averaged] / unit, y, emphasis, is_logistic, nothing, equal, least_weight=0)
    first = of_members.solve(of_members.best_penalty(masks)[0], everything)
    weights, bias = np.zeros(x.shape[1]), level + unit * first[-1]
    weights[averaged] = first[:-1]

    scores = of_members.scores(first)
    of_all = Regression(centred / spread, y, emphasis, is_logistic, scores, np.zeros(len(weights)))
    penalty, corrected_losses = of_all.best_penalty(masks)
    losses = np.any(masks, axis=0) * of_members.losses(scores)
    gains = np.bincount(np.unique(groups, return_inverse=True)[1], losses - corrected_losses)
    if gains.sum() > STANDARD_ERRORS * gains.std() * np.sqrt(len(gains)):
        second = of_all.solve(penalty, everything)
        weights, bias = weights + unit * second[:-1] / spread, bias + unit * second[-1]
    return Weights(weights=weights, bias=float(bias - centre @ weights), of_members=first[:-1])
