"""One variable as it was sent, and how its values combine into the intervals of a grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, mean_by, ratio
from meltemi_models.basics.periods import DAY, HOUR, MONTH, YEAR, Duration, Grid, Period
from meltemi_models.basics.quantities import Quantity

GAPS_JUDGED = 15


@dataclass(frozen=True)
class Series:
    """Values at rising instants. NaN marks a row whose value must not be used."""

    times: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Series":
        return Series(self.times[rows], self.values[rows])

    def between(self, start: int, end: int) -> "Series":
        first, stop = self.times.searchsorted([start, end])
        return self[first:stop]

    def without(self, rows: Mask) -> "Series":
        """The rows keep their times, so that the spacing still shows."""
        return Series(self.times, np.where(rows, np.nan, self.values))


NO_SERIES = Series(np.empty(0, np.int64), np.empty(0))


def usual_gap(times: Ints) -> int:
    """The median of the gaps between distinct times, in any order. It is 0 if there are none.

    >>> usual_gap(np.array([0, 60, 60, 120, 600]))
    60
    """
    gaps = np.diff(np.sort(times))
    gaps = np.sort(gaps[gaps > 0])
    return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0


def spacing(times: Ints, step: int) -> Ints:
    """The usual gap at each time, judged from the gaps before it so that later rows never change it."""
    gaps = np.diff(times)
    if len(gaps) == 0 or (gaps == gaps[0]).all():
        return np.full(len(times), gaps[0] if len(gaps) else step)
    # The first row has no gap before it. A long pause right after it is not its spacing, as the next gaps show.
    shortest = gaps[:3].min()
    gaps = np.concatenate([[gaps[0] if gaps[0] < 2 * shortest else shortest], gaps])
    usual: Ints = ndimage.median_filter(gaps, GAPS_JUDGED, mode="nearest", origin=GAPS_JUDGED // 2)
    # Two equal gaps in a row are a new spacing, if they are no longer than the step.
    steady = (
        np.concatenate([[False], np.abs(np.diff(gaps)) <= gaps[1:] // 20]) & (gaps > 2 * usual) & (gaps < 1.1 * step)
    )
    usual = np.where(steady, gaps, usual)
    if (usual > step).any():
        # Many missing rows must not pass for a coarser series.
        least = ndimage.minimum_filter1d(gaps, GAPS_JUDGED, mode="nearest", origin=GAPS_JUDGED // 2)
        usual = np.where(usual > step, np.maximum(least, step), usual)
    return usual


def ends_of(times: Ints, quantity: Quantity, grid: Grid) -> Ints:
    """When the interval of each row ends. Spacings of days and months follow the calendar."""
    step = grid.step.length
    # Rows that lie years apart are those years' values, and not their means.
    lengths = np.minimum(spacing(times, step), YEAR)
    if quantity.extent != "spacing":
        lengths = np.minimum(lengths, step)
    ends = times + lengths
    if lengths.max(initial=0) >= DAY - HOUR:
        months = np.where(lengths >= 28 * DAY - HOUR, np.rint(lengths / MONTH), 0).astype(int)
        days = np.where((months == 0) & (lengths >= DAY - HOUR), np.rint(lengths / DAY), 0).astype(int)
        for count in np.unique(months[months > 0]):
            ends[months == count] = grid.clock.add(times[months == count], Duration(months=int(count)))
        whole = days > 0
        ends[whole] = grid.clock.first_instant(grid.clock.wall(times[whole]) + days[whole] * DAY)
    return ends


def combine(series: Series, ends: Ints, quantity: Quantity, period: Period, *, smooth: bool = False) -> Floats:
    """One value for each interval. It is a gap if under half covered or, for a sum, not wholly covered.

    A row that is coarser than the grid is shared among the intervals that it covers or, if `smooth`, interpolated.
    """
    if quantity.combination == "direction":
        angle = np.radians(series.values)
        east, north = (
            combine(Series(series.times, part), ends, Quantity("component"), period, smooth=smooth)
            for part in (np.sin(angle), np.cos(angle))
        )
        bearing: Floats = np.degrees(np.arctan2(east, north)) % 360
        return bearing
    known = np.isfinite(series.values)
    if quantity.extent == "held":
        return _held(series[known], period)
    rows = known & (ends > period.start) & (series.times < period.end)
    series, ends = series[rows], ends[rows]
    count, lengths = len(period), ends - series.times
    first = period.grid.number(series.times) - period.first
    coarse = lengths > 1.2 * period.grid.step.length
    shares = np.ones(len(series), np.int64)
    shares[coarse] = period.grid.number(ends[coarse] - 1) - period.first - first[coarse] + 1
    row = np.repeat(np.arange(len(series)), shares)
    interval = first[row] + np.arange(len(row)) - (np.cumsum(shares) - shares)[row]
    inside = (interval >= 0) & (interval < count)
    row, interval = row[inside], interval[inside]

    spans = np.diff(period.edges)
    covered = np.bincount(interval, np.where(coarse[row], spans[interval], lengths[row]), count)
    if quantity.combination == "sum":
        one_row = ratio(covered, np.bincount(interval, minlength=count))
        total = np.bincount(interval, (series.values / shares)[row], count)
        return np.where(covered > spans - one_row / 2, total, np.nan)
    if quantity.combination != "mean":
        values = np.full(count, np.nan)
        (np.fmin if quantity.combination == "least" else np.fmax).at(values, interval, series.values[row])
    elif smooth and coarse.any():
        values = mean_by(interval, series.values[row], count)
        wide = interval[coarse[row]]
        values[wide] = np.interp(period.middles[wide], series.times + lengths // 2, series.values)
    else:
        values = mean_by(interval, series.values[row], count)
    return values if quantity.extent == "moment" else np.where(2 * covered >= spans, values, np.nan)


def _held(series: Series, period: Period) -> Floats:
    """The mean over time of a rate that holds until its next value."""
    if not len(series):
        return np.full(len(period), np.nan)
    knots = np.append(series.times, max(period.end, series.times[-1] + 1))
    volume = np.concatenate([[0], np.cumsum(series.values * np.diff(knots))])
    running = np.diff(np.maximum(period.edges, knots[0]).astype(float))
    return ratio(np.diff(np.interp(period.edges, knots, volume)), running)
