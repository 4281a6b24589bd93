"""Weather runs as a table: what models see of them."""

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.readings.condensed import load_condensed
from meltemi.measurements.readings.point_table import PointTable
from meltemi.measurements.readings.points import MAX_CELLS, too_long
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.measurements.weather.loading import load_weather
from meltemi.read_budget import make_room
from meltemi_models.data.history import History
from meltemi_models.data.source_records import record_seconds
from meltemi_models.data.sources import Weighting, overlap


def weather_points(
    connection: sa.Connection, asset: Asset, stations: list[Asset], start: int, end: int, *, now: int
) -> PointTable:
    margin = cleaning_margin(asset)
    runs = load_weather(connection, asset, stations, start - margin, now, until=end + margin)
    history = History(asset.site, now, {}, runs)
    if overlap(runs.keys):
        history = history.weighed_by(_weighting(connection, asset, stations, now))
    period = asset.site.grid.covering(start, end)
    if len(period) * max(len(history.runs.names), 1) > MAX_CELLS:
        raise too_long()
    make_room(len(period) * (100 + 24 * len(runs.names)))
    return PointTable.filled(asset, period, history.forecast_inputs(period))


def _weighting(connection: sa.Connection, asset: Asset, stations: list[Asset], now: int) -> Weighting:
    """As a model that was trained now would weigh the sources, but for what its stations measure."""
    site, since = asset.site, now - record_seconds(asset.site.step)
    readings = load_condensed(connection, asset, since, now, step=site.step, wanted=site.reads)
    runs = load_weather(connection, asset, stations, since, now)
    return History.known_at(now, site, readings, runs, live=True).weighting
