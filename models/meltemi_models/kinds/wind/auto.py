"""The default model for wind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, HOUR, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import winds_of
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method, Seed
from meltemi_models.kinds.wind.from_readings import FromReadings
from meltemi_models.kinds.wind.from_weather import FromForecasts, FromMeasurements, among_gaps
from meltemi_models.site import Site

TRAINING_SECONDS = 4 * YEAR
NOWCAST_SECONDS = 60 * HOUR
# Recent errors are worked out over this time, and over the last of it by the whole ensemble.
LOOK_BACK_SECONDS, FULLY_REDONE_SECONDS = 14 * DAY, 12 * HOUR


@dataclass
class WindAuto(Method):
    """Quantiles from the forecast wind, corrected over the next two days by the latest readings."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        site, span = history.site, history.span
        period = span.between(max(span.first, span.stop - TRAINING_SECONDS // site.step), span.stop)
        share = _share(history, period, history.target_in(period))
        self.model = self._weather_model(history, period, share)
        # Stops are left out of what the wind explains, but a turbine that stands now will stand in an hour too.
        seen = _share(history, period, history.target_with_stops(period))
        self.usual = np.nanquantile(seen, LEVELS)
        self.without_weather = FromReadings(16 * DAY, self.seed).fit(
            period, seen, np.tile(self.usual, (len(period), 1))
        )
        if self.model is not None:
            guess = self.model.fit_predict(history, period, share)
            self.next_hours = FromReadings(NOWCAST_SECONDS, self.seed).fit(period, seen, guess)
        return self

    def _weather_model(
        self, history: History, period: Period, share: Floats
    ) -> FromForecasts | FromMeasurements | None:
        def coverage(speed: Floats) -> Mask:
            return np.isfinite(speed + share)

        enough = min(14 * DAY / history.site.step, np.isfinite(share).sum() / 2)
        forecast = {place: coverage(wind.speed) for place, wind in winds_of(history.forecast_inputs(period)).items()}
        most = max((rows.sum() for rows in forecast.values()), default=0)
        if most >= enough:
            self.weather = "forecast"
            places = [place for place, rows in forecast.items() if rows.sum() >= most / 2]
            return FromForecasts(tuple(places), self.seed)
        for place, wind in winds_of(history.measured_inputs(period)).items():
            if coverage(wind.speed).sum() >= enough:
                self.weather = "measured"
                return FromMeasurements(place, self.seed)
        return None

    def takes(self, site: Site, name: str) -> bool:
        quantity = variable(name).quantity.name
        return quantity.startswith("wind_") or quantity in ("temperature", "pressure")

    def uses(self, name: str) -> bool:
        return self.model is not None and self.model.uses(name)

    def predict(self, history: History, period: Period) -> Forecast:
        site, span = history.site, history.span
        whole = period.between(max(span.first, span.stop - max(LOOK_BACK_SECONDS // site.step, 1)), period.stop)
        seen, rows = _share(history, whole, history.target_with_stops(whole)), period.numbers - whole.first
        ahead = rows - np.flatnonzero(np.isfinite(seen))[-1]
        quantiles = np.full((len(period), len(LEVELS)), np.nan)
        present: dict[str, Mask] = {}
        if self.model is not None:
            soon = ahead <= self.next_hours.reach
            needed = np.concatenate(
                [_looked_back_on(span.stop - whole.first, site.step)[: None if soon.any() else 0], rows]
            )
            rough = int(needed.searchsorted(span.stop - whole.first - FULLY_REDONE_SECONDS // site.step))
            made, present = self.model.predict(history, whole, needed, rough)
            guess, quantiles = among_gaps(made, needed, len(whole)), made[len(made) - len(rows) :].copy()
            present = {name: known[len(made) - len(rows) :] for name, known in present.items()}
            if (soon := soon & np.isfinite(quantiles[:, 0])).any():
                # The correction hands over to the weather smoothly.
                trust = np.minimum(3 * (1 - ahead[soon, None] / (self.next_hours.reach + 1)), 1)
                quantiles[soon] += trust * (self.next_hours.predict(whole, seen, guess, rows[soon]) - quantiles[soon])
        if (blind := np.isnan(quantiles[:, 0])).any():
            quantiles[blind] = self.without_weather.predict(
                whole, seen, np.tile(self.usual, (len(whole), 1)), rows[blind]
            )
        forecast = Forecast.of_quantiles(period, quantiles * site.capacity_at(period.starts)[:, None]).lacking(present)
        if self.model is None:
            message = "The model has no wind forecast to learn from, so it knows little past the next hours."
            return forecast.noting(Reason("lacks_training_input", message, "Send wind forecasts, or set weather_feed."))
        return forecast


def _looked_back_on(count: int, step: int) -> Ints:
    """Rows whose errors are worked out: all of the last day, and one an hour before, which only enter means."""
    ages = np.arange(count)[::-1]
    return np.flatnonzero((ages * step < DAY) | (ages % max(HOUR // step, 1) == 0))


def _share(history: History, period: Period, power: Floats) -> Floats:
    return np.clip(power / history.site.capacity_at(period.starts), 0, 1)
