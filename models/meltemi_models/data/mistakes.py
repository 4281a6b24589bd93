"""Likely mistakes in how a variable is sent: its unit, its clock, or what it means."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, interpolate_gaps, mean_by, mean_of_known
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.basics.statistics import correlation
from meltemi_models.basics.variables import variable
from meltemi_models.data import solar_mistakes
from meltemi_models.data.cleaning_rules import NO_DATA_CODES
from meltemi_models.data.departures import MIN_ROWS_JUDGED
from meltemi_models.data.history import History
from meltemi_models.data.series import NO_SERIES, Series, as_rates, usual_gap
from meltemi_models.data.winds import hub_speed, winds_of
from meltemi_models.site import Site

# Models see the weather of the hours either side, so they learn a small shift of the clock.
MAX_SHIFT_HOURS, LEARNT_SHIFT_HOURS = 14, 2.5
# Checks that need no more see only these many rows of a series, evenly spread.
ROWS_SAMPLED = 500
# In standard errors: how clearly a head must move the wrong way to be taken for a depth. Chance must hardly ever do it.
DEPTH_EVIDENCE = 3.5
# Changes that correlate less than this at every shift say nothing of a clock.
MIN_AGREEMENT = 0.15


@dataclass(frozen=True)
class Mistake:
    variable: str
    message: str
    in_forecasts: bool = False
    is_harmless: bool = False
    """Whether a model learns its way round it."""

    @property
    def subject(self) -> str:
        return f"{self.variable} forecast" if self.in_forecasts else self.variable


def likely_mistakes(history: History) -> Iterator[Mistake]:
    """Each variable that looks wrong as a whole, with what to check."""
    yield from wrong_units(history)
    if history.site.traits.is_pumped and history.has_target:
        yield from _depth_for_head(history)
    if history.site.follows_sun:
        yield from _off_noon(history)
    if len(history.runs.times) and history.site.step <= DAY:
        yield from _changed_wind_unit(history)
        yield from _shifted_clock(history)


def wrong_units(history: History) -> Iterator[Mistake]:
    """The mistakes that each variable shows by itself, which are quick to find."""
    for name, series in history.readings.items():
        if message := wrong_unit(name, series, history.site):
            yield Mistake(name, message)
    for name, column in history.runs.columns.items():
        if message := wrong_unit(name, Series(history.runs.times, column), history.site, measured=False):
            yield Mistake(name, message, in_forecasts=True)


def wrong_unit(name: str, series: Series, site: Site, *, measured: bool = True) -> str | None:
    series = series[np.isfinite(series.values)]
    if name == "available" and site.is_limit(name) and len(series) and 1.5 < series.values[-1] <= 100:
        return "It looks like a percentage; it must be a share from 0 to 1."
    if len(series) < MIN_ROWS_JUDGED:
        return None
    quantity, span = variable(name).quantity.name, int(series.times[-1] - series.times[0])
    is_summed = quantity in ("precipitation", "evaporation")
    # A solar plant's first morning only rises too.
    is_power = name == site.target and site.traits.is_power and (span > DAY or not site.follows_sun)
    if measured and (is_summed or is_power) and _only_rises(series):
        return "It only rises. Is it a meter's running total?"
    if is_summed and measured and span >= 90 * DAY:
        amounts = series.values[(series.values >= 0) & ~np.isin(series.values, NO_DATA_CODES)]
        yearly = amounts.sum() / max(len(series) * usual_gap(series.times), 1) * YEAR
        # A dry season has few wet days, and rain in metres has as many as ever.
        if 0 < yearly < 10 and (span >= YEAR or np.mean(amounts > 0) > 0.1):
            return f"It adds up to {yearly:.2g} mm a year. Is it in metres? It must be in mm."
        if yearly > 15_000:
            return f"It adds up to {yearly:,.0f} mm a year. Is it a running total, or in tenths of a mm?"
    stride = len(series) // ROWS_SAMPLED | 1
    if site.follows_sun and (message := solar_mistakes.against_the_sun(name, series, site, measured=measured)):
        return message
    if name == site.target and site.traits.bounds == "capacity":
        sample = as_rates(name, series, site)[::stride]
        share = np.quantile(sample.values / site.capacity_at(sample.times), 0.98)
        wrong = share > 1.2 or (
            share < 0.05 and span > 14 * DAY and not solar_mistakes.is_dark_season(site, sample.times)
        )
        return f"It peaks at {share:.3g} times the capacity. Are both in {site.unit}?" if wrong else None
    return _wrong_weather_unit(quantity, series.values[::stride], span)


def _wrong_weather_unit(quantity: str, sample: Floats, span: int) -> str | None:
    ranked = np.sort(sample)
    middle, high = ranked[len(ranked) // 2], ranked[len(ranked) * 98 // 100]
    # Over a few days, any weather can look odd.
    has_seen_weather = span >= 7 * DAY
    checks = [
        (quantity.startswith("temperature") and middle > 200, "It looks like kelvin; it must be in °C."),
        (quantity.startswith("temperature") and 57 < high < 130 and middle > 35, "It looks like °F; it must be in °C."),
        (quantity == "humidity" and 0 < high <= 1, "It looks like a fraction; it must be in percent."),
        (
            quantity == "cloud_cover" and 0 < high <= 1 and has_seen_weather,
            "It looks like a fraction; it must be in percent.",
        ),
        (quantity == "pressure" and not 450 < middle < 1100, "It must be in hPa, about 1000 at sea level."),
        (
            quantity == "wind_speed" and middle > 16 and has_seen_weather,
            "It looks like km/h or knots; it must be in m/s.",
        ),
        (quantity == "wind_direction" and 0 < high <= 2 * np.pi, "It looks like radians; it must be in degrees."),
    ]
    return next((message for applies, message in checks if applies), None)


def _off_noon(history: History) -> Iterator[Mistake]:
    site, runs = history.site, history.runs
    if message := solar_mistakes.off_noon(history.readings.get(site.target, NO_SERIES), site):
        yield Mistake(site.target, message, is_harmless=True)
    for name in (name for name in runs.names if variable(name).quantity.name == "radiation"):
        if message := solar_mistakes.off_noon(Series(runs.times, runs.columns[name]), site):
            yield Mistake(name, message, in_forecasts=True, is_harmless=True)


def _only_rises(series: Series) -> bool:
    """Lately, and but for a reset or a stray zero now and then."""
    rows = max(len(series) - int(series.times.searchsorted(series.times[-1] - 2 * DAY)), 60)
    changes = np.diff(series.values[-rows:])
    # A season rises too, but it falls as often as it rises, and by as little.
    falls = np.mean(np.diff(series.values) < 0) if series.times[-1] - series.times[-rows:][0] > 20 * DAY else 0
    return bool((changes > 0).sum() >= max(12 * (changes < 0).sum(), 12) and falls < 0.1)


def _changed_wind_unit(history: History) -> Iterator[Mistake]:
    """From some day on, the forecast wind is beyond twice what it was, or under half."""
    last = int(history.runs.times[-1]) + 1
    period = history.site.grid.covering(max(int(history.runs.times[0]), last - 2 * YEAR), last)
    inputs = history.forecast_inputs(period)
    day = (period.starts - period.start) // DAY
    speeds = mean_by(day, hub_speed(inputs, len(period)), int(day[-1]) + 1)
    logs = np.log(speeds[speeds > 0])
    if len(logs) >= 20:
        before = np.arange(10, len(logs) - 4)
        totals, after = np.cumsum(logs)[before - 1], len(logs) - before
        change = (logs.sum() - totals) / after - totals / before
        best = np.argmax(np.abs(change) * np.sqrt(before * after))
        if abs(change[best]) > np.log(2.2) + 0.7 / np.sqrt(after[best]):
            name = min(name for name in inputs if name.startswith(("wind_speed", "wind_u")))
            message = (
                f"For {after[best]} days it has been {np.exp(change[best]):.1f} times what it was. It must be in m/s."
            )
            yield Mistake(name, message, in_forecasts=True)


def _depth_for_head(history: History) -> Iterator[Mistake]:
    """Fortnights' changes against those before them, which leaves out the seasons."""
    daily = history.resampled("P1D")
    days = daily.span.between(daily.span.stop - min(len(daily.span), 7300) // 14 * 14, daily.span.stop)
    rise = np.diff(interpolate_gaps(daily.target_in(days), 35)[13::14], n=2)
    evidence = 0.0
    for name, values in daily.measured_inputs(days).items():
        if sign := {"precipitation": 1, "pumping": -1}.get(variable(name).quantity.name):
            stress = np.diff(mean_of_known(values.reshape(-1, 14), axis=1))[1:]
            evidence += sign * np.nan_to_num(correlation(stress, rise)) * np.sqrt(np.isfinite(stress + rise).sum())
    if evidence < -DEPTH_EVIDENCE:
        message = "It falls with rain or rises with pumping. Is it a depth? Send it as one, with `reference_level`."
        yield Mistake(history.site.target, message)


def _shifted_clock(history: History) -> Iterator[Mistake]:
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
    if site.follows_wind and (winds := winds_of(forecast)):
        pairs[site.target] = (hourly.measured(site.target, period), next(iter(winds.values())).speed)
    for name, (ours, theirs) in sorted(pairs.items()):
        if np.isfinite(ours + theirs).sum() >= 30 * 24 and abs(shift := _best_shift(ours, theirs)) >= 1:
            way = "later" if shift > 0 else "earlier"
            message = (
                f"Its changes come about {abs(shift):.1f} hours {way} than the weather forecast's. "
                "Check the time zone of both, and whether their times mark the start or the end of an interval."
            )
            yield Mistake(name, message, is_harmless=abs(shift) < LEARNT_SHIFT_HOURS)


def _best_shift(ours: Floats, theirs: Floats) -> float:
    """The delay in hours at which the changes over three hours agree most, or 0 if they hardly agree at any."""
    ours, theirs = (np.nan_to_num(values[3:] - values[:-3]) for values in (ours, theirs))
    shifts = np.arange(-MAX_SHIFT_HOURS, MAX_SHIFT_HOURS + 1)
    sizes = np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-12
    agreement = np.array([ours @ np.roll(theirs, shift) for shift in shifts]) / sizes
    best = int(agreement[1:-1].argmax()) + 1
    before, peak, after = agreement[best - 1 : best + 2]
    top_of_parabola = 0.5 * (before - after) / (before - 2 * peak + after - 1e-12)
    return float(shifts[best] + np.clip(top_of_parabola, -1, 1)) if peak > MIN_AGREEMENT else 0.0
