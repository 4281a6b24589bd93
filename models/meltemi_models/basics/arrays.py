"""Array types, and the few operations on series with gaps. A gap is NaN."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Cell = TypeVar("Cell", bound=np.generic)


def lagged(values: NDArray[Cell], rows: int) -> NDArray[Cell]:
    """Each row as it was so many before. The first stands in for those before it.

    >>> lagged(np.array([5, 6, 7, 8]), 2).tolist()
    [5, 5, 5, 6]
    """
    return values[np.maximum(np.arange(len(values)) - rows, 0)]


def last_true(mask: Mask) -> Ints:
    """For each row, the latest row up to it that is true in the same column, or -1."""
    rows = np.arange(len(mask)).reshape(-1, *[1] * (mask.ndim - 1))
    return np.maximum.accumulate(np.where(mask, rows, -1), axis=0)


def known_length(values: Floats) -> int:
    """The number of rows up to the last known one.

    >>> [known_length(np.array(each)) for each in ([np.nan, 1, np.nan], [np.nan], [])]
    [2, 0, 0]
    """
    return int(np.flatnonzero(np.isfinite(values)).max(initial=-1)) + 1


def forward_fill(values: Floats, limit: float = np.inf) -> Floats:
    """Fill each gap with the value before it, for at most `limit` rows.

    >>> forward_fill(np.array([np.nan, 1, np.nan, np.nan]), limit=1).tolist()
    [nan, 1.0, 1.0, nan]
    """
    source = last_true(np.isfinite(values))
    age = (np.arange(len(values)) - source.T).T
    return np.where((source >= 0) & (age <= limit), np.take_along_axis(values, source, axis=0), np.nan)


def interpolate_gaps(values: Floats, limit: float = np.inf) -> Floats:
    """Interpolate the gaps of at most `limit` rows. One at an end repeats the nearest value.

    >>> interpolate_gaps(np.array([1, np.nan, 3, np.nan, np.nan, 6, np.nan]), limit=1).tolist()
    [1.0, 2.0, 3.0, nan, nan, 6.0, 6.0]
    """
    known = np.isfinite(values)
    if known.all() or not known.any():
        return values
    rows = np.arange(len(values))
    line = np.interp(rows, rows[known], values[known])
    gap = len(values) - 2 - last_true(known[::-1])[::-1] - last_true(known)
    return np.where(gap <= limit, line, np.nan)


def runs_of(mask: Mask) -> tuple[Ints, Ints]:
    """The first row of each run of true ones, and the row after its last.

    >>> [each.tolist() for each in runs_of(np.array([True, False, True, True]))]
    [[0, 2], [1, 4]]
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def in_runs(firsts: Ints, stops: Ints, count: int) -> Mask:
    return np.cumsum(np.bincount(firsts, minlength=count + 1) - np.bincount(stops, minlength=count + 1))[:-1] > 0


def ratio(numerator: Floats | Ints, denominator: Floats | Ints) -> Floats:
    """The quotient, with a gap wherever the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def mean_of_known(values: Floats, axis: int = 0) -> Floats:
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis))


def mean_by(groups: Ints, values: Floats, count: int) -> Floats:
    """The mean of the known values in each of `count` groups."""
    known = np.isfinite(values)
    return ratio(np.bincount(groups[known], values[known], count), np.bincount(groups[known], minlength=count))


def coalesce(preferred: Floats, other: Floats) -> Floats:
    return np.where(np.isfinite(preferred), preferred, other)


def merged(preferred: Mapping[str, Floats], other: Mapping[str, Floats]) -> dict[str, Floats]:
    """Every column of either, in order of name. Where both have it, the other fills the gaps of the preferred."""
    both = {name: coalesce(preferred[name], other[name]) for name in preferred.keys() & other.keys()}
    return dict(sorted({**preferred, **other, **both}.items()))


def spread(values: Floats) -> float:
    """The standard deviation of the known values, or 1 where they do not vary."""
    known = values[np.isfinite(values)]
    deviation = float(known.std()) if known.size else 0.0
    return deviation if deviation > 1e-9 * float(np.abs(known).max(initial=1e-9)) else 1.0
