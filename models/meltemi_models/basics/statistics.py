"""Descriptive statistics, and correlations by lag."""

from collections.abc import Iterable
from typing import SupportsFloat

import numpy as np

from meltemi_models.basics.arrays import Floats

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
