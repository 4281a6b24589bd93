"""The calendar and weather features of the load model.

Ridge does not rescale them, so each multiplier is a prior: a larger one lets that effect be larger.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Mask, spread
from meltemi_models.basics.periods import DAY, weekdays, year_angle
from meltemi_models.features.calendar import Calendar, named_harmonics
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.weather import WeatherGroups, filled, smoothed
from meltemi_models.site import Site

# Triangles round the year, a fortnight apart, catch school holidays and works closures.
FORTNIGHTS = 26
# An input is declared because it matters, and a works closure shows its effect on a few days only.
DECLARED_PRIOR = 20
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
Named = Iterator[tuple[str, Floats]]


@dataclass
class LoadFeatures:
    """Its scales and knots are those of the training days, for any days that it transforms."""

    groups: WeatherGroups
    seasonal: bool

    def fit_transform(self, site: Site, training: Days) -> tuple[Floats, Floats]:
        calendar = Calendar.of(training.first, training.stop, site.country, site.subdivision)
        self.holidays = sorted(
            {name for name, off in zip(calendar.names, calendar.weekend, strict=True) if name and not off}
        )
        self.last_day = training.stop
        self.statistics: dict[str, Floats] = {}
        self.names, table, summary = self._build(site, training)
        return table, summary

    def transform(self, site: Site, days: Days) -> tuple[Floats, Floats]:
        """A table [slot, feature, day] with a spare last column for the target, and a short summary of each day."""
        return self._build(site, days)[1:]

    def _build(self, site: Site, days: Days) -> tuple[list[str], Floats, Floats]:
        calendar = Calendar.of(days.first - 1, days.stop + 1, site.country, site.subdivision)
        numbers, off = calendar.days[1:-1], calendar.off[1:-1]
        angle = year_angle(numbers * DAY)
        weather = {group: filled(values) for group, values in self.groups.transform(days).items()}
        daily = [(name, column[1:-1]) for name, column in self._calendar(calendar)]
        daily += self._seasons(site, days, off, angle) if self.seasonal else []
        waves = named_harmonics("year", angle[:, None], int(self.seasonal))
        hourly = list(self._weather(site, days, weather, off[:, None], waves))
        table = np.empty((days.slots, len(daily) + len(hourly) + 1, len(numbers)), np.float32)
        table[:, : len(daily)] = np.array([column for _, column in daily])
        for n, (_, column) in enumerate(hourly, len(daily)):
            table[:, n] = column.T
        return [name for name, _ in (*daily, *hourly)], table, np.column_stack(list(self._summary(weather, off, angle)))

    def _calendar(self, calendar: Calendar) -> Named:
        weekday, off, date = weekdays(calendar.days), calendar.off, calendar.month_and_day
        work, holiday = ~off, calendar.holiday & ~calendar.weekend
        year_end = (date >= 1224) | (date <= 102)
        flags = {name: (weekday == n) & ~holiday for n, name in enumerate(WEEKDAYS)} | {
            "holiday on saturday": calendar.holiday & (weekday == 5),
            "holiday on sunday": calendar.holiday & (weekday == 6),
            "workday after holiday": work & np.roll(holiday, 1),
            "workday before holiday": work & np.roll(holiday, -1),
            "day off after holiday": off & np.roll(calendar.holiday, 1),
            "day off before holiday": off & np.roll(calendar.holiday, -1),
            "bridge day": work & np.roll(off, 1) & np.roll(off, -1),
            "workday at year end": year_end & work,
            "day off at year end": year_end & off,
            "24 December": date == 1224,
            "25 December": date == 1225,
            "31 December": date == 1231,
            "1 January": date == 101,
            "workday before year end": work & (date >= 1221) & (date <= 1223),
            "workday after year end": work & (date >= 103) & (date <= 106),
        }
        names = np.array(calendar.names)
        yield "intercept", np.full(len(off), 10.0)
        yield "holiday", 3.0 * holiday
        yield from ((name, 2.0 * flag) for name, flag in flags.items())
        yield from ((name, 1.5 * (holiday & (names == name))) for name in self.holidays)

    def _seasons(self, site: Site, days: Days, off: Mask, angle: Floats) -> Named:
        numbers, waves = np.arange(days.first, days.stop), list(named_harmonics("year", angle, 4).items())
        place = angle / (2 * np.pi) * FORTNIGHTS
        distance = np.abs((place - np.arange(FORTNIGHTS)[:, None] + FORTNIGHTS / 2) % FORTNIGHTS - FORTNIGHTS / 2)
        triangles = 0.5 * np.maximum(1 - distance, 0)
        # The trend stops at the training: the lags follow the level from there.
        trend = np.minimum(numbers - self.last_day, 0) / 365
        yield from waves
        yield from ((f"fortnight {n}", each) for n, each in enumerate(triangles))
        yield from ((f"fortnight {n} * workday", each * ~off) for n, each in enumerate(triangles))
        yield "trend", trend
        yield "trend * day off", trend * off
        yield from ((f"{name} * day off", wave * off) for name, wave in waves[:4])
        for name, wave in waves[:2]:
            yield from ((f"{name} * {WEEKDAYS[n]}", 0.5 * wave * (weekdays(numbers) == n)) for n in (0, 4, 5))
        offsets = site.clock.offsets(numbers * DAY + DAY // 2)
        yield "summer time", 1.0 * (offsets > self._in_training("winter time", offsets.min))

    def _weather(
        self, site: Site, days: Days, weather: dict[str, Floats], off: Mask, waves: dict[str, Floats]
    ) -> Named:
        warmth: Floats | float = 0.0
        if (temperature := weather.get("temperature")) is not None:
            warmth = self._scaled("temperature 3h", smoothed(temperature, 3))
            yield from self._temperature(temperature, off, waves)
            yield from self._stations(days, temperature)
        for group, values in weather.items():
            if group != "temperature":
                # Wind behind the meter follows a power curve.
                knots = (0.25, 0.5, 0.75, 0.9) if group.startswith("wind_speed") else ()
                centred = ndimage.gaussian_filter1d(values, days.slots / 16, axis=1, mode="nearest")
                prior = DECLARED_PRIOR if group in site.inputs else 1
                yield from ((name, prior * each) for name, each in self._hinges(group, values, *knots))
                yield from self._hinges(f"{group} centred mean", centred, *knots)
                yield from self._hinges(f"{group} 6h", smoothed(values, 6))
                yield f"{group} * temperature", 0.5 * warmth * self._scaled(f"{group} 3h", smoothed(values, 3))
                yield from (
                    (f"{group} * {name}", 0.5 * wave * self._scaled(group, values)) for name, wave in waves.items()
                )

    def _temperature(self, temperature: Floats, off: Mask, waves: dict[str, Floats]) -> Named:
        slots, recent = temperature.shape[1], smoothed(temperature, 3)
        high, low, mean = (reduce(temperature, axis=1, keepdims=True) for reduce in (np.max, np.min, np.mean))
        daytime = temperature[:, slots * 10 // 24 : slots * 17 // 24 + 1].mean(axis=1, keepdims=True)
        in_an_hour = temperature[:, np.minimum(np.arange(slots) + slots // 24, slots - 1)]
        yield from self._hinges("temperature", temperature, 0.1, 0.3, 0.5, 0.7, 0.9)
        yield from self._hinges("temperature 3h", recent, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
        yield from self._hinges("temperature 12h", smoothed(temperature, 12), 0.2, 0.5, 0.8, 0.95)
        yield from self._hinges("temperature 48h", smoothed(temperature, 48), 0.3, 0.6, 0.9)
        yield from self._hinges("daily high", high, 0.5, 0.85)
        yield from self._hinges("daily mean", mean, 0.3, 0.7)
        yield from self._hinges("daytime mean", daytime, 0.5)
        yield from self._hinges("temperature in 1h", in_an_hour, 0.5, 0.9)
        yield from self._hinges("temperature 2h before", np.roll(temperature, slots // 12), 0.5, 0.9)
        yield from self._hinges("daily low", low)
        yield "daily range", (daily_range := self._scaled("daily range", high - low))
        yield "daily range * daily mean", daily_range * self._scaled("daily mean", mean)
        for name, hinge in self._hinges("recent temperature", recent, 0.5, 0.8):
            yield f"{name} * day off", hinge * off
            yield from ((f"{name} * {season}", 0.5 * hinge * wave) for season, wave in waves.items())

    def _stations(self, days: Days, temperature: Floats) -> Named:
        stations = self.groups.departures(days, "temperature")
        warmth = self._scaled("temperature 12h", smoothed(temperature, 12))
        for name, station in (
            zip(self.groups.normals["temperature"], stations, strict=True) if len(stations) > 1 else ()
        ):
            departure = smoothed(np.nan_to_num(station - temperature), 6) / self.statistics["temperature"][1]
            yield f"{name} less all stations", departure
            yield f"{name} less all stations * temperature", 0.5 * departure * warmth

    def _summary(self, weather: dict[str, Floats], off: Mask, angle: Floats) -> Iterator[Floats]:
        """Days that are close in these are alike."""
        yield from (off * 1.0, 1.4 * np.sin(angle), 1.4 * np.cos(angle))
        for group, values in weather.items():
            slots = values.shape[1]
            if group == "temperature":
                quarters = np.array_split(values, min(4, slots), axis=1)
                yield from (0.7 * self._scaled("temperature", part).mean(axis=1) for part in quarters)
                yield self._scaled("temperature 48h", smoothed(values, 48))[:, 0]
            else:
                yield 0.6 * self._scaled(f"{group} by day", values[:, slots // 4 : slots - slots // 4].mean(axis=1))

    def _in_training(self, key: str, compute: Callable[[], object]) -> Floats:
        """The fit meets every key, so a transform only looks them up."""
        if key not in self.statistics:
            self.statistics[key] = np.asarray(compute(), np.float32)
        return self.statistics[key]

    def _scaled(self, name: str, values: Floats) -> Floats:
        mean, deviation = self._in_training(name, lambda: (values.mean(), spread(values)))
        return np.asarray(((values - mean) / deviation).clip(-6, 6))

    def _hinges(self, name: str, values: Floats, *levels: float) -> Named:
        """The standardised values, and a hinge at each training quantile that opens away from the middle."""
        scaled = self._scaled(name, values)
        yield name, scaled
        knots = self._in_training(f"{name} knots", lambda: np.quantile(scaled, levels))
        for level, knot in zip(levels, knots, strict=True):
            side, excess = ("below", knot - scaled) if level < 0.5 else ("above", scaled - knot)
            yield f"{name} {side} p{100 * level:.0f}", np.maximum(excess, 0)
