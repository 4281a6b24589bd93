"""A forecast's numbers on another grid."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, coalesce, interpolate_gaps
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.forecast import POTENTIAL, UNADJUSTED, Forecast
from meltemi_models.forecasts.smoothing import smooth_means, stepped_means

SPARSE = (POTENTIAL, UNADJUSTED)


def resampled(forecast: Forecast, period: Period, *, summed: bool) -> Forecast:
    """Column by column. Errors partly cancel within a longer step, so its bands are for `Trajectories` to draw."""
    source = forecast.period
    rows = resample_rows(np.vstack([forecast.value, forecast.quantiles.T]), forecast, period, summed=summed)
    value, quantiles = rows[0], np.sort(rows[1:].T)
    bounds = None if forecast.bounds is None else over(period, source, forecast.bounds.T, summed=summed).T
    extras = {}
    for name, values in forecast.extras.items():
        if name in SPARSE:
            without = coalesce(values, forecast.value)
            applies = over(period, source, np.isfinite(values) * 1.0) > 0
            extras[name] = np.where(applies, resample_rows(without[None], forecast, period, summed=summed)[0], np.nan)
        else:
            extras[name] = over(period, source, interpolate_gaps(values))
    return replace(forecast, period=period, value=value, quantiles=quantiles, extras=extras, bounds=bounds)


def resample_rows(rows: Floats, forecast: Forecast, period: Period, *, summed: bool) -> Floats:
    """Rows of values on a forecast's intervals. Finer steps are smooth, but for where a limit or adjustment starts."""
    source = forecast.period
    if period.grid == source.grid:
        return rows[:, period.rows_in(source)]
    if period.grid.step.length >= source.grid.step.length:
        return over(period, source, rows, summed=summed)
    own_lengths, lengths = (np.diff(each.edges) if summed else 1 for each in (source, period))
    breaks = np.any([np.diff(np.isfinite(forecast.extra(name))) for name in SPARSE], axis=0)
    rates, floor, ceiling = (each / own_lengths for each in (rows, forecast.floor, forecast.ceiling))
    return smooth_means(rates, source, period.edges, breaks, floor, ceiling) * lengths


def over(period: Period, source: Period, values: Floats, *, summed: bool = False) -> Floats:
    """The mean over time or the total, in each interval of `period`, of values on the intervals of `source`."""
    if summed:
        return over(period, source, values / np.diff(source.edges)) * np.diff(period.edges)
    return stepped_means(values, source, period.edges)
