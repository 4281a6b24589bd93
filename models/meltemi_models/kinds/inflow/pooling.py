"""One distribution from those that each weather trace gives."""

import numpy as np
from scipy.special import ndtri

from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.forecast import LEVELS, NORMAL
from meltemi_models.forecasts.marginals import even_levels

VALUES_EACH = 40


def _evenly_spread() -> Floats:
    """[level, value]: from quantiles to equally likely values, along straight lines on a normal scale."""
    scores = ndtri(even_levels(VALUES_EACH))
    below = np.clip(NORMAL.searchsorted(scores) - 1, 0, len(NORMAL) - 2)
    share, unit = (scores - NORMAL[below]) / np.diff(NORMAL)[below], np.eye(len(NORMAL))
    return np.asarray(unit[:, below] * (1 - share) + unit[:, below + 1] * share)


_EVENLY_SPREAD = _evenly_spread()


def pooled(quantiles: Floats) -> Floats:
    """The quantiles of a mixture, from [step, trace, level].

    >>> pooled(np.array([[NORMAL, NORMAL + 100]]))[0, [2, 5, 8]].round().tolist()
    [-0.0, 50.0, 100.0]
    """
    if quantiles.shape[1] == 1:
        return quantiles[:, 0]
    values = np.sort((quantiles @ _EVENLY_SPREAD).reshape(len(quantiles), -1), axis=1)
    ranks = LEVELS * values.shape[1] - 0.5
    return np.asarray(values[:, np.floor(ranks).astype(int)] + values[:, np.ceil(ranks).astype(int)]) / 2
