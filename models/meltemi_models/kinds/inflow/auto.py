"""The default model for rivers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.basics.reporting import rounded
from meltemi_models.data.history import History
from meltemi_models.features.water_weather import WATER_WEATHER, weather_of
from meltemi_models.forecasts.forecast import MEDIAN, Forecast, Method, Seed
from meltemi_models.kinds.inflow.by_step import ByStep
from meltemi_models.kinds.inflow.gauges import Gauges, is_gauge
from meltemi_models.kinds.inflow.rainfall_runoff import RainfallRunoff
from meltemi_models.kinds.inflow.seasonal import SeasonalFlow
from meltemi_models.kinds.inflow.weather import RAIN, RiverWeather
from meltemi_models.site import Site

# A shorter record has seen too few storms to tell what rain does. Steps of several hours need no more days than daily.
MIN_FLOWS = ByStep(daily=45, hourly=240)


@dataclass
class InflowAuto(Method):
    """Rainfall-runoff models with error updating or, with no rain and no gauge, the flow's own past and season."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        history = _at_least_hourly(history)
        self.seasonal = SeasonalFlow().fit(history)
        self.runoff: RainfallRunoff | None = None
        self.inputs: set[str | None] = set()
        if (step := history.site.step) > DAY:
            return self
        period = RainfallRunoff.period_of(history)
        needed = min(MIN_FLOWS.at(step), MIN_FLOWS.daily * DAY // step)
        if np.isfinite(history.target_in(period)).sum() < needed:
            return self
        weather, gauges = RiverWeather(), Gauges.of(history, period)
        past = weather.fit_transform(history, period)
        if weather.learnt[RAIN] or gauges.scales:
            self.runoff = RainfallRunoff(self.seasonal, weather, gauges, self.seed).fit(history, period, past)
            self.inputs = {*gauges.scales, *np.compress(weather.learnt, WATER_WEATHER).tolist()}
            self.weather = "measured"
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        site = site.at_resolution("PT1H") if site.step < HOUR else site
        own = self.seasonal.looks_back_to(site, latest)
        return min(own, site.grid.start(self.runoff.resume)) if self.runoff else own

    def takes(self, site: Site, name: str) -> bool:
        return site.step <= DAY and (is_gauge(name) or weather_of(name) is not None)

    def uses(self, name: str) -> bool:
        return (weather_of(name) or name) in self.inputs

    def anticipates(self, name: str) -> bool:
        return self.uses(name) and not is_gauge(name)

    def details(self) -> dict[str, Any]:
        if not (self.runoff and self.runoff.catchments):
            return {}
        medians = {name: rounded(float(np.median(each))) for name, each in self.runoff.catchments.parameters.items()}
        return {"catchment": medians, "rain_forecast_skill": rounded(self.runoff.weather.record.skill)}

    def predict(self, history: History, period: Period) -> Forecast:
        model, hourly = self.runoff or self.seasonal, _at_least_hourly(history)
        if hourly is history:
            return model.predict(history, period)
        hours = hourly.span.between(hourly.span.stop, hourly.site.grid.number(period.end) + 2)
        return _between_hours(model.predict(hourly, hours), history, period)


def _at_least_hourly(history: History) -> History:
    """Weather is no finer, and a fit to minutes would cover too few storms."""
    return history.resampled("PT1H") if history.site.step < HOUR else history


def _between_hours(hourly: Forecast, history: History, period: Period) -> Forecast:
    """Straight lines from the last reading, which is as uncertain as one step is, through the middles of the hours."""
    site, span = history.site, history.span
    quantiles = hourly.quantiles * (site.step / HOUR if site.is_amount else 1)
    last = history.target[-1] + (quantiles[0] - quantiles[0, MEDIAN]) * np.sqrt(site.step / HOUR)
    later = hourly.period.middles > span.end + HOUR / 2
    times, known = np.append(span.middles[-1], hourly.period.middles[later]), np.vstack([last, quantiles[later]])
    made = Forecast.of_quantiles(period, np.column_stack([np.interp(period.middles, times, each) for each in known.T]))
    return replace(made, reasons=hourly.reasons, degraded=hourly.degraded)
