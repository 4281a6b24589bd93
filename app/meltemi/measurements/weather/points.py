"""Weather runs as a table: what models see of them."""

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.readings.points import MAX_CELLS, filled_points, too_long
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.measurements.weather.store import load_weather
from meltemi.web import Document
from meltemi_models.data.history import History


def weather_points(
    connection: sa.Connection, asset: Asset, stations: list[Asset], start: int, end: int, *, now: int
) -> list[Document]:
    history = History(
        asset.site, now, {}, load_weather(connection, asset, stations, start - cleaning_margin(asset), now)
    )
    period = asset.site.grid.covering(start, end)
    if len(period) * max(len(history.runs.names), 1) > MAX_CELLS:
        raise too_long()
    return filled_points(asset, period, history.forecast_inputs(period))
