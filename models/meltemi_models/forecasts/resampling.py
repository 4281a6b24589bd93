"""A forecast on another grid."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, coalesce, interpolate_gaps, ratio
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.bands import averaging_factor
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.limits import POTENTIAL
from meltemi_models.forecasts.portfolio import weighted_sum
from meltemi_models.forecasts.smoothing import smooth_means

MAX_PARTS = 48


def resample(forecast: Forecast, period: Period, error_memory: float, *, summed: bool) -> Forecast:
    """The mean over each interval or, if `summed`, the total. The errors of a longer one's parts partly cancel."""
    source = forecast.period
    if period.grid == source.grid:
        return forecast.during(period)
    if summed:
        rates = resample(_times(forecast, 1 / np.diff(source.edges)), period, error_memory, summed=False)
        return _times(rates, np.diff(period.edges) * 1.0)
    if period.grid.step.length < source.grid.step.length:
        return _finer(forecast, period)
    steps = max(period.grid.step.length / source.grid.step.length, 1)
    count, edges = min(round(steps), MAX_PARTS), np.clip(period.edges, source.start, source.end)
    seams = np.interp(np.arange(len(period) * count + 1) / count, np.arange(len(edges)), edges)
    table = np.array([_means(seams, source, column) for column in (forecast.value, *forecast.quantiles.T)]).T
    narrowing, correlations = _of_parts(count, steps / count, min(error_memory, 0.9999))
    table[:, 1:] = table[:, :1] + narrowing * (table[:, 1:] - table[:, :1])
    parts = [Forecast(period, table[n::count, 0], table[n::count, 1:]) for n in range(count)]
    whole = weighted_sum(parts, np.full(count, 1 / count), correlations) if count > 1 else parts[0]
    return replace(whole, reasons=forecast.reasons, degraded=forecast.degraded, extras=_extras(forecast, period))


def _finer(forecast: Forecast, period: Period) -> Forecast:
    source, quantiles = forecast.period, forecast.quantiles
    edges, columns = np.clip(period.edges, source.start, source.end), np.vstack([forecast.value, quantiles.T])
    is_limited = np.isfinite(forecast.extras.get(POTENTIAL, np.full(len(source), np.nan)))
    ceiling = np.where(is_limited, quantiles[:, -1], quantiles.max())
    table = smooth_means(columns, source, edges, np.diff(is_limited), np.array(-np.inf), ceiling)
    extras = _extras(forecast, period)
    return replace(forecast, period=period, value=table[0], quantiles=np.sort(table[1:].T), extras=extras)


def _extras(forecast: Forecast, period: Period) -> dict[str, Floats]:
    source = forecast.period
    extras = {name: mean_over(period, source, interpolate_gaps(values)) for name, values in forecast.extras.items()}
    if (potential := forecast.extras.get(POTENTIAL)) is not None:
        is_limited = mean_over(period, source, np.isfinite(potential) * 1.0) > 1e-9
        extras[POTENTIAL] = np.where(is_limited, mean_over(period, source, coalesce(potential, forecast.value)), np.nan)
    return extras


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
