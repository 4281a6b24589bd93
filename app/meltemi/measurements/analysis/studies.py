"""Statistics, lag correlations and the power curve of an asset's clean readings."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.actuals import HABIT_SECONDS, INTERVAL_BYTES
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings.points import MAX_CELLS, too_long
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.problems import Conflict
from meltemi.read_budget import make_room
from meltemi.web import Document
from meltemi_models.basics.periods import Period, step_of
from meltemi_models.basics.statistics import lag_correlations, summary
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.series import ends_of
from meltemi_models.data.winds import winds_of
from meltemi_models.evaluation.power_curve import MIN_PER_BIN, power_curve


def studied(
    connection: sa.Connection,
    asset: Asset,
    stations: list[Asset],
    start: int,
    end: int,
    resolution: str | None,
    now: int,
) -> tuple[History, Period]:
    """The history, and the part of the period that has any readings."""
    margin, step = cleaning_margin(asset), step_of(resolution or asset.site.resolution).length
    until = min(now, end + max(margin, HABIT_SECONDS))
    history = load_history(connection, asset, until, start - margin, live=True, stations=stations, step=step)
    history = history.resampled(resolution or asset.site.resolution)
    grid, readings = history.site.grid, history.readings.items()
    first = min((int(series.times[0]) for _, series in readings), default=end)
    last = max(
        (int(ends_of(series.times, variable(name).quantity, grid)[-1]) for name, series in readings), default=start
    )
    period = grid.covering(max(start, first), min(end, last))
    if len(period) * len(readings) > 10 * MAX_CELLS:
        raise too_long()
    make_room(len(period) * (INTERVAL_BYTES + 32 * (len(readings) + len(history.runs.names))))
    return history, period


def statistics_of(history: History, period: Period) -> list[Document]:
    site = history.site
    return [
        {"variable": name, "unit": site.unit if name == site.target else variable(name).quantity.unit}
        | summary(history.measured(name, period))
        for name in history.readings
    ]


def correlations_of(history: History, period: Period, max_lag: int) -> list[Document]:
    """Where an input was not measured, it is taken as it was forecast."""
    target, lags = history.measured(history.site.target, period), range(max_lag + 1)
    change = np.diff(target, prepend=np.nan)[: len(target)]
    inputs = history.known_inputs(period) if len(period) else {}
    make_room(len(inputs) * len(lags) * 400)
    return [
        {"variable": name, "lag": lag, "target": _number(level), "change": _number(move)}
        for name, values in sorted(inputs.items())
        for lag, level, move in zip(lags, *(lag_correlations(values, y, lags) for y in (target, change)), strict=True)
    ]


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def curve_of(history: History, period: Period) -> Document:
    """Stops and outages are left out. Power from times of another capacity is scaled to the period's last."""
    site = history.site
    if not site.follows_wind:
        raise Conflict(f"only a wind asset has a power curve, and this one's kind is {site.kind}")
    capacity = site.capacity_at(period.starts)
    power = history.measured(site.target, period, typical=True) * capacity[-1:] / capacity
    for basis, inputs in (("measured", history.measured_inputs), ("forecast", history.forecast_inputs)):
        for wind in winds_of(inputs(period)).values() if len(period) else ():
            if points := power_curve(wind.speed, power):
                return {"unit": site.unit, "resolution": site.resolution, "speed": basis, "points": points}
    raise Conflict(
        f"a power curve needs {MIN_PER_BIN} intervals with `power` and a like `wind_speed`: "
        "send both, or choose a longer period or a finer resolution"
    )
