"""The weather that a river may get: what is measured, then forecasts that fade into past years' weather."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.data.history import History
from meltemi_models.features.soil import NEVER_FREEZING
from meltemi_models.features.water_weather import (
    WATER_WEATHER,
    noting_past_years,
    oudin,
    past_rows,
    water_weather,
    weather_of,
    whole_years,
    without_gaps,
)
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.marginals import even_levels
from meltemi_models.kinds.inflow.by_step import ByStep

TRACES = 24
YEARS_KEPT = ByStep(daily=24, hourly=4)
# How well a forecast for the next day goes with the rain that falls, where no record of it tells.
USUAL_SKILL = 0.8
# Skill fades with the lead by these time constants: of rain, evaporation and temperature.
FADING = np.array([8, 15, 15]) * DAY
# The deviation, in logarithms, of the rain that falls around a forecast of it of the usual skill.
RAIN_SPREAD = 0.5
# A record of forecasts must be three times as long, and weighs against so many days without a bias.
PRIOR_DAYS = 10
# °C, for evaporation where nothing tells of it.
MILD = 10.0
RAIN, TEMPERATURE = WATER_WEATHER.index("precipitation"), WATER_WEATHER.index("temperature")
# A variable is learnt from if it is known beside this share of the flows.
MIN_KNOWN_SHARE = 0.25
# With less doubt than this, a forecast is taken for the weather itself.
NO_DOUBT = 0.02


@dataclass(frozen=True)
class ForecastRecord:
    """How the weather forecasts for this river have done against its measurements."""

    skill: float = USUAL_SKILL
    rain_factor: float = 1
    warmth_offset: float = 0

    @staticmethod
    def of(measured: Floats, forecast: Floats, period: Period) -> "ForecastRecord":
        both = np.isfinite(measured + forecast)
        days = np.unique(period.starts[both[:, RAIN]] // DAY, return_inverse=True)[1]
        fallen, predicted = (np.bincount(days, each[both[:, RAIN], RAIN]) for each in (measured, forecast))
        if len(fallen) < 3 * PRIOR_DAYS or not (fallen.std() and predicted.std()):
            return ForecastRecord()
        skill = np.clip(np.corrcoef(np.sqrt(fallen), np.sqrt(predicted))[0, 1], 0, 1)
        # Totals settle far more slowly than a correlation does.
        prior = 10 * PRIOR_DAYS * fallen.mean()
        warmer = (measured - forecast)[both[:, TEMPERATURE], TEMPERATURE]
        return ForecastRecord(
            skill=float(skill),
            rain_factor=float((fallen.sum() + prior) / (predicted.sum() + prior)),
            warmth_offset=float(warmer.sum() / (len(warmer) + PRIOR_DAYS * DAY / period.grid.step.length)),
        )

    @property
    def doubt(self) -> float:
        """From 0 for forecasts that have been exact, to 1 for those of the usual skill or less."""
        return min((1 - self.skill) / (1 - USUAL_SKILL), 1)

    def trust(self, leads: Ints) -> Floats:
        """[lead, variable]: the weight of a forecast beside past years' weather. Leads are in seconds."""
        return np.asarray(np.array([self.skill, 1, 1]) * np.exp(-self.doubt * leads[:, None] / FADING))

    def corrected(self, forecast: Floats) -> Floats:
        return np.asarray(forecast * [self.rain_factor, 1, 1] + [0, 0, self.warmth_offset])


