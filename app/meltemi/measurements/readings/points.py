"""Readings as a table: as they were stored, or as models see them."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.availability.store import load_outages
from meltemi.measurements.readings.actuals import actuals, cleaning_margin
from meltemi.measurements.readings.store import load_readings, series_keys, target_extent
from meltemi.problems import Invalid
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import LATEST, Period
from meltemi_models.basics.quantities import OTHER
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.series import ends_of

MAX_CELLS = 2_000_000
MAX_VALUES_READ = 20_000_000


def stored_history(
    connection: sa.Connection, asset: Asset, start: int, end: int, most: int = MAX_VALUES_READ
) -> History:
    """Every variable over a period, with the margins that cleaning needs."""
    margin = cleaning_margin(asset)
    most //= max(len(series_keys(connection, asset)), 1)
    readings = load_readings(connection, asset, start - margin, end + margin, most=most)
    if any(len(series) == most for series in readings.values()):
        raise too_long()
    return History(asset.site, LATEST, readings, outages=load_outages(connection, asset), live=True)


def too_long() -> Invalid:
    return Invalid.field(
        "end", f"an answer holds at most {MAX_CELLS:,} values: ask for a shorter period or a coarser resolution"
    )


def points_of(
    connection: sa.Connection, asset: Asset, start: int, end: int, resolution: str | None, *, now: int
) -> list[Document]:
    if asset.parts:
        return _summed_points(connection, asset, start, end, resolution, now=now)
    return (
        _clean_points(connection, asset, start, end, resolution)
        if resolution
        else _raw_points(connection, asset, start, end)
    )


def _raw_points(connection: sa.Connection, asset: Asset, start: int, end: int) -> list[Document]:
    history = stored_history(connection, asset, start, end, 2 * MAX_CELLS)
    inside = {name: (series.times >= start) & (series.times < end) for name, series in history.readings.items()}
    times = np.unique(
        np.concatenate([np.empty(0, np.int64), *(history.readings[name].times[rows] for name, rows in inside.items())])
    )
    if len(times) * len(inside) > MAX_CELLS:
        raise too_long()
    columns, flagged = {}, []
    for name, rows in inside.items():
        series, flags = history.readings[name][rows], history.flags(name)[rows]
        places = times.searchsorted(series.times)
        columns[name] = np.full(len(times), np.nan)
        columns[name][places] = series.values
        flagged += [
            (place, name, Flag(flag)) for place, flag in zip(places[flags > 0], flags[flags > 0].tolist(), strict=True)
        ]
    points = _points(asset, times, columns)
    for place, name, flag in flagged:
        points[place].setdefault("flags", {})[name] = f"{flag.severity}: {flag.name.lower()}"
    return points


def _clean_points(connection: sa.Connection, asset: Asset, start: int, end: int, resolution: str) -> list[Document]:
    """Intervals in which no variable has a value are left out."""
    history = stored_history(connection, asset, start, end).resampled(resolution)
    if not history.readings:
        return []
    grid = history.site.grid
    first = min(int(series.times[0]) for series in history.readings.values())
    last = max(int(ends_of(series.times, OTHER, grid)[-1]) for series in history.readings.values())
    period = grid.covering(max(start, first), min(end, last))
    if len(period) * max(len(history.readings), 1) > MAX_CELLS:
        raise too_long()
    return filled_points(asset, period, {name: history.measured(name, period) for name in history.readings})


def _summed_points(
    connection: sa.Connection, portfolio: Asset, start: int, end: int, resolution: str | None, *, now: int
) -> list[Document]:
    site = portfolio.site.changed(resolution=resolution or portfolio.site.resolution)
    first, last = target_extent(connection, portfolio, now) or (end, start)
    longest = max(part.site.step for part, _ in portfolio.parts)
    period = site.grid.covering(max(start, first), min(end, last + 2 * longest))
    if len(period) > MAX_CELLS or len(period) * len(portfolio.parts) > MAX_VALUES_READ:
        raise too_long()
    return filled_points(portfolio, period, {"value": actuals(connection, portfolio, period, now=now)})


def filled_points(asset: Asset, period: Period, columns: dict[str, Floats]) -> list[Document]:
    filled = np.any([np.zeros(len(period), bool), *map(np.isfinite, columns.values())], axis=0)
    return _points(asset, period.starts[filled], {name: column[filled] for name, column in columns.items()})


def _points(asset: Asset, times: Ints, columns: dict[str, Floats]) -> list[Document]:
    # A variable may not hide a point's own fields.
    names = ["time", *(f"{name}_" if name in ("time", "flags") else name for name in columns)]
    cells = [np.where(np.isnan(column), None, column).tolist() for column in columns.values()]  # type: ignore[call-overload]
    return [dict(zip(names, row, strict=True)) for row in zip(asset.site.clock.texts(times), *cells, strict=True)]
