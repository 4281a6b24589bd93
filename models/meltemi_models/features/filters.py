"""Exponential smoothing along the first axis."""

from functools import lru_cache

import numpy as np

from meltemi_models.basics.arrays import Floats, ratio

BLOCK = 16
# Up to this many rows, one matrix product is quicker than blocks.
FEW_ROWS = 128
_AGES = np.arange(BLOCK)[:, None] - np.arange(BLOCK)


@lru_cache(maxsize=512)
def _block_weights(keep: float) -> Floats:
    return np.where(_AGES >= 0, keep ** np.abs(_AGES), 0)


def _accumulated(values: Floats, keep: float) -> Floats:
    """y[n] = values[n] + keep * y[n - 1], for values without gaps.

    Each block of rows is one matrix product, and what the blocks hand on follows the same rule. With
    `scipy.signal.lfilter` in its place, a load forecast takes a tenth longer and every process 38 MB more.
    """
    count, width = len(values), int(np.prod(values.shape[1:]))
    blocks = np.zeros((-(-count // BLOCK), BLOCK, width))
    blocks.reshape(-1, width)[:count] = values.reshape(count, width)
    weights = _block_weights(float(keep))
    if len(blocks) > 1:
        blocks[1:, 0] += keep * _accumulated(weights[-1] @ blocks[:-1], keep**BLOCK)
    return (weights @ blocks).reshape(-1, *values.shape[1:])[:count]


def linear_reservoir(values: Floats, time: float, start: Floats | float = 0.0) -> Floats:
    """The response of a store that drains with this time constant, in rows, and held `start` before the first."""
    keep = np.exp(-1 / time)
    inflow = (1 - keep) * values.astype(float)
    inflow[:1] += keep * np.asarray(start)
    return _accumulated(inflow, keep)


@lru_cache(maxsize=32)
def _mean_weights(half_life: float, dtype: np.dtype[np.floating]) -> Floats:
    """Row n holds the weights of the first n + 1 values in their mean."""
    ages = np.arange(FEW_ROWS)[:, None] - np.arange(FEW_ROWS)
    weights = 0.5 ** (np.abs(ages) / half_life)
    # Weights too small to matter would be subnormal, which slows a product tenfold.
    weights[(ages < 0) | (weights < 1e-20)] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype)


def ewma(values: Floats, half_life: float) -> Floats:
    """The exponentially weighted mean of the known values up to each row.

    >>> ewma(np.array([3.0, np.nan, 8.0]), half_life=1).tolist()
    [3.0, 3.0, 7.0]
    """
    known, keep = np.isfinite(values), 0.5 ** (1 / half_life)
    if known.all() and 0 < len(values) <= FEW_ROWS:
        weights = _mean_weights(half_life, np.result_type(values, np.float32))[: len(values), : len(values)]
        return (weights @ values.reshape(len(values), -1)).reshape(values.shape)
    if known.all():
        weights = -np.expm1(np.log(keep) * np.arange(1, len(values) + 1)) / (1 - keep)
        return np.asarray(_accumulated(values, keep) / weights.reshape(-1, *[1] * (values.ndim - 1)))
    totals, weights = (_accumulated(part, keep) for part in (np.where(known, values, 0.0), known * 1.0))
    return ratio(totals, np.where(weights > 1e-200, weights, 0))


def age_weights(count: int, half_life: float) -> Floats:
    """Weights of `count` rows in time order: 1 for the last, and half that for each half-life before it."""
    return 0.5 ** (np.arange(count)[::-1] / half_life)
