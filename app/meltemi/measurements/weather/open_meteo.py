"""Weather forecasts from Open-Meteo (https://open-meteo.com, CC BY 4.0), for assets that ask for them."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import httpx
import numpy as np

from meltemi.jobs.running import JobFailed
from meltemi.settings import Settings
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, HOUR, date_of
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com/), CC BY 4.0."
FORECAST_DAYS = 14
# The longest that a global model's run takes to be published.
PUBLICATION_SECONDS = 6 * HOUR

_OURS = {
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "cloud_cover": "cloud_cover",
    "surface_pressure": "pressure",
    "shortwave_radiation": "radiation",
    "wind_speed_10m": "wind_speed_10m",
    "wind_direction_10m": "wind_direction_10m",
    "wind_speed_100m": "wind_speed_100m",
    "wind_direction_100m": "wind_direction_100m",
    "precipitation": "precipitation",
    "et0_fao_evapotranspiration": "evaporation",
}
_OF_THE_HOUR_BEFORE = ("shortwave_radiation", "precipitation", "et0_fao_evapotranspiration")
_TO_OUR_UNIT = {"°C": 1, "%": 1, "hPa": 1, "W/m²": 1, "m/s": 1, "°": 1, "mm": 1, "km/h": 1 / 3.6}
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Rows:
    issued: Ints
    times: Ints
    values: dict[str, Floats]


def _wanted(site: Site) -> tuple[str, ...]:
    theirs = {ours: name for name, ours in _OURS.items()}
    return tuple(theirs[name] for name in site.traits.weather)


def latest_run(settings: Settings, site: Site, *, arrival: Callable[[], int]) -> Rows:
    """The answer has no issue time, so it is stamped with its arrival, and hours that have passed are left out."""
    answer = _get(
        settings,
        settings.open_meteo_url,
        site,
        list(_wanted(site)),
        FORECAST_DAYS,
        {"forecast_days": FORECAST_DAYS},
    )
    now = arrival()
    times, values = hourly(answer, _wanted(site))
    coming = times + HOUR > now
    return Rows(np.full(coming.sum(), now), times[coming], {name: column[coming] for name, column in values.items()})


def past_runs(settings: Settings, site: Site, first_day: int, stop_day: int) -> Rows:
    """For each delivery day, a run issued at its gate that holds only what had been published by then.

    `previous_dayN` was forecast N days before each hour, not at one moment. So each hour takes the least N that
    was out by the gate.
    """
    starts = np.arange(
        site.market.bounds(first_day)[0] // HOUR * HOUR, site.market.bounds(stop_day)[0] - HOUR + 1, HOUR
    )
    gates = site.market.gates(site.market.days.number(starts))
    leads = -(-(starts + HOUR + PUBLICATION_SECONDS - gates) // DAY)
    names = [f"{name}_previous_day{lead}" for lead in np.unique(leads) for name in _wanted(site)]
    dates = {
        "start_date": date_of(starts[0] // DAY).isoformat(),
        "end_date": date_of((starts[-1] + HOUR) // DAY).isoformat(),
    }
    answer = _get(settings, settings.open_meteo_previous_runs_url, site, names, stop_day - first_day + 2, dates)
    values: dict[str, Floats] = {}
    for lead in np.unique(leads):
        times, columns = hourly(answer, _wanted(site), f"_previous_day{lead}")
        rows = (leads == lead) & np.isin(starts, times)
        for name, column in columns.items():
            values.setdefault(name, np.full(len(starts), np.nan))[rows] = column[times.searchsorted(starts[rows])]
    return Rows(gates, starts, values)


def hourly(answer: Document, names: tuple[str, ...], suffix: str = "") -> tuple[Ints, dict[str, Floats]]:
    """The start of each hour, and our variables over it.

    Open-Meteo stamps a sum or a mean with the end of its hour. Its other values are instants, so an hour takes the
    mean of its two ends.
    """
    try:
        table, units = answer["hourly"], answer["hourly_units"]
        times = np.array(table["time"], np.int64)
        values = {}
        for name in names:
            if (unit := units.get(name + suffix, "undefined")) != "undefined":
                column = np.array(table[name + suffix], float).reshape(len(times)) * _TO_OUR_UNIT[unit]
                values[_OURS[name]] = np.round(
                    column[1:] if name in _OF_THE_HOUR_BEFORE else _between(_OURS[name], column), 3
                )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise JobFailed(f"Open-Meteo's answer is not as expected ({type(error).__name__}: {error})") from None
    return times[:-1], values


def _between(name: str, instants: Floats) -> Floats:
    change = np.diff(instants)
    if variable(name).quantity.combination == "direction":
        return (instants[:-1] + ((change + 180) % 360 - 180) / 2) % 360
    return instants[:-1] + change / 2


def _get(
    settings: Settings, url: str, site: Site, names: list[str], days: int, more: Mapping[str, str | int]
) -> Document:
    # Asked in GMT: with another zone, one offset shifts the whole series, even across a clock change.
    query = {"latitude": site.latitude, "longitude": site.longitude, "hourly": ",".join(names), "timezone": "GMT"}
    query |= {
        "timeformat": "unixtime",
        "wind_speed_unit": "ms",
        "cell_selection": site.traits.weather_cell,
        **more,
    }
    if settings.open_meteo_key:
        query["apikey"] = settings.open_meteo_key.get_secret_value()
    with _one_at_a_time:
        try:
            response = httpx.get(url, params=query, timeout=60)
        except httpx.HTTPError as error:
            # Only the kind of error: its text can hold the address, with the key in it.
            raise JobFailed(f"Open-Meteo could not be reached ({type(error).__name__})") from None
        # A long or wide request counts as several calls.
        time.sleep(settings.open_meteo_pause * max(len(names) / 10, 1) * max(days / 14, 1))
    try:
        answer: Document = response.json()
    except ValueError:
        answer = {}
    if not response.is_success:
        raise JobFailed(
            f"Open-Meteo answered {response.status_code}: {str(answer.get('reason', response.reason_phrase))[:200]}"
        )
    return answer
