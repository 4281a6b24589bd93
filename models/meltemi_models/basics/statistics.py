"""Descriptive statistics, and correlations by lag."""

from collections.abc import Iterable
from typing import SupportsFloat

import numpy as np

from meltemi_models.basics.arrays import Floats, forward_fill

MIN_PAIRS = 10
SUMMARY = ("least", "greatest", "mean", "deviation", "variance", "skewness", "kurtosis")


def summary(values: Floats) -> dict[str, float | None]:
    """Sample statistics of the known values, as a spreadsheet gives them: a normal distribution has a kurtosis of 0.

    >>> summary(np.array([1.0, 2.0, np.nan, 3.0]))["variance"]
    1.0
    """
    from scipy import stats  # slow to import

    known = values[np.isfinite(values)]
    count, varies = len(known), len(known) > 1 and np.ptp(known) > 1e-12 * np.abs(known).max()
    found: dict[str, SupportsFloat] = {}
    if count:
        found |= {"least": known.min(), "greatest": known.max(), "mean": known.mean()}
    if count > 1:
        found |= {"deviation": known.std(ddof=1), "variance": known.var(ddof=1)}
    if varies and count > 2:
        found["skewness"] = stats.skew(known, bias=False)
    if varies and count > 3:
        found["kurtosis"] = stats.kurtosis(known, bias=False)
    return {"n": count} | {name: float(found[name]) if name in found else None for name in SUMMARY}


def lag_correlations(driver: Floats, response: Floats, lags: Iterable[int]) -> Floats:
    """The correlation of the response with the driver each number of rows earlier, or a gap where it is undefined.

    >>> rain = np.random.default_rng(0).random(100)
    >>> int(lag_correlations(rain, np.roll(rain, 3), range(6)).argmax())
    3
    """
    return np.array([correlation(driver[: max(len(driver) - lag, 0)], response[lag:]) for lag in lags])


def correlation(first: Floats, second: Floats) -> float:
    """Over the rows where both are known."""
    known = np.isfinite(first + second)
    first, second = first[known], second[known]
    if len(first) < MIN_PAIRS or not np.ptp(first) or not np.ptp(second):
        return np.nan
    first, second = first - first.mean(), second - second.mean()
    return float(np.clip(first @ second / np.sqrt((first @ first) * (second @ second)), -1, 1))


def typical_change(values: Floats, leads: Floats) -> Floats:
    """The root mean square change over each lead, in rows. Past half the record it keeps growing, slowly."""
    tried = np.unique(np.geomspace(1, max(len(values) // 2, 1), 16).astype(int))
    filled = forward_fill(values)
    known = np.flatnonzero(np.isfinite(values))
    squares = [np.square(values[later] - filled[later - lag]) for lag in tried for later in [known[known >= lag]]]
    sizes = np.maximum.accumulate([np.sqrt(each.mean()) if each.size else 0.0 for each in squares])
    return np.asarray(np.interp(leads, tried, sizes) * np.maximum(leads / tried[-1], 1) ** 0.25)
