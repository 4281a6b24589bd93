"""Forecast inputs on an asset's grid."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import HOUR, Period
from meltemi_models.basics.quantities import Quantity
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import Series, combine, ends_of
from meltemi_models.data.weather_runs import COARSEST_RUN


def supposed_on(period: Period, name: str, series: Series) -> Floats:
    """A plan's rows hold. Any other speaks for its own interval or, in a regular series, for the series' spacing."""
    quantity = variable(name).quantity
    if quantity.extent == "held" and len(series):
        return onto(period, series.times, {name: series.values})[name]
    ends = ends_of(series.times, quantity, period.grid)
    if len(series) < 3:
        ends = np.minimum(ends, series.times + period.grid.step.length)
    return combine(series, ends, replace(quantity, extent="moment"), period)


def onto(period: Period, times: Ints, columns: dict[str, Floats]) -> dict[str, Floats]:
    """Forecast columns on the grid. Most are on it already, and are only copied."""
    numbers = period.grid.number(times)
    inside = (numbers >= period.first) & (numbers < period.stop)
    aligned = bool((period.grid.start(numbers) == times).all())
    gaps, step = np.diff(times), period.grid.step.length
    is_coarser = aligned and step <= HOUR and len(gaps) and step < gaps[0] <= COARSEST_RUN and (gaps == gaps[0]).all()
    result = {}
    for name, values in columns.items():
        quantity, known = variable(name).quantity, np.isfinite(values)
        held = quantity.extent == "held"
        if aligned and not held and _dense(numbers[known]):
            result[name] = np.full(len(period), np.nan)
            result[name][numbers[inside] - period.first] = values[inside]
        elif quantity.combination == "mean" and quantity.extent == "spacing" and is_coarser and known.all():
            result[name] = _interpolated(period, times, values)
        elif known.any():
            series = Series(times[known], values[known])
            ends = ends_of(series.times, Quantity(name), period.grid)
            result[name] = combine(series, ends, quantity, period, smooth=True)
            # A plan ends with its last row, unlike a reading.
            result[name][period.starts >= ends[-1]] = np.nan
    return result


def _interpolated(period: Period, times: Ints, values: Floats) -> Floats:
    """What `combine` gives for evenly spaced means, such as hourly weather on quarter-hours, in a tenth of the time."""
    gap = int(times[1] - times[0])
    rows = slice(*times.searchsorted([period.start - gap + 1, period.end]))
    if rows.start == rows.stop:
        return np.full(len(period), np.nan)
    covered = (period.starts >= times[0]) & (period.starts < times[-1] + gap)
    return np.where(covered, np.interp(period.middles, times[rows] + gap // 2, values[rows]), np.nan)


def _dense(numbers: Ints) -> bool:
    """Whether rows on the grid are as fine as the grid throughout: each has a neighbour one step away."""
    apart = np.diff(numbers) > 1
    return not (apart[1:] & apart[:-1]).any() and not apart[:1].any()
