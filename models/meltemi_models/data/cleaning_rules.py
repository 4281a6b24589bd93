"""The rules by which single readings are suspect. Each sees only the rows that the rules before it have passed."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask, in_runs, mean_by, ratio, runs_of
from meltemi_models.basics.periods import DAY, HOUR, Clock
from meltemi_models.basics.quantities import Cleaning
from meltemi_models.basics.variables import variable
from meltemi_models.data.departures import MAX_REAL_STEP, MIN_ROWS_JUDGED
from meltemi_models.data.habits import habitual_count
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series, usual_gap
from meltemi_models.site import Site

NO_DATA_CODES = np.array([-999999, -99999, -32768, -32767, -9999.99, -9999.9, -9999, -6999, -999.99, -999.9, -999,
                          -99.99, -99.9, -99, 999.9, 9999, 9999.9, 32767, 65535, 99999, 999999])  # fmt: skip
# Output under this share of capacity is none. For so long in such a forecast wind, in m/s, it is a standstill.
IDLE_SHARE, MIN_IDLE_SECONDS, PRODUCTIVE_SPEED = 0.005, 6 * HOUR, 7.5


def at_rest(series: Series, rules: Cleaning, site: Site) -> Mask:
    if rules.rests_at == "bounds":
        return np.asarray(~(np.abs(series.values / site.capacity_at(series.times) - 0.46) < 0.44))
    low, high = np.quantile(series.values, [0.02, 0.98])
    return np.asarray((np.abs(series.values - low) < 0.1 * (high - low)) & (rules.rests_at == "floor"))


def stamped(series: Series, times: Ints) -> Floats:
    """The values stamped with exactly these times."""
    rows = np.minimum(series.times.searchsorted(times), len(series) - 1)
    return np.where(series.times[rows] == times, series.values[rows], np.nan)


def during(outages: Sequence[Outage], starts: Ints, ends: Ints) -> Mask:
    opened, closed = (np.sort([getattr(outage, edge) for outage in outages]) for edge in ("start", "end"))
    return opened.searchsorted(ends) > closed.searchsorted(starts, side="right")


def out_of_range(name: str, series: Series, site: Site) -> Mask:
    quantity = variable(name).quantity
    if name == site.target and site.traits.bounds == "capacity":
        capacity = site.capacity_at(series.times)
        return (series.values < -0.1 * capacity) | (series.values > 1.2 * capacity)
    if site.is_limit(name):
        return (series.values < 0) | (series.values > (1.001 if name == "available" else np.inf))
    return (series.values < quantity.low) | (series.values > quantity.high)


def no_data(values: Floats) -> Mask:
    """A logger's code for a missing value, unless the readings next to it make it a believable one."""
    coded = NO_DATA_CODES.take(NO_DATA_CODES.searchsorted(values), mode="clip") == values
    if coded.any() and not coded.all():
        rows = np.arange(len(values))
        neighbours = np.interp(rows[coded], rows[~coded], values[~coded])
        change = np.quantile(np.abs(np.diff(values[~coded], prepend=neighbours[0])), 0.95)
        # The more digits a code has, the more seldom a real value equals it, and the closer its neighbours must be.
        whole = np.where(values[coded] == -99, 3 * change, change)
        tolerance = np.where(values[coded] % 1 == 0, whole, 0.05 * np.abs(neighbours))
        coded[coded] = np.abs(values[coded] - neighbours) > tolerance
    return np.asarray(coded)


