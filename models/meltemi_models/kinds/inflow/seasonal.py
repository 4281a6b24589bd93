"""A river's flow from its own past and its season."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, forward_fill
from meltemi_models.basics.periods import DAY, MONTH, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.features.filters import age_weights, linear_reservoir
from meltemi_models.forecasts.bands import student_quantiles
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.site import Site

HALF_LIFE_YEARS = 20
MAX_ROWS = 40_000
# As shares of the mean flow.
SHIFTS, MAX_EXCESS = (0.02, 0.05, 0.12, 0.3, 0.8, 2), 0.08
# In rows that count as showing no need for a slope: of all seasons together, and of one season beyond that.
SHARED_RIDGE, SEASON_RIDGE = 15, 25


@dataclass
class SeasonalFlow(Method):
    """Log flow as a departure from its season, and a ridge regression for each lead and season of origin."""

    def fit(self, history: History) -> Self:
        step, span = history.site.step, history.span
        flow, span = history.target[-MAX_ROWS:], span.between(max(span.first, span.stop - MAX_ROWS), span.stop)
        self.lowest = min(float(np.nanmin(flow)), 0)
        self.seasons = min(round(YEAR / step), 12) if len(span) * step >= 1.9 * YEAR else 1
        self._fit_shift(span, flow, age_weights(len(span), HALF_LIFE_YEARS * YEAR / step))
        departure = self._departure(span, flow)
        state, season = self._state(departure, step), self._season(span)
        self.leads = np.unique(np.concatenate([np.arange(1, 13), np.geomspace(12, 10 * YEAR / step, 20)]).astype(int))
        self.leads = self.leads[self.leads <= max(len(span) // 3, 1)]
        fits = [self._fit_lead(state, season, departure, lead, step) for lead in self.leads]
        self.slopes, self.sizes = (np.array(part) for part in zip(*fits, strict=True))
        self.years = np.isfinite(flow).sum() * step / YEAR
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - 6 * _memories(site.step)[-1] * site.step

    def predict(self, history: History, period: Period) -> Forecast:
        span = history.span
        state = self._state(self._departure(span, history.target), history.site.step)[-1]
        season = self._season(span)[-1]
        leads = period.numbers - span.stop + 1
        beyond = np.maximum(leads / self.leads[-1], 1)
        expected = np.interp(leads, self.leads, self.slopes[:, season] @ state) / beyond
        size = np.interp(leads, self.leads, self.sizes[:, season])
        # Past the leads that the record could show, a record of under two years may not have seen the flow's range.
        size = size * beyond**0.3 if self.seasons == 1 and self.years < 2 else np.maximum(size, 1 - 1 / beyond)
        # Over years, the normals drift too.
        size = size * np.interp(leads * history.site.step / YEAR, [1, 5], [1, 1.1])
        mean, deviation = self._normals(period)
        departures = expected[:, None] + size[:, None] * student_quantiles(12 * self.years + 4)
        logs = np.minimum(mean[:, None] + deviation[:, None] * departures, mean[:, None] + 8)
        return Forecast.of_quantiles(period, np.maximum(np.exp(logs) - self.shift, self.lowest))

    def usual_flow(self, period: Period) -> Floats:
        """The median of the season."""
        return np.asarray(np.maximum(np.exp(self._normals(period)[0]) - self.shift, self.lowest))

    def _season(self, period: Period) -> Ints:
        return period.middles % YEAR * self.seasons // YEAR

    def _fit_shift(self, span: Period, flow: Floats, weights: Floats) -> None:
        """The least shift with which the seasons' normals give about the river's mean.

        It keeps dry spells finite in the logarithm. Too small, it lets them widen the spread, and so raise the mean.
        """
        size, known = float(np.nanmean(np.abs(flow))), np.isfinite(flow)
        for share in SHIFTS:
            self.shift = share * size - self.lowest + 1e-9
            self._fit_seasons(span, np.log(flow + self.shift), weights)
            mean, deviation = self._normals(span)
            excess = np.exp(mean + deviation**2 / 2) - self.shift - flow
            if np.average(excess[known], weights=weights[known]) <= MAX_EXCESS * size:
                break

    def _fit_seasons(self, span: Period, logs: Floats, weights: Floats) -> None:
        season, weights, logs = self._season(span), weights * np.isfinite(logs), np.nan_to_num(logs)
        counts = np.bincount(season, weights, self.seasons)
        totals = np.bincount(season, weights * logs, self.seasons)
        self.means = (totals + 1e-6 * np.average(logs, weights=weights)) / (counts + 1e-6)
        self.deviations = np.ones(self.seasons)
        squares = weights * (logs - self._normals(span)[0]) ** 2
        # Two years' worth of the spread of all seasons steadies each one's own.
        prior = 2 * max(YEAR / span.grid.step.length / self.seasons, 1)
        for_fitted_means = 1 + self.seasons * prior / 2 / weights.sum() if self.seasons > 1 else 1
        overall = squares.sum() / weights.sum() * for_fitted_means
        variances = (np.bincount(season, squares, self.seasons) + prior * overall) / (counts + prior)
        self.deviations = np.sqrt(variances) + 1e-6

    def _normals(self, period: Period) -> tuple[Floats, Floats]:
        if period.grid.step.length >= MONTH:
            return self.means[self._season(period)], self.deviations[self._season(period)]
        place, middles = period.middles % YEAR / YEAR * self.seasons, np.arange(self.seasons) + 0.5
        mean = np.interp(place, middles, self.means, period=self.seasons)
        return mean, np.interp(place, middles, self.deviations, period=self.seasons)

    def _departure(self, period: Period, flow: Floats) -> Floats:
        mean, deviation = self._normals(period)
        return (np.log(np.maximum(flow, self.lowest) + self.shift) - mean) / deviation

    def _state(self, departure: Floats, step: int) -> Floats:
        filled = np.nan_to_num(forward_fill(departure))
        return np.column_stack([filled, *(linear_reservoir(filled, time) for time in _memories(step))])

    def _fit_lead(self, state: Floats, season: Ints, departure: Floats, lead: int, step: int) -> tuple[Floats, Floats]:
        """Slopes [season, predictor] and error sizes [season]: one regression for all, then a correction for each."""
        rows = np.flatnonzero(np.isfinite(departure[:-lead] + departure[lead:]))
        # With little to learn from, a departure fades over about two months.
        slopes = np.eye(state.shape[1])[0] * np.exp(-lead * step / (2 * MONTH))
        inputs, missed = state[rows], departure[rows + lead] - state[rows] @ slopes
        # Rows closer than a lead apart tell much the same, so they count for less.
        overlap = lead * min(np.mean(missed**2), 1) if step < MONTH and len(rows) else 1
        ridge = np.eye(len(slopes)) * (overlap + 1e-9)
        slopes = slopes + (shared := np.linalg.solve(inputs.T @ inputs + SHARED_RIDGE * ridge, inputs.T @ missed))
        missed = missed - inputs @ shared
        later_by, half_year = season[rows] - np.arange(self.seasons)[:, None], self.seasons / 2
        distance = np.abs((later_by + half_year) % self.seasons - half_year)
        own, sizes = [], []
        for near, apart in zip(np.exp(-(distance**2) / 2), distance, strict=True):
            own.append(np.linalg.solve((inputs.T * near) @ inputs + SEASON_RIDGE * ridge, (inputs.T * near) @ missed))
            weights = (apart == 0) + 0.3 * near + 1e-9
            sizes.append(np.sqrt(np.average((missed - inputs @ own[-1]) ** 2, weights=weights)) if len(rows) else 1.0)
        return slopes + np.array(own), np.array(sizes)


def _memories(step: int) -> tuple[int, ...]:
    """The time constants, in steps, of the wetness that a catchment keeps."""
    return (3, 12) if step >= MONTH else (2, 10, 60) if step >= DAY else (2, 12, 3 * DAY // step + 13)
