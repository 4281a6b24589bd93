"""From the database to a `History`."""

import sqlalchemy as sa

from meltemi.assets.store import Asset, at_station, stations_of
from meltemi.measurements.availability.store import load_outages
from meltemi.measurements.readings.store import load_readings
from meltemi.measurements.weather.archive import with_archive
from meltemi.measurements.weather.store import load_weather
from meltemi_models.basics.periods import EARLIEST
from meltemi_models.data.history import History


def load_history(
    connection: sa.Connection,
    asset: Asset,
    now: int,
    since: int = EARLIEST,
    *,
    live: bool = False,
    stations: list[Asset] | None = None,
    as_of: int | None = None,
) -> History:
    """What was known at `now`, with each station's variables named `variable_STATION`. Default: all its stations.

    Readings have their latest values, unless `as_of` asks for those that were held then.
    """
    site = asset.site
    readings, delays = with_archive(load_readings(connection, asset, since, now, wanted=site.reads, as_of=as_of))
    stations = stations_of(connection, asset) if stations is None else stations
    for station in stations:
        measured, late = with_archive(load_readings(connection, station, since, now, as_of=as_of))
        for name, series in measured.items():
            if site.is_input(ours := at_station(station.id, name)) and ours not in readings:
                readings[ours], delays[ours] = series, late.get(name, station.site.reading_delay)
    runs = load_weather(connection, asset, stations, since, now)
    return History.known_at(now, site, readings, runs, load_outages(connection, asset), delays=delays, live=live)
