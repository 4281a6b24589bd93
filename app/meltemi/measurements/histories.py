"""From the database to a `History`."""

from collections.abc import Callable
from functools import partial

import sqlalchemy as sa

from meltemi.assets.store import Asset, at_station, stations_of
from meltemi.measurements.availability.store import load_outages
from meltemi.measurements.readings.condensed import is_condensed, load_condensed
from meltemi.measurements.readings.corrections import replaced_since
from meltemi.measurements.readings.store import last_time, series_keys
from meltemi.measurements.weather.archive import with_archive
from meltemi.measurements.weather.loading import NO_CUTS, Cuts, load_weather
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST
from meltemi_models.data.corrections import Replaced
from meltemi_models.data.history import History
from meltemi_models.data.series import NO_SERIES
from meltemi_models.data.sources import Weighting
from meltemi_models.site import Site


def load_history(
    connection: sa.Connection,
    asset: Asset,
    now: int,
    since: int = EARLIEST,
    *,
    live: bool = False,
    stations: list[Asset] | None = None,
    as_of: int | None = None,
    step: int | None = None,
    cuts: Cuts | None = None,
    last_batch: int | None = None,
) -> History:
    """What was known at `now`, with each station's variables named `variable_STATION`. Default: all its stations.

    Readings have their latest values, unless `as_of` asks for those that were held then. They are fine enough
    for intervals of `step` seconds, by default the asset's. Without `cuts`, it has the weather that validation needs,
    or that of the present if it is live.
    """
    site = asset.site
    load = partial(load_condensed, connection, start=since, end=now, step=step or site.step, as_of=as_of)
    readings, delays = with_archive(load(asset, wanted=site.reads))
    stations = stations_of(connection, asset) if stations is None else stations
    for station in stations:
        measured, late = with_archive(load(station))
        for name, series in measured.items():
            if site.is_input(ours := at_station(station.id, name)) and ours not in readings:
                readings[ours], delays[ours] = series, late.get(name, station.site.reading_delay)
    cuts = cuts or (NO_CUTS if live else Cuts.for_fit(site))
    runs = load_weather(connection, asset, stations, since, now, cuts=cuts, last_batch=last_batch)
    return History.known_at(now, site, readings, runs, load_outages(connection, asset), delays=delays, live=live)


def load_look_back(
    connection: sa.Connection,
    asset: Asset,
    now: int,
    looks_back_to: Callable[[Site, int], int],
    *,
    live: bool,
    stations: list[Asset],
    last_batch: int | None = None,
) -> History:
    """Only as much as a method looks back on, unless none of that is usable. A replay has the values held then."""
    site, as_of = asset.site, None if live else now
    load = partial(
        load_history, connection, asset, now, live=live, stations=stations, as_of=as_of, last_batch=last_batch
    )
    # The margin passes over readings whose intervals have only just ended, or not yet.
    settled = now - site.delay - max(3 * site.step, DAY)
    # Most feeds are up to date, which spares asking where their readings end.
    history = load(looks_back_to(site, settled))
    if not history.readings.get(site.target, NO_SERIES).between(settled, LATEST):
        latest = last_time(connection, series_keys(connection, asset).get(site.target), settled)
        history = load(EARLIEST if latest is None else looks_back_to(site, latest))
    # Cleaning can ask for the weather. Whether anything is usable does not turn on weights, which the model brings.
    unweighed = history.weighed_by(Weighting())
    try:
        needed = unweighed.as_needed_by(looks_back_to)
    except NotEnoughHistoryError:
        return load()
    return needed if unweighed is history else history


def load_corrections(connection: sa.Connection, asset: Asset, since: int) -> list[Replaced]:
    """What was replaced since a time, under the names in a history. Condensed readings stay at their latest."""
    found = []
    for owner in (asset, *stations_of(connection, asset)):
        if not is_condensed(connection, owner, EARLIEST, LATEST):
            for name, key in series_keys(connection, owner).items():
                ours = name if owner is asset else at_station(owner.id, name)
                found += replaced_since(connection, key, ours, since)
    return found
