"""Stage two of the load model: what recent residuals say about coming ones.

It is fitted anew for each forecast, on past days as seen from the same time of day and at the same lead. So it
suits any issue time and any delay, and follows a break without a retraining.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.features.filters import age_weights
from meltemi_models.kinds.load.lag_features import LagFeatures
from meltemi_models.learners.pooled_ridge import apply, moments, pooling, robust_weights, solve


@dataclass(frozen=True)
class LagRegression:
    penalty: float
    half_life_days: float

    def fit_predict(self, lags: LagFeatures, ahead: int) -> tuple[Floats, Floats]:
        """For the day `ahead` of each origin [origin, slot]: the residuals expected, and the errors where known."""
        hours = _hours_after(ahead * lags.slots - lags.slot, lags.slots)
        target, columns = lags.target(ahead), lags.transform(ahead, np.maximum(hours, 0)).values()
        knots, between, pool = _knots(ahead * lags.slots - lags.slot, lags.slots, min(lags.days, 365))
        table = np.empty((len(knots), len(columns) + 1, lags.days), np.float32)
        for n, column in enumerate((*columns, np.nan_to_num(target))):
            table[:, n] = column.T[knots] if column.shape[1] > 1 else column.T
        table /= lags.scale

        weights = np.isfinite(target).T[knots] * age_weights(lags.days, self.half_life_days).astype(np.float32)
        penalty = self.penalty * (1 + 300 / lags.days)
        weights = robust_weights(table[:, -1] - apply(solve(moments(table, weights, pool), penalty), table), weights)
        coefficients, change = (between @ solve(moments(table, weights, pool), penalty)).T.copy(), np.zeros_like(target)
        for column, coefficient in zip(columns, coefficients, strict=True):
            change += column * coefficient
        return lags.anchor + change, target - change


def _hours_after(first: int, count: int) -> Floats:
    """From the origin to each slot of a day that begins so many slots after it."""
    return (first + np.arange(count)) * 24 / count


@lru_cache(maxsize=64)
def _knots(first: int, count: int, days: int) -> tuple[Ints, Floats, Floats]:
    """The slots to fit; how every slot lies between them; and how they pool.

    Within hours of the origin, each lead needs coefficients of its own. Later, one slot an hour loses nothing.
    """
    slots, hours = np.arange(count), _hours_after(first, count)
    hourly = (hours > 0) & ((hours <= 2) | (slots % max(len(slots) // 24, 1) == 0))
    knots = slots[hourly | (slots == slots[-1])]
    between = np.array([np.interp(slots, knots, knots == knot) for knot in knots], np.float32).T
    width = np.minimum(np.interp(days, [90, 365], [5, 0.4]), np.maximum(hours, 0) / 3)
    return knots, between, pooling(width * len(slots) / 24)[knots] @ between
