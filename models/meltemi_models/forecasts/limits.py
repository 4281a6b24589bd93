"""From what a plant could deliver to what it will: storms, availability, caps and setpoints, then natural bounds."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.data.outages import outage_limits, planned
from meltemi_models.data.sun import Sun
from meltemi_models.data.winds import hub_speed
from meltemi_models.forecasts.experience import Experience
from meltemi_models.forecasts.forecast import LEVELS, MASSES, POTENTIAL, Forecast
from meltemi_models.site import Site

# How far, in m/s, a storm at the turbines is from its forecast.
STORM_ERROR = 2.0
# A load that has gone below zero by less than this share of its peak has a noisy meter, and no generation.
NOISE_SHARE = 0.02


def delivered(forecast: Forecast, history: History, experience: Experience | None) -> Forecast:
    return _limited(_cut_out(_bounded(forecast, history, experience), history, experience), history)


def _cut(forecast: Forecast, quantiles: Floats) -> Forecast:
    """Where the distribution has changed its shape, the expected value is taken from it anew."""
    changed = (quantiles != forecast.quantiles).any(axis=1)
    value = np.where(changed, (quantiles @ MASSES).clip(quantiles[:, 0], quantiles[:, -1]), forecast.value)
    return replace(forecast, value=value, quantiles=quantiles)


def _bounded(forecast: Forecast, history: History, experience: Experience | None) -> Forecast:
    bounds, low, high = history.site.traits.bounds, -np.inf, np.full(len(forecast.period), np.inf)
    if bounds == "capacity":
        low, high = 0, _most_deliverable(history.site, forecast.period)
    else:
        lowest, highest = float(np.nanmin(history.target)), float(np.nanmax(history.target))
        if experience:
            lowest, highest = min(lowest, experience.lowest), max(highest, experience.highest)
        if bounds == "lowest" or (bounds == "sign" and lowest >= -NOISE_SHARE * highest):
            # A water balance can give negative inflow, but a river that has never had any will not start.
            low = min(lowest, 0)
    bounded = _cut(forecast, forecast.quantiles.clip(low, high[:, None]))
    return replace(bounded, value=bounded.value.clip(low, high), bounds=np.column_stack(np.broadcast_arrays(low, high)))


def _most_deliverable(site: Site, period: Period) -> Floats:
    capacity = site.capacity_at(period.starts)
    return capacity * Sun.over(site, period).is_up if site.follows_sun else capacity


def _cut_out(forecast: Forecast, history: History, experience: Experience | None) -> Forecast:
    """A mixture with zero, by the chance that the wind is over the speed at which turbines stop."""
    site, period = history.site, forecast.period
    if not site.follows_wind or not len(period):
        return forecast
    limit = experience.wind.cut_out if experience and experience.wind else site.cut_out_speed
    speed = np.nan_to_num(hub_speed(history.forecast_inputs(period), len(period)))
    chance, quantiles = ndtr((speed - limit) / STORM_ERROR), forecast.quantiles.copy()
    for row in np.flatnonzero(chance > LEVELS[0]):
        running = (LEVELS - chance[row]) / max(1 - chance[row], 1e-9)
        quantiles[row] = np.where(running > 0, np.interp(running, LEVELS, quantiles[row]), 0)
    forecast = _cut(forecast, quantiles)
    if not (likely := chance > 0.1).any():
        return forecast
    first = site.clock.text(int(period.starts[likely.argmax()]))
    message = (
        f"The wind reaches {speed.max():.0f} m/s, so from {first} the turbines may cut out, as they do at {limit:.0f}."
    )
    reason = Reason("cut_out", message, "Check the wind's unit, and cut_out_speed against the turbines' data sheet.")
    return forecast.noting(reason, degraded=bool(chance.max() > 0.5))


def _limits(history: History, period: Period) -> tuple[Ints, Floats, Floats]:
    """The edges of the pieces of a period in which no limit changes; and the share and the cap in each, or gaps."""
    plans = {name: history.plans(name) for name in ("available", "setpoint")}
    changes = [[outage.start, outage.end] for outage in history.outages]
    changes += [[*plan.rows.times, plan.end] for each in plans.values() for plan in each if plan.end > period.start]
    edges = np.union1d(period.edges, np.concatenate([period.edges[:1], *changes]).clip(period.start, period.end))
    available, cap = outage_limits(history.outages, edges[:-1])
    return (
        edges,
        np.fmin(available, planned(plans["available"], edges[:-1])),
        np.fmin(cap, planned(plans["setpoint"], edges[:-1])),
    )


def _limited(forecast: Forecast, history: History) -> Forecast:
    """Each limit counts for the share of an interval that it covers."""
    site, period = history.site, forecast.period
    if not len(period):
        return forecast
    edges, available, cap = _limits(history, period)
    forecast = forecast.noting(*_unplanned(history, {"available": available, "setpoint": cap}))
    interval, firsts = period.edges.searchsorted(edges[:-1], side="right") - 1, edges.searchsorted(period.starts)
    applies = (available < 1) | (cap < np.nan_to_num(site.capacity_at(edges[:-1]), nan=np.inf))
    if not applies.any():
        return forecast
    weights, available = np.diff(edges) / np.diff(period.edges)[interval], np.nan_to_num(available, nan=1)
    scaled = Forecast(period, forecast.value[interval] * available, forecast.quantiles[interval] * available[:, None])
    pieces = _cut(scaled, np.fmin(scaled.quantiles, cap[:, None]))
    floor, ceiling = forecast.floor, forecast.ceiling
    ceilings = np.fmin(np.where(available > 0, ceiling[interval], 0) * available, cap)
    value, quantiles, ceiling = (
        np.add.reduceat((each.T * weights).T, firsts) for each in (pieces.value, pieces.quantiles, ceilings)
    )
    rows = np.logical_or.reduceat(applies, firsts)
    message = f"Output is limited in {rows.sum()} intervals from {site.clock.text(int(period.starts[rows.argmax()]))}."
    extras = {**forecast.extras, POTENTIAL: np.where(rows, forecast.value, np.nan)}
    bounds = np.column_stack([floor, np.maximum(ceiling, floor)])
    limited = replace(forecast, value=value, quantiles=quantiles, extras=extras, bounds=bounds)
    return limited.noting(Reason("limited", message))


def _unplanned(history: History, ahead: dict[str, Floats]) -> list[Reason]:
    """SCADA describes the past, and only a plan limits the future."""
    site, reasons = history.site, []
    for name in filter(site.is_limit, ahead.keys() & history.readings.keys()):
        newest, whole = (
            history.cleaned(name).passed.values[-1:],
            1 if name == "available" else site.capacity_at(np.array([history.now])),
        )
        if (newest < 0.98 * whole).any() and np.isnan(ahead[name]).any():
            message = f"The newest {name} is {newest[0]:g}, and it is taken to end where no plan says otherwise."
            reasons.append(Reason("limit_unplanned", message, f"If it goes on, send {name} as a plan."))
    return sorted(reasons, key=lambda reason: reason.message)
