"""Readings that come every few seconds, as means of five minutes, which is all that a model needs of them.

Each hour is condensed by itself, so the result for an hour can be kept for as long as its readings stay the same.
"""

import math

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, in_runs, runs_of
from meltemi_models.basics.periods import HOUR, MINUTE, Duration, Grid, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data import cleaning_rules as rules
from meltemi_models.data.cleaning import invalid_by_itself
from meltemi_models.data.series import STEADY_GAPS, Series, combine, concatenated, ends_of, quantity_of, usual_gap
from meltemi_models.site import Site

# Every zone's offset is a multiple of it, so no mean lies across two intervals of an asset's grid.
LONGEST_MEAN = 5 * MINUTE
# A reading is judged by so much of its hour up to the end of its mean, so that no mean rests on a later value.
JUDGED_BY = 15 * MINUTE
# With fewer readings to a mean, too little is gained for the detail that cleaning loses.
MIN_CONDENSED = 10
# Keeps the means of a stuck meter equal, however many readings each has.
DECIMALS = 9


def mean_seconds(site: Site) -> int:
    return math.gcd(site.step, LONGEST_MEAN)


def longest_gap(site: Site) -> int:
    """Between readings that are condensed."""
    return mean_seconds(site) // MIN_CONDENSED


def condensed(name: str, series: Series, site: Site) -> Series:
    """Hours with coarser readings stay as they are."""
    close = np.diff(series.times) <= longest_gap(site)
    parts, done = [], 0
    for hour in np.unique(series.times[1:][close] // HOUR * HOUR).tolist():
        first, stop = series.times.searchsorted([hour, hour + HOUR])
        if _is_dense(series.times[first:stop] - hour, longest_gap(site)):
            parts += [series[done:first], _means(name, series[first:stop], site)]
            done = stop
    return concatenated([*parts, series[done:]]) if parts else series


def _is_dense(seconds: Ints, longest: int) -> bool:
    """Values that are sent on change hold until the next, which may be in another hour. They must fill theirs."""
    gap = usual_gap(seconds)
    if len(seconds) <= STEADY_GAPS or gap > longest:
        return False
    is_steady = np.mean(np.abs(np.diff(seconds) - gap) <= gap // 8) >= 0.5
    return bool(is_steady or (seconds[0] <= longest and seconds[-1] >= HOUR - longest))


def _means(name: str, hour: Series, site: Site) -> Series:
    quantity, seconds = variable(name).quantity, mean_seconds(site)
    period = Grid(site.clock, Duration(seconds=seconds)).covering(int(hour.times[0]), int(hour.times[-1]) + 1)
    ends, invalid = ends_of(hour.times, quantity_of(name, site), site.grid), _invalid_by_then(name, hour, period, site)
    # Energy or volume as that of a mean's whole time, at the same rate.
    rates = hour.values * (seconds / (ends - hour.times)) if name == site.target and site.is_amount else hour.values
    valid = Series(hour.times, rates).without(invalid)
    values = _totals(valid, ends, period) if quantity.combination == "sum" else combine(valid, ends, quantity, period)
    # Where too little is valid, one of the invalid readings stands for the rest, so that cleaning flags it.
    examples, coded = np.full(len(period), np.nan), np.isin(hour.values, rules.NO_DATA_CODES)
    examples[(hour.times[invalid] - period.start) // seconds] = np.where(coded, hour.values, rates)[invalid]
    means = Series(period.starts, np.where(np.isnan(values), examples, values.round(DECIMALS)))
    means = means[np.isfinite(means.values)]
    if quantity.extent != "held":
        return means
    # The rate that holds on is the last one, and not the last mean.
    return concatenated([means[means.times < hour.times[-1]], hour[-1:]])


def _invalid_by_then(name: str, hour: Series, means: Period, site: Site) -> Mask:
    invalid = np.zeros(len(hour), bool)
    bounds = np.column_stack([means.edges[1:] - JUDGED_BY, means.starts, means.edges[1:]])
    for earliest, first, stop in hour.times.searchsorted(bounds).tolist():
        if first < stop:
            invalid[first:stop] = _invalid(name, hour[earliest:stop], site)[first - earliest :]
    return invalid


def _invalid(name: str, rows: Series, site: Site) -> Mask:
    """The faults that a mean would hide. Longer ones show in the means, where the whole record judges them."""
    ways, invalid = variable(name).quantity.cleaning, invalid_by_itself(name, rows, site)
    if ways.dead_at_zero and (rows.values == 0).any() and not invalid.all():
        firsts, stops = runs_of(rules.dead(rows[~invalid], noisy=False))
        brief = (stops - firsts) * usual_gap(rows.times) < mean_seconds(site)
        invalid[~invalid] = in_runs(firsts[brief], stops[brief], int((~invalid).sum()))
    if ways.smooth and not invalid.all():
        invalid[~invalid] = rules.bursts(rows[~invalid])
    return invalid


def _totals(series: Series, ends: Ints, period: Period) -> Floats:
    """Each reading counts where it is stamped, since one that is split at the hour would leave both parts short."""
    known, seconds = np.isfinite(series.values), period.grid.step.length
    places, lengths = (series.times[known] - period.start) // seconds, (ends - series.times)[known]
    is_whole = np.bincount(places, lengths, len(period)) > seconds - usual_gap(series.times)
    return np.where(is_whole, np.bincount(places, series.values[known], len(period)), np.nan)
