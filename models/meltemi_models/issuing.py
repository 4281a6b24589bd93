"""What surrounds every method when it forecasts: changes of level, checks, limits and the fallback."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, interpolate_gaps
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR, LATEST, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.statistics import typical_change
from meltemi_models.basics.variables import variable
from meltemi_models.data.departures import MAX_REAL_STEP, Departure
from meltemi_models.data.history import History
from meltemi_models.data.sun import Sun, radiation_in
from meltemi_models.data.winds import hub_speed
from meltemi_models.forecasts.checks import described, doubts, mistakes
from meltemi_models.forecasts.experience import daily_levels
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.forecasts.limits import delivered
from meltemi_models.forecasts.lost_sources import allowing_for_lost_sources
from meltemi_models.forecasts.steps import recent_steps, sudden_changes
from meltemi_models.kinds.defaults import baseline_of
from meltemi_models.site import Site

log = logging.getLogger(__name__)

Status = Literal["ok", "degraded", "fallback"]
MAX_INTERVALS = 100_000
# In doubt, bands widen by this factor, and by this many of the target's standard deviations.
DOUBT_FACTOR, DOUBT_DEVIATIONS = 1.5, 0.5
SETTLED_AFTER, CHANGE_TOLD_FOR = 60 * HOUR, 30 * DAY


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
    history, plain = _as_learnt_by(method, history), baseline_of(history.site)
    try:
        recent = history.as_needed_by(plain.looks_back_to)
    except NotEnoughHistoryError:
        if not history.site.traits.driver:
            raise
        recent = history
    if history.site.traits.driver and not recent.has_target:
        forecast = _of_a_new_plant(plain, history, period)
        return Issue(forecast, forecast, fell_back=True)
    if method is not None:
        site, latest = history.site, recent.span.end
        looks_further = looks_back_to(method, site, latest) < plain.looks_back_to(site, latest)
        own = history.as_needed_by(partial(looks_back_to, method)) if looks_further else recent
        own = recent if own.row_count == recent.row_count else own
        try:
            if not (fallback := _outgrown(method, own)):
                baseline = _with_elapsed(delivered(_predicted(plain, recent, period), recent, None), recent, period)
                return Issue(_checked(method, own, period), baseline, fell_back=False)
        except BadRequestError:
            raise
        except Exception as error:
            log.exception("a model failed, so the baseline answers")
            fallback = Reason("model_failed", f"The model failed ({type(error).__name__}: {error}).", "Retrain it.")
    forecast = _checked(plain, recent, period)
    if fallback:
        fallback = replace(fallback, message=f"{fallback.message} The baseline answered.")
        forecast = replace(forecast, reasons=(fallback, *forecast.reasons))
    return Issue(forecast, forecast, fell_back=fallback is not None)


def rerun(method: Method, history: History, period: Period) -> Forecast:
    """What `issue` gives by a method that is known to answer, without the cost of the baseline's forecast."""
    return _checked(method, _as_learnt_by(method, history), period)


def _as_learnt_by(method: Method | None, history: History) -> History:
    return history.weighed_by(method.experience.weighting) if method and method.experience else history


def _of_a_new_plant(plain: Method, history: History, period: Period) -> Forecast:
    """From the weather and a usual plant. With no readings to show, what has passed is estimated like the rest."""
    site = history.site
    if period.start < history.present - max(2 * DAY, site.step):
        raise BadRequestError("start", "is long past: no forecast is made up after the fact")
    reason = Reason(
        "new_plant",
        f"There are no usable readings of {site.target} yet, so this is a usual {site.kind} plant of this capacity.",
        f"Send rows with `time` and `{site.target}`.",
    )
    forecast = plain.predict(history, period).noting(reason, *(each.reason for each in mistakes(plain, history)))
    return delivered(forecast.lacking(_driving_weather(history, period)), history, None)


def _driving_weather(history: History, period: Period) -> dict[str, Mask]:
    """The input that a plant cannot do without, and where it is forecast."""
    inputs = history.forecast_inputs(period)
    if history.site.follows_wind:
        return {"wind": np.isfinite(hub_speed(inputs, len(period)))}
    sun = Sun.over(history.site, period)
    return {"radiation": np.isfinite(radiation_in(inputs, sun)) | ~sun.is_up}


def _unlearnt_changes(method: Method, history: History) -> list[Departure]:
    """The lasting ones that came after what the method learnt from."""
    until = method.experience.until if method.experience else LATEST
    lasting = (each for each in history.cleaned(history.site.target).departures if each.is_new_level)
    return [each for each in lasting if each.start >= until - history.site.step]


def _outgrown(method: Method, history: History) -> Reason | None:
    """The last week's level is far from any that the model has seen, and no known change of it says how."""
    if method.experience is None or variable(history.site.target).quantity.cleaning.shifts != "level":
        return None
    changes, (least, greatest) = _unlearnt_changes(method, history), method.experience.levels
    level = float(np.median(daily_levels(history)[-3:]))
    if all(each.scale for each in changes) and (
        changes or least / MAX_REAL_STEP**2 <= level <= greatest * MAX_REAL_STEP**2
    ):
        return None
    return Reason(
        "outgrown", "The readings have left the level that the model learnt.", "Retrain it, and unpin any version."
    )


