"""What drives a well's head, day by day: measured, else forecast, else as in past years."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, known_length, mean_by, mean_of_known
from meltemi_models.basics.periods import DAY, YEAR, Period, year_angle
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History

WEATHER = ("precipitation", "evaporation", "temperature", "river_stage")
WEATHER_YEARS = 12
Stresses = dict[str, Floats]


def stress_of(name: str) -> str | None:
    """Stations of one quantity are averaged. Each pumped well, and each declared input, stands alone."""
    quantity = variable(name).quantity
    if quantity.extent == "held" or quantity is OTHER:
        return name
    return (
        "temperature"
        if quantity.name.startswith("temperature")
        else quantity.name
        if quantity.name in WEATHER
        else None
    )


def is_pumping(stress: str) -> bool:
    return variable(stress).quantity.name == "pumping"


def known_stresses(history: History, days: Period) -> Stresses:
    """With gaps where nothing is known. Evaporation follows from temperature where it is not given."""
    missing = np.full(len(days), np.nan)
    parts: dict[str, list[Floats]] = {}
    for name, values in history.resampled("P1D").known_inputs(days, stress_of).items():
        parts.setdefault(variable(name).quantity.name if stress_of(name) != name else name, []).append(values)
    stresses = {key: mean_of_known(np.array(each)) for key, each in parts.items()}
    midpoint = (stresses.pop("temperature_min", missing) + stresses.pop("temperature_max", missing)) / 2
    stresses["temperature"] = coalesce(stresses.get("temperature", missing), midpoint)
    oudin = _oudin(stresses["temperature"], days, history.site.latitude)
    stresses["evaporation"] = coalesce(stresses.get("evaporation", missing), oudin)
    if "river_stage" in stresses:
        # Gauges write 0 when they fail.
        stresses["river_stage"] = np.where(stresses["river_stage"] == 0, np.nan, stresses["river_stage"])
    return {key: values for key, values in stresses.items() if np.isfinite(values).any()}


def _oudin(temperature: Floats, days: Period, latitude: float | None) -> Floats:
    """Potential evaporation in mm, from the temperature and the sunlight above the atmosphere."""
    angle, place = year_angle(days.middles), np.radians(latitude or 0)
    tilt = 0.409 * np.sin(angle - 1.39)
    sunset = np.arccos(np.clip(-np.tan(place) * np.tan(tilt), -1, 1))
    sun = sunset * np.sin(place) * np.sin(tilt) + np.cos(place) * np.cos(tilt) * np.sin(sunset)
    radiation = 37.6 * (1 + 0.033 * np.cos(angle)) * sun if latitude is not None else 27
    return np.asarray(np.maximum(radiation / 2.45 * (temperature + 5) / 100, 0))


def _month(days: Ints) -> Ints:
    return days * DAY % YEAR * 12 // YEAR


def without_gaps(stress: str, values: Floats, days: Ints) -> Floats:
    """Short gaps are bridged, but for rain; the rest take their month's mean."""
    values = values if stress == "precipitation" else interpolate_gaps(values, 7)
    return coalesce(
        values, np.nan_to_num(mean_by(_month(days), values, 12), nan=float(np.nanmean(values)))[_month(days)]
    )


@dataclass(frozen=True)
class PastYears:
    """The last years of each stress, which stand in for days that are not known."""

    stop: int
    stresses: Stresses

    @staticmethod
    def of(stresses: Stresses, days: Period) -> "PastYears":
        years = min(len(days) * DAY // YEAR, WEATHER_YEARS)
        kept = round(years * YEAR / DAY) or len(days)
        return PastYears(days.stop, {name: values[-kept:].astype(np.float32) for name, values in stresses.items()})

    def completed(self, known: Stresses, days: Period, history: History) -> Stresses:
        """Each stress as [day, weather year]."""
        length = len(next(iter(self.stresses.values()), np.zeros(1)))
        years = round(length * DAY / YEAR)
        shifts = np.rint(np.arange(years) * YEAR / DAY) if years > 1 else 5 * np.arange(-4, 5)
        rows = (days.numbers[:, None] - self.stop - shifts.astype(int)) % length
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
        months = mean_by(_month(np.arange(self.stop - len(recent), self.stop)), recent, 12)
        usual = np.nan_to_num(months, nan=float(recent.mean()))[_month(days.numbers)]
        rows = np.flatnonzero(np.isfinite(given))[-90:]
        prior = 9 * abs(float(recent.mean())) + 1e-9
        return np.asarray(usual * np.clip((given[rows].sum() + prior) / (usual[rows].sum() + prior), 0, 3))
