"""Quantiles from a sample of errors."""

import numpy as np
from scipy.special import stdtrit

from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.forecast import LEVELS, NORMAL

# A dozen years of weather can show any skewness by chance, so no more than about 1 is believed.
MAX_BEND = 0.3


def error_quantiles(errors: Floats, guess: float) -> Floats:
    """Quantiles of the known errors. A small sample leans on normal errors whose deviation is `guess`."""
    known = errors[np.isfinite(errors)]
    if not known.size:
        return guess * NORMAL
    trust = known.size / (known.size + 3)
    return np.asarray(trust * np.quantile(known, LEVELS) + (1 - trust) * guess * NORMAL)


def student_quantiles(count: float) -> Floats:
    """What stands for the normal quantiles when the mean and deviation were estimated from `count` values."""
    return np.asarray(stdtrit(max(count - 1, 2), LEVELS) * np.sqrt(1 + 1 / max(count, 1)))


def skewed(offsets: Floats, third_moments: Floats) -> Floats:
    """Rows of symmetric quantiles about zero, bent to a lognormal's shape. Mean and deviation stay as they were."""
    deviations = offsets[:, [-2]] / NORMAL[-2] + 1e-12
    bend = np.clip(third_moments[:, None] / deviations**3 / 3, -MAX_BEND, MAX_BEND) + 1e-6
    return np.asarray(
        deviations * np.sign(bend) * np.expm1(bend * offsets / deviations - bend**2 / 2) / np.expm1(bend**2) ** 0.5
    )


def factors(log_errors: Floats) -> Floats:
    """Errors of log load as factors. Upwards they are straight, or a wide band would reach absurd heights.

    >>> factors(np.array([-np.log(2), 0, 3])).tolist()
    [0.5, 1.0, 4.0]
    """
    return np.exp(np.minimum(log_errors, 0)) + np.maximum(log_errors, 0)


def averaging_factor(count: Floats | float, memory: Floats | float) -> Floats:
    """The spread of the mean of `count` errors over the spread of one, if each follows the last by `memory`.

    >>> averaging_factor(np.array([1.0, 4.0]), memory=0).tolist()
    [1.0, 0.5]
    """
    memory = np.minimum(memory, 0.9999)
    pairs = memory * (count * (1 - memory) - 1 + memory**count) / (1 - memory) ** 2
    return np.asarray(np.sqrt(count + 2 * pairs) / count)
