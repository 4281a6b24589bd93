"""Weather runs as a table: what models see of them."""

import sqlalchemy as sa

from meltemi.allowance import make_room
from meltemi.assets.store import Asset
from meltemi.measurements.readings.point_table import PointTable
from meltemi.measurements.readings.points import MAX_CELLS, too_long
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.measurements.weather.loading import load_weather
from meltemi_models.data.history import History


def weather_points(
    connection: sa.Connection, asset: Asset, stations: list[Asset], start: int, end: int, *, now: int
) -> PointTable:
    margin = cleaning_margin(asset)
    runs = load_weather(connection, asset, stations, start - margin, now, until=end + margin)
    history = History(asset.site, now, {}, runs)
    period = asset.site.grid.covering(start, end)
    if len(period) * max(len(history.runs.names), 1) > MAX_CELLS:
        raise too_long()
    make_room(len(period) * (100 + 24 * len(runs.names)))
    return PointTable.filled(asset, period, history.forecast_inputs(period))
