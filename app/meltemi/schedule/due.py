"""What an asset needs now, found from its data and its settings."""

from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.finding import last_served, newest_covering
from meltemi.forecasts.records import reasons_in
from meltemi.forecasts.serving import due_day, routine_period
from meltemi.forecasts.tables import forecasts
from meltemi.jobs.queue import Kind
from meltemi.jobs.tables import jobs
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.weather.feed import Past
from meltemi.metrics.scorecards import drift_seen_at
from meltemi.training.refitting import is_spoilt, versions_to_refit
from meltemi.training.registry import ModelSpec, Version, registered, unfitted, version_at
from meltemi.web import Document
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, LATEST, MINUTE, Duration
from meltemi_models.forecasts.forecast import min_history

# A history that has grown by this share since a training calls for another.
GROWTH = 1.2
MIN_REVISION = 3
MIN_PAUSE = 5
# Global weather models run four times a day.
FETCH_EVERY = 6 * HOUR
# Late enough to use the morning's readings, and early enough for a large fleet and a retry.
BEFORE_GATE = 45 * MINUTE
# A portfolio comes after its members.
PORTFOLIO_BEFORE_GATE = 30 * MINUTE


_LAST_JOB = (
    sa.select(jobs.c.status, jobs.c.arguments, jobs.c.created_at, jobs.c.finished_at)
    .filter_by(asset_key=sa.bindparam("asset"), kind=sa.bindparam("kind"))
    .order_by(jobs.c.created_at.desc(), jobs.c.finished_at.desc().nulls_first())
    .limit(1)
)
_LAST_ROUTINE = (
    last_served(sa.bindparam("asset"), LATEST)
    .add_columns(forecasts.c.issued_at, forecasts.c.end_time, forecasts.c.input_revision, forecasts.c.outdated_at)
    .add_columns(forecasts.c.reasons)
    .where(forecasts.c.occasion == "routine")
)


@dataclass(frozen=True)
class Need:
    """A job to queue now, if `arguments` is not None; else the time at which to look again, if nothing is written."""

    at: int
    arguments: Document | None = None
    deadline: int | None = None


def needs(connection: sa.Connection, deployment: Deployment, asset: Asset, now: int) -> dict[Kind, Need]:
    site = asset.site
    extent = target_extent(connection, asset, now) if site.retrain_every or site.forecast_every else None
    wanted: dict[Kind, Need] = {}
    if site.weather_feed:
        wanted["weather"] = _fetching(connection, asset, now)
    if extent and site.retrain_every and (names := _trainable(connection, asset, extent[1] - extent[0] + site.step)):
        wanted["train"] = _training(connection, asset, names, Duration.parse(site.retrain_every), now)
    if lapsed := versions_to_refit(connection, deployment, asset, now):
        wanted["refit"] = Need(now, {}, deadline=site.market.next_gate(now))
    # The refit's end calls for a forecast, and one before that could only be a fallback.
    is_refitting = any(not version.refit_error for version in lapsed)
    awaits_refit = is_refitting and newest_covering(connection, asset, due_day(asset, now), now)
    if site.forecast_every and not awaits_refit and (extent or _can_forecast(connection, asset, now)):
        wanted["forecast"] = _forecasting(connection, asset, Duration.parse(site.forecast_every), now)
    return {kind: paced(connection, asset, kind, need, now) for kind, need in wanted.items()}


def _can_forecast(connection: sa.Connection, asset: Asset, now: int) -> bool:
    """A wind or solar plant needs only weather, and holds up no portfolio even without that."""
    if asset.parts:
        return all(part.site.traits.driver or _can_forecast(connection, part, now) for part, _ in asset.parts)
    runs_on_weather = asset.may_have_weather and bool(asset.site.traits.driver)
    return runs_on_weather or target_extent(connection, asset, now) is not None


def paced(connection: sa.Connection, asset: Asset, kind: Kind, need: Need, now: int) -> Need:
    """Waits for a job of the same kind to end, and longer after each failure."""
    if need.arguments is None:
        return need
    last = connection.execute(_LAST_JOB, {"asset": asset.key, "kind": kind}).first()
    failures = 0
    if last is not None:
        if last.finished_at is None:
            return Need(now + 1)
        failures = last.arguments.get("failures", 0) + 1 if last.status == "failed" else 0
        # New data may have mended the cause, so it shortens the wait.
        same_data = kind in ("train", "refit") and last.arguments.get("revision") == asset.revision
        longest = 6 * HOUR if same_data else 10 * MINUTE
        ready = last.created_at + min(MIN_PAUSE * 2 ** min(failures, 20), longest)
        if now < ready:
            return Need(ready)
    return replace(need, arguments=need.arguments | {"failures": failures, "revision": asset.revision})


