"""The weather that drives wells and rivers: measured, else forecast, else as in past years."""

from collections.abc import Mapping

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, known_length, mean_by, mean_of_known
from meltemi_models.basics.periods import DAY, YEAR, Period, year_angle
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import unlabelled, variable
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Forecast

WATER_WEATHER = ("precipitation", "evaporation", "temperature")
# °C from a day's mean to its extremes, where only one of those is given.
HALF_DAILY_RANGE = 5.5


def weather_of(name: str) -> str | None:
    """Which of `WATER_WEATHER` a variable tells of."""
    quantity = variable(name).quantity.name.removesuffix("_min").removesuffix("_max")
    return quantity if quantity in WATER_WEATHER else None


def mean_of_stations(inputs: Mapping[str, Floats], quantity: str, length: int) -> Floats:
    own = [values for name, values in inputs.items() if variable(name).quantity.name == quantity]
    return mean_of_known(np.array(own).reshape(-1, length))


def water_weather(inputs: Mapping[str, Floats], period: Period, latitude: float | None) -> dict[str, Floats]:
    """With gaps where nothing is known. Evaporation follows from temperature where it is not given."""
    rain, evaporation, mean, least, greatest = (
        mean_of_stations(inputs, quantity, len(period))
        for quantity in (*WATER_WEATHER, "temperature_min", "temperature_max")
    )
    from_extremes = coalesce((least + greatest) / 2, coalesce(least + HALF_DAILY_RANGE, greatest - HALF_DAILY_RANGE))
    temperature = coalesce(mean, from_extremes)
    evaporation = coalesce(evaporation, oudin(temperature, period, latitude))
    found = zip(WATER_WEATHER, (rain, evaporation, temperature), strict=True)
    return {name: values for name, values in found if np.isfinite(values).any()}


def oudin(temperature: Floats, period: Period, latitude: float | None) -> Floats:
    """Potential evaporation in mm, from the temperature and the sunlight above the atmosphere."""
    angle, place = year_angle(period.middles), np.radians(latitude or 0)
    tilt = 0.409 * np.sin(angle - 1.39)
    sunset = np.arccos(np.clip(-np.tan(place) * np.tan(tilt), -1, 1))
    sun = sunset * np.sin(place) * np.sin(tilt) + np.cos(place) * np.cos(tilt) * np.sin(sunset)
    radiation = 37.6 * (1 + 0.033 * np.cos(angle)) * sun if latitude is not None else 27
    return np.asarray(np.maximum(radiation / 2.45 * (temperature + 5) / 100, 0) * period.grid.step.length / DAY)


def noting_past_years(forecast: Forecast, history: History, period: Period, known: Mapping[str, Floats]) -> Forecast:
    """Unknown weather is usual, and only a note. Weather that should have come by now degrades."""
    ends: dict[int, list[str]] = {}
    for name, values in known.items():
        ends.setdefault(int(period.edges[known_length(values)]), []).append(unlabelled(name))
    for end, names in sorted(ends.items()):
        if end < forecast.period.end:
            late = history.now - end > history.site.delay + max(7 * DAY, 2 * history.site.step)
            note = f"From {history.site.clock.text(end)}, {', '.join(dict.fromkeys(names))} follow past years."
            reason = Reason("past_years_weather", note, "Send their readings." if late else None)
            forecast = forecast.noting(reason, degraded=late)
    return forecast


def month_of(instants: Ints) -> Ints:
    return instants % YEAR * 12 // YEAR


def without_gaps(name: str, values: Floats, instants: Ints) -> Floats:
    """Short gaps are bridged, but for rain; the rest take their month's mean."""
    values, months = values if name == "precipitation" else interpolate_gaps(values, 7), month_of(instants)
    return coalesce(values, np.nan_to_num(mean_by(months, values, 12), nan=float(np.nanmean(values)))[months])


def whole_years(period: Period, at_most: int) -> int:
    """How many of a record's last intervals make whole years, so that it can be repeated. All, if it has no year."""
    step = period.grid.step.length
    return round(min(len(period) * step // YEAR, at_most) * YEAR / step) or len(period)


def past_rows(period: Period, stop: int, length: int, count: int) -> Ints:
    """[interval, trace]: rows for the same season, in a record of `length` intervals that ends before `stop`.

    Each year is a trace. Where there are too few, they are used again, moved by some days either way.
    """
    per_day, per_year = DAY / period.grid.step.length, YEAR / period.grid.step.length
    repeat, year = np.divmod(np.arange(count), max(round(length / per_year), 1))
    shifts = year * per_year + 5 * per_day * ((repeat + 1) // 2) * (-1) ** repeat
    return np.asarray((period.numbers[:, None] - stop - np.rint(shifts).astype(int)) % length)
