"""The rules by which a solar plant's readings are suspect. Nights, clipping and snow are no faults."""

from collections.abc import Iterator

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, runs_of
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.cleaning_rules import IDLE_SHARE
from meltemi_models.data.sun import DARK_ZENITH, Sun

NIGHT_SHARE = 0.02
MIN_FLAT_SECONDS, MIN_FLAT_ROWS, MIN_FLAT_SHARE = 2 * HOUR, 3, 0.05
# For so long under so much radiation, in W/m², and so high a sun, a plant that gives nothing stands still.
MIN_IDLE_SECONDS, PRODUCTIVE_RADIATION, PRODUCTIVE_ZENITH = 3 * HOUR, 100, 80
# The share of clear-sky radiation that is counted on where none is known.
DULL = 0.3
# Under this temperature, in °C, it may have snowed.
SNOW_BELOW = 1


def in_the_dark(share: Floats, sun: Sun) -> Mask:
    return np.asarray((share > NIGHT_SHARE) & (sun.zenith.min(axis=1) > DARK_ZENITH))


def _flat_runs(times: Ints, share: Floats) -> Iterator[tuple[int, int]]:
    """The first row and the stop of each run of one value that lasts for hours."""
    firsts = np.flatnonzero(np.diff(share, prepend=np.nan) != 0)
    stops = np.append(firsts[1:], len(share))
    long = (times[stops - 1] - times[firsts] >= MIN_FLAT_SECONDS) & (stops - firsts >= MIN_FLAT_ROWS)
    flat = long & (share[firsts] > MIN_FLAT_SHARE)
    return zip(firsts[flat].tolist(), stops[flat].tolist(), strict=True)


def held_down(times: Ints, share: Floats, sun: Sun) -> Mask:
    """Output that drops to one value for some hours of a day and then rises again, as under a setpoint."""
    held = np.zeros(len(share), bool)
    for first, stop in _flat_runs(times, share):
        is_dip = first > 0 and stop < len(share) and min(share[first - 1], share[stop]) > share[first]
        held[first:stop] = is_dip and _is_within_a_day(times[first:stop], sun[first:stop])
    return held


def stuck(times: Ints, share: Floats, sun: Sun) -> Mask:
    """One value for hours, unless it is the top of its day, as clipping is. The first of them is believed."""
    repeats = np.zeros(len(share), bool)
    for first, stop in _flat_runs(times, share):
        around = slice(*times.searchsorted([times[first] - DAY // 3, times[stop - 1] + DAY // 3]))
        is_top = share[first] > 0.98 * share[around].max()
        repeats[first + 1 : stop] = not (is_top and _is_within_a_day(times[first:stop], sun[first:stop]))
    return repeats


def _is_within_a_day(times: Ints, sun: Sun) -> bool:
    return bool(sun.is_up.all() and times[-1] - times[0] < DAY)


def _is_high(sun: Sun) -> Mask:
    return np.asarray(sun.zenith.min(axis=1) < PRODUCTIVE_ZENITH)


def may_have_stood(lengths: Ints, share: Floats, sun: Sun) -> bool:
    return bool(lengths[(np.abs(share) < IDLE_SHARE) & _is_high(sun)].sum() >= MIN_IDLE_SECONDS)


def idle_by_day(lengths: Ints, share: Floats, sun: Sun, radiation: Floats, temperature: Floats) -> Mask:
    """Runs of no output that last through hours of sun, unless one began in frost."""
    firsts, stops = runs_of(np.abs(share) < IDLE_SHARE)
    is_bright = _is_high(sun) & (coalesce(radiation, DULL * sun.clear) > PRODUCTIVE_RADIATION)
    bright = np.cumsum(np.append(0, lengths * is_bright))
    stood = np.zeros(len(share), bool)
    for run in np.flatnonzero(bright[stops] - bright[firsts] >= MIN_IDLE_SECONDS):
        first, stop = firsts[run], stops[run]
        first_bright = first + int(is_bright[first:stop].argmax())
        if not (temperature[first : first_bright + 1] < SNOW_BELOW).any():
            # The nights before and after it are like any other.
            lit = first + np.flatnonzero(sun.is_up[first:stop])
            stood[lit[0] if first else 0 : lit[-1] + 1 if stop < len(share) else stop] = True
    return stood
