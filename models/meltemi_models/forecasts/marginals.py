"""The whole distribution of each interval, from its stored quantiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import LEVELS, Forecast

_TAIL_LEVELS = np.array([0.0005, 0.005, 0.01])
# Tails are exponential, and fall this many times more slowly than the outermost bands do. Floods and gusts lie above.
LOWER_TAIL, UPPER_TAIL = 1.1, 1.45
KNOT_SCORES: Floats = ndtri(np.concatenate([_TAIL_LEVELS, LEVELS, 1 - _TAIL_LEVELS[::-1]]))


@dataclass(frozen=True)
class Marginals:
    """Straight between its knots on a normal scale."""

    knots: Floats
    """[interval, level]: the quantiles, and tails that end at the bounds."""

    @staticmethod
    def of(forecast: Forecast) -> "Marginals":
        knots, quantiles = with_tails(forecast.quantiles), forecast.quantiles
        floor, ceiling = np.minimum(forecast.floor, quantiles[:, 0]), np.maximum(forecast.ceiling, quantiles[:, -1])
        return Marginals(knots.clip(floor[:, None], ceiling[:, None]))

    def at(self, levels: Floats) -> Floats:
        """[interval, level]."""
        below, onward = between_knots(levels)
        return np.asarray(self.knots[:, below] + np.diff(self.knots)[:, below] * onward)

    def in_order_of(self, scores: Floats) -> Floats:
        """[interval, path]. Paths take even shares of each interval's distribution, so they follow it exactly."""
        paths = np.empty(scores.shape)
        np.put_along_axis(paths, scores.argsort(axis=1), self.at(even_levels(scores.shape[1])), axis=1)
        return paths

    def scores_of(self, actual: Floats) -> Floats:
        """Where each actual fell, in standard deviations. One at or past a bound takes the middle of the ties there."""
        actual = actual.clip(self.knots[:, 0], self.knots[:, -1])

        def level(passed: Ints) -> Floats:
            below, rows = (passed - 1).clip(0, len(KNOT_SCORES) - 2), np.arange(len(actual))
            low, high = self.knots[rows, below], self.knots[rows, below + 1]
            onward = np.divide(actual - low, high - low, out=(passed > 0) * 1.0, where=high > low)
            return np.asarray(ndtr(KNOT_SCORES[below] + onward * np.diff(KNOT_SCORES)[below]))

        least, most = (level(passes(self.knots, actual[:, None]).sum(axis=1)) for passes in (np.less, np.less_equal))
        return np.asarray(ndtri((least + most) / 2))


def with_tails(quantiles: Floats) -> Floats:
    reach = np.log(LEVELS[0] / _TAIL_LEVELS) / np.log(LEVELS[1] / LEVELS[0])
    lower = quantiles[:, [0]] - (quantiles[:, [1]] - quantiles[:, [0]]) * LOWER_TAIL * reach
    upper = quantiles[:, [-1]] + (quantiles[:, [-1]] - quantiles[:, [-2]]) * UPPER_TAIL * reach[::-1]
    return np.hstack([lower, quantiles, upper])


def between_knots(levels: Floats) -> tuple[Ints, Floats]:
    """For each level, the knot below it and the share of the way to the next."""
    place = np.interp(ndtri(levels), KNOT_SCORES, np.arange(len(KNOT_SCORES)))
    below = place.astype(int).clip(max=len(KNOT_SCORES) - 2)
    return below, place - below


def even_levels(count: int) -> Floats:
    """The middles of so many equal shares."""
    return (np.arange(count) + 0.5) / count


def quantiles_of(draws: Floats) -> Floats:
    """[row, level] of [row, draw], where draws stand at even levels."""
    ordered, place = np.sort(draws, axis=1), LEVELS * draws.shape[1] - 0.5
    below = place.astype(int)
    return np.asarray(ordered[:, below] + (ordered[:, below + 1] - ordered[:, below]) * (place - below))
