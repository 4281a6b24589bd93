"""A forecast on another grid."""

import numpy as np

from meltemi_models.arrays import Floats, bridge, ratio
from meltemi_models.bands import averaging_factor
from meltemi_models.forecast import Forecast
from meltemi_models.periods import Period


def restepped(forecast: Forecast, period: Period, error_memory: float) -> Forecast:
    """The mean over each interval. Bands of a longer one narrow as errors cancel."""
    source = forecast.period
    if period.grid == source.grid:
        return forecast
    table = np.column_stack([mean_over(period, source, column) for column in (forecast.value, *forecast.quantiles.T)])
    counts = np.maximum(np.diff(period.edges) / source.grid.step.length, 1)
    table[:, 1:] = table[:, :1] + (table[:, 1:] - table[:, :1]) * averaging_factor(counts, error_memory)[:, None]
    extras = {name: mean_over(period, source, bridge(values)) for name, values in forecast.extras.items()}
    return Forecast(period, table[:, 0], table[:, 1:], forecast.notes, forecast.degraded, extras)


def mean_over(period: Period, source: Period, values: Floats) -> Floats:
    """The mean over time, in each interval of `period`, of values on the intervals of `source`."""
    totals = np.concatenate([[0], np.cumsum(values * np.diff(source.edges))])
    edges = np.clip(period.edges, source.start, source.end)
    return ratio(np.diff(np.interp(edges, source.edges, totals)), np.diff(edges))
