"""The default model for solar."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, MINUTE, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.sun import Sun, is_of_the_sky
from meltemi_models.forecasts.forecast import MEDIAN, Forecast, Method, Seed
from meltemi_models.kinds.solar.baseline import full_output, scaled_shares, share_in
from meltemi_models.kinds.solar.features import Outlook, features_of
from meltemi_models.kinds.solar.panel import Panel, Sky, fit_panel
from meltemi_models.learners.imputer import Imputer
from meltemi_models.learners.quantile_forest import QuantileForest
from meltemi_models.learners.quantile_network import QuantileNetworks
from meltemi_models.site import Site

TRAINING_SECONDS = 3 * YEAR
MIN_ROWS, MAX_ROWS, MIN_DAYS = 60, 8000, 7
# The learners take shares up to 1, and the edge of a cloud gives more than a clear sky.
MAX_INDEX = 1.6
# Temperature acts through the panel alone. To the learners it would mostly tell the season.
QUANTITIES = ("cloud_cover", "humidity", "precipitation", "wind_speed", "wind_u", "wind_v")
# Rows that are closer than this say much the same, and only some of them are learnt from.
ROW_SECONDS = 30 * MINUTE
# With so many days, the learners have three quarters of the say and the scaled panel the rest.
HANDOVER_DAYS = 60
# A few weeks make every learner too sure. Bands widen by this over the days learnt from, and by half at most.
WIDENING_DAYS = 15


@dataclass
class SolarAuto(Method):
    """A panel fitted to the readings, and quantiles of its clear-sky output from the forecast and the last days."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        site, span = history.site, history.span
        period = span.between(max(span.first, span.stop - max(TRAINING_SECONDS // site.step, 60)), span.stop)
        share, sun = share_in(history, period), Sun.over(site, period)
        rows = np.flatnonzero(sun.is_up & np.isfinite(share))
        sky = Sky.of(sun, history.known_inputs(period, is_of_the_sky))[rows]
        self.panel = fit_panel(site, sky, share[rows]) if len(rows) >= MIN_ROWS else Panel.usual_at(site)
        outlook = Outlook(history, period, self.panel)
        rows = rows[np.isfinite(outlook.expected[rows])]
        self.learnt: FromForecasts | None = None
        if len(rows) >= MIN_ROWS and len(np.unique(period.starts[rows] // DAY)) >= MIN_DAYS:
            names = [name for name in outlook.inputs if _is_feature(site, name)]
            self.learnt, self.weather = FromForecasts(self.seed).fit(outlook, rows, names), "forecast"
        elif np.isfinite(sky.radiation).any():
            self.weather = "measured"
        return self

    def takes(self, site: Site, name: str) -> bool:
        return is_of_the_sky(name) or _is_feature(site, name)

    def uses(self, name: str) -> bool:
        return is_of_the_sky(name) or (self.learnt is not None and name in self.learnt.others)

    def details(self) -> dict[str, Any]:
        return {"panel": {name: round(each, 2) if name != "mount" else each for name, each in vars(self.panel).items()}}

    def predict(self, history: History, period: Period) -> Forecast:
        site, span = history.site, history.span
        # Half a day more, for the windows around the last intervals.
        whole = period.between(span.first, period.stop + DAY // 2 // site.step)
        outlook, own = Outlook(history, whole, self.panel), period.rows_in(whole)
        is_up, is_forecast = outlook.sky.sun.is_up[own], np.isfinite(outlook.sky.radiation[own])
        shares = scaled_shares(self.panel, history, period)
        if self.learnt is not None and len(rows := np.flatnonzero(is_up & is_forecast)):
            learnt = self.learnt.shares(outlook, rows + own.start, np.full(len(rows), len(span) - 1))
            shares[rows] = learnt + (shares[rows] - learnt) / (1 + self.learnt.days / HANDOVER_DAYS) ** 2
        forecast = Forecast.of_quantiles(period, shares * full_output(history, period)[:, None])
        if self.weather == "none" and not is_forecast.any():
            message = "The model has no forecast of radiation, so it knows the sun's path and not the clouds."
            return forecast.noting(Reason("lacks_training_input", message, "Send one, or set weather_feed."))
        return forecast.lacking({"radiation": is_forecast | ~is_up})


@dataclass
class FromForecasts:
    """A quantile forest and small networks, which predict output as a share of the clear sky's."""

    seed: int

    def fit(self, outlook: Outlook, rows: Ints, names: list[str]) -> Self:
        random, is_up = np.random.default_rng(self.seed), outlook.sky.sun.is_up
        self.days = len(np.unique(outlook.period.starts[rows] // DAY))
        often = {name: values for name in names if np.isfinite((values := outlook.inputs[name])[rows]).mean() > 0.5}
        self.others = {name: _follows_sun(values[is_up], values[~is_up]) for name, values in often.items()}
        count = min(MAX_ROWS, max(len(rows) * outlook.history.site.step // ROW_SECONDS, MIN_ROWS))
        rows = np.sort(random.permutation(rows)[:count])
        inputs, scale = features_of(outlook, rows, _seen_at_gates(outlook, rows), self.others)
        self.imputer = Imputer().fit(inputs)
        inputs, index = self.imputer.transform(inputs), np.minimum(outlook.share[rows] / scale / MAX_INDEX, 1)
        self.forest = QuantileForest(trees=50, min_leaf=5, feature_share=0.33, seed=self.seed).fit(inputs, index)
        # An error costs as much as there is to deliver, so noon is drawn more often than dawn.
        drawn = random.choice(len(rows), 4 * len(rows), p=scale / scale.sum())
        self.networks = QuantileNetworks(3, (32,), 600, noise=0.6, seed=self.seed)
        self.networks.fit(inputs[drawn], index[drawn])
        return self

    def shares(self, outlook: Outlook, rows: Ints, seen: Ints) -> Floats:
        inputs, scale = features_of(outlook, rows, seen, self.others)
        inputs = self.imputer.transform(inputs)
        index = (self.forest.predict(inputs) + self.networks.predict(inputs)) / 2
        median = index[:, MEDIAN, None]
        index = median + (index - median) * (1 + WIDENING_DAYS / max(self.days, 2 * WIDENING_DAYS))
        return np.asarray(np.clip(MAX_INDEX * index * scale[:, None], 0, outlook.panel.ceiling))


def _is_feature(site: Site, name: str) -> bool:
    return variable(name).quantity.name in QUANTITIES or (name in site.inputs and site.is_input(name))


def _seen_at_gates(outlook: Outlook, rows: Ints) -> Ints:
    """For each row, the last one whose reading had arrived by the gate of its day."""
    site, period = outlook.history.site, outlook.period
    gates = site.market.gates(site.delivery_days_of(period.starts[rows]))
    return np.maximum(site.grid.number(gates - site.delay) - 1 - period.first, 0)


def _follows_sun(by_day: Floats, by_night: Floats) -> bool:
    """As direct radiation does, which says most as a share of a clear sky's."""
    day, night = (np.abs(each[np.isfinite(each)]) for each in (by_day, by_night))
    return bool(len(night) and night.mean() < 0.05 * day.mean())
