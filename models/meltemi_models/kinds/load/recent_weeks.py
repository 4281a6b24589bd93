"""A second opinion on the next days' load, from a Gaussian process on the last four weeks.

Its terms say what loads are like in general: a daily shape that drifts, days off, heating below 15 degrees and cooling
above 20, each smooth over the day. It weighs all of them against the noise at once and at every forecast, so it learns
from fewer days than the two stages do. It counts most while a record is short.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, interpolate_gaps, known_length, spread
from meltemi_models.basics.periods import HOUR, weekdays
from meltemi_models.features.calendar import Calendar
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.effects import Effects
from meltemi_models.kinds.load.weather import WeatherGroups, filled, smoothed
from meltemi_models.learners.gaussian_process import GaussianProcess, Term
from meltemi_models.site import Site

RECENT_DAYS, MIN_DAYS, MAX_DAYS_AHEAD = 28, 3, 4
# It works on means of two hours. Its cost grows as the cube of their number, and hours gain little.
BLOCK_HOURS = 2
BLOCKS = 24 // BLOCK_HOURS
# Its share of the median, by the days that the effects were learnt from.
DAYS_LEARNT, SHARES = (28, 120, 400), (0.6, 0.35, 0.18)
# In sizes of the usual error. Beyond that it has missed what the last weeks did not show, such as a closure.
MAX_DISSENT = 4
HEATING_BELOW, COOLING_ABOVE = 15, 20
Terms = Iterator[tuple[str, Term]]


@dataclass(frozen=True)
class Opinion:
    """Means [day, block] from today on, and how far a forecast moves towards them."""

    means: Floats
    share: float

    def shift(self, ahead: int, median: Floats, sizes: Floats) -> Floats:
        """For each slot of a day, given its median and the size of its errors. The shape within a block stays."""
        differences = self.means[ahead] - median.reshape(BLOCKS, -1).mean(axis=1)
        middles = (np.arange(len(median)) + 0.5) * BLOCKS / len(median) - 0.5
        limit = MAX_DISSENT * sizes
        return np.asarray(self.share * np.interp(middles, np.arange(BLOCKS), differences).clip(-limit, limit))


@dataclass
class RecentWeeks:
    """Load is scaled, so that the terms' prior variances are shares of its own."""

    @staticmethod
    def suits(site: Site) -> bool:
        return site.step <= BLOCK_HOURS * HOUR

    def fit(self, site: Site, groups: WeatherGroups, training: Days) -> Self:
        self.process = GaussianProcess(_shapes(BLOCK_HOURS * np.arange((RECENT_DAYS + MAX_DAYS_AHEAD) * BLOCKS)))
        self.spreads = {group: spread(values) for group, values in groups.transform(training).items()}
        days = training.between(training.stop - RECENT_DAYS, training.stop)
        if (load := _known_blocks(days)) is not None:
            self.process.fit(dict(self._terms(site, groups, days, len(days.load))), load - np.nanmean(load))
        return self

    def opinion(self, site: Site, effects: Effects, days: Days, today: int) -> Opinion | None:
        """None if too little of the last weeks is known."""
        days = days.between(today + 1 - RECENT_DAYS, today + 1 + MAX_DAYS_AHEAD)
        if (load := _known_blocks(days)) is None:
            return None
        mean, known_days = np.nanmean(load), today + 1 - days.first
        expected = mean + self.process.predict(dict(self._terms(site, effects.groups, days, known_days)), load - mean)
        share = float(np.interp(effects.days, DAYS_LEARNT, SHARES))
        return Opinion(expected.reshape(-1, BLOCKS)[known_days - 1 :], share)

    def _terms(self, site: Site, groups: WeatherGroups, days: Days, known_days: int) -> Terms:
        yield from _calendar(Calendar.of(days.first, days.stop, site.country, site.subdivision))
        yield "level", Term("days", 0.03)
        yield "drift of the profile", Term("drifting hour", 0.02)
        yield "swings", Term("hours", 0.02)
        yield "smooth swings", Term("smooth hours", 0.01)
        yield "noise", Term("none", 0.003)
        for group, values in groups.transform(days).items():
            blocks = _blocks(filled(values))
            if group == "temperature":
                stations = [_blocks(np.nan_to_num(each - values)) for each in groups.departures(days, group)]
                normal = np.mean(list(groups.normals[group].values()))
                yield from _temperature(blocks + normal, stations, known_days)
                continue
            # An input is declared because it matters.
            variance, scaled = 0.3 if group in site.inputs else 0.01, smoothed(blocks, 1) / self.spreads[group]
            scaled = scaled.clip(-6, 6)
            features = np.hstack([_centred([scaled], known_days), 0.7 * _bumps(scaled, 1.2, -4, 4)])
            yield group, Term("constant", variance / 2, features)
            yield f"{group} by part of day", Term("part of day", variance, features)


