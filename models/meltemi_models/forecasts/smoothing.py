"""A smooth curve through the means of intervals, for steps finer than theirs.

Each interval holds a parabola with its own mean, as in the piecewise parabolic method of Colella and Woodward.
It rises or falls with its neighbours, so a plateau stays flat and a step does not ring.
"""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce
from meltemi_models.basics.periods import Period

_ZERO = np.zeros(1)


def smooth_means(means: Floats, source: Period, edges: Ints, breaks: Mask, floor: Floats, ceiling: Floats) -> Floats:
    """The curve's mean between each two edges, for each row of means on the intervals of `source`.

    `breaks` marks the seams between intervals at which it may jump. It is below zero only where the mean is.
    """
    left, right = _ends(means, breaks)
    tilt, bend = (right - left) / 2, (right + left) / 2
    floor = np.where(means >= 0, np.maximum(floor, 0), floor)
    floor, ceiling = np.minimum(floor, means), np.maximum(ceiling, means)
    kept = _share_within(tilt, bend, means - floor, ceiling - means)

    seams, owner = _pieces(source, edges)
    start, end = ((each - source.starts[owner]) / np.diff(source.edges)[owner] for each in (seams[:-1], seams[1:]))
    tilted, bent = start + end - 1, 2 * (start**2 + start * end + end**2) - 3 * (start + end) + 1
    pieces = means[:, owner] + (kept * tilt)[:, owner] * tilted + (kept * bend)[:, owner] * bent
    return _joined(pieces.clip(floor[:, owner], ceiling[:, owner]), seams, edges)


def stepped_means(means: Floats, source: Period, edges: Ints) -> Floats:
    """The same of a staircase."""
    seams, owner = _pieces(source, edges)
    return _joined(means[..., owner], seams, edges)


def _pieces(source: Period, edges: Ints) -> tuple[Ints, Ints]:
    """The edges of both grids together, and the interval of `source` that holds each piece."""
    seams = np.union1d(edges, source.edges.clip(edges[0], edges[-1]))
    return seams, source.edges.searchsorted(seams[:-1], side="right") - 1


def _joined(pieces: Floats, seams: Ints, edges: Ints) -> Floats:
    if len(seams) == len(edges):
        return pieces
    shares = np.diff(seams) / np.diff(edges)[edges.searchsorted(seams[:-1], side="right") - 1]
    return np.add.reduceat(pieces * shares, seams.searchsorted(edges[:-1]), axis=-1)


def _ends(means: Floats, breaks: Mask) -> tuple[Floats, Floats]:
    """How far the curve is from each interval's mean at its start and at its end."""
    beyond = np.full((len(means), 2), np.nan)
    rises = np.hstack([beyond, np.where(breaks, np.nan, np.diff(means)), beyond])
    rise = rises[:, 1:-1]
    curvature = coalesce(rises[:, 2:] - rises[:, :-2], _ZERO) / 12
    onward = np.clip(rise / 2 - curvature, np.minimum(rise, 0), np.maximum(rise, 0))
    left, right = (onward - rise)[:, :-1], onward[:, 1:]
    # Beside a break, the curve goes straight on.
    left = coalesce(left, coalesce(-right, _ZERO))
    right = coalesce(right, -left)
    # With one end over twice as far as the other, a parabola would turn back. Only a peak or a trough should.
    reach = np.where(left * right > 0, np.inf, 2 * np.minimum(np.abs(left), np.abs(right)))
    return left.clip(-reach, reach), right.clip(-reach, reach)


def _share_within(tilt: Floats, bend: Floats, room_below: Floats, room_above: Floats) -> Floats:
    """How much of each parabola's shape can be kept without passing a bound."""
    vertex = np.clip(np.divide(-tilt, 3 * bend, out=np.zeros(tilt.shape), where=bend != 0), -1, 1)
    extremes = np.array([bend - tilt, bend + tilt, tilt * vertex + bend * (3 * vertex**2 - 1) / 2])
    needed, room = np.array([-extremes.min(axis=0), extremes.max(axis=0)]), np.array([room_below, room_above])
    return np.asarray(np.divide(room, needed, out=np.ones(room.shape), where=needed > room).min(axis=0))
