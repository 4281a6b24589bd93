"""The load model for steps of up to a day: effects of calendar and weather, then lags of what they leave."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, spread
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import LEVELS, MEDIAN, Forecast, Method
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.effects import Effects
from meltemi_models.kinds.load.origin import LAG_DAYS, WARM_UP_DAYS, Origin
from meltemi_models.kinds.load.weather import group_of, learnable_groups
from meltemi_models.site import Site

TRAINING_DAYS = 1460
# As a share of the range of the record.
REACH = 0.25
NO_WEATHER = frozenset[str]()


@dataclass(frozen=True)
class LoadScaler:
    """Standardised load or, with a floor, standardised log load."""

    floor: float | None
    mean: float = 0
    deviation: float = 1

    @staticmethod
    def of(training: Floats, recent: Floats) -> "LoadScaler":
        """Effects multiply, unless the load has come near zero or gone below it, in the training or lately."""
        floor = float(np.nanmedian(training)) / 5
        positive = floor > 0 and all(
            (load <= floor).sum() <= 0.02 * np.isfinite(load).sum() for load in (training, recent)
        )
        unscaled = LoadScaler(floor if positive else None)
        values = unscaled.transform(training)
        return replace(unscaled, mean=float(np.nanmean(values)), deviation=spread(values))

    def transform(self, load: Floats) -> Floats:
        return ((load if self.floor is None else np.log(np.maximum(load, self.floor))) - self.mean) / self.deviation

    def inverse_transform(self, scaled: Floats) -> Floats:
        values = scaled * self.deviation + self.mean
        return values if self.floor is None else np.exp(values)


@dataclass
class DailyCycle(Method):
    def fit(self, history: History) -> Self:
        first, last = (history.span.wall[[0, -1]] // DAY).tolist()
        self.training = days = Days.of(history, max(first, last - TRAINING_DAYS), last + 1)
        self.groups = learnable_groups(days, history.runs.names)
        self.weather = days.basis if self.groups else "none"
        self.scaler = LoadScaler.of(days.load, days.load[-WARM_UP_DAYS:])
        self.effects = {each: _fit_effects(history.site, days, self.scaler, each) for each in {self.groups, NO_WEATHER}}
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
        scaler = LoadScaler.of(self.training.load, days.load[: today + 1 - start][-WARM_UP_DAYS:])
        training, days = (replace(each, load=scaler.transform(each.load)) for each in (self.training, days))

        cells, weather = days.cells_of(period), self.effects[self.groups].groups.transform(days)
        present = {group: np.isfinite(weather[group]).ravel()[cells] for group in sorted(self.groups)}
        patterns, which = np.unique([*present.values(), np.ones(len(cells), bool)], axis=1, return_inverse=True)
        quantiles = np.empty((len(period), len(LEVELS)))
        for n, pattern in enumerate(patterns.T):
            members = self._members(site, scaler, frozenset(compress(present, pattern)))
            origin = Origin(members, today, seconds // site.step).fit(site, training, days)
            quantiles[which == n] = origin.quantiles(cells[which == n])
        dates, times = np.divmod(history.span.wall, DAY)
        explained = scaler.inverse_transform(origin.explained(today - dates, times // site.step))
        load = _within_reach(scaler.inverse_transform(quantiles), self.training.load, history.target)
        forecast = Forecast.of_quantiles(period, load).lacking(present)
        return replace(forecast, explained=Series(history.span.starts, explained))

    def _members(self, site: Site, scaler: LoadScaler, groups: frozenset[str]) -> list[Effects]:
        """Effects fitted on the weather that is there, so that a missing variable costs only its own information."""
        fitted = self.effects if scaler == self.scaler else {}
        chosen, plain = (
            fitted.get(each) or _refit_effects(site, self.training, scaler, each) for each in (groups, NO_WEATHER)
        )
        # A long record without weather can know more than a short one with it.
        return [chosen, plain] if chosen.days < plain.days / 2 else [chosen]


def _within_reach(quantiles: Floats, *loads: Floats) -> Floats:
    """Errors at times when a plant was idle must not carry its bands far past the most that it has drawn."""
    lowest, highest = min(np.nanmin(each) for each in loads), max(np.nanmax(each) for each in loads)
    return np.asarray(np.minimum(quantiles, np.maximum(highest, quantiles[:, [MEDIAN]]) + REACH * (highest - lowest)))


def _fit_effects(site: Site, training: Days, scaler: LoadScaler, groups: frozenset[str]) -> Effects:
    return Effects(groups).fit(site, replace(training, load=scaler.transform(training.load)))


# A variable that is missing now will mostly be missing at the next forecast too.
_refit_effects = lru_cache(maxsize=8)(_fit_effects)
