"""The calendar and weather columns of the load model.

Ridge does not rescale them, so each multiplier is a prior: a larger one lets that effect be larger.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Mask, spread
from meltemi_models.basics.periods import DAY, weekdays, year_angle
from meltemi_models.features.calendar import Calendar, harmonics
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.weather import WeatherGroups, filled, smoothed
from meltemi_models.site import Site

BUMPS = 26


class LoadFeatures:
    """Learns its scales and knots from the first days that it is given, and builds the same columns for any others."""

    def __init__(self, site: Site, training: Days, groups: WeatherGroups, *, seasonal: bool) -> None:
        self.groups, self.seasonal, self.last_day = groups, seasonal, training.stop
        calendar = Calendar.of(training.first, training.stop, site.country, site.subdivision)
        self.holidays = sorted(
            {name for name, off in zip(calendar.names, calendar.weekend, strict=True) if name and not off}
        )
        self.learnt: dict[str, Floats] = {}

    def __call__(self, site: Site, days: Days) -> tuple[Floats, Floats]:
        """A table [slot, column, day] with a spare last column for the target, and a short summary of each day."""
        calendar = Calendar.of(days.first - 1, days.stop + 1, site.country, site.subdivision)
        numbers, off = calendar.days[1:-1], calendar.off[1:-1]
        angle = year_angle(numbers * DAY)
        weather = {group: filled(values) for group, values in self.groups(days).items()}
        daily = [column[1:-1] for column in self._calendar(calendar)]
        daily += self._seasons(site, days, off, angle) if self.seasonal else []
        hourly = list(self._weather(days, weather, off[:, None], harmonics(angle[:, None], int(self.seasonal))))
        table = np.empty((days.slots, len(daily) + len(hourly) + 1, len(numbers)), np.float32)
        table[:, : len(daily)] = np.array(daily)
        for n, column in enumerate(hourly, len(daily)):
            table[:, n] = column.T
        return table, np.column_stack(list(self._summary(weather, off, angle)))

    def _calendar(self, calendar: Calendar) -> Iterator[Floats]:
        weekday, off, date = weekdays(calendar.days), calendar.off, calendar.month_and_day
        work, holiday = ~off, calendar.holiday & ~calendar.weekend
        year_end = (date >= 1224) | (date <= 102)
        flags = [
            *((weekday == n) & ~holiday for n in range(7)),
            *(calendar.holiday & (weekday == n) for n in (5, 6)),
            *(work & np.roll(holiday, n) for n in (1, -1)),
            *(off & np.roll(calendar.holiday, n) for n in (1, -1)),
            work & np.roll(off, 1) & np.roll(off, -1),
            year_end & work,
            year_end & off,
            *(date == n for n in (1224, 1225, 1231, 101)),
            work & (date >= 1221) & (date <= 1223),
            work & (date >= 103) & (date <= 106),
        ]
        names = np.array(calendar.names)
        yield np.full(len(off), 10.0)
        yield 3.0 * holiday
        yield from (2.0 * flag for flag in flags)
        yield from (1.5 * (holiday & (names == name)) for name in self.holidays)

    def _seasons(self, site: Site, days: Days, off: Mask, angle: Floats) -> Iterator[Floats]:
        numbers, waves = np.arange(days.first, days.stop), harmonics(angle, 4)
        offsets = site.clock.offsets(numbers * DAY + DAY // 2)
        # Triangles round the year catch school holidays and works closures.
        distance = np.abs((angle / (2 * np.pi) * BUMPS - np.arange(BUMPS)[:, None] + BUMPS / 2) % BUMPS - BUMPS / 2)
        bumps = 0.5 * np.maximum(1 - distance, 0)
        # The trend stops at the training: the lags follow the level from there.
        trend = np.minimum(numbers - self.last_day, 0) / 365
        yield from (*waves, *bumps, *(bumps * ~off), trend, trend * off)
        yield from (wave * off for wave in waves[:4])
        yield from (0.5 * wave * (weekdays(numbers) == n) for wave in waves[:2] for n in (0, 4, 5))
        yield 1.0 * (offsets > self._learn("winter time", offsets.min))

    def _weather(self, days: Days, weather: dict[str, Floats], off: Mask, waves: list[Floats]) -> Iterator[Floats]:
        warmth: Floats | float = 0.0
        if (temperature := weather.get("temperature")) is not None:
            warmth = self._scaled("3h", smoothed(temperature, 3))
            yield from self._temperature(temperature, off, waves)
            yield from self._stations(days, temperature)
        for group, values in weather.items():
            if group != "temperature":
                # Wind behind the meter follows a power curve.
                knots = (0.25, 0.5, 0.75, 0.9) if group.startswith("wind_speed") else ()
                around = ndimage.gaussian_filter1d(values, days.slots / 16, axis=1, mode="nearest")
                yield from self._hinges(group, values, *knots)
                yield from self._hinges(f"{group} around", around, *knots)
                yield self._scaled(f"{group} 6h", smoothed(values, 6))
                yield 0.5 * warmth * self._scaled(f"{group} 3h", smoothed(values, 3))
                yield from (0.5 * wave * self._scaled(group, values) for wave in waves)

    def _temperature(self, temperature: Floats, off: Mask, waves: list[Floats]) -> Iterator[Floats]:
        slots = temperature.shape[1]
        recent = smoothed(temperature, 3)
        high, low, mean = (reduce(temperature, axis=1, keepdims=True) for reduce in (np.max, np.min, np.mean))
        daytime = temperature[:, slots * 10 // 24 : slots * 17 // 24 + 1].mean(axis=1, keepdims=True)
        yield from self._hinges("now", temperature, 0.1, 0.3, 0.5, 0.7, 0.9)
        yield from self._hinges("3h", recent, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
        yield from self._hinges("12h", smoothed(temperature, 12), 0.2, 0.5, 0.8, 0.95)
        yield from self._hinges("48h", smoothed(temperature, 48), 0.3, 0.6, 0.9)
        yield from self._hinges("high", high, 0.5, 0.85)
        yield from self._hinges("mean", mean, 0.3, 0.7)
        yield from self._hinges("daytime", daytime, 0.5)
        yield from self._hinges(
            "later", temperature[:, np.minimum(np.arange(slots) + slots // 24, slots - 1)], 0.5, 0.9
        )
        yield from self._hinges("earlier", np.roll(temperature, slots // 12), 0.5, 0.9)
        swing = self._scaled("range", high - low)
        yield from (self._scaled("low", low), swing, swing * self._scaled("mean", mean))
        for hinge in self._hinges("modulated", recent, 0.5, 0.8):
            yield from (hinge * off, *(0.5 * hinge * wave for wave in waves))

    def _stations(self, days: Days, temperature: Floats) -> Iterator[Floats]:
        stations = self.groups.departures(days, "temperature")
        warmth = self._scaled("12h", smoothed(temperature, 12))
        for station in stations if len(stations) > 1 else ():
            departure = smoothed(np.nan_to_num(station - temperature), 6) / self.learnt["now"][1]
            yield from (departure, 0.5 * departure * warmth)

    def _summary(self, weather: dict[str, Floats], off: Mask, angle: Floats) -> Iterator[Floats]:
        """Days that are close in these are alike."""
        yield from (off * 1.0, 1.4 * np.sin(angle), 1.4 * np.cos(angle))
        for group, values in weather.items():
            slots = values.shape[1]
            if group == "temperature":
                yield from (
                    0.7 * self._scaled("now", part).mean(axis=1)
                    for part in np.array_split(values, min(4, slots), axis=1)
                )
                yield self._scaled("48h", smoothed(values, 48))[:, 0]
            else:
                yield 0.6 * self._scaled(f"{group} by day", values[:, slots // 4 : slots - slots // 4].mean(axis=1))

    def _learn(self, key: str, compute: Callable[[], object]) -> Floats:
        if key not in self.learnt:
            self.learnt[key] = np.asarray(compute(), np.float32)
        return self.learnt[key]

    def _scaled(self, key: str, values: Floats) -> Floats:
        mean, deviation = self._learn(key, lambda: (values.mean(), spread(values)))
        return np.asarray(((values - mean) / deviation).clip(-6, 6))

    def _hinges(self, key: str, values: Floats, *levels: float) -> Iterator[Floats]:
        """The standardised values, and a hinge at each training quantile that opens away from the middle."""
        scaled = self._scaled(key, values)
        yield scaled
        for level, knot in zip(levels, self._learn(f"{key} knots", lambda: np.quantile(scaled, levels)), strict=True):
            yield np.maximum(knot - scaled if level < 0.5 else scaled - knot, 0)
