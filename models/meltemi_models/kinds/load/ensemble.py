"""From the load model's members to quantiles: weights and bands from their own recent errors."""

from collections.abc import Sequence

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, coalesce, lagged, ratio
from meltemi_models.features.filters import age_weights, ewma
from meltemi_models.forecasts.bands import error_quantiles
from meltemi_models.forecasts.forecast import MEDIAN
from meltemi_models.kinds.load.days import around

DAYS_JUDGED = 365
# As a share of the mean absolute error.
MAX_CHANCE_BIAS = 0.3


def member_shares(errors: Floats) -> Floats:
    """From their errors [origin, member, slot]."""
    recent = age_weights(len(errors), 10) @ np.fmax(np.abs(errors), 0).sum(axis=2) + 1e-12
    # Steep, since an even blend with a member that is off its form is far worse than the better one alone.
    shares = (recent / recent.min()) ** -10.0
    return np.asarray(shares / shares.sum(), np.float32)


def bands(errors: Floats, predictors: Sequence[Floats | Mask], ahead: int, guess: float) -> tuple[Floats, Floats]:
    """The size of the last origin's error in each slot, and the quantiles of an error of size 1.

    `errors` are [origin, slot]. `predictors` may tell of a large one, and `guess` is the size to assume while there
    are none to judge by.
    """
    known = np.isfinite(errors[-DAYS_JUDGED:])
    error = np.where(known, errors[-DAYS_JUDGED:], 0)
    miss = np.abs(error)

    weights = age_weights(len(known), 60)
    totals = around(np.array([weights @ miss, weights @ known]), hours=2)
    total, count = np.where(totals > 1e-12, totals, 0)
    size: Floats = (coalesce(ratio(total, count), np.asarray(guess)) + 1e-9).astype(np.float32)
    daily = ratio(np.minimum(miss / size, 8).sum(axis=1), known.sum(axis=1))
    lately = [lagged(coalesce(ewma(daily, days), np.asarray(1)), ahead + 1)[:, None] for days in (2, 10)]
    predictors = [each[-DAYS_JUDGED:] for each in predictors]
    predictors += [np.log(each + 0.1) for each in lately]
    size = size * (0.6 + 0.4 * lately[1]).astype(np.float32)
    size = size * _predicted_scale(miss / size, known, predictors)
    shape = error_quantiles((error / size)[known], guess=1.25)
    # A small bias in past errors is chance. A large one is real: a pump is on or off, and never at its expected value.
    shape = shape - np.interp(
        shape[MEDIAN], MAX_CHANCE_BIAS * np.array([-2, -1, 1, 2]), [0, -MAX_CHANCE_BIAS, MAX_CHANCE_BIAS, 0]
    )
    # Much of their skew is chance too.
    shape = 0.75 * shape + 0.25 * (2 * shape[MEDIAN] - shape[::-1])
    return size[-1], shape


def strength(moves: Floats) -> Floats:
    """The root of their mean size over four hours."""
    return np.sqrt(np.maximum(around(np.abs(moves), hours=4), 0))


def _predicted_scale(sizes: Floats, known: Mask, predictors: Sequence[Floats | Mask]) -> Floats:
    """The factor by which the predictors raise or lower each error, by ridge regression on the square roots."""
    roots = np.sqrt(sizes).ravel()
    if not roots.any():
        return np.ones_like(sizes)
    table = np.empty((len(predictors), *sizes.shape), np.float32)
    for row, predictor in zip(table, predictors, strict=True):
        row[:] = predictor
    columns, counted = table.reshape(len(table), -1), known.ravel()
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.sqrt(np.einsum("ij,ij->i", columns, columns) / roots.size)[:, None] + 1e-6
    seen = columns.clip(-4, 4, out=columns) * counted
    penalty = np.interp(len(sizes), [90, DAYS_JUDGED], [100, 30])
    gram = seen @ columns.T + penalty * sizes.shape[1] * np.eye(len(seen))
    slopes = np.linalg.solve(gram, seen @ (roots / roots[counted].mean() - 1)).astype(np.float32)
    return np.asarray(np.exp(2 * slopes @ columns).reshape(sizes.shape))