def _trainable(connection: sa.Connection, asset: Asset, seconds: int) -> dict[str, ModelSpec]:
    """The models for which this much history is enough."""
    specs = registered(connection, asset)

    def needed(name: str) -> int:
        try:
            return unfitted(name, specs, asset.site).min_history(asset.site)
        except BadRequestError:
            # It no longer suits the asset, and its failed job will say so.
            return min_history(asset.site)

    return {name: spec for name, spec in specs.items() if seconds >= needed(name)}


def _training(
    connection: sa.Connection,
    asset: Asset,
    specs: dict[str, ModelSpec],
    every: Duration,
    now: int,
) -> Need:
    def due_at(spec: ModelSpec, version: Version | None) -> int:
        outgrown = (
            version is None
            or version.refit_error is not None
            or (version.method, version.parameters) != (spec.method, spec.parameters)
            or version.outgrown_by(asset)
            or asset.values_revised - version.values_revised >= _material_revision(asset, version)
            or is_spoilt(connection, asset, version)
            or asset.readings_written > GROWTH * version.readings_written
            or asset.weather_written > GROWTH * version.weather_written
        )
        if outgrown or version is None:
            return now
        usual = asset.site.clock.after(version.as_of, every)
        # Drift brings it forward, once there is a day or a step that the version has not seen.
        return min(usual, version.as_of + max(DAY, asset.site.step)) if drifted and drifted > version.as_of else usual

    drifted = max(drift_seen_at(connection, asset) or 0, _outgrown_at(connection, asset))

    times = {name: due_at(spec, version_at(connection, asset, name, now)) for name, spec in specs.items()}
    due = [name for name, time in times.items() if time <= now]
    return Need(now, {"models": due}) if due else Need(min(times.values()))


def _outgrown_at(connection: sa.Connection, asset: Asset) -> int:
    """When the last routine forecast was issued, if it found that the readings had left the model's level."""
    last = connection.execute(_LAST_ROUTINE, {"asset": asset.key}).first()
    return last.issued_at if last and any(each.code == "outgrown" for each in reasons_in(last.reasons)) else 0


def _material_revision(asset: Asset, version: Version) -> float:
    """As many values as a day has intervals or, in a short record, a hundredth of it; but not a stray correction."""
    return max(min(DAY / asset.site.step, version.readings_written / 100), MIN_REVISION)


def _fetching(connection: sa.Connection, asset: Asset, now: int) -> Need:
    """At fixed times that include 90 minutes before the gate; and at once for a new place or an older history."""
    site = asset.site
    wanted = {"place": [site.latitude, site.longitude]} | asdict(Past.wanted_by(connection, asset, now))
    done = jobs.select().filter_by(asset_key=asset.key, kind="weather", status="succeeded")
    last = connection.execute(done.order_by(jobs.c.created_at.desc()).limit(1)).first()
    slot = now - (now - site.market.gate_of(site.market.days.number(now) + 1) + 90 * MINUTE) % FETCH_EVERY
    if (
        last is None
        or last.created_at < slot
        or any(last.arguments.get(name) != value for name, value in wanted.items())
    ):
        return Need(now, wanted)
    return Need(slot + FETCH_EVERY)


def _forecasting(connection: sa.Connection, asset: Asset, every: Duration, now: int) -> Need:
    site, last = asset.site, connection.execute(_LAST_ROUTINE, {"asset": asset.key}).first()
    if (
        last is None
        or last.input_revision < asset.input_revision
        or last.outdated_at <= now
        or last.end_time < routine_period(asset, now).end
    ):
        return Need(now, {"outdated": True})
    tomorrow = site.market.days.number(now) + 1
    gates = (site.market.gate_of(tomorrow + days) for days in range(3))
    early, recent = (PORTFOLIO_BEFORE_GATE,) * 2 if asset.parts else (BEFORE_GATE, HOUR)
    gate = next(gate for gate in gates if gate > now and gate - recent > last.issued_at)
    due = min(site.clock.after(last.issued_at, every), gate - early)
    return Need(now, {}) if due <= now else Need(min(due, last.outdated_at, site.market.bounds(tomorrow)[0]))
