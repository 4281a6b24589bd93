"""What drives a well's head, day by day: measured, else forecast, else as in past years."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, known_length, mean_by
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import is_pumping, variable
from meltemi_models.data.history import History
from meltemi_models.features.water_weather import (
    WATER_WEATHER,
    mean_of_stations,
    month_of,
    past_rows,
    water_weather,
    weather_of,
    whole_years,
)

WEATHER = (*WATER_WEATHER, "river_stage")
WEATHER_YEARS, MIN_TRACES = 12, 9
Stresses = dict[str, Floats]


def stress_of(name: str) -> str | None:
    """Stations of one quantity are averaged. Each pumped well, and each declared input, stands alone."""
    quantity = variable(name).quantity
    if quantity.extent == "held" or quantity is OTHER:
        return name
    return quantity.name if quantity.name == "river_stage" else weather_of(name)


def known_stresses(history: History, days: Period) -> Stresses:
    """With gaps where nothing is known."""
    inputs = history.resampled("P1D").known_inputs(days, stress_of)
    stage = mean_of_stations(inputs, "river_stage", len(days))
    # Gauges write 0 when they fail.
    stresses = water_weather(inputs, days, history.site.latitude) | {"river_stage": np.where(stage == 0, np.nan, stage)}
    stresses |= {name: values for name, values in inputs.items() if stress_of(name) == name and name not in WEATHER}
    return {name: values for name, values in stresses.items() if np.isfinite(values).any()}


def _fading_anomaly(given: Floats, past: Floats) -> Floats:
    """What to add to past years [day, year], so that each goes on from the last days and the last year as they were."""
    anomalies, ages = given[:, None] - past[: len(given)], np.maximum(np.arange(len(past)) - len(given) + 1, 0)[:, None]
    lasting = float(np.nanmean(anomalies[-365:]))
    return np.asarray(lasting * np.exp(-ages / 730) + (anomalies[-1] - lasting) * np.exp(-ages / 20))


@dataclass(frozen=True)
class PastYears:
    """The last years of each stress, which stand in for days that are not known."""

    stop: int
    stresses: Stresses

    @staticmethod
    def of(stresses: Stresses, days: Period) -> "PastYears":
        kept = whole_years(days, WEATHER_YEARS)
        return PastYears(days.stop, {name: values[-kept:].astype(np.float32) for name, values in stresses.items()})

    def completed(self, known: Stresses, days: Period, history: History) -> Stresses:
        """Each stress as [day, weather year]."""
        length = len(next(iter(self.stresses.values()), np.zeros(1)))
        rows = past_rows(days, self.stop, length, max(round(length * DAY / YEAR), MIN_TRACES))
        future = (days.starts >= history.present)[:, None]
        completed = {}
        for name, past in self.stresses.items():
            given = known.get(name, np.full(len(days), np.nan))
            last = known_length(given)
            if name != "precipitation":
                given = np.concatenate([interpolate_gaps(given[:last], 7), given[last:]])
            assumed = past[rows]
            if is_pumping(name):
                usual = self._usual_pumping(past, np.where(future[:, 0], np.nan, given), days)
                assumed = usual[:, None] + self._irregular_pumping(past, rows)
            elif name == "river_stage" and last:
                assumed = assumed + _fading_anomaly(given[:last], assumed)
            scales = [factor for scaled, factor in history.scales.items() if stress_of(scaled) == name]
            assumed = np.where(future, assumed * np.mean(scales or [1]), assumed)
            completed[name] = np.broadcast_to(coalesce(given[:, None], assumed), rows.shape)
        return completed

    def _irregular_pumping(self, past: Floats, rows: Ints) -> Floats:
        """How each year's rate stood to its own level and the season's. It spreads the years, and adds to no mean."""
        departures = (past - ndimage.uniform_filter1d(past, 365, mode="reflect"))[rows]
        return np.asarray(departures - departures.mean(axis=1, keepdims=True))

    def _usual_pumping(self, past: Floats, given: Floats, days: Period) -> Floats:
        """The monthly means of the last two years, scaled to the level of the last 90 days that were measured."""
        recent = past[-730:]
        months = mean_by(month_of(np.arange(self.stop - len(recent), self.stop) * DAY), recent, 12)
        usual = np.nan_to_num(months, nan=float(recent.mean()))[month_of(days.numbers * DAY)]
        rows = np.flatnonzero(np.isfinite(given))[-90:]
        prior = 9 * abs(float(recent.mean())) + 1e-9
        return np.asarray(usual * np.clip((given[rows].sum() + prior) / (usual[rows].sum() + prior), 0, 3))
