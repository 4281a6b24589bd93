"""Exponential smoothing along the first axis."""

import numpy as np
from scipy.signal import lfilter

from meltemi_models.arrays import Floats, ratio


def lagged(values: Floats, time: float, start: Floats | float = 0.0) -> Floats:
    """The response of a store that drains with this time constant, in rows, and held `start` before the first."""
    keep = np.exp(-1 / time)
    state = np.broadcast_to(keep * np.asarray(start), (1, *values.shape[1:]))
    return np.asarray(lfilter([1 - keep], [1, -keep], values, axis=0, zi=state)[0])


def running_mean(values: Floats, half_life: float) -> Floats:
    """The exponentially weighted mean of the known values up to each row.

    >>> running_mean(np.array([3.0, np.nan, 8.0]), half_life=1).tolist()
    [3.0, 3.0, 7.0]
    """
    known, decay = np.isfinite(values), [1, -(0.5 ** (1 / half_life))]
    if known.all():
        weights = lfilter([1.0], decay, np.ones(len(values))).reshape(-1, *[1] * (values.ndim - 1))
        return np.asarray(lfilter([1.0], decay, values, axis=0) / weights)
    totals, weights = (lfilter([1.0], decay, part, axis=0) for part in (np.where(known, values, 0.0), known * 1.0))
    return ratio(totals, np.where(weights > 1e-200, weights, 0))


def age_weights(count: int, half_life: float) -> Floats:
    """Weights of `count` rows in time order: 1 for the last, and half that for each half-life before it."""
    return 0.5 ** (np.arange(count)[::-1] / half_life)
