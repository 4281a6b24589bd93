"""A forecast's numbers as a few compressed bytes for each interval.

No number moves by over a thousandth of the 95 % band, and none that is on a bound moves at all. The value and the outer
quantiles lose their last bits, and the inner quantiles are counted in steps between the outer ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import QUANTILES, Forecast

# Across the 95 % band. They are stored as whole strides and, for the 80 % band, the steps that are left over.
STEPS, STRIDE = 32_000, 16
# The steps that each inner quantile is rounded to. A reading on the other side of the 80 % band moves its coverage.
ROUNDED_TO = np.array([16, *[48] * (len(QUANTILES) - 4), 16])[:, None]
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


def as_kept(forecast: Forecast, *, rounds_value: bool = False) -> Forecast:
    """With the numbers that it would be read back with, so that an answer is the same whether it is stored or not.

    A model's value is rounded. A portfolio's is not, so that it stays the sum of what its members serve.
    """
    value = _coarse_value(forecast) if rounds_value else forecast.value
    quantiles = _with_coarse_ends(replace(forecast, value=value))
    value, low, high = _decimal(np.array([value, *quantiles.T[[0, -1]]], np.float32))
    return replace(forecast, value=value, quantiles=_quantiles(low, _steps(quantiles), high))


def pack(forecast: Forecast, baseline: Floats) -> bytes:
    """It keeps the value and the outer quantiles as they are, so a forecast that is `as_kept` takes less."""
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
    nearest = np.rint(shares * STEPS / ROUNDED_TO).astype(np.int64) * ROUNDED_TO
    steps: Ints = np.where(shares < 1, nearest.clip(STRIDE * (shares > 0), STEPS - STRIDE), STEPS)
    steps[0], steps[-1] = np.minimum(steps[0], steps[1]), np.maximum(steps[-1], steps[-2])
    return steps


def _quantiles(low: Floats, steps: Ints, high: Floats) -> Floats:
    quantiles = np.empty((len(QUANTILES), len(low)))
    quantiles[0], quantiles[-1] = low, high
    quantiles[1:-1] = np.where(steps == STEPS, high, low + steps * ((high - low) / STEPS))
    return quantiles.T


def _coarse_value(forecast: Forecast) -> Floats:
    """It stays as it is unless it is inside the band both before and after."""
    value, low, high = forecast.value, forecast.quantiles[:, 0], forecast.quantiles[:, -1]
    coarse = _coarse(value, forecast.quantiles)
    return np.where((np.minimum(value, coarse) > low) & (np.maximum(value, coarse) < high), coarse, value)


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
