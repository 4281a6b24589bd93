"""The default model for solar."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, HOUR, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.data.sun import is_of_the_sky
from meltemi_models.forecasts.forecast import Forecast, Method, Seed
from meltemi_models.kinds.solar.baseline import scaled_shares
from meltemi_models.kinds.solar.features import WINDOWS, is_feature
from meltemi_models.kinds.solar.from_forecasts import MIN_ROWS, SolarLearners
from meltemi_models.kinds.solar.level_changes import LevelChange, recent_change
from meltemi_models.kinds.solar.panel import Panel, Sky, fit_panel
from meltemi_models.kinds.solar.plant import Plant
from meltemi_models.kinds.solar.tracking import given_the_last_reading
from meltemi_models.site import Site

TRAINING_SECONDS = 3 * YEAR
MIN_DAYS = 7
# With so many days, the learners have three quarters of the say and the scaled panel the rest.
HANDOVER_DAYS = 60
# A change of level degrades the forecast until it has lasted so many days.
SETTLED_DAYS = 7


@dataclass
class SolarAuto(Method):
    """A panel fitted to the readings, and quantiles of its clear-sky output from the forecast and the last days."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        site, span = history.site, history.span
        period = span.between(max(span.first, span.stop - max(TRAINING_SECONDS // site.step, MIN_ROWS)), span.stop)
        usual = Plant(history, period, Panel.usual_at(site))
        read = np.flatnonzero(usual.is_read)
        # Measured radiation shows the panel better than a forecast of it.
        sky = Sky.of(usual.sun, history.known_inputs(period, is_of_the_sky))[read]
        self.panel = fit_panel(site, sky, usual.share[read]) if len(read) >= MIN_ROWS else usual.panel
        rows = read[np.isfinite(usual.radiation[read])]
        self.learnt: SolarLearners | None = None
        if len(rows) >= MIN_ROWS and len(np.unique(period.starts[rows] // DAY)) >= MIN_DAYS:
            self.weather = "forecast"
            self.learnt = SolarLearners(self.seed).fit(Plant(history, period, self.panel), rows)
        elif np.isfinite(sky.radiation).any():
            self.weather = "forecast" if len(rows) else "measured"
        return self

    def takes(self, site: Site, name: str) -> bool:
        return is_of_the_sky(name) or is_feature(site, name)

    def uses(self, name: str) -> bool:
        return is_of_the_sky(name) or (self.learnt is not None and name in self.learnt.features.others)

    def details(self) -> dict[str, Any]:
        return {"panel": {name: each if name == "mount" else round(each, 2) for name, each in vars(self.panel).items()}}

    def predict(self, history: History, period: Period) -> Forecast:
        # Some hours more, for the windows around the last intervals.
        margin = max(WINDOWS) * HOUR // history.site.step + 1
        plant = Plant.through(period.between(period.first, period.stop + margin), history, self.panel)
        last, rows = len(history.span) - 1, period.numbers - plant.period.first
        with_last = np.append(last, rows)
        if change := recent_change(plant, last):
            shares = self._shares_after(change, plant, with_last, last)
        else:
            shares = self._shares(plant, with_last, last)
        forecast = plant.forecast(period, given_the_last_reading(plant, last, shares[0], rows, shares[1:]))
        if change:
            forecast = forecast.noting(change.reason(plant), degraded=change.is_cover or change.days < SETTLED_DAYS)
        is_forecast = np.isfinite(plant.radiation[rows])
        if self.weather == "none" and not is_forecast.any():
            message = "The model has no forecast of radiation, so it knows the sun's path and not the clouds."
            return forecast.noting(Reason("lacks_training_input", message, "Send one, or set weather_feed."))
        return forecast.lacking({"radiation": is_forecast | ~plant.sun.is_up[rows]})

    def _shares_after(self, change: LevelChange, plant: Plant, rows: Ints, last: int) -> Floats:
        before = self._shares(replace(plant, unread=(change.first, last + 1)), rows, change.first - 1)
        if change.factor < 1:
            return change.mixed(plant, rows, last, before, since=change.factor * before)
        # A rise may be the end of shade or dirt, and its factor would carry the best days past a clear sky.
        since = self._shares(replace(plant, unread=(0, change.first)), rows, last)
        return change.mixed(plant, rows, last, before, since)

    def _shares(self, plant: Plant, rows: Ints, last: int) -> Floats:
        shares = scaled_shares(plant, rows)
        known = plant.sun.is_up[rows] & np.isfinite(plant.radiation[rows])
        if self.learnt is not None and known.any():
            learnt = self.learnt.predict(plant, rows[known], np.full(known.sum(), last))
            shares[known] = learnt + (shares[known] - learnt) / (1 + self.learnt.days / HANDOVER_DAYS) ** 2
        return shares
