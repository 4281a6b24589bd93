"""Readings as a chunk that plain SQL can read, and back, with every bit kept.

A chunk's `runs` is a JSON object. Each key is a number of seconds after `first_time`, and holds the values that follow
from then on, `step` seconds apart and multiplied by `scale`:

>>> chunk = encode(np.array([(600, 1.5, 0), (660, 2.0, 0), (900, 0.1, 0)], READING))
>>> chunk["first_time"], chunk["step"], chunk["scale"], chunk["runs"]
(600, 60, 10, '{"0":[15,20],"300":[1]}')
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from numpy.typing import NDArray

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.data.series import Series, usual_gap

READING = np.dtype([("time", np.int64), ("value", np.float64), ("arrived_at", np.int64)])
Readings = NDArray[np.void]
"""Of one series, in the order of time."""
Chunk = sa.Row[*tuple[Any, ...]]
# Longer chunks are hardly smaller, and cost more to correct. One is split when it has grown to twice this.
CHUNK_VALUES = 2048
MAX_DECIMALS = 12


def in_chunks(readings: Readings) -> list[Readings]:
    return np.array_split(readings, max(len(readings) // CHUNK_VALUES, 1)) if len(readings) else []


def encode(readings: Readings) -> dict[str, Any]:
    times = readings["time"]
    step, (scale, numbers) = usual_gap(times), _scaled(np.ascontiguousarray(readings["value"]))
    edges = [0, *(np.flatnonzero(np.diff(times) != step) + 1).tolist(), len(times)]
    offsets = (times - times[0]).tolist()
    runs = {str(offsets[first]): numbers[first:stop] for first, stop in pairwise(edges)}
    return {
        "first_time": int(times[0]),
        "last_time": int(times[-1]),
        "count": len(times),
        "step": step,
        "scale": scale,
        # A batch arrives at one time, so nearly all of these are zeros, or a feed's steady pace.
        "arrivals": zlib.compress(np.diff(readings["arrived_at"], prepend=0).astype("<i8").tobytes()),
        "runs": orjson.dumps(runs, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
    }


def _scaled(values: Floats) -> tuple[int, Floats | Ints]:
    """Whole numbers, which are shorter, if a division gives the very same values back."""
    largest = float(np.abs(values).max())
    for scale in (10**decimals for decimals in range(MAX_DECIMALS + 1)):
        if largest * scale >= 2**53:
            break
        whole = np.rint(values * scale).astype(np.int64)
        if (whole / scale).tobytes() == values.tobytes():
            return scale, whole
    return 1, values


def decode(chunk: Chunk) -> Readings:
    runs: dict[str, list[float]] = orjson.loads(chunk.runs)
    lengths = np.array([len(run) for run in runs.values()])
    readings = np.empty(lengths.sum(), READING)
    # When the chunk would have begun, had each run been its only one.
    origins = chunk.first_time + np.array([int(key) for key in runs]) - (lengths.cumsum() - lengths) * chunk.step
    readings["time"] = origins.repeat(lengths) + np.arange(len(readings)) * chunk.step
    readings["value"] = np.fromiter(chain.from_iterable(runs.values()), float, len(readings)) / chunk.scale
    readings["arrived_at"] = np.frombuffer(zlib.decompress(chunk.arrivals), "<i8").cumsum()
    return readings


def as_series(readings: Readings) -> Series:
    return Series(readings["time"].copy(), readings["value"].copy())


def joined(parts: Iterable[Readings]) -> Readings:
    """As bytes, since NumPy would copy them field by field."""
    return np.frombuffer(bytearray().join(part.data for part in parts), READING)


def in_order(readings: Readings) -> Readings:
    return readings[np.argsort(readings["time"], kind="stable")]


def within(readings: Readings, start: int, end: int) -> Readings:
    """By `bisect`, since NumPy would first copy the times out of the records."""
    times = readings["time"]
    return readings[bisect_left(times, start) : bisect_left(times, end)]


def outside(readings: Readings, start: int, end: int) -> Readings:
    kept: Readings = readings[(readings["time"] < start) | (readings["time"] >= end)]
    return kept
