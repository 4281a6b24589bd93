"""Readings as a table: as they were stored, or as models see them."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.actuals import INTERVAL_BYTES, actuals, history_around
from meltemi.measurements.readings.point_table import PointTable
from meltemi.measurements.readings.points import MAX_CELLS, too_long
from meltemi.measurements.readings.store import target_extent
from meltemi.read_budget import make_room
from meltemi_models.basics.periods import LATEST, step_of
from meltemi_models.basics.quantities import OTHER
from meltemi_models.data.history import History
from meltemi_models.data.series import concatenated, ends_of

MAX_VALUES_READ = 20_000_000


def stored_history(
    connection: sa.Connection,
    asset: Asset,
    start: int,
    end: int,
    most: int = MAX_VALUES_READ,
    as_of: int | None = None,
    step: int = 1,
) -> History:
    """Every variable over a period, rows that are dated in the future too. A longer `step` lets them be condensed."""
    return history_around(
        connection, asset, start, end, now=LATEST, wanted=lambda _: True, most=most, as_of=as_of, step=step
    )


def points_of(
    connection: sa.Connection,
    asset: Asset,
    start: int,
    end: int,
    resolution: str | None,
    *,
    now: int,
    as_of: int | None = None,
) -> PointTable:
    if asset.parts:
        return _summed_points(connection, asset, start, end, resolution, now=now, as_of=as_of)
    if resolution:
        return _clean_points(connection, asset, start, end, resolution, as_of)
    return _raw_points(connection, asset, start, end, as_of)


def _raw_points(connection: sa.Connection, asset: Asset, start: int, end: int, as_of: int | None) -> PointTable:
    history = stored_history(connection, asset, start, end, 2 * MAX_CELLS, as_of)
    inside = {name: (series.times >= start) & (series.times < end) for name, series in history.readings.items()}
    every = np.sort(concatenated([history.readings[name][rows] for name, rows in inside.items()]).times, kind="stable")
    times = every[np.diff(every, prepend=every[:1] - 1) > 0]
    if len(times) * len(inside) > MAX_CELLS:
        raise too_long()
    columns, flags = {}, {}
    for name, rows in inside.items():
        series = history.readings[name][rows]
        places = times.searchsorted(series.times)
        columns[name], flags[name] = np.full(len(times), np.nan), np.zeros(len(times), np.int8)
        columns[name][places], flags[name][places] = series.values, history.flags(name)[rows]
    return PointTable(asset, times, columns, flags)


def _clean_points(
    connection: sa.Connection, asset: Asset, start: int, end: int, resolution: str, as_of: int | None
) -> PointTable:
    """Intervals in which no variable has a value are left out."""
    step = step_of(resolution).length
    history = stored_history(connection, asset, start, end, as_of=as_of, step=step).resampled(resolution)
    if not history.readings:
        return PointTable(asset)
    grid = history.site.grid
    first = min(int(series.times[0]) for series in history.readings.values())
    last = max(int(ends_of(series.times, OTHER, grid)[-1]) for series in history.readings.values())
    period = grid.covering(max(start, first), min(end, last))
    if len(period) * max(len(history.readings), 1) > MAX_CELLS:
        raise too_long()
    make_room(len(period) * (INTERVAL_BYTES + 16 * len(history.readings)))
    return PointTable.filled(asset, period, {name: history.measured(name, period) for name in history.readings})


def _summed_points(
    connection: sa.Connection,
    portfolio: Asset,
    start: int,
    end: int,
    resolution: str | None,
    *,
    now: int,
    as_of: int | None,
) -> PointTable:
    site = portfolio.site.changed(resolution=resolution or portfolio.site.resolution)
    first, last = target_extent(connection, portfolio, now) or (end, start)
    longest = max(part.site.step for part, _ in portfolio.parts)
    period = site.grid.covering(max(start, first), min(end, last + 2 * longest))
    if len(period) > MAX_CELLS or len(period) * len(portfolio.parts) > MAX_VALUES_READ:
        raise too_long()
    return PointTable.filled(portfolio, period, {"value": actuals(connection, portfolio, period, now=now, as_of=as_of)})
