"""Which readings are suspect. Flags are derived each time, so a better rule mends the past too."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY
from meltemi_models.basics.quantities import Cleaning
from meltemi_models.basics.variables import variable
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series, spacing
from meltemi_models.site import Site

NO_DATA_CODES = np.array([-999999, -99999, -32768, -32767, -9999.99, -9999.9, -9999, -6999, -999.99, -999.9, -999,
                          -99.99, -99.9, -99, 999.9, 9999, 9999.9, 32767, 65535, 99999, 999999])  # fmt: skip
MAX_INVALID_SHARE = 0.1
MIN_ROWS_JUDGED = 20


class Flag(IntEnum):
    """Up to `OUTAGE` a reading is real but atypical: scored, and not trained on. Past it, it is invalid."""

    NONE = 0
    STANDSTILL = 1
    OUTAGE = 2
    STUCK = 3
    DEAD = 4
    SPIKE = 5
    INVALID_SECONDS = 6
    OUT_OF_RANGE = 7
    NO_DATA = 8

    @property
    def severity(self) -> str:
        return "invalid" if self > Flag.OUTAGE else "atypical"


def flags_of(name: str, readings: Mapping[str, Series], site: Site, outages: Sequence[Outage] = ()) -> Ints:
    """The flag of each reading of one variable. Each rule judges only what the rules before it have passed."""
    series, rules = readings[name], variable(name).quantity.cleaning
    flags = np.zeros(len(series), np.int8)

    def judge(flag: Flag, rule: Callable[[Series], Mask]) -> None:
        rows = np.flatnonzero(flags == 0)
        if len(rows):
            flags[rows[rule(series[rows])]] = flag

    def capacity_share(rows: Series) -> Floats:
        return rows.values / site.capacity_at(rows.times)

    judge(Flag.NO_DATA, lambda rows: no_data(rows.values))
    judge(Flag.OUT_OF_RANGE, lambda rows: out_of_range(name, rows, site))
    if name != "invalid_seconds" and "invalid_seconds" in readings:
        lost = readings["invalid_seconds"]
        judge(
            Flag.INVALID_SECONDS,
            lambda rows: _at(lost, rows.times) > MAX_INVALID_SHARE * spacing(rows.times, site.step),
        )
    if name == site.target and outages:
        judge(Flag.OUTAGE, lambda rows: _during(outages, rows.times, rows.times + spacing(rows.times, site.step)))
    if rules.dead_at_zero:
        judge(Flag.DEAD, dead)
    if seconds := rules.stuck_seconds:
        judge(Flag.STUCK, lambda rows: stuck(rows, seconds) & ~_at_rest(rows, rules, site))
    # After the stuck rule, so that a wild value which then stuck stands alone.
    if rules.smooth:
        judge(Flag.SPIKE, bursts)
        judge(Flag.SPIKE, spikes)
    if rules.follows_wind and (anemometer := min(filter(_is_own_speed, readings), default=None)):
        speed = readings[anemometer].without(flags_of(anemometer, readings, site) > 0)
        judge(Flag.STANDSTILL, lambda rows: standstill(capacity_share(rows), _at(speed, rows.times)))
    return flags


def invalid_by_itself(name: str, series: Series, site: Site) -> Mask:
    """What can be told of a batch by itself, without the readings around it."""
    return out_of_range(name, series, site) | no_data(series.values)


def _at_rest(series: Series, rules: Cleaning, site: Site) -> Mask:
    if rules.rests_at == "bounds":
        return np.asarray(~(np.abs(series.values / site.capacity_at(series.times) - 0.46) < 0.44))
    low, high = np.quantile(series.values, [0.02, 0.98])
    return np.asarray((np.abs(series.values - low) < 0.1 * (high - low)) & (rules.rests_at == "floor"))


def _is_own_speed(name: str) -> bool:
    return variable(name).quantity.name == "wind_speed" and not variable(name).label


def _at(series: Series, times: Ints) -> Floats:
    """The values stamped with exactly these times."""
    rows = np.minimum(series.times.searchsorted(times), len(series) - 1)
    return np.where(series.times[rows] == times, series.values[rows], np.nan)


def _during(outages: Sequence[Outage], starts: Ints, ends: Ints) -> Mask:
    opened, closed = (np.sort([getattr(outage, edge) for outage in outages]) for edge in ("start", "end"))
    return opened.searchsorted(ends) > closed.searchsorted(starts, side="right")


def out_of_range(name: str, series: Series, site: Site) -> Mask:
    quantity = variable(name).quantity
    if name == site.target and site.traits.bounds == "capacity":
        capacity = site.capacity_at(series.times)
        return (series.values < -0.1 * capacity) | (series.values > 1.2 * capacity)
    return (series.values < quantity.low) | (series.values > quantity.high)


def no_data(values: Floats) -> Mask:
    """A logger's code for a missing value, unless the readings next to it make it a believable one."""
    coded = NO_DATA_CODES[NO_DATA_CODES.searchsorted(values).clip(max=len(NO_DATA_CODES) - 1)] == values
    if coded.any() and not coded.all():
        rows = np.arange(len(values))
        neighbours = np.interp(rows[coded], rows[~coded], values[~coded])
        change = np.quantile(np.abs(np.diff(values[~coded], prepend=neighbours[0])), 0.95)
        # The more digits a code has, the more seldom a real value equals it, and the closer its neighbours must be.
        whole = np.where(values[coded] == -99, 3 * change, change)
        tolerance = np.where(values[coded] % 1 == 0, whole, 0.05 * np.abs(neighbours))
        coded[coded] = np.abs(values[coded] - neighbours) > tolerance
    return np.asarray(coded)


def dead(series: Series) -> Mask:
    """Zero from a meter that is otherwise nowhere near it. Zeros that recur, as at a plant shut at night, are real."""
    zero = series.values == 0
    if not zero.any() or (~zero).sum() < MIN_ROWS_JUDGED:
        return np.zeros(len(series), bool)
    low, middle = np.quantile(np.abs(series.values[~zero]), [0.02, 0.5])
    days_with_a_drop = len(np.unique(series.times[1:][zero[1:] & ~zero[:-1]] // DAY))
    return np.asarray(zero & (low > middle / 5) & (days_with_a_drop < _habitual_count(series)))


def _habitual_count(series: Series) -> float:
    """How many times a thing must happen to be a habit: about once a week."""
    return max(3, 0.12 * len(np.unique(series.times // DAY)))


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
    departure = np.abs(values - ndimage.median_filter(values, 5, mode="mirror"))
    # The usual change is judged nearby too, so that a stormy week is not held to a quiet year's measure.
    change = np.abs(np.diff(values, prepend=values[1]))
    usual = np.maximum(ndimage.percentile_filter(change, 70, 49, mode="mirror"), np.quantile(change, 0.8))
    limit = np.maximum(6 * usual, 0.25 * np.ptp(np.quantile(values, [0.05, 0.95])))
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
    often = _habitual_count(series) if min_seconds < DAY else 3
    repeats = np.repeat(suspect & ~np.isin(series.values[firsts], levels[returns >= often]), counts)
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