def _predicted(method: Method, history: History, period: Period) -> Forecast:
    """The potential, from the last usable reading on."""
    ahead = period.between(max(period.first, history.span.stop), period.stop)
    forecast = method.predict(history, ahead)
    if not (np.isfinite(forecast.value).all() and np.isfinite(forecast.quantiles).all()):
        raise ArithmeticError("the forecast has gaps")
    return replace(forecast, period=ahead, quantiles=np.sort(forecast.quantiles, axis=1))


def _checked(method: Method, history: History, period: Period) -> Forecast:
    forecast, experience = _following(method, history, period), method.experience
    everywhere, doubted = np.ones(len(forecast.period), bool), np.zeros(len(forecast.period), bool)
    if experience and experience.widening > 1:
        message = f"The bands are {experience.widening:.1f} times the model's own, which were too narrow in validation."
        forecast = forecast.widened(everywhere, experience.widening).noting(Reason("bands_widened", message))
    forecast = allowing_for_lost_sources(forecast, history)
    followed = any(each.code == "level_changed" for each in forecast.reasons)
    for doubt in doubts(method, history, forecast.period, followed=followed):
        forecast, doubted = forecast.noting(doubt.reason, degraded=True), doubted | doubt.rows
    if doubted.any():
        forecast = forecast.widened(doubted, DOUBT_FACTOR, DOUBT_DEVIATIONS * _deviation(history, forecast.period))
    return _with_elapsed(delivered(forecast, history, experience), history, period)


def _deviation(history: History, period: Period) -> Floats | float:
    """The target's, but no more than it usually moves in that time: a slow well cannot cross its range in a month."""
    # A solar plant's deviation is that of night against noon, and says nothing of any one hour.
    if history.site.follows_sun:
        return 0
    leads = period.numbers - history.span.stop + 1 + DAY / history.site.step
    return np.asarray(np.minimum(np.nanstd(history.target), typical_change(history.target, leads)))


def _following(method: Method, history: History, period: Period) -> Forecast:
    """The method forecasts on the level that it knows, and each change since is then applied to its answer."""
    site, lasting = history.site, _unlearnt_changes(method, history)
    # Cleaning has restated the whole record for these.
    history = history.without([replace(each, start=EARLIEST) for each in reversed(lasting)]) if lasting else history
    forecast = _predicted(method, history, period)
    if steps := recent_steps(method, history, sudden_changes(history, forecast.explained)):
        forecast = _predicted(method, history.without(steps), period)
    everywhere = np.ones(len(forecast.period), bool)
    for change in (*reversed(steps), *lasting):
        moved = replace(forecast, value=change.applied(forecast.value), quantiles=change.applied(forecast.quantiles))
        size = float(np.abs(moved.value - forecast.value).mean()) if len(forecast.period) else 0
        is_new = change in steps and history.span.end - change.start < SETTLED_AFTER
        forecast = moved if change.believed else forecast
        forecast = forecast.widened(everywhere, 1, size * (0.25 if change.believed else 0.8)) if is_new else forecast
        forecast = replace(forecast, degraded=forecast.degraded or is_new)
    recent = history.span.end - max(CHANGE_TOLD_FOR, 3 * site.step)
    told = [each for each in history.cleaned(site.target).departures if each.is_new_level and each.start > recent]
    in_doubt = any(each.doubtful or each in lasting for each in told)
    changes = dict.fromkeys((*told, *lasting, *steps))
    return forecast.noting(*(_level_changed(change, site) for change in changes), degraded=in_doubt)


def _level_changed(change: Departure, site: Site) -> Reason:
    assumed = (
        "The forecast follows that"
        if change.believed
        else "That is too new to be followed, and the old level is assumed"
    )
    message = f"Since {site.clock.text(change.start)} the readings are {described(change, site)}. {assumed}."
    return Reason("level_changed", message, "If the plant has not changed, check the meter or its datum.")


def _with_elapsed(forecast: Forecast, history: History, period: Period) -> Forecast:
    site, span = history.site, history.span
    if not len(elapsed := period.between(period.first, min(span.stop, period.stop))):
        return forecast
    if elapsed.start < span.start - max(DAY, site.step):
        raise BadRequestError(
            "start", f"is long past: no forecast is made up for times before {site.clock.text(span.start)}"
        )
    known = period.between(min(elapsed.first, span.first), span.stop)
    readings = interpolate_gaps(history.measured(site.target, known))[elapsed.rows_in(known)]
    message = f"Intervals before {site.clock.text(forecast.period.start)} show the readings, with any gaps filled."
    shown = Forecast.of_readings(elapsed, readings)
    return forecast.after(shown).noting(Reason("shows_readings", message))
