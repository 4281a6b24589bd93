"""What needs an operator now. Alerts are derived each time, so one ends as soon as its cause does."""

from collections.abc import Iterator, Sequence
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.jobs.queue import live_workers
from meltemi.metrics.states import State
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.basics.reasons import Code
from meltemi_models.data.weather_runs import COARSEST_RUN
from meltemi_models.forecasts.checks import staleness
from meltemi_models.forecasts.forecast import min_history

Kind = Literal[
    "no_worker",
    "missed_gate",
    "fallback",
    "silent_feed",
    "stale_weather",
    "training_failed",
    "drift",
    "invalid_setting",
    "suspect_data",
    "invalid_readings",
    "held_feed",
    "forecast_moved",
]
CRITICAL: tuple[Kind, ...] = ("no_worker", "missed_gate")
SUSPECT: tuple[Code, ...] = (
    "likely_mistake", "unfamiliar_input", "poor_fit", "level_held", "level_changed", "over_capacity",
    "standstill", "outgrown",
)  # fmt: skip
MAX_INVALID_SHARE = 0.1
OLDEST_WEATHER = 2 * DAY
# Tomorrow's weather is missed from this long before the gate, when there is still time to fetch it.
WEATHER_BEFORE_GATE = HOUR


class Alert(BaseModel):
    kind: Kind
    severity: Literal["critical", "warning"]
    asset: str | None = Field(description="null if it is the whole service's")
    message: str = Field(description="What is wrong and what to do")


def alerts_of(connection: sa.Connection, states: Sequence[State], now: int) -> list[Alert]:
    """The critical ones first."""
    found = [(kind, state.asset.id, message) for state in states for kind, message in _troubles(state, now)]
    idle = "No worker is running, so nothing is trained or issued on time. Start `meltemi worker`."
    alerts = (
        []
        if live_workers(connection, now)
        else [Alert(kind="no_worker", severity="critical", asset=None, message=idle)]
    )
    alerts += [
        Alert(kind=kind, severity="critical" if kind in CRITICAL else "warning", asset=asset, message=message)
        for kind, asset, message in found
    ]
    return sorted(alerts, key=lambda alert: alert.severity)


def _troubles(state: State, now: int) -> Iterator[tuple[Kind, str]]:
    asset, site = state.asset, state.asset.site
    if asset.invalid_setting:
        yield "invalid_setting", asset.invalid_setting.note
    if state.held_feeds:
        feeds = "A feed is" if len(state.held_feeds) == 1 else f"{len(state.held_feeds)} feeds are"
        cause = "held back, since another feed with other tags writes the same variables"
        yield "held_feed", f"{feeds} {cause}. Accept or discard what is held under Settings."
    if site.is_station:
        return
    text, ended = site.clock.text, state.readings_end
    in_service = site.forecast_every and (ended is not None or site.members)
    # An asset whose first forecast came after the gate had no data before it.
    if in_service and not state.met_gate and (state.first_issue or asset.created_at) < state.closed.gate:
        yield (
            "missed_gate",
            f"No forecast was issued by the gate at {text(state.closed.gate)}. Check the worker's jobs.",
        )
    if moved := [each.message for each in state.movements if each.material]:
        yield "forecast_moved", " ".join([*moved, "Trade the difference, and submit the day as it now stands."])
    if state.forecast and state.forecast.status == "fallback":
        days = -(-min_history(site) // DAY)
        cause = (
            "in a member"
            if site.members
            else f"as it does until a model has {days:,} days to learn from, or if one fails"
        )
        yield "fallback", f"The baseline stands in for tomorrow's forecast, {cause}. The forecast's notes say which."
    if unfed := state.scores.get("unfed_members"):
        yield "silent_feed", f"{unfed} of its members never sent a reading, so it has no forecast. Feed or remove them."
    elif ended is not None and (late := staleness(site, now, ended, state.spacing)):
        yield "silent_feed", late.note
    elif (last := state.scores.get("last_usable")) and staleness(site, last[1] + site.delay, last[0], state.spacing):
        yield "silent_feed", f"Readings come, but none has been usable since {text(last[0])}. Check the meter."
    suspicions = [reason.note for reason in state.forecast.degraded_by(*SUSPECT)] if state.forecast else []
    if suspicions := suspicions or state.scores.get("mistakes", []):
        yield "suspect_data", " ".join(suspicions)
    if (share := state.scores.get("recent_invalid_share") or 0) > MAX_INVALID_SHARE:
        yield (
            "invalid_readings",
            f"{share:.0%} of the recent readings are invalid, and not scored. See the asset's quality.",
        )
    if stale := _stale_weather(state, now):
        yield "stale_weather", f"{stale} Check the weather feed."
    if state.training_error:
        yield "training_failed", f"The last training failed: {state.training_error}"
    for version in state.unfittable:
        cause = f"can be neither loaded nor fitted again: {version.refit_error}"
        yield "training_failed", f"{version} {cause}. Train the model anew, and pin no such version."
    if ratio := state.scores.get("drift"):
        remedy = "Retraining is brought forward" if site.retrain_every else "Retrain it"
        yield "drift", f"Recent errors are {ratio:.1f} times those of validation. {remedy}; check the meter too."


def _stale_weather(state: State, now: int) -> str | None:
    """One stale source among fresh ones may just have been replaced, so it counts only if the forecast suffers."""
    if not state.weather:
        awaited = state.asset.site.weather_feed and now > state.asset.created_at + HOUR
        return "No weather has been fetched." if awaited else None
    faults = [_weather_fault(state, issued, reach, now) for issued, reach in sorted(state.weather, reverse=True)]
    suffers = state.forecast is not None and state.forecast.status == "degraded"
    if all(faults) or (suffers and any(faults)):
        return next(filter(None, faults))
    if (
        now >= state.tomorrow.gate - WEATHER_BEFORE_GATE
        and state.forecast
        and state.forecast.degraded_by("lacks_weather")
    ):
        return "Tomorrow's forecast lacks a variable."
    return None


def _weather_fault(state: State, issued: int, reach: int, now: int) -> str | None:
    """Plans and seasonal outlooks come seldom, so an asset with a long step is judged only if it has a feed."""
    site = state.asset.site
    by_weather = site.step < DAY and site.traits.learns_from_forecasts
    needed = state.tomorrow if now >= state.tomorrow.gate - WEATHER_BEFORE_GATE else state.closed
    if by_weather and reach + COARSEST_RUN < needed.period.end:
        text = site.clock.text
        return f"The weather forecast ends at {text(reach)}, and is needed to {text(needed.period.end)}."
    if (by_weather or site.weather_feed) and now - issued > OLDEST_WEATHER:
        return f"The newest weather run is from {site.clock.text(issued)}."
    return None
