"""The forecast of a weighted sum of assets."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.forecast import LEVELS, NORMAL, Forecast

DRAWS = 2000
INTERVALS_AT_ONCE = 1000


def weighted_sum(members: Sequence[Forecast], weights: Floats, correlations: Floats) -> Forecast:
    """Expected values add. Quantiles are those of sums of draws from each member's own, tied by a normal copula."""
    value = weights @ np.array([member.value for member in members])
    weighted = np.array([member.quantiles for member in members]) * weights[:, None, None]
    shares = _shares(correlations)
    tables = np.array_split(np.hstack(list(weighted)), len(value) // INTERVALS_AT_ONCE + 1)
    quantiles = np.concatenate([np.quantile(table @ shares, LEVELS, axis=1).T for table in tables])
    # The draws' tails are straight lines, which must not carry a sum past what bounds its members.
    lowest, highest = (pick(weighted, axis=2).sum(axis=0)[:, None] for pick in (np.min, np.max))
    return Forecast(members[0].period, value, np.clip(quantiles, lowest, highest))


def _shares(correlations: Floats) -> Floats:
    """[member and level, draw]: how much of each quantile makes up each draw."""
    sizes, axes = np.linalg.eigh(correlations)
    tied = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T @ np.random.default_rng(0).standard_normal((len(axes), DRAWS))
    # By rank, so that every member's own draws follow its quantiles exactly.
    scores = ndtri((tied.argsort(axis=1).argsort(axis=1) + 0.5) / DRAWS)
    below = np.clip(NORMAL.searchsorted(scores) - 1, 0, len(NORMAL) - 2)[:, None]
    onward = (scores[:, None] - NORMAL[below]) / np.diff(NORMAL)[below]
    shares = np.zeros((len(axes), len(NORMAL), DRAWS))
    np.put_along_axis(shares, below, 1 - onward, axis=1)
    np.put_along_axis(shares, below + 1, onward, axis=1)
    return shares.reshape(-1, DRAWS)
