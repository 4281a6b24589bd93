"""From the load model's members to quantiles: weights and bands from their own recent errors."""

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, coalesce, mean_of_known, ratio
from meltemi_models.features.filters import age_weights, ewma
from meltemi_models.forecasts.bands import error_quantiles
from meltemi_models.forecasts.forecast import MEDIAN
from meltemi_models.kinds.load.days import days_ago

DAYS_JUDGED = 365
# As a share of the mean absolute error.
MAX_CHANCE_BIAS = 0.3


def blended(
    expected: Floats, errors: Floats, predictors: list[Floats], ahead: int, guess: float
) -> tuple[Floats, Floats, Floats]:
    """The last origin's median [slot], its quantiles' offsets [slot, level], and the share of each member.

    `expected` and `errors` are [member, origin, slot]. `predictors` may tell of a large error, and `guess` is
    the size of error to assume while there are none to judge by.
    """
    expected, errors = expected[:, -DAYS_JUDGED:], errors[:, -DAYS_JUDGED:]
    known = np.isfinite(errors.sum(axis=0))
    recent = (np.where(known, np.abs(errors), 0) * age_weights(len(known), 10)[:, None]).sum(axis=(1, 2)) + 1e-12
    # Steep, since an even blend with a member that is off its form is far worse than the better one alone.
    shares = (recent / recent.min()) ** -10.0
    shares /= shares.sum()
    error = np.tensordot(shares, errors, axes=1)

    weights = known * age_weights(len(known), 60)[:, None]
    totals = (
        ndimage.uniform_filter1d(x.sum(axis=0), error.shape[1] // 12 + 1, mode="nearest")
        for x in (np.nan_to_num(np.abs(error)) * weights, weights)
    )
    total, count = (np.where(x > 1e-12, x, 0) for x in totals)
    size = coalesce(ratio(total, count), np.asarray(guess)) + 1e-9
    daily = mean_of_known(np.minimum(np.abs(error) / size, 8), axis=1)
    recent_error = [days_ago(np.nan_to_num(ewma(daily, days), nan=1), ahead + 1)[:, None] for days in (2, 10)]
    predictors = [
        predictor[-DAYS_JUDGED:] for predictor in (*predictors, np.sqrt(around(np.abs(expected[0] - expected[1]))))
    ]
    size = size * (0.6 + 0.4 * recent_error[1])
    size = size * _predicted_scale(np.abs(error) / size, [*predictors, *(np.log(each + 0.1) for each in recent_error)])
    shape = error_quantiles(error / size, guess=1.25)
    # A small bias in past errors is chance. A large one is real: a pump is on or off, and never at its expected value.
    shape = shape - np.interp(
        shape[MEDIAN], MAX_CHANCE_BIAS * np.array([-2, -1, 1, 2]), [0, -MAX_CHANCE_BIAS, MAX_CHANCE_BIAS, 0]
    )
    return shares @ expected[:, -1], size[-1][:, None] * shape, shares


def around(values: Floats) -> Floats:
    """The mean over four hours."""
    return np.maximum(ndimage.uniform_filter1d(values, values.shape[1] // 6 + 1, axis=1, mode="nearest"), 0)


def _predicted_scale(sizes: Floats, predictors: list[Floats]) -> Floats:
    """The factor by which the predictors raise or lower each error, by ridge regression on the square roots."""
    columns = np.array([np.broadcast_to(predictor, sizes.shape).ravel() for predictor in predictors], np.float32)
    columns = ((columns - columns.mean(axis=1, keepdims=True)) / (columns.std(axis=1, keepdims=True) + 1e-6)).clip(
        -4, 4
    )
    known = np.isfinite(sizes.ravel())
    roots, seen = np.sqrt(sizes.ravel()[known]), columns[:, known]
    if not roots.any():
        return np.ones_like(sizes)
    slopes = np.linalg.solve(seen @ seen.T + 30 * sizes.shape[1] * np.eye(len(seen)), seen @ (roots / roots.mean() - 1))
    return np.asarray(np.exp(2 * slopes @ columns).reshape(sizes.shape))