def dead(series: Series, *, noisy: bool) -> Mask:
    """Zero from a meter that is otherwise nowhere near it. Zeros that recur, as at a plant shut at night, are real."""
    sizes = np.abs(series.values)
    zero = sizes <= 0.01 * np.median(sizes) * noisy
    if not zero.any() or (~zero).sum() < MIN_ROWS_JUDGED:
        return np.zeros(len(series), bool)
    low, middle = np.quantile(sizes[~zero], [0.02, 0.5])
    days_with_a_drop = len(np.unique(series.times[1:][zero[1:] & ~zero[:-1]] // DAY))
    return np.asarray(zero & (low > middle / 5) & (days_with_a_drop < habitual_count(series)))


def excursions(series: Series, local: Clock) -> Mask:
    """Hours that are off by more than a real step, for any time or for theirs. The level of a day does not show it."""
    sizes = np.abs(series.values)
    if (
        len(series) < MIN_ROWS_JUDGED
        or sizes.max() < MAX_REAL_STEP * sizes.min()
        or usual_gap(series.times[-200:]) >= DAY
    ):
        return np.zeros(len(series), bool)
    hours = local.wall(series.times) % DAY // HOUR
    odd = np.zeros(len(series), bool)
    for each in (
        sizes,
        np.nan_to_num(ratio(sizes, mean_by(hours, np.minimum(sizes, np.quantile(sizes, 0.95)), 24)[hours])),
    ):
        low, middle, high = np.quantile(each, [0.05, 0.5, 0.95])
        odd |= ((each > MAX_REAL_STEP * high) | (each < low / MAX_REAL_STEP)) & (low > middle / 3)
    return odd


def bursts(series: Series) -> Mask:
    """Up to a dozen values that are off by many times the series' whole usual range."""
    values = series.values
    limit = 10 * np.ptp(np.quantile(values, [0.1, 0.9]))
    if len(values) < MIN_ROWS_JUDGED or not 0 < limit < np.ptp(values):
        return np.zeros(len(values), bool)
    return np.asarray(np.abs(values - ndimage.median_filter(values, 25, mode="mirror")) > limit)


def spikes(series: Series) -> Mask:
    """One or two values that stand far off those on both sides. The newest has one side only, so it needs more."""
    values = series.values
    if len(values) < MIN_ROWS_JUDGED:
        return np.zeros(len(values), bool)
    smoothed = ndimage.median_filter(values, 5, mode="mirror")
    departure = np.abs(values - smoothed)
    # The usual change is judged nearby too, so that a stormy week is not held to a quiet year's measure.
    change = np.abs(np.diff(values, prepend=values[1]))
    usual = np.maximum(ndimage.percentile_filter(change, 70, 49, mode="mirror"), np.quantile(change, 0.8))
    limit = np.maximum(6 * usual, 0.25 * np.ptp(np.quantile(values, [0.05, 0.95])))
    # A series that often switches by so much, and stays, may also do so briefly.
    limit = np.maximum(
        limit, 1.3 * np.sort(np.abs(np.diff(smoothed)))[-min(2 * habitual_count(series), len(values) - 1)]
    )
    limit[-2:] *= 2
    return np.asarray((departure > limit) & (limit > 0))


def stuck(series: Series, min_seconds: int) -> Mask:
    """One value repeated for far longer than this series usually holds one. The first of them is believed."""
    firsts = np.flatnonzero(np.diff(series.values, prepend=np.nan) != 0)
    if len(firsts) < MIN_ROWS_JUDGED:
        return np.zeros(len(series), bool)
    counts = np.diff(firsts, append=len(series))
    lasted = series.times[firsts + counts - 1] - series.times[firsts]
    suspect = (lasted >= min_seconds) & (counts >= 4 * np.quantile(counts, 0.9, method="lower"))
    # A level that the series keeps coming back to rest at is a floor or a setting.
    levels, returns = np.unique(series.values[firsts[suspect]], return_counts=True)
    often = habitual_count(series) if min_seconds < DAY else 3
    others = np.sort(series.values[~np.repeat(suspect, counts)])
    is_common = others.searchsorted(levels, side="right") - others.searchsorted(levels) > len(others) / 3
    repeats = np.repeat(suspect & ~np.isin(series.values[firsts], levels[(returns >= often) | is_common]), counts)
    repeats[firsts] = False
    return repeats


def standstill(share: Floats, speed: Floats) -> Mask:
    """A turbine that gives under half of what it usually gives in this wind. Above 20 m/s it may have cut out."""
    known = (speed >= 0) & (speed < 20)
    suspect = np.zeros(len(share), bool)
    if known.any():
        bins = (speed[known] * 2).astype(int)
        counts, ranked = np.bincount(bins), share[known][np.lexsort((share[known], bins))]
        usual = np.where(counts >= 5, ranked[np.cumsum(counts) - counts // 2 - 1], 0)
        # More wind gives no less power, which covers speeds that were seen mostly during a long stop.
        usual = np.maximum.accumulate(usual)
        suspect[known] = (usual[bins] > 0.05) & (share[known] < usual[bins] / 2)
    return suspect


def idle_in_wind(times: Ints, share: Floats, speed: Callable[[Ints], Floats], cut_out: float) -> Mask:
    """Runs of no output through hours of a forecast wind in which the plant otherwise runs."""
    spacing, idle = max(usual_gap(times[-200:]), 1), np.abs(share) < IDLE_SHARE
    firsts, stops = runs_of(idle)
    long = (stops - firsts) * spacing >= MIN_IDLE_SECONDS
    if not long.any():
        return np.zeros(len(times), bool)
    speeds = speed(times)
    # At a sheltered site, short calms show that it takes more.
    calms = speeds[idle & ~in_runs(firsts[long], stops[long], len(times)) & np.isfinite(speeds)]
    least = max(PRODUCTIVE_SPEED, np.quantile(calms, 0.9) + 1.5 if len(calms) >= 10 else 0)
    windy = np.cumsum([0, *((speeds > least) & (speeds < 0.8 * cut_out))]) * spacing
    stood = windy[stops] - windy[firsts] >= max(MIN_IDLE_SECONDS, 3 * spacing)
    return in_runs(firsts[stood], stops[stood], len(times))
