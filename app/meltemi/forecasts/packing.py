"""A forecast's numbers as a few compressed bytes for each interval.

The value keeps single precision, as does a quantile on a bound. No other number moves by over a thousandth of the
95 % band: the outer quantiles lose their last bits, and the inner ones are counted in steps between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import QUANTILES, Forecast

# Across the 95 % band, and stored as whole strides. Most quantiles are rounded to a few strides. The 80 % band's keep
# the steps that are left over, since a reading on the other side of one would move its coverage.
STEPS, STRIDE, ROUNDED_TO = 32_000, 16, 32
# Of that band. The rest of the thousandth is left to single precision.
MAX_SHIFT = 0.0008
_INNER = len(QUANTILES) - 2
# The value, the outer quantiles and the baseline.
_SINGLES = 4
_POWERS = 10.0 ** np.arange(16)
Bytes = NDArray[np.uint8]


@cache
def _codec() -> pa.Codec:
    return pa.Codec("zstd", compression_level=3)


def as_kept(forecast: Forecast) -> Forecast:
    """With the numbers that it would be read back with, so that an answer is the same whether it is stored or not."""
    quantiles = _with_coarse_ends(forecast)
    value, low, high = _decimal(np.array([forecast.value, *quantiles.T[[0, -1]]], np.float32))
    return replace(forecast, value=value, quantiles=_quantiles(low, _steps(quantiles), high))


def pack(forecast: Forecast, baseline: Floats) -> bytes:
    """It keeps the outer quantiles as they are, so it is smaller for a forecast that is `as_kept`."""
    value, quantiles = forecast.value, forecast.quantiles
    # Infinity says that the baseline is the forecast's own value.
    plain = np.where(baseline.astype(np.float32) == value.astype(np.float32), np.inf, _coarse(baseline, quantiles))
    singles = [value, quantiles[:, 0], quantiles[:, -1], plain, *forecast.extras.values()]
    strides, rests = np.divmod(_steps(quantiles), STRIDE)
    # A band's shape changes slowly, so differences are small.
    changes = np.diff(np.diff(strides, axis=0, prepend=0), axis=1, prepend=0)
    unsigned = np.where(changes < 0, -2 * changes - 1, 2 * changes)
    both_rests = (rests[0] * STRIDE + rests[-1]).astype(np.uint8)
    planes = (*_planes(np.array(singles, "<f4")), *_planes(unsigned.astype("<u2")), both_rests)
    # Frames follow one another. Each has a code of its own, which suits bytes of like weight.
    return b"".join(_codec().compress(plane.tobytes(), asbytes=True) for plane in planes)


def unpack(packed: Sequence[bytes], lengths: Sequence[int], extras: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The value, quantiles, baseline and extras of some forecasts, end to end. Each has that many extras."""
    split = 4 * (_SINGLES + extras)
    height = split + 2 * _INNER + 1
    blocks = [
        np.frombuffer(_codec().decompress(each, height * length, asbytes=True), np.uint8).reshape(height, length)
        for each, length in zip(packed, lengths, strict=True)
    ]
    planes = np.concatenate(blocks, axis=1)
    singles, unsigned = _from_planes(planes[:split], "<f4"), _from_planes(planes[split:-1], "<u2").astype(np.int32)
    changes = (unsigned >> 1) ^ -(unsigned & 1)
    steps = STRIDE * _sums_within(changes, np.array(lengths)).cumsum(axis=0, dtype=np.int32)
    steps[[0, -1]] += np.divmod(planes[-1], STRIDE)
    value, low, high, baseline = _decimal(singles[:_SINGLES])
    baseline = np.where(np.isposinf(baseline), value, baseline)
    return value, _quantiles(low, steps, high), baseline, singles[_SINGLES:].astype(float)


def _steps(quantiles: Floats) -> Ints:
    """A row for each inner quantile. One is put on a bound only if it was there."""
    low, inner, high = quantiles[:, 0], quantiles[:, 1:-1].T, quantiles[:, -1]
    shares = np.divide(inner - low, high - low, out=np.zeros(inner.shape), where=high > low)
    counts = np.array([STEPS, *[STEPS // ROUNDED_TO] * (_INNER - 2), STEPS])[:, None]
    steps: Ints = np.rint(shares * counts).clip(shares > 0, counts - (shares < 1)).astype(np.int64) * (STEPS // counts)
    steps[0], steps[-1] = np.minimum(steps[0], steps[1]), np.maximum(steps[-1], steps[-2])
    return steps


def _quantiles(low: Floats, steps: Ints, high: Floats) -> Floats:
    quantiles = np.empty((len(QUANTILES), len(low)))
    quantiles[0], quantiles[-1] = low, high
    quantiles[1:-1] = np.where(steps == STEPS, high, low + steps * ((high - low) / STEPS))
    return quantiles.T


def _with_coarse_ends(forecast: Forecast) -> Floats:
    """An outer quantile stays as it is unless it can move inwards without meeting the value or the next quantile."""
    quantiles, value = forecast.quantiles.copy(), forecast.value
    low, high = (_coarse(quantiles[:, n], quantiles, rounding) for n, rounding in ((0, np.ceil), (-1, np.floor)))
    moves_up = (quantiles[:, 0] > forecast.floor) & (low < np.minimum(quantiles[:, 1], value))
    moves_down = (quantiles[:, -1] < forecast.ceiling) & (high > np.maximum(quantiles[:, -2], value))
    quantiles[moves_up, 0], quantiles[moves_down, -1] = low[moves_up], high[moves_down]
    return quantiles


def _coarse(values: Floats, quantiles: Floats, rounding: Callable[[Floats], Floats] = np.rint) -> Floats:
    """Rounded to a power of two, which leaves bits at zero."""
    shift = np.ptp(quantiles, axis=1) * MAX_SHIFT
    step = np.ldexp(0.5, np.frexp(shift)[1])
    return np.where(shift > 0, rounding(values / step) * step, values)


def _decimal(singles: NDArray[np.float32]) -> Floats:
    """3.6 for the single that is nearest to it, so that a reading at a bound of 3.6 is inside the band."""
    with np.errstate(all="ignore"):
        scale = _POWERS.take(6 - np.floor(np.log10(np.abs(singles))).astype(np.int32), mode="clip")
        short = np.rint(singles * scale) / scale
    return np.where(short.astype(np.float32) == singles, short, singles)


def _planes(columns: NDArray[np.generic]) -> Bytes:
    """The first bytes of all numbers, then the second ones, and so on."""
    return np.moveaxis(np.ascontiguousarray(columns)[..., None].view(np.uint8), -1, 0)


def _from_planes(planes: Bytes, kind: str) -> NDArray[np.float32]:
    by_weight = planes.reshape(np.dtype(kind).itemsize, -1, planes.shape[1])
    return np.stack(list(by_weight), axis=-1).view(kind)[..., 0]


def _sums_within(changes: Ints, lengths: Ints) -> Ints:
    """Running sums along each row, which start anew with each forecast."""
    firsts = np.cumsum(lengths) - lengths
    changes[:, firsts[1:]] -= np.add.reduceat(changes, firsts, axis=1)[:, :-1]
    return changes.cumsum(axis=1, dtype=np.int32)
