"""What surrounds every method when it forecasts: limits, bounds, notes and the fallback."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import interpolate_gaps
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, Duration, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.data.outages import capped
from meltemi_models.data.series import GAPS_JUDGED, usual_gap
from meltemi_models.forecasts.forecast import QUANTILES, Forecast, Method
from meltemi_models.kinds.defaults import baseline_of
from meltemi_models.site import Site

log = logging.getLogger(__name__)

Status = Literal["ok", "degraded", "fallback"]
MAX_INTERVALS = 100_000


@dataclass(frozen=True)
class Issue:
    """A finished forecast, with the baseline's to measure its skill against."""

    forecast: Forecast
    baseline: Forecast
    fell_back: bool

    @property
    def status(self) -> Status:
        return "fallback" if self.fell_back else "degraded" if self.forecast.degraded else "ok"


def check_period(site: Site, now: int, period: Period, field: str = "end") -> None:
    if not len(period):
        raise BadRequestError(field, "must be after start")
    if period.end <= now:
        raise BadRequestError(field, f"must be after the issue time, {site.clock.text(now)}")
    # Whole days count, so that "the next 45 days" is accepted at any hour.
    reach = site.clock.after(site.market.bounds(site.market.days.number(now))[1], site.longest_horizon)
    if period.grid.start(period.stop - 1) >= reach:
        limit = f"{site.longest_horizon}, to {site.clock.text(reach)}"
        raise BadRequestError(field, f"is past the longest horizon of this asset ({limit})")
    if len(period) > MAX_INTERVALS:
        raise BadRequestError("start", f"the period has {len(period):,} intervals, and the limit is {MAX_INTERVALS:,}")


def looks_back_to(method: Method | None, site: Site, latest: int) -> int:
    """The earliest data that `issue` needs, given the time of the latest reading."""
    baseline = baseline_of(site)
    return min(each.looks_back_to(site, latest) for each in (baseline, method or baseline))


def issue(method: Method | None, history: History, period: Period, *, fallback: Reason | None = None) -> Issue:
    """Forecast with a fitted method, or with the baseline if there is none. `fallback` says why none could be used."""
    site = history.site
    history = history.as_needed_by(partial(looks_back_to, method))
    baseline = _finished(baseline_of(site), history, period)
    forecast = baseline
    if method is not None:
        try:
            forecast = _finished(method, history, period)
        except BadRequestError:
            raise
        except Exception as error:
            log.exception("a model failed, so the baseline answers")
            fallback = Reason("model_failed", f"The model failed ({type(error).__name__}: {error}).", "Retrain it.")
    if reason := _staleness(history) or _scarcity(history):
        forecast = forecast.noting(reason, degraded=True)
    if site.is_energy and 0 < _spacing(history) < 0.9 * site.step:
        forecast = forecast.noting(energy_note(site))
    if fallback:
        fallback = replace(fallback, message=f"{fallback.message} The baseline answered.")
        forecast = replace(forecast, reasons=(fallback, *forecast.reasons))
    return Issue(forecast, baseline, fell_back=fallback is not None)


def _finished(method: Method, history: History, period: Period) -> Forecast:
    site, span = history.site, history.span
    elapsed = period.between(period.first, min(span.stop, period.stop))
    ahead = period.between(max(period.first, span.stop), period.stop)
    forecast = method.predict(history, ahead)
    table = np.column_stack([forecast.value, np.sort(forecast.quantiles, axis=1)])
    if not np.isfinite(table).all():
        raise ArithmeticError("the forecast has gaps")
    if site.traits.bounds == "capacity":
        table = np.clip(table, 0, site.capacity_at(ahead.starts)[:, None])
    elif site.traits.bounds == "zero":
        # A water balance can give negative inflow, but a river that has never had any will not start.
        table = np.maximum(table, min(float(np.nanmin(history.target)), 0))
    table = capped(table, ahead, history.outages)
    forecast = replace(forecast, period=ahead, value=table[:, 0], quantiles=table[:, 1:])
    if len(elapsed):
        if elapsed.start < span.start - max(DAY, site.step):
            raise BadRequestError(
                "start", f"is long past: no forecast is made up for times before {site.clock.text(span.start)}"
            )
        known = period.between(min(elapsed.first, span.first), span.stop)
        readings = interpolate_gaps(history.measured(site.target, known))[elapsed.rows_in(known)]
        forecast = forecast.after(Forecast(elapsed, readings, np.tile(readings[:, None], len(QUANTILES)))).noting(
            Reason(
                "shows_readings",
                f"Intervals before {site.clock.text(ahead.start)} show the readings, with any gaps filled.",
            )
        )
    return forecast


def _scarcity(history: History) -> Reason | None:
    """After a long gap, a few hours of load say little of the rest of the day."""
    site = history.site
    if (
        site.traits.follows_calendar
        and site.step < DAY
        and np.isfinite(history.target[-21 * DAY // site.step :]).sum() * site.step < DAY
    ):
        message = "There is under a day of usable readings in the three weeks up to the last."
        return Reason("scarce_readings", message, "Send the readings of those weeks.")
    return None


def _staleness(history: History) -> Reason | None:
    return staleness(history.site, history.now, history.span.end, _spacing(history))


def _spacing(history: History) -> int:
    return usual_gap(history.readings[history.site.target].times[-GAPS_JUDGED - 1 :])


def energy_note(site: Site) -> Reason:
    return Reason(
        "mean_energy", f"Each value is the mean {site.unit} of one reading, and not a total over the interval."
    )


def staleness(site: Site, now: int, ended: int, spacing: int) -> Reason | None:
    """What to say if the last reading, of a series with this usual spacing, is older than it should be."""
    usual, age = max(spacing, site.step), now - ended
    if age - site.delay <= max(2 * usual, 3 * HOUR):
        return None
    rounded = Duration(days=-(-age // DAY)) if age > DAY else Duration(seconds=-(-age // HOUR) * HOUR)
    advice = f" If readings always come this late, set reading_delay to {rounded}." * (age < max(7 * DAY, 4 * usual))
    return Reason(
        "stale_readings", f"The last usable reading ended at {site.clock.text(ended)}.", f"Check the feed.{advice}"
    )
