"""How each asset stands now. A whole fleet takes a few queries, each of which only touches the ends of indexes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.assets.tables import asset_stations, assets
from meltemi.database import among
from meltemi.forecasts.delivery_days import DeliveryDay, today_and_tomorrow
from meltemi.forecasts.movement import Movement, movements
from meltemi.forecasts.overlays import lifetimes_of, overlay_at
from meltemi.forecasts.records import reasons_in
from meltemi.forecasts.standing import Wanted, standing_rows
from meltemi.forecasts.tables import forecasts
from meltemi.measurements.readings.chunks import last_packed
from meltemi.measurements.readings.held_feeds import holder_of
from meltemi.measurements.readings.tables import readings, series
from meltemi.measurements.weather.tables import weather_runs
from meltemi.metrics.scorecards import scorecards_of
from meltemi.submissions.tables import submissions
from meltemi.training.champion import versions_in_use
from meltemi.training.failures import training_errors
from meltemi.training.registry import Version
from meltemi.training.tables import versions
from meltemi.web import Document
from meltemi_models.basics.kinds import TARGETS
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST
from meltemi_models.basics.reasons import Code, Reason
from meltemi_models.data.series import usual_gap

ROWS_FOR_SPACING = 6


@dataclass(frozen=True)
class Issued:
    id: str
    issued_at: int
    status: str
    reasons: tuple[Reason, ...]

    def degraded_by(self, *codes: Code) -> list[Reason]:
        return [reason for reason in self.reasons if reason.code in codes and self.status != "ok"]


@dataclass
class State:
    asset: Asset
    tomorrow: DeliveryDay
    closed: DeliveryDay
    """The last day whose gate has passed."""
    scores: Document = field(default_factory=dict)
    last_reading: int | None = None
    spacing: int = 0
    weather: list[tuple[int, int]] = field(default_factory=list)
    """Of itself and each visible station that has any: when the newest run was issued, and how far runs reach."""
    first_issue: int | None = None
    training_error: str | None = None
    unfittable: list[Version] = field(default_factory=list)
    """The versions in use that can be neither loaded nor fitted again."""
    forecast: Issued | None = None
    """The newest of tomorrow."""
    met_gate: bool = False
    held_feeds: set[str] = field(default_factory=set)
    movements: list[Movement] = field(default_factory=list)
    submitted_at: int | None = None
    """When tomorrow was last submitted."""
    adjusted: bool = False
    """Whether an adjustment of its own lies over tomorrow."""

    @property
    def readings_end(self) -> int | None:
        site, last = self.asset.site, self.last_reading
        if last is not None and self.spacing > 0.9 * site.step >= 0.9 * DAY:
            return site.grid.start(site.grid.number(last) + 1)
        return None if last is None else last + min(self.spacing, site.step)


def states_of(connection: sa.Connection, fleet: Sequence[Asset], caller: Caller, now: int) -> list[State]:
    scores, states = scorecards_of(connection, fleet, now), {}
    for asset in fleet:
        today, tomorrow = today_and_tomorrow(asset, now)
        states[asset.key] = State(
            asset, tomorrow, today if now < tomorrow.gate else tomorrow, scores.get(asset.key, {})
        )
    for add in (_add_readings, _add_held_feeds, _add_training, _add_forecasts, _add_dispatch):
        add(connection, states, now)
    _add_weather(connection, states, caller, now)
    return list(states.values())


def _add_readings(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    times = sa.select(readings.c.time).where(readings.c.series_key == series.c.key, readings.c.time < now)
    newest = times.order_by(readings.c.time.desc()).limit(1)
    query = sa.select(
        series.c.asset_key,
        series.c.variable,
        series.c.key,
        series.c.packed_until,
        *(newest.offset(back).scalar_subquery() for back in range(ROWS_FOR_SPACING)),
    ).where(among(series.c.asset_key, states), series.c.variable.in_(TARGETS))
    for key, name, series_key, packed_until, *found in connection.execute(query):
        state, lasts = states[key], [time for time in found if time is not None]
        if len(lasts) < ROWS_FOR_SPACING and packed_until > EARLIEST:
            packed = last_packed(connection, series_key, now)["time"][::-1]
            lasts += packed[: ROWS_FOR_SPACING - len(lasts)].tolist()
        if name == state.asset.site.target and lasts:
            state.last_reading, state.spacing = lasts[0], usual_gap(np.array(lasts)) or state.asset.site.step


def _add_held_feeds(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    held = series.c.variable.startswith("held_") & among(series.c.asset_key, states)
    for key, name, tags in connection.execute(
        sa.select(series.c.asset_key, series.c.variable, series.c.tags).where(held)
    ):
        if tags and (feed := holder_of(name)):
            states[key].held_feeds.add(feed)


def _add_weather(connection: sa.Connection, states: dict[int, State], caller: Caller, now: int) -> None:
    links = asset_stations.c
    sources = sa.union_all(
        sa.select(assets.c.key.label("user"), assets.c.key.label("source"), assets.c.id).where(
            among(assets.c.key, states)
        ),
        sa.select(links.asset_key, links.station_key, assets.c.id)
        .join(assets, assets.c.key == links.station_key)
        .where(among(links.asset_key, states)),
    ).subquery()
    own = weather_runs.c.asset_key == sources.c.source
    issued = sa.select(sa.func.max(weather_runs.c.issued_at)).where(own, weather_runs.c.issued_at <= now)
    reach = sa.select(sa.func.max(weather_runs.c.last_time)).where(own)
    for key, source, newest, end in connection.execute(
        sa.select(sources.c.user, sources.c.id, issued.scalar_subquery(), reach.scalar_subquery())
    ):
        if newest is not None and caller.sees(source):
            states[key].weather.append((newest, end))


def _add_training(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    for key, error in training_errors(connection, states).items():
        states[key].training_error = error
    failed = sa.select(versions.c.asset_key).where(versions.c.refit_error.is_not(None)).distinct()
    for key in states.keys() & connection.scalars(failed):
        in_use = versions_in_use(connection, states[key].asset, now)
        states[key].unfittable = [version for version in in_use if version.refit_error]


def _add_forecasts(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    first = sa.select(sa.func.min(forecasts.c.issued_at)).filter_by(asset_key=assets.c.key, source="live")
    for key, moment in connection.execute(
        sa.select(assets.c.key, first.scalar_subquery()).where(among(assets.c.key, states))
    ):
        states[key].first_issue = moment
    fleet = list(states.values())
    newest = standing_rows(connection, [Wanted(each.asset, each.tomorrow.period, now) for each in fleet])
    for state, row in zip(fleet, newest, strict=True):
        if row and not state.scores.get("unfed_members"):
            state.forecast = Issued(row.id, row.issued_at, row.status, reasons_in(row.reasons))
    gated = [Wanted(each.asset, each.closed.period, each.closed.gate) for each in fleet]
    for state, row in zip(fleet, standing_rows(connection, gated, any_grid=True), strict=True):
        state.met_gate = row is not None


def _add_dispatch(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    fleet = [state.asset for state in states.values()]
    for key, moved in movements(connection, fleet, now).items():
        states[key].movements = moved
    for key, lifetimes in lifetimes_of(connection, fleet, now, LATEST).items():
        day = states[key].tomorrow.period
        states[key].adjusted = any(
            each.start < day.end and each.end > day.start for each in overlay_at(lifetimes, day.grid)
        )
    made = submissions.c
    query = sa.select(made.asset_key, made.day, sa.func.max(made.created_at)).group_by(made.asset_key, made.day)
    for key, day, moment in connection.execute(query.where(among(made.asset_key, states), made.day >= now // DAY)):
        if day == states[key].tomorrow.number:
            states[key].submitted_at = moment
