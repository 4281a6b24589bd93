"""A river's flow from weather and upstream gauges, for steps from an hour to a day."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, coalesce
from meltemi_models.basics.periods import DAY, EARLIEST, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import NORMAL, Forecast
from meltemi_models.kinds.inflow.by_step import ByStep
from meltemi_models.kinds.inflow.catchment import Simulation, calibrate, first_settled
from meltemi_models.kinds.inflow.features import COURSE_LAGS, Columns, course_of, record_of
from meltemi_models.kinds.inflow.gauges import Gauges
from meltemi_models.kinds.inflow.pooling import pooled
from meltemi_models.kinds.inflow.seasonal import SeasonalFlow
from meltemi_models.kinds.inflow.updating import Updating
from meltemi_models.kinds.inflow.weather import RAIN, RiverWeather

TRAINING_STEPS = ByStep(daily=30 * 365, hourly=4 * 8766)
LOOK_BACK_SECONDS = ByStep(daily=240 * DAY, hourly=55 * DAY)
# The deviation, in logarithms, of the change in root flow that a scenario is simulated to make.
SCENARIO_ERROR = 0.15
# The flow-only model's weight where rain is unknown. It comes in once the last flow is some days old, and goes over
# the weeks in which only the stores know of today's snow and soil.
SEASONAL_WEIGHT, SEASONAL_COMES, SEASONAL_GOES = 0.4, 2 * DAY, 40 * DAY
ROWS_AT_ONCE = 5000


@dataclass
class RainfallRunoff:
    """Calibrated catchments simulate the flow for each weather that may come, and recent flows correct them.

    Without rain, the flow that is usual for the season stands in for the simulation.
    """

    seasonal: SeasonalFlow
    weather: RiverWeather
    gauges: Gauges
    seed: int

    @staticmethod
    def period_of(history: History) -> Period:
        """What is learnt from, with a year before the first flow if there is rain to fill the stores with."""
        site, span = history.site, history.span
        first = max(span.first - YEAR // site.step, span.stop - TRAINING_STEPS.at(site.step))
        period = span.between(first, span.stop)
        rains = history.known_inputs(period, lambda name: name.startswith("precipitation")).values()
        skipped = min((int(np.isfinite(each).argmax()) for each in rains), default=span.first - period.first)
        return period.between(period.first + max(skipped, 0), period.stop)

    def fit(self, history: History, period: Period, past_weather: Floats) -> Self:
        step, flow = history.site.step, history.target_in(period)
        self.lowest = min(float(np.nanmin(flow)), 0)
        self.mean = float(np.nanmean(flow)) - self.lowest + 1e-12
        past, shares = past_weather[:, None], self._shares(flow)
        self.catchments = calibrate(past, shares, step, self.seed) if self.weather.learnt[RAIN] else None
        start = self.catchments.usual_stores(past) if self.catchments else np.empty(0)
        # The stores are kept as they stood some months before the end, and each forecast goes on from there.
        look_back = LOOK_BACK_SECONDS.at(step) // step
        self.resume = max(period.stop - look_back, period.first)
        early, late = period.between(period.first, self.resume), period.between(self.resume, period.stop)
        before, self.stores = self._simulated(past[: len(early)], start, early)
        since = self._simulated(past[len(early) :], self.stores, late)[0]
        simulated = Simulation(*map(np.concatenate, zip(before, since, strict=True)))
        course = {name: values[:, 0] for name, values in course_of(simulated, past, period.starts).items()}
        record = self._record(history, period, simulated, past)
        settled = first_settled(shares, step)
        self.updating = Updating(self.seed).fit(record, course, np.sqrt(shares), settled, step)
        return self

    def _shares(self, flow: Floats) -> Floats:
        return np.asarray(np.maximum(flow - self.lowest, 0) / self.mean)

    def _simulated(self, weather: Floats, stores: Floats, period: Period) -> tuple[Simulation, Floats]:
        if self.catchments:
            return self.catchments.run(weather, stores)
        nothing = np.zeros(weather.shape[:2])
        usual = self._shares(self.seasonal.usual_flow(period))[:, None] + nothing
        return Simulation(usual[..., None], nothing, nothing, nothing), stores

    def predict(self, history: History, period: Period) -> Forecast:
        """The weather is simulated from the last usable flow on, however long before the period that is."""
        origin = history.span.stop
        whole = period.between(min(self.resume, origin - COURSE_LAGS - 1), period.stop)
        before, ahead = whole.between(whole.first, origin), whole.between(origin, whole.stop)
        is_scenario = bool(history.scenario_values or history.scales)
        # A copy of the history would clean its weather again.
        real = replace(history, scenario_values={}, scales={}) if is_scenario else history
        measured, forecast = self.weather.known(real, whole)
        known, later, rows = coalesce(measured, forecast), ahead.rows_in(whole), period.rows_in(ahead)

        past = self.weather.filled(known[: len(before)], before)[:, None]
        simulated, stores = self._simulated(past, self.stores, before)
        issued = int(history.runs.issued.max(initial=EARLIEST))
        traces, certainty = self.weather.traces(measured[later], forecast[later], ahead, issued)
        coming = self._simulated(traces, stores, ahead)[0]

        *joined, weather = (_continued(*each) for each in zip((*simulated, past), (*coming, traces), strict=True))
        course = course_of(Simulation(*joined), weather, whole.starts[-len(weather) :])
        roots = self._updated(self._record(history, before, simulated, past), course, rows)
        roots = self._with_seasonal(roots, history, period, certainty[rows])
        if is_scenario:
            supposed = self.weather.supposed(traces, forecast[later], history, ahead)
            roots = _moved(roots, coming.flows[rows], self._simulated(supposed, stores, ahead)[0].flows[rows])

        made = Forecast.of_quantiles(period, roots**2 * self.mean + self.lowest)
        return self.gauges.checked(self.weather.noted(made, history, whole, known), history)

    def _record(self, history: History, period: Period, simulated: Simulation, weather: Floats) -> Columns:
        roots, level = np.sqrt(self._shares(history.target_in(period))), np.sqrt(simulated.flows[:, 0]).mean(axis=1)
        return record_of(roots, level, weather[:, 0], self.gauges.levels(history, period), history.site.step)

    def _with_seasonal(self, roots: Floats, history: History, period: Period, certainty: Floats) -> Floats:
        if certainty.min() == 1:
            return roots
        leads = period.middles - history.span.end
        weight = SEASONAL_WEIGHT * (1 - certainty) * -np.expm1(-leads / SEASONAL_COMES) * np.exp(-leads / SEASONAL_GOES)
        seasonal = np.sqrt(self._shares(self.seasonal.predict(history, period).quantiles))
        return np.asarray(roots + weight[:, None] * (seasonal - roots))

    def _updated(self, record: Columns, course: Columns, rows: slice) -> Floats:
        """Quantiles of the root flow in these rows after the end of the record, over all the traces."""
        record = {name: values[-1:] for name, values in record.items()}
        start = {name: values[COURSE_LAGS, :1] for name, values in course.items()}
        count, parts = course["level"].shape[1], []
        leads = np.arange(rows.start, rows.stop) + 1
        for some in np.array_split(leads, -(-len(leads) * count // ROWS_AT_ONCE)):
            own = {name: values[COURSE_LAGS + some].reshape(-1, *values.shape[2:]) for name, values in course.items()}
            each = self.updating.predict(record, start, own, some.repeat(count))
            parts.append(pooled(each.reshape(len(some), count, -1)))
        return np.concatenate(parts).clip(0)


def _moved(roots: Floats, flows: Floats, supposed: Floats) -> Floats:
    """The stores alone answer for what a scenario changes, since in them more rain never gives less water."""
    change = np.sqrt(supposed.mean(axis=(1, 2))) - np.sqrt(flows.mean(axis=(1, 2)))
    return np.sort(np.maximum(roots + change[:, None] * np.exp(SCENARIO_ERROR * NORMAL), 0), axis=1)


def _continued(past: Floats, coming: Floats) -> Floats:
    """Each trace, after the last steps that they share."""
    return np.concatenate([past[-COURSE_LAGS - 1 :].repeat(coming.shape[1], axis=1), coming])
