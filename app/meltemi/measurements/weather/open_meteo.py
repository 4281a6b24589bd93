"""Weather from Open-Meteo (https://open-meteo.com, CC BY 4.0), for assets that ask for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import httpx
import numpy as np

from meltemi.jobs.running import JobFailed
from meltemi.measurements.weather.pacing import Pace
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
# Past runs mostly start in January 2024, and the archive in 1940.
PAST_RUNS_START, ARCHIVE_START = 1_704_067_200, -946_771_200
# Named, since the archive's default changes from one model to another over the decades.
ARCHIVE_MODEL = "era5"
DOMAIN = ".open-meteo.com"

Service = Literal["forecast", "previous runs", "archive"]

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
_pace = Pace()


class NotInPlan(JobFailed):
    """The key is good, and its plan does not include this service."""


@dataclass(frozen=True)
class Rows:
    issued: Ints
    times: Ints
    values: dict[str, Floats]


def _theirs(names: Sequence[str]) -> tuple[str, ...]:
    theirs = {ours: name for name, ours in _OURS.items()}
    return tuple(theirs[name] for name in names)


def _wanted(site: Site) -> tuple[str, ...]:
    return _theirs(site.traits.weather)


def address(settings: Settings, service: Service) -> httpx.URL:
    """A key belongs on the paid service's hosts. Whoever has a server of their own gets the archive from it too."""
    own = httpx.URL(settings.open_meteo_url)
    archive_host = own.copy_with(host=f"archive-api{DOMAIN}") if own.host.endswith(DOMAIN) else own
    given = {
        "forecast": own,
        "previous runs": settings.open_meteo_previous_runs_url,
        "archive": settings.open_meteo_archive_url or archive_host.join("archive"),
    }
    url = httpx.URL(str(given[service]))
    if settings.open_meteo_key and url.host.endswith(DOMAIN):
        return url.copy_with(host=f"customer-{url.host.removeprefix('customer-')}")
    return url


def latest_run(settings: Settings, site: Site, *, arrival: Callable[[], int]) -> Rows:
    """The answer has no issue time, so it is stamped with its arrival, and hours that have passed are left out."""
    answer = _get(settings, "forecast", site, _wanted(site), FORECAST_DAYS, {"forecast_days": FORECAST_DAYS})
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
    dates = _dates(starts[0], starts[-1] + HOUR)
    answer = _get(settings, "previous runs", site, names, stop_day - first_day + 2, dates)
    values: dict[str, Floats] = {}
    for lead in np.unique(leads):
        times, columns = hourly(answer, _wanted(site), f"_previous_day{lead}")
        rows = (leads == lead) & np.isin(starts, times)
        for name, column in columns.items():
            values.setdefault(name, np.full(len(starts), np.nan))[rows] = column[times.searchsorted(starts[rows])]
    return Rows(gates, starts, values)


def measured(settings: Settings, site: Site, names: list[str], start: int, end: int) -> tuple[Ints, dict[str, Floats]]:
    """The reanalysis, by the hour, of the days of GMT that hold these instants."""
    answer = _get(settings, "archive", site, _theirs(names), (end - start) // DAY + 1, _dates(start, end))
    return hourly(answer, _theirs(names))


def _dates(first: int, last: int) -> dict[str, str]:
    return {"start_date": date_of(first // DAY).isoformat(), "end_date": date_of(last // DAY).isoformat()}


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
    settings: Settings, service: Service, site: Site, names: Sequence[str], days: int, more: Mapping[str, str | int]
) -> Document:
    # Asked in GMT: with another zone, one offset shifts the whole series, even across a clock change.
    query = {"latitude": site.latitude, "longitude": site.longitude, "hourly": ",".join(names), "timezone": "GMT"}
    query |= {
        "timeformat": "unixtime",
        "wind_speed_unit": "ms",
        "cell_selection": site.traits.weather_cell,
        # Left to itself, the service may take past and live runs from different models.
        "models": ARCHIVE_MODEL if service == "archive" else settings.open_meteo_model,
        **more,
    }
    if key := settings.open_meteo_key and settings.open_meteo_key.get_secret_value():
        query["apikey"] = key
    # A long or wide request counts as several calls.
    calls = max(len(names) / 10 * max(days / 14, 1), 1)
    with _pace.call(settings.open_meteo_pause * calls, live=service == "forecast"):
        try:
            response = httpx.get(address(settings, service), params=query, timeout=60)
        except httpx.HTTPError as error:
            # Only the kind of error: its text can hold the address, with the key in it.
            raise JobFailed(f"Open-Meteo could not be reached ({type(error).__name__})") from None
    try:
        answer = response.json()
    except ValueError:
        # A failure after the headers were sent comes under status 200, as text at the end of the body.
        answer = {"reason": " ".join(response.text[-200:].split())}
    if response.is_success and isinstance(answer, dict) and "hourly" in answer:
        return answer
    reason = str((isinstance(answer, dict) and answer.get("reason")) or response.reason_phrase)
    reason = (reason.replace(key, "(the key)") if key else reason)[:200]
    if response.status_code == 403 and service != "forecast":
        raise NotInPlan(
            f"The backfill from Open-Meteo's {service} needs another plan, Professional or above (403: {reason}). "
            "Live runs go on."
        )
    lack = " with no weather" if response.is_success else ""
    raise JobFailed(f"Open-Meteo answered {response.status_code}{lack}: {reason}")
