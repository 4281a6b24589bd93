"""Which readings are suspect. Flags are derived each time, so a better rule mends the past too."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from meltemi_models.arrays import Floats, Ints, Mask
from meltemi_models.outages import Outage
from meltemi_models.periods import HOUR
from meltemi_models.quantities import variable
from meltemi_models.series import Series, spacing
from meltemi_models.site import Site

NO_DATA_CODES = np.array([-999999, -99999, -32768, -32767, -9999.99, -9999.9, -9999, -6999, -999.99, -999.9, -999,
                          -99.99, -99.9, -99, 999.9, 9999, 9999.9, 32767, 65535, 99999, 999999])  # fmt: skip
MOST_INVALID_SHARE = 0.1


class Flag(IntEnum):
    """Up to `OUTAGE` a reading is real but atypical: scored, and not trained on. Past it, it is invalid."""

    NONE = 0
    STANDSTILL = 1
    OUTAGE = 2
    STUCK = 3
    SPIKE = 4
    INVALID_SECONDS = 5
    OUT_OF_RANGE = 6
    NO_DATA = 7

    @property
    def severity(self) -> str:
        return "invalid" if self > Flag.OUTAGE else "atypical"


def flags_of(name: str, readings: Mapping[str, Series], site: Site, outages: Sequence[Outage] = ()) -> Ints:
    """The gravest flag of each reading of one variable."""
    series = readings[name]
    flags = np.zeros(len(series), np.int8)
    if not len(series):
        return flags
    flags[out_of_range(name, series, site)] = Flag.OUT_OF_RANGE
    flags[no_data(series.values)] = Flag.NO_DATA

    def judge(flag: Flag, rows: Ints, suspect: Mask) -> None:
        flags[rows[suspect]] = flag

    if name != "invalid_seconds" and "invalid_seconds" in readings:
        rows = np.flatnonzero(flags == 0)
        lost = _at(readings["invalid_seconds"], series.times[rows])
        judge(Flag.INVALID_SECONDS, rows, lost > MOST_INVALID_SHARE * spacing(series.times, site.step)[rows])
    if name == site.target:
        rows = np.flatnonzero(flags == 0)
        judge(Flag.STUCK, rows, stuck(series[rows], site))
        for outage in outages:
            rows = np.arange(
                *series.times.searchsorted([outage.start - spacing(series.times[-16:], site.step)[-1] + 1, outage.end])
            )
            judge(Flag.OUTAGE, rows, flags[rows] == 0)
    if name == "power" and "wind_speed" in readings:
        rows = np.flatnonzero(flags == 0)
        share = series.values[rows] / site.capacity_at(series.times[rows])
        judge(Flag.STANDSTILL, rows, standstill(share, _at(readings["wind_speed"], series.times[rows])))
    return flags


def plainly_invalid(name: str, series: Series, site: Site) -> Mask:
    """What can be told of a batch by itself, without the readings around it."""
    return out_of_range(name, series, site) | no_data(series.values)


def _at(series: Series, times: Ints) -> Floats:
    """The values stamped with exactly these times."""
    if not len(series):
        return np.full(len(times), np.nan)
    rows = np.minimum(series.times.searchsorted(times), len(series) - 1)
    return np.where(series.times[rows] == times, series.values[rows], np.nan)


def out_of_range(name: str, series: Series, site: Site) -> Mask:
    quantity = variable(name).quantity
    if name == "power" and site.kind == "wind":
        capacity = site.capacity_at(series.times)
        return (series.values < -0.1 * capacity) | (series.values > 1.2 * capacity)
    return (series.values < quantity.low) | (series.values > quantity.high)


def no_data(values: Floats) -> Mask:
    """A logger's code for a missing value, unless the readings next to it make it a believable one."""
    coded = NO_DATA_CODES[NO_DATA_CODES.searchsorted(values).clip(max=len(NO_DATA_CODES) - 1)] == values
    if coded.any() and not coded.all():
        rows = np.arange(len(values))
        neighbours = np.interp(rows[coded], rows[~coded], values[~coded])
        usual_change = np.quantile(np.abs(np.diff(values[~coded], prepend=neighbours[0])), 0.95)
        coded[coded] = np.abs(values[coded] - neighbours) > np.maximum(3 * usual_change, 0.05 * np.abs(neighbours))
    return np.asarray(coded)


def stuck(series: Series, site: Site) -> Mask:
    """A meter that repeats one value for far longer than this series usually does."""
    if len(series) < 10 or site.kind not in ("load", "wind"):
        return np.zeros(len(series), bool)
    firsts = np.flatnonzero(np.diff(series.values, prepend=np.nan) != 0)
    counts = np.diff(firsts, append=len(series))
    lasted = series.times[firsts + counts - 1] - series.times[firsts]
    suspect = (lasted >= 3 * HOUR) & (counts >= max(4, 3 * np.quantile(counts, 0.9, method="lower")))
    if site.kind == "wind":
        share = series.values[firsts] / site.capacity_at(series.times[firsts])
        suspect &= (share > 0.02) & (share < 0.9)
    repeats = np.repeat(suspect, counts)
    repeats[firsts] = False
    return repeats


def standstill(share: Floats, speed: Floats) -> Mask:
    """A turbine that gives under half of what it usually gives in this wind."""
    known = (speed >= 0) & (speed < 20)
    suspect = np.zeros(len(share), bool)
    if known.any():
        bins = (speed[known] * 2).astype(int)
        usual = np.zeros(bins.max() + 1)
        filled = np.flatnonzero(np.bincount(bins) >= 5)
        usual[filled] = [np.median(share[known][bins == n]) for n in filled]
        suspect[known] = (usual[bins] > 0.05) & (share[known] < usual[bins] / 2)
    return suspect
