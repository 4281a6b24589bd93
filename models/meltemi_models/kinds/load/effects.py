"""Stage one of the load model: what the calendar and the weather explain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, mean_of_known, spread
from meltemi_models.features.filters import age_weights
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.features import LoadFeatures
from meltemi_models.kinds.load.weather import WeatherGroups
from meltemi_models.learners.kernel_ridge import KernelRidge
from meltemi_models.learners.pooled_ridge import apply, moments, pooling, relevance_penalties, robust_weights, solve
from meltemi_models.site import Site

SEASONAL_FROM_DAYS = 400
# In days. The flexible fit remembers years, and the stiff one, whose penalty is fixed and high, the last.
FLEXIBLE_HALF_LIFE, STIFF_HALF_LIFE, STIFF_PENALTY = 1500, 365, 1000
# How much of each column's recent mean is taken out, and that mean's half-life in days. More would hide slow effects.
HIGH_PASS_SHARE, HIGH_PASS_HALF_LIFE = 0.93, 2.5


@dataclass
class Effects:
    """Two fits: a flexible one for calm times, and a stiff one that leaves more to the lags and takes over at a break.

    `in_sample` and `predict` give [fit, day, slot], with gaps where the leading weather is missing.
    """

    weather: frozenset[str]

    def fit(self, site: Site, training: Days) -> Self:
        self.groups = WeatherGroups.of(training, self.weather)
        coverage = {group: np.isfinite(values).sum() for group, values in self.groups.transform(training).items()}
        self.leading = max(coverage, key=lambda group: (group == "temperature", coverage[group]), default=None)
        usable = (np.isfinite(training.load) & self._has_weather(training)).T
        self.days = int(usable.any(axis=0).sum())
        self.features = LoadFeatures(self.groups, seasonal=self.days >= SEASONAL_FROM_DAYS)
        table, summary = self.features.fit_transform(site, training)
        table[:, -1] = np.nan_to_num(training.load.T)
        filtered = _high_passed(table, usable)
        pool = pooling(np.full(training.slots, _pooled_hours(training.load, self.days) * training.slots / 24))

        weights = usable * age_weights(len(summary), FLEXIBLE_HALF_LIFE)
        sums = moments(filtered, weights, pool)
        penalties = relevance_penalties(sums[:: max(training.slots // 8, 1)], float(weights.sum(axis=1).mean()))
        weights = robust_weights(filtered[:, -1] - apply(solve(sums, penalties), filtered), weights)
        flexible = solve(moments(filtered, weights, pool), penalties)
        stiff = solve(moments(filtered, usable * age_weights(len(summary), STIFF_HALF_LIFE), pool), STIFF_PENALTY)
        self.coefficients = flexible, stiff
        self.in_sample = self._linear(table, training)

        # What the columns missed on days like this one: how heat, season and day type act together.
        self.similar_days = None
        if (whole := usable.mean(axis=0) > 0.9).sum() >= SEASONAL_FROM_DAYS / 2:
            residuals = (pool @ ((filtered[:, -1] - apply(flexible, filtered)) * usable)).T[whole]
            limit = 3 * residuals.std(axis=0)
            self.similar_days = KernelRidge(width=4, power=1)
            self.in_sample[0, whole] += self.similar_days.fit_left_out(
                summary[whole], np.clip(residuals, -limit, limit), ridge=0.6
            )
            self.similar_days.weights = self.similar_days.weights.astype(np.float16)
        # Three digits are far finer than the residuals, and a stored model is read at every forecast.
        self.in_sample = self.in_sample.astype(np.float16)
        return self

    def predict(self, site: Site, days: Days) -> Floats:
        table, summary = self.features.transform(site, days)
        effects = self._linear(table, days)
        if self.similar_days is not None:
            effects[0] += self.similar_days.predict(summary)
        return effects

    def _linear(self, table: Floats, days: Days) -> Floats:
        return np.where(self._has_weather(days), np.array([apply(each, table).T for each in self.coefficients]), np.nan)

    def _has_weather(self, days: Days) -> Mask:
        if self.leading is None:
            return np.ones(days.load.shape, bool)
        return np.asarray(np.isfinite(self.groups.departures(days, self.leading)).any(axis=0))


def _pooled_hours(load: Floats, days: int) -> float:
    """Slots borrow more from their neighbours the fewer the days, and the less daily shape there is to blur."""
    noise = np.nan_to_num(mean_of_known(np.abs(np.diff(load, axis=0)).ravel()))
    widest = np.interp(noise / spread(mean_of_known(load)), [0.7, 1.5], [2, 5])
    return float(np.interp(days, [90, SEASONAL_FROM_DAYS], [widest, 0.7]))


def _high_passed(table: Floats, usable: Mask) -> Floats:
    """Each column less most of its own recent mean, which keeps a drifting level out of the effects."""
    by_day = np.ascontiguousarray(table.transpose(2, 0, 1))
    keep = 0.5 ** (1 / HIGH_PASS_HALF_LIFE)
    mean, weight = np.zeros_like(by_day[0]), np.zeros((len(table), 1), np.float32)
    for day, known in zip(by_day, usable.T[:, :, None], strict=True):
        weight = weight * keep + known
        mean += (day - mean) * (known / (weight + 1e-20))
        day -= HIGH_PASS_SHARE * mean
    return np.ascontiguousarray(by_day.transpose(1, 2, 0))
