"""What is wrong with an asset's data: gaps, flagged values, and likely mistakes in how it was sent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.basics.variables import variable
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.series import Series, ends_of, usual_gap
from meltemi_models.data.winds import winds_of

MAX_SHIFT_HOURS = 14


@dataclass(frozen=True)
class Episode:
    """A run of readings with one flag or, without a flag, a gap."""

    start: int
    end: int
    count: int
    flag: Flag | None = None


def gaps(history: History, name: str) -> list[Episode]:
    """Pauses of about twice or more the usual spacing of the rows around them."""
    times = history.readings[name].times
    if len(times) < 3:
        return []
    pauses = np.diff(times)
    usual = ndimage.median_filter(pauses, 15, mode="reflect")
    rows = np.flatnonzero(pauses >= 1.9 * usual)
    return [Episode(int(times[n] + usual[n]), int(times[n + 1]), round(pauses[n] / usual[n]) - 1) for n in rows]


def flagged(history: History, name: str) -> list[Episode]:
    times, flags = history.readings[name].times, history.flags(name)
    ends = ends_of(times, variable(name).quantity, history.site.grid)
    firsts = np.flatnonzero(np.diff(flags, prepend=-1))
    stops = np.append(firsts[1:], len(flags))
    return [
        Episode(int(times[a]), int(ends[b - 1]), int(b - a), Flag(flags[a]))
        for a, b in zip(firsts, stops, strict=True)
        if flags[a]
    ]


def likely_mistakes(history: History) -> Iterator[tuple[str, str]]:
    """Each variable that looks wrong as a whole, with what to check."""
    forecast = {
        name: Series(history.runs.times, column)[np.isfinite(column)] for name, column in history.runs.columns.items()
    }
    for source, readings in (("", history.readings), (" forecast", forecast)):
        for name, series in readings.items():
            if len(series) >= 20 and (message := _wrong_unit(name, series, history, measured=not source)):
                yield name + source, message
    yield from _shifted_clock(history)


def _wrong_unit(name: str, series: Series, history: History, *, measured: bool) -> str | None:
    quantity, site = variable(name).quantity.name, history.site
    low, middle, high = np.quantile(series.values, [0.05, 0.5, 0.98])
    span = int(series.times[-1] - series.times[0])
    if quantity in ("precipitation", "evaporation") and measured and span >= 90 * DAY:
        yearly = series.values[series.values >= 0].sum() / max(len(series) * usual_gap(series.times), 1) * YEAR
        if 0 < yearly < 10:
            return f"It adds up to {yearly:.2g} mm a year. Is it in metres? It must be in mm."
        if yearly > 15_000:
            return f"It adds up to {yearly:,.0f} mm a year. Is it a running total, or in tenths of a mm?"
    checks = [
        (quantity.startswith("temperature") and middle > 200, "It looks like kelvin; it must be in °C."),
        (quantity.startswith("temperature") and 45 < high < 130 and middle > 35, "It looks like °F; it must be in °C."),
        (quantity in ("humidity", "cloud_cover") and 0 < high <= 1, "It looks like a fraction; it must be in percent."),
        (quantity == "pressure" and not 450 < middle < 1100, "It must be in hPa, about 1000 at sea level."),
        (quantity == "wind_speed" and middle > 15, "It looks like km/h or knots; it must be in m/s."),
        (quantity == "wind_direction" and 0 < high <= 2 * np.pi, "It looks like radians; it must be in degrees."),
        (
            name == "load" and low > 0 and (np.diff(series.values) >= 0).all() and high > low and site.step < DAY,
            "It only rises. Is it a meter's running total?",
        ),
    ]
    if name == site.target and site.traits.bounds == "capacity":
        share = np.quantile(series.values / site.capacity_at(series.times), 0.98)
        checks.append(
            (
                share > 1.2 or (share < 0.05 and span > 14 * DAY),
                f"It peaks at {share:.3g} times the capacity. Are both in {site.unit}?",
            )
        )
    return next((message for applies, message in checks if applies), None)


def _shifted_clock(history: History) -> Iterator[tuple[str, str]]:
    """Readings that follow the weather forecast best when moved in time."""
    site = history.site
    if site.step > HOUR or not history.readings:
        return
    hourly = history.resampled("PT1H")
    last = max(int(series.times[-1]) for series in history.readings.values())
    period = hourly.site.grid.covering(
        max(min(int(series.times[0]) for series in history.readings.values()), last - 2 * YEAR), last
    )
    forecast, measured = hourly.forecast_inputs(period), hourly.measured_inputs(period)
    pairs = {
        name: (measured[name], forecast[name])
        for name in measured.keys() & forecast.keys()
        if variable(name).quantity.name in ("temperature", "radiation")
    }
    if variable(site.target).quantity.cleaning.follows_wind and (winds := winds_of(forecast)):
        pairs[site.target] = (hourly.measured(site.target, period), next(iter(winds.values())).speed)
    for name, (ours, theirs) in sorted(pairs.items()):
        if np.isfinite(ours + theirs).sum() >= 30 * 24 and abs(shift := _best_shift(ours, theirs)) >= 1:
            way = "later" if shift > 0 else "earlier"
            yield (
                name,
                (
                    f"Its changes come about {abs(shift):.1f} hours {way} than the weather forecast's. "
                    "Check the time zone of both, and whether their times mark the start or the end of an interval."
                ),
            )


def _best_shift(ours: Floats, theirs: Floats) -> float:
    """The delay in hours at which the changes over three hours agree most, or 0 if they hardly agree at any."""
    ours, theirs = (np.nan_to_num(values[3:] - values[:-3]) for values in (ours, theirs))
    shifts = np.arange(-MAX_SHIFT_HOURS, MAX_SHIFT_HOURS + 1)
    agreement = np.array([ours @ np.roll(theirs, shift) for shift in shifts]) / (
        np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-12
    )
    best = int(agreement[1:-1].argmax()) + 1
    before, peak, after = agreement[best - 1 : best + 2]
    return (
        float(shifts[best] + np.clip(0.5 * (before - after) / (before - 2 * peak + after - 1e-12), -1, 1))
        if peak > 0.15
        else 0.0
    )
