"""A forecast's numbers on another grid."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, ratio
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.bands import averaging_factor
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


MAX_PARTS = 48


def resample(forecast: Forecast, period: Period, error_memory: float, *, summed: bool) -> Forecast:
    """The mean over each interval or, if `summed`, the total. The errors of a longer one's parts partly cancel."""
    from meltemi_models.forecasts.portfolio import weighted_sum

    source = forecast.period
    if period.grid == source.grid:
        return forecast.during(period)
    if summed:
        rates = resample(_times(forecast, 1 / np.diff(source.edges)), period, error_memory, summed=False)
        return _times(rates, np.diff(period.edges) * 1.0)
    if period.grid.step.length < source.grid.step.length:
        return resampled(forecast, period, summed=False)
    steps = max(period.grid.step.length / source.grid.step.length, 1)
    count, edges = min(round(steps), MAX_PARTS), np.clip(period.edges, source.start, source.end)
    seams = np.interp(np.arange(len(period) * count + 1) / count, np.arange(len(edges)), edges)
    table = np.array([_means(seams, source, column) for column in (forecast.value, *forecast.quantiles.T)]).T
    narrowing, correlations = _of_parts(count, steps / count, min(error_memory, 0.9999))
    table[:, 1:] = table[:, :1] + narrowing * (table[:, 1:] - table[:, :1])
    parts = [Forecast(period, table[n::count, 0], table[n::count, 1:]) for n in range(count)]
    whole = weighted_sum(parts, np.full(count, 1 / count), correlations) if count > 1 else parts[0]
    return replace(
        whole,
        reasons=forecast.reasons,
        degraded=forecast.degraded,
        extras=resampled(forecast, period, summed=False).extras,
    )


def _times(forecast: Forecast, factors: Floats) -> Forecast:
    extras = {name: values * factors if name == POTENTIAL else values for name, values in forecast.extras.items()}
    return replace(
        forecast, value=forecast.value * factors, quantiles=forecast.quantiles * factors[:, None], extras=extras
    )


def _of_parts(count: int, steps: float, memory: float) -> tuple[float, Floats]:
    """For parts of some steps each: the spread of one's error over a step's, and the correlations between them."""
    narrowing = float(averaging_factor(np.array(steps), memory))
    neighbours = memory * ((1 - memory**steps) / (1 - memory) / steps / narrowing) ** 2
    apart = np.abs(np.arange(count)[:, None] - np.arange(count))
    return narrowing, np.where(apart == 0, 1, neighbours * memory ** (steps * np.maximum(apart - 1, 0)))


def total_over(period: Period, source: Period, values: Floats) -> Floats:
    return mean_over(period, source, values / np.diff(source.edges)) * np.diff(period.edges)


def mean_over(period: Period, source: Period, values: Floats) -> Floats:
    """The mean over time, in each interval of `period`, of values on the intervals of `source`."""
    return _means(np.clip(period.edges, source.start, source.end), source, values)


def _means(edges: Floats | Ints, source: Period, values: Floats) -> Floats:
    totals = np.concatenate([[0], np.cumsum(values * np.diff(source.edges))])
    return ratio(np.diff(np.interp(edges, source.edges, totals)), np.diff(edges))
