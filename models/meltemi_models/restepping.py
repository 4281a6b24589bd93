"""A forecast on another grid."""

import numpy as np

from meltemi_models.arrays import Floats, ratio
from meltemi_models.bands import averaging_factor
from meltemi_models.forecast import Forecast
from meltemi_models.periods import Period


def restepped(forecast: Forecast, period: Period, error_memory: float = 1.0) -> Forecast:
    """The mean over each longer interval, with bands that narrow as errors cancel; or a line through shorter ones."""
    source = forecast.period
    if period.grid == source.grid:
        return forecast
    table = np.column_stack([forecast.value, forecast.quantiles])
    if period.grid.step.length < source.grid.step.length:
        table = np.column_stack([np.interp(period.middles, source.middles, column) for column in table.T])
    else:
        table = np.column_stack([mean_over(period, source, column) for column in table.T])
        counts = np.maximum(np.diff(period.edges) / source.grid.step.length, 1)
        table[:, 1:] = table[:, :1] + (table[:, 1:] - table[:, :1]) * averaging_factor(counts, error_memory)[:, None]
    return Forecast(period, table[:, 0], table[:, 1:], forecast.notes, forecast.degraded)


def mean_over(period: Period, source: Period, values: Floats) -> Floats:
    """The mean over time, in each interval of `period`, of values on the intervals of `source`."""
    totals = np.concatenate([[0], np.cumsum(values * np.diff(source.edges))])
    edges = np.clip(period.edges, source.start, source.end)
    return ratio(np.diff(np.interp(edges, source.edges, totals)), np.diff(edges))