def _shapes(hours: Ints) -> dict[str, Floats]:
    def same_time(within: float) -> Floats:
        return np.exp(-2 * (np.sin(np.pi * hours / 24) / (2 * np.pi * within / 24)) ** 2)

    shapes = {
        "constant": np.ones(len(hours)),
        "part of day": same_time(3.5),
        "hour": same_time(1),
        "drifting part of day": same_time(2) * np.exp(-hours / 200),
        "drifting hour": same_time(1) * np.exp(-hours / 300),
        "days": np.exp(-hours / 240),
        "hours": np.exp(-hours / 5),
        "smooth hours": np.exp(-0.5 * (hours / 2.5) ** 2),
        "none": hours == 0,
    }
    return {name: np.where(values > 1e-12, values, 0).astype(np.float32) for name, values in shapes.items()}


def _calendar(calendar: Calendar) -> Terms:
    # A holiday is most of a day off, and otherwise like a Sunday.
    off = np.repeat(calendar.off - 0.3 * (calendar.holiday & ~calendar.weekend) - 0.3, BLOCKS)[:, None]
    weekday = np.eye(7)[np.repeat(np.where(calendar.holiday, 6, weekdays(calendar.days)), BLOCKS)]
    day_type = np.eye(2)[np.repeat(calendar.off.astype(int), BLOCKS)]
    for shape, of_profile, of_days_off in (("constant", 0.5, 0.2), ("part of day", 0.5, 0.2), ("hour", 0.3, 0.05)):
        yield f"profile by {shape}", Term(shape, of_profile, np.ones_like(off))
        yield f"day off by {shape}", Term(shape, of_days_off, off)
        yield f"weekday by {shape}", Term(shape, 0.004, weekday)
    yield "drift of each day type", Term("drifting part of day", 0.02, day_type)


def _temperature(degrees: Floats, stations: list[Floats], known_days: int) -> Terms:
    for name, hours, variance in (("temperature", 1.5, 0.03), ("slow temperature", 14, 0.02)):
        felt = smoothed(degrees, hours)
        needs = [np.logaddexp(0, excess / 2.5) * 0.3 for excess in (HEATING_BELOW - felt, felt - COOLING_ABOVE)]
        features = np.hstack([_centred(needs, known_days), 0.8 * _bumps(felt, 7, -30, 50)])
        yield name, Term("constant", 0.1, features)
        yield f"{name} by part of day", Term("part of day", variance, features)
    if len(stations) > 1:
        # A station that is warmer than the rest adds load in the cooling season, and takes some in the heating one.
        slope = np.tanh((smoothed(degrees, 3) - (HEATING_BELOW + COOLING_ABOVE) / 2) / 5) / 8
        features = _centred([smoothed(each, 3) * slope for each in stations], known_days)
        yield "stations", Term("constant", 0.06 / len(stations) ** 0.5, features)


def _known_blocks(days: Days) -> Floats | None:
    """The load's, in one row, with gaps. None if they are too few."""
    load = days.load.flatten()
    known = known_length(load)
    load[:known] = interpolate_gaps(load[:known], days.slots // 24)
    means = _blocks(load.reshape(days.load.shape)).ravel()
    return means if np.isfinite(means).sum() >= MIN_DAYS * BLOCKS else None


def _blocks(values: Floats) -> Floats:
    return np.asarray(values.reshape(len(values), BLOCKS, -1).mean(axis=2))


def _centred(tables: list[Floats], known_days: int) -> Floats:
    return np.column_stack([(each - each[:known_days].mean()).ravel() for each in tables])


def _bumps(values: Floats, width: float, lowest: float, highest: float) -> Floats:
    """Overlapping bells, any sum of which is a curve that is smooth over about `width`."""
    distances = (values.reshape(-1, 1) - np.arange(lowest, highest + 0.7 * width, 0.7 * width)) / width
    return np.asarray(0.75 * np.exp(-np.minimum(distances**2, 20)))