class RiverWeather:
    """Weather is [step, (rain, evaporation, temperature)], with an axis between the two where it has traces."""

    def fit_transform(self, history: History, period: Period) -> Floats:
        """Also gives the weather of that period, without gaps."""
        measured = _measured(history, period)
        predicted = _forecast(replace(history, runs=history.runs[history.runs.issued <= history.runs.times]), period)
        self.record = ForecastRecord.of(measured, predicted, period)
        self.is_forecast = bool(np.isfinite(predicted[-7 * DAY // history.site.step :, RAIN]).any())
        known = np.isfinite(coalesce(measured, predicted)[np.isfinite(history.target_in(period))])
        self.learnt = known.mean(axis=0) >= MIN_KNOWN_SHARE
        given = coalesce(*self._with_forecast(measured, history, period))
        past = np.column_stack(
            [without_gaps(*each, period.starts) for each in zip(WATER_WEATHER, given.T, strict=True)]
        )
        self.stop = period.stop
        self.past_years = past[-whole_years(period, YEARS_KEPT.at(history.site.step)) :].astype(np.float32)
        return past

    def known(self, history: History, period: Period) -> tuple[Floats, Floats]:
        """As measured and as forecast, with gaps. What the fit did not have takes its usual value in both."""
        return self._with_forecast(_measured(history, period), history, period)

    def _with_forecast(self, measured: Floats, history: History, period: Period) -> tuple[Floats, Floats]:
        mild = oudin(np.full(len(period), MILD), period, history.site.latitude)
        usual = np.column_stack([np.zeros(len(period)), mild, np.full(len(period), NEVER_FREEZING)])
        forecast = self.record.corrected(_forecast(history, period))
        return np.where(self.learnt, measured, usual), np.where(self.learnt, forecast, usual)

    def _past_years(self, period: Period) -> Floats:
        return self.past_years[past_rows(period, self.stop, len(self.past_years), TRACES)]

    def filled(self, known: Floats, period: Period) -> Floats:
        """Short gaps are bridged, but for rain. The rest take the mean of past years."""
        known = np.column_stack([known[:, RAIN], *(interpolate_gaps(each, 7) for each in known.T[1:])])
        return known if np.isfinite(known).all() else coalesce(known, self._past_years(period).mean(axis=1))

    def traces(self, measured: Floats, forecast: Floats, period: Period, issued: int) -> tuple[Floats, Floats]:
        """Equally likely weathers, or just one if all is known; and the share of each step's rain that is known.

        `issued` is when the newest run was.
        """
        doubt = self.record.doubt
        if np.isfinite(known := coalesce(measured, forecast) if doubt < NO_DOUBT else measured).all():
            return known[:, None], np.ones(len(period))
        heavier = np.exp(doubt * RAIN_SPREAD * ndtri(even_levels(TRACES)))
        expected = np.repeat(np.nan_to_num(forecast)[:, None], TRACES, axis=1)
        expected[..., RAIN] *= heavier / heavier.mean()
        trust = self.record.trust(np.maximum(period.starts - issued, 0)) * np.isfinite(forecast)
        faded = trust[:, None] * expected + (1 - trust[:, None]) * self._past_years(period)
        return coalesce(measured[:, None], faded), np.maximum(trust, np.isfinite(measured))[:, RAIN]

    def supposed(self, traces: Floats, forecast: Floats, history: History, period: Period) -> Floats:
        """The traces under the history's scenario. Whatever it changes in the forecast is changed in full."""
        given = self.known(replace(history, scales={}), period)[1][:, None]
        traces = coalesce(traces + given - forecast[:, None], coalesce(given, traces))
        scales = [
            [scale for name, scale in history.scales.items() if weather_of(name) == each] for each in WATER_WEATHER
        ]
        factors = np.where(period.starts[:, None] >= history.present, [np.mean(each or [1]) for each in scales], 1)
        return np.maximum(traces * factors[:, None], [0, 0, -np.inf])

    def noted(self, forecast: Forecast, history: History, period: Period, known: Floats) -> Forecast:
        """A river that is used to a rain forecast lacks one for the next day. Any other only notes where it ends."""
        if self.is_forecast:
            is_known = np.isfinite(known[forecast.period.rows_in(period), RAIN])
            is_due = (forecast.period.starts >= history.present) & (forecast.period.starts < history.now + DAY)
            forecast = forecast.lacking({"precipitation": is_known | ~is_due})
        learnt = {name: known[:, n] for n, name in enumerate(WATER_WEATHER) if self.learnt[n]}
        return noting_past_years(forecast, history, period, learnt)


def _measured(history: History, period: Period) -> Floats:
    return _table(history.measured_inputs(period, weather_of), period, history)


def _forecast(history: History, period: Period) -> Floats:
    return _table(history.forecast_inputs(period), period, history)


def _table(inputs: dict[str, Floats], period: Period, history: History) -> Floats:
    weather = water_weather(inputs, period, history.site.latitude)
    return np.column_stack([weather.get(name, np.full(len(period), np.nan)) for name in WATER_WEATHER])
