"""The load model for steps of up to a day: effects of calendar and weather, then lags of what they leave."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import LEVELS, MEDIAN, Forecast, Method
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.decomposition import WARM_UP_DAYS, Decomposition
from meltemi_models.kinds.load.effects import Effects
from meltemi_models.kinds.load.origin import Origin
from meltemi_models.kinds.load.recent_weeks import RECENT_DAYS, RecentWeeks
from meltemi_models.kinds.load.rulebook import Rulebook
from meltemi_models.kinds.load.scaler import LoadScaler
from meltemi_models.kinds.load.weather import group_of, learnable_groups
from meltemi_models.site import Site

TRAINING_DAYS = 1460
# The days that a forecast looks back on: to adapt a stored rule, and to learn one for a day beyond those.
NEAR_DAYS, FAR_DAYS = 84, 1200
# That learning is done at every forecast, so a finer step looks at fewer days.
MAX_FAR_CELLS = 36_000
MEASURED_WEATHER_WIDENING = 0.3
# As a share of the range of the record.
REACH = 0.25
NO_WEATHER = frozenset[str]()


@dataclass
class DailyCycle(Method):
    def fit(self, history: History) -> Self:
        site, (first, last) = history.site, (history.span.wall[[0, -1]] // DAY).tolist()
        self.training = days = Days.of(history, max(first, last - TRAINING_DAYS), last + 1)
        self.groups = learnable_groups(days, history.runs.names)
        self.weather = days.basis if self.groups else "none"
        self.scaler = LoadScaler.of(days.load, days.load[-WARM_UP_DAYS:])
        self.effects = {each: _fit_effects(site, days, self.scaler, each) for each in {self.groups, NO_WEATHER}}
        past = Decomposition.of_training(site, self._fits(site, self.scaler, self.groups), self.scaler.scaled(days))
        self.rulebook = Rulebook().fit(past)
        self.rules = {origin: self.rulebook.rule(past, origin) for origin in self.rulebook.days}
        self.recent_weeks = None
        if RecentWeeks.suits(site):
            self.recent_weeks = RecentWeeks().fit(site, self.effects[self.groups].groups, self.scaler.scaled(days))
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return (self._first_day(latest // DAY) - 3) * DAY

    def _first_day(self, today: int) -> int:
        """Of those that a forecast lays out. The ones before come from the training."""
        first_unseen = max(min(self.training.stop, today + 1), today - FAR_DAYS)
        return min(first_unseen - WARM_UP_DAYS, today + 1 - RECENT_DAYS)

    def uses(self, name: str) -> bool:
        return name in self.training.weather and group_of(name) in self.groups

    def predict(self, history: History, period: Period) -> Forecast:
        site = history.site
        today, seconds = divmod(int(history.span.wall[-1]), DAY)
        start = self._first_day(today)
        days = Days.of(history, start, int(period.wall[-1]) // DAY + 1)
        scaler = self.scaler.suiting(self.training.load, days.load[: today + 1 - start][-WARM_UP_DAYS:])
        training, days = scaler.scaled(self.training), scaler.scaled(days)

        cells, weather = days.cells_of(period), self.effects[self.groups].groups.transform(days)
        leads, slots = np.divmod(cells - (today - start) * days.slots, days.slots)
        present = {group: np.isfinite(weather[group]).ravel()[cells] for group in sorted(self.groups)}
        quantiles = np.empty((len(period), len(LEVELS)))
        for groups, rows in _by_weather(present, len(period)):
            fits = self._fits(site, scaler, groups)
            trained = Decomposition.of_training(site, fits, training)
            effects = [each.predict(site, days) for each in fits]
            slot, widening = seconds // site.step, self._widening(fits[0], days, today)
            origin = self.rulebook.nearest(slot)
            is_near = leads < self.rulebook.days[origin].stop
            if (near := rows & is_near).any():
                stored = self.rules if (scaler, groups) == (self.scaler, self.groups) else {}
                rule = stored.get(origin) or self.rulebook.rule(trained, origin)
                past = trained.continued(days, effects, today, NEAR_DAYS)
                opinion = self.recent_weeks.opinion(site, fits[0], days, today) if self.recent_weeks else None
                quantiles[near] = Origin(slot, rule, opinion).fit(past).quantiles(leads[near], slots[near], widening)
            if (far := rows & ~is_near).any():
                past = trained.continued(days, effects, today, min(FAR_DAYS, MAX_FAR_CELLS // days.slots))
                quantiles[far] = Origin(slot).fit(past).quantiles(leads[far], slots[far], widening)
        explained = scaler.inverse_transform(past.explained(history.span))
        load = _within_reach(scaler.inverse_transform(quantiles), self.training.load, history.target)
        forecast = Forecast.of_quantiles(period, load).lacking(present)
        return replace(forecast, explained=Series(history.span.starts, explained))

    def _fits(self, site: Site, scaler: LoadScaler, groups: frozenset[str]) -> list[Effects]:
        """Effects fitted on the weather that is there, so that a missing variable costs only its own information."""
        fitted = self.effects if scaler == self.scaler else {}
        chosen, plain = (
            fitted.get(each) or _refit_effects(site, self.training, scaler, each) for each in (groups, NO_WEATHER)
        )
        # A long record without weather can know more than a short one with it.
        return [chosen, plain] if chosen.days < plain.days / 2 else [chosen]

    def _widening(self, effects: Effects, days: Days, today: int) -> float:
        """Errors in the training flatter the model: the more so the fewer its days, and if its weather was measured."""
        widening = float(0.94 + 2.6 / effects.days**0.5)
        if effects.leading is None:
            return widening
        older = self.training.has_forecast[: max(days.first - self.training.first, 0)]
        newer = days.has_forecast[max(self.training.first - days.first, 0) : today + 1 - days.first]
        with_forecast = np.concatenate([older, newer])[-30:]
        return widening * float(1 + MEASURED_WEATHER_WIDENING * (1 - with_forecast.sum() / max(len(with_forecast), 1)))


def _by_weather(present: dict[str, Mask], count: int) -> list[tuple[frozenset[str], Mask]]:
    """Each set of groups that is all that some intervals have, with those intervals. The fullest comes last."""
    if all(each.all() for each in present.values()):
        return [(frozenset(present), np.ones(count, bool))]
    patterns, which = np.unique(list(present.values()), axis=1, return_inverse=True)
    return [(frozenset(compress(present, pattern)), which == n) for n, pattern in enumerate(patterns.T)]


def _within_reach(quantiles: Floats, *loads: Floats) -> Floats:
    """Errors at times when a plant was idle must not carry its bands far past the most that it has drawn."""
    lowest, highest = min(np.nanmin(each) for each in loads), max(np.nanmax(each) for each in loads)
    return np.asarray(np.minimum(quantiles, np.maximum(highest, quantiles[:, [MEDIAN]]) + REACH * (highest - lowest)))


def _fit_effects(site: Site, training: Days, scaler: LoadScaler, groups: frozenset[str]) -> Effects:
    return Effects(groups).fit(site, scaler.scaled(training))


# A variable that is missing now will mostly be missing at the next forecast too.
_refit_effects = lru_cache(maxsize=8)(_fit_effects)
