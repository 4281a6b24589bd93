"""From the database to a `History`."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, stations_of
from meltemi.measurements.availability import load_outages
from meltemi.measurements.readings import load_readings
from meltemi.measurements.runs import load_runs
from meltemi_models.arrays import Floats
from meltemi_models.history import History
from meltemi_models.periods import DAY, EARLIEST, Period
from meltemi_models.weather import Runs


def load_history(
    connection: sa.Connection,
    asset: Asset,
    now: int,
    since: int = EARLIEST,
    *,
    live: bool = False,
    stations: list[Asset] | None = None,
) -> History:
    """What was known at `now`, with each station's variables named `variable_STATION`. Default: all its stations."""
    site = asset.site
    readings = load_readings(
        connection,
        asset,
        since,
        now,
        wanted=lambda name: name in (site.target, "invalid_seconds") or site.is_input(name),
    )
    stations, delays = stations_of(connection, asset) if stations is None else stations, {}
    for station in stations:
        for name, series in load_readings(connection, station, since, now).items():
            if site.is_input(ours := at_station(station.id, name)) and ours not in readings:
                readings[ours], delays[ours] = series, station.site.reading_delay
    runs = load_weather(connection, asset, stations, since, now)
    return History.known_at(now, site, readings, runs, load_outages(connection, asset), delays=delays, live=live)


def load_weather(connection: sa.Connection, asset: Asset, stations: list[Asset], since: int, now: int) -> Runs:
    batches = list(load_runs(connection, asset, since, now))
    for station in stations:
        for issued, times, columns in load_runs(connection, station, since, now):
            batches.append((issued, times, {at_station(station.id, name): column for name, column in columns.items()}))
    return Runs.merge(batches)


def at_station(station_id: str, name: str) -> str:
    return f"{name}_{station_id.lower()}"


def actuals(connection: sa.Connection, asset: Asset, period: Period, *, now: int, typical: bool = False) -> Floats:
    """The clean target. A portfolio has one where all its members do."""
    if asset.parts:
        each = (weight * actuals(connection, part, period, now=now, typical=typical) for part, weight in asset.parts)
        return sum(each, np.zeros(len(period)))
    margin = cleaning_margin(asset)
    needed = (asset.site.target, "invalid_seconds", "wind_speed")
    readings = load_readings(connection, asset, period.start - margin, period.end + margin, wanted=needed.__contains__)
    known = History.known_at(now, asset.site, readings, outages=load_outages(connection, asset), live=True)
    return known.measured(asset.site.target, period, typical=typical)


def cleaning_margin(asset: Asset) -> int:
    return max(7 * DAY, 20 * asset.site.step)
