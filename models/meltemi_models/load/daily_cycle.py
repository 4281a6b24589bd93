"""The load model for steps of up to a day: effects of calendar and weather, then lags of what they leave."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meltemi_models.arrays import Floats, Ints, spread
from meltemi_models.features.calendar import Calendar
from meltemi_models.features.filters import running_mean
from meltemi_models.forecast import LEVELS, Forecast, Method
from meltemi_models.history import History
from meltemi_models.load.blend import around, blended
from meltemi_models.load.days import Days
from meltemi_models.load.effects import Effects
from meltemi_models.load.lags import Lags
from meltemi_models.load.weather import Groups, group_of
from meltemi_models.periods import DAY, Period
from meltemi_models.site import Site

TRAINING_DAYS, LAG_DAYS, WARM_UP_DAYS = 1460, 1200, 21
# The lags are fitted at every forecast, so a finer step looks at fewer days.
MOST_LAG_CELLS = 36_000
FARTHEST_FITTED_DAY = 49
# For the close fit and the stiff one: the penalty of the lags, and the half-life of their weights in days.
LAG_SETTINGS = ((20, 500), (2, 200))
MEASURED_WEATHER_WIDENING = 0.3


@dataclass
class DailyCycle(Method):
    def fit(self, history: History) -> Self:
        first, last = (history.span.wall[[0, -1]] // DAY).tolist()
        days = Days.of(history, max(first, last - TRAINING_DAYS), last + 1)
        low, median = np.nanquantile(days.load, [0.02, 0.5])
        # Effects multiply, unless the load comes near zero or goes below it.
        self.floor = float(median / 5) if low > median / 5 > 0 else None
        self.mean, self.deviation = 0.0, 1.0
        scaled = self._scaled(days.load)
        self.mean, self.deviation = float(np.nanmean(scaled)), spread(scaled)
        self.training = replace(days, load=self._scaled(days.load))

        covered = {name: np.isfinite(values + days.load).any(axis=1).sum() for name, values in days.weather.items()}
        groups = {group_of(name) for name, count in covered.items() if count >= min(28, len(days.load) / 2)}
        # Weather that is measured and never forecast is of no use, unless no forecasts have come at all yet.
        self.groups = frozenset(groups & set(map(group_of, history.runs.names)) or groups)
        self.weather = "none" if not self.groups else "forecast" if days.foreseen[-90:].mean() > 0.5 else "measured"
        self.effects = {each: Effects(history.site, self.training, each) for each in {self.groups, frozenset[str]()}}
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return (max(self.training.stop, latest // DAY - LAG_DAYS) - WARM_UP_DAYS - 3) * DAY

    def uses(self, name: str) -> bool:
        return name in self.training.weather and group_of(name) in self.groups

    def predict(self, history: History, period: Period) -> Forecast:
        site = history.site
        today, seconds = divmod(int(history.span.wall[-1]), DAY)
        start = max(min(self.training.stop, today + 1), today - LAG_DAYS) - WARM_UP_DAYS
        days = Days.of(history, start, int(period.wall[-1]) // DAY + 1)
        cells = days.cells_of(period)
        names = sorted(self.groups)
        weather = Groups(self.training, self.groups)(days)
        present = np.array([np.isfinite(weather[name]).ravel()[cells] for name in names]).reshape(
            len(names), len(cells)
        )
        quantiles = np.empty((len(period), len(LEVELS)))
        patterns, which = np.unique(np.vstack([present, np.ones(len(cells), bool)]), axis=1, return_inverse=True)
        for n, pattern in enumerate(patterns.T):
            groups = frozenset(name for name, there in zip(names, pattern, strict=False) if there)
            quantiles[which == n] = self._quantiles(site, days, today, seconds // site.step, cells[which == n], groups)
        quantiles = quantiles * self.deviation + self.mean
        forecast = Forecast.of_quantiles(period, quantiles if self.floor is None else np.exp(quantiles))
        return forecast.lacking(dict(zip(names, present, strict=True)))

    def _scaled(self, load: Floats) -> Floats:
        return ((load if self.floor is None else np.log(np.maximum(load, self.floor))) - self.mean) / self.deviation

    def _members(self, site: Site, groups: frozenset[str]) -> list[Effects]:
        """Effects refitted on the weather that is there, so that a missing variable costs only its own information."""
        if groups not in self.effects:
            self.effects[groups] = Effects(site, self.training, groups)
        chosen, plain = self.effects[groups], self.effects[frozenset()]
        # A long record without weather can know more than a short one with it.
        return [chosen, plain] if chosen.days < plain.days / 2 else [chosen]

    def _quantiles(self, site: Site, days: Days, today: int, slot: int, cells: Ints, groups: frozenset[str]) -> Floats:
        training, members = self.training, self._members(site, groups)
        first = (
            max(training.first, today - min(LAG_DAYS, MOST_LAG_CELLS // days.slots))
            if today >= training.first
            else days.first
        )
        # The days that the training saw come from it, since their effects there are the honest, left-out ones.
        seam = max(days.first + WARM_UP_DAYS - 1, first)

        def joined(old: Floats, new: Floats) -> Floats:
            kept = old[..., first - training.first : seam - training.first, :]
            gap = np.full((*new.shape[:-2], seam - first - kept.shape[-2], days.slots), np.nan, np.float32)
            return np.concatenate([kept, gap, new[..., seam - days.first :, :]], axis=-2)

        effects = np.concatenate([joined(each.trained, each(site, days)) for each in members])
        load = joined(training.load, self._scaled(days.load))[: today - first + 1]
        calendar = Calendar.of(first, days.stop, site.country, site.subdivision)
        lags = [Lags(load - each[: len(load)], slot, calendar.off) for each in effects]
        effects = np.nan_to_num(effects)
        date = calendar.month_and_day
        festive = (calendar.holiday | (date >= 1223) | (date <= 103))[:, None] * 1.0
        extra = effects[0] - effects[1]
        extra -= extra.mean(axis=0)
        unusual = [np.sqrt(around(np.abs(each))) for each in (extra, extra - running_mean(extra, 3))]
        unsettled = [np.sqrt(around(np.abs(each))) for each in (lags[0].latest - lags[0].anchor, lags[0].surprises[2])]

        # Errors in the training flatter the model, the more so the fewer its days.
        widening = 0.95 + 2.2 / members[0].days ** 0.5
        if groups:
            recent = np.concatenate(
                [
                    training.foreseen[: max(seam - training.first, 0)],
                    days.foreseen[seam - days.first : today + 1 - days.first],
                ]
            )
            widening *= 1 + MEASURED_WEATHER_WIDENING * (1 - recent[-30:].mean())
        farthest = min(FARTHEST_FITTED_DAY, max(len(load) // 3, 7))
        leads, slots = cells // days.slots + days.first - today, cells % days.slots
        # A day beyond the farthest that can be fitted takes the lags of the last such day on its weekday.
        fitted = np.where(leads > farthest, farthest - (farthest - leads) % 7, leads)
        quantiles = np.empty((len(cells), len(LEVELS)))
        for ahead in np.unique(fitted).tolist():
            target, rows = slice(ahead, ahead + len(load)), fitted == ahead
            rules = [each(ahead, *LAG_SETTINGS[n % 2]) for n, each in enumerate(lags)]
            expected, errors = np.array(rules).swapaxes(0, 1)
            expected += effects[:, target]
            signs = [
                extra[target],
                *(each[target] for each in unusual),
                *unsettled,
                calendar.off[target, None] * 1.0,
                festive[target],
                festive[: len(load)],
            ]
            median, offsets, shares = blended(expected, errors, signs, ahead, guess=lags[0].scale)
            moved = shares @ (
                effects[:, today - first + leads[rows], slots[rows]] - effects[:, today - first + ahead, slots[rows]]
            )
            # The seasonal columns have taken in some of past years' weather, which matters more the further ahead.
            growth = widening * ((leads[rows] + 1) / (ahead + 1)) ** 0.25 * np.interp(ahead, [1, 14], [1, 1.17])
            quantiles[rows] = (median[slots[rows]] + moved)[:, None] + growth[:, None] * offsets[slots[rows]]
        return quantiles
