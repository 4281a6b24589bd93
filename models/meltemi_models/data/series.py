"""One variable as it was sent, and how its values combine into the intervals of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, in_runs, ratio, runs_of
from meltemi_models.basics.periods import DAY, HOUR, MONTH, YEAR, Duration, Grid, Period
from meltemi_models.basics.quantities import Quantity
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

GAPS_JUDGED = 15
# So many like gaps in a row are the series' spacing there, and not missing rows.
STEADY_GAPS = 4
# An interval has no value if one hole takes more than this share of it, and over an hour: its parts differ too much.
MAX_HOLE_SHARE = 0.1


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

    def held_at(self, moments: Ints) -> Floats:
        """The last value by each moment, or a gap."""
        return np.append(self.values, np.nan)[self.times.searchsorted(moments, side="right") - 1]

    def without(self, rows: Mask) -> "Series":
        """The rows keep their times, so that the spacing still shows."""
        return Series(self.times, np.where(rows, np.nan, self.values))


NO_SERIES = Series(np.empty(0, np.int64), np.empty(0))


def concatenated(parts: Sequence[Series]) -> Series:
    every = [NO_SERIES, *parts]
    return Series(np.concatenate([each.times for each in every]), np.concatenate([each.values for each in every]))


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
    opening = usual_gap(times[:4])
    gaps = np.concatenate([[gaps[0] if gaps[0] < 2 * opening else opening], gaps])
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


def _lengths(times: Ints, step: int, *, on_change: bool) -> Ints:
    """A row lasts until the next, unless rows are missing between them. Then it has the usual spacing."""
    usual, gaps = spacing(times, step), np.diff(times)
    if (gaps == usual[:-1]).all():
        return usual
    alike = np.abs(np.diff(gaps)) <= gaps[1:] // 8
    firsts, stops = runs_of(alike)
    long = stops - firsts + 1 >= STEADY_GAPS
    steady = in_runs(firsts[long], stops[long] + 1, len(gaps))
    usual = np.where(np.append(False, steady), np.append(0, gaps), usual)
    lengths = np.where(steady | (gaps < 1.5 * usual[:-1]), gaps, usual[:-1])
    if on_change and len(alike) >= GAPS_JUDGED and alike.mean() < 0.5:
        # A series with no spacing of its own is sent when it changes, so its values hold.
        lengths = np.maximum(lengths, np.minimum(gaps, min(step, HOUR)))
    return np.append(lengths, usual[-1:])


def ends_of(times: Ints, quantity: Quantity, grid: Grid) -> Ints:
    """When the interval of each row ends. Spacings of days and months follow the calendar."""
    step = grid.step.length
    # Rows that lie years apart are those years' values, and not their means.
    lengths = np.minimum(_lengths(times, step, on_change=quantity.combination != "sum"), YEAR)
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


def quantity_of(name: str, site: Site) -> Quantity:
    """The target adds up over time if its unit does."""
    quantity = variable(name).quantity
    return replace(quantity, combination="sum") if name == site.target and site.is_amount else quantity


def as_rates(name: str, series: Series, site: Site) -> Series:
    """Energy or volume as that of one step at the same rate, so that rows of any spacing compare."""
    if name != site.target or not site.is_amount:
        return series
    lengths = ends_of(series.times, quantity_of(name, site), site.grid) - series.times
    return Series(series.times, series.values * (site.step / lengths))


def from_rates(rates: Floats, period: Period, site: Site) -> Floats:
    """The target in each interval, from its mean rate."""
    return rates * (np.diff(period.edges) / site.step) if site.is_amount else rates


def combine(series: Series, ends: Ints, quantity: Quantity, period: Period, *, smooth: bool = False) -> Floats:
    """One value for each interval, to which each row counts for as long as it lies in it.

    It is a gap if under half covered or if it has a long hole; a sum, if not wholly covered. With `smooth`, rows that
    are coarser than the grid are interpolated.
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
    row, interval, seconds = _pieces(series.times, ends, period, whole=quantity.extent == "moment")
    count, spans, lengths, given = len(period), np.diff(period.edges), ends - series.times, series.values[row]
    covered = np.bincount(interval, seconds, count)
    if quantity.combination == "sum":
        one_row = ratio(covered, np.bincount(interval, minlength=count))
        total = np.bincount(interval, given * (seconds / lengths[row]), count)
        return np.where(covered > spans - one_row / 2, total, np.nan)
    if quantity.combination == "mean":
        values = np.where(covered > 0, np.bincount(interval, given * (seconds / covered[interval]), count), np.nan)
        if smooth and len(wide := interval[lengths[row] > 1.2 * period.grid.step.length]):
            values[wide] = np.interp(period.middles[wide], series.times + lengths // 2, series.values)
    else:
        values = np.full(count, np.nan)
        (np.fmin if quantity.combination == "least" else np.fmax).at(values, interval, given)
    if quantity.extent == "moment":
        return values
    return np.where((2 * covered >= spans) & ~_holed(series.times, ends, period), values, np.nan)


def _pieces(starts: Ints, ends: Ints, period: Period, *, whole: bool) -> tuple[Ints, Ints, Ints]:
    """Each row cut at the edges of the intervals: its number, the interval's, and the seconds that they share."""
    step, lengths = period.grid.step.length, ends - starts
    first, last = (period.grid.number(each) - period.first for each in (starts, ends - 1))
    # A day's or a month's value is that of its date, whatever the hour at which the gauge is read.
    whole_rows = whole | ((step >= DAY) & (np.abs(lengths - step) < step // 8))
    counts = np.where(whole_rows, 1, last - first + 1)
    row = np.repeat(np.arange(len(starts)), counts)
    interval = first[row] + np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    inside = (interval >= 0) & (interval < len(period))
    row, interval = row[inside], interval[inside]
    shared = np.minimum(ends[row], period.edges[interval + 1]) - np.maximum(starts[row], period.edges[interval])
    return row, interval, np.where(whole_rows[row], lengths[row], shared)


def _holed(starts: Ints, ends: Ints, period: Period) -> Mask:
    step, holed = period.grid.step.length, np.zeros(len(period), bool)
    if step > 2 * HOUR:
        longest = max(HOUR, MAX_HOLE_SHARE * step)
        opens, closes = np.append(period.start, ends), np.append(starts, period.end)
        long = closes - opens > longest
        _, interval, seconds = _pieces(opens[long], closes[long], period, whole=False)
        holed[interval[seconds > longest]] = True
        # Such a row stands for its whole interval.
        stands = np.abs(ends - starts - step) < step // 8
        holed[(period.grid.number(starts[stands]) - period.first).clip(0, len(period) - 1)] = False
    return holed


def _held(series: Series, period: Period) -> Floats:
    """The mean over time of a rate that holds until its next value."""
    if not len(series):
        return np.full(len(period), np.nan)
    knots = np.append(series.times, max(period.end, series.times[-1] + 1))
    volume = np.concatenate([[0], np.cumsum(series.values * np.diff(knots))])
    running = np.diff(np.maximum(period.edges, knots[0]).astype(float))
    return ratio(np.diff(np.interp(period.edges, knots, volume)), running)
