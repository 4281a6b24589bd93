"""How each asset stands now. A whole fleet takes a few queries, each of which only touches the ends of indexes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.assets.tables import asset_stations, assets
from meltemi.database import among
from meltemi.forecasts.records import covers, last_served, reasons_in
from meltemi.forecasts.tables import forecasts
from meltemi.jobs.tables import jobs
from meltemi.measurements.readings.chunks import last_packed
from meltemi.measurements.readings.held_feeds import holder_of
from meltemi.measurements.readings.tables import readings, series
from meltemi.measurements.weather.tables import weather_runs
from meltemi.metrics.scorecards import scorecards_of
from meltemi.training.champion import versions_in_use
from meltemi.training.registry import Version
from meltemi.training.tables import versions
from meltemi.web import Document
from meltemi_models.basics.kinds import TARGETS
from meltemi_models.basics.periods import DAY, EARLIEST, Grid, Market
from meltemi_models.basics.reasons import Code, Reason
from meltemi_models.data.series import usual_gap

ROWS_FOR_SPACING = 6


@dataclass(frozen=True)
class DeliveryDay:
    """A delivery day's gate, and its intervals on an asset's step."""

    gate: int
    start: int
    end: int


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

    @property
    def readings_end(self) -> int | None:
        site, last = self.asset.site, self.last_reading
        if last is not None and self.spacing > 0.9 * site.step >= 0.9 * DAY:
            return site.grid.start(site.grid.number(last) + 1)
        return None if last is None else last + min(self.spacing, site.step)


def states_of(connection: sa.Connection, fleet: Sequence[Asset], caller: Caller, now: int) -> list[State]:
    scores, days = scorecards_of(connection, fleet, now), lru_cache(None)(_days)
    states = {
        asset.key: State(
            asset,
            *days(_Timing(asset.site.market, asset.site.grid, asset.former_gates, asset), now),
            scores.get(asset.key, {}),
        )
        for asset in fleet
    }
    for add in (_add_readings, _add_held_feeds, _add_training, _add_forecasts):
        add(connection, states, now)
    _add_weather(connection, states, caller, now)
    return list(states.values())


@dataclass(frozen=True)
class _Timing:
    """Most assets share their days with many others."""

    market: Market
    grid: Grid
    former_gates: str
    asset: Asset = field(compare=False)


def _days(timing: _Timing, now: int) -> tuple[DeliveryDay, DeliveryDay]:
    def delivery(day: int) -> DeliveryDay:
        period = timing.asset.site.delivery_day(day)
        return DeliveryDay(timing.asset.gate_of(day), period.start, period.end)

    tomorrow = timing.market.days.number(now) + 1
    return delivery(tomorrow), delivery(tomorrow - (now < timing.asset.gate_of(tomorrow)))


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
    ended = (jobs.c.asset_key == assets.c.key) & (jobs.c.kind == "train") & (jobs.c.finished_at + 0).is_not(None)
    last = sa.select(jobs.c.error).where(ended).order_by(jobs.c.created_at.desc(), jobs.c.finished_at.desc()).limit(1)
    for key, error in connection.execute(
        sa.select(assets.c.key, last.scalar_subquery()).where(among(assets.c.key, states))
    ):
        states[key].training_error = None if error == "cancelled" else error
    failed = sa.select(versions.c.asset_key).where(versions.c.refit_error.is_not(None)).distinct()
    for key in states.keys() & connection.scalars(failed):
        in_use = versions_in_use(connection, states[key].asset, now)
        states[key].unfittable = [version for version in in_use if version.refit_error]


def _add_forecasts(connection: sa.Connection, states: dict[int, State], now: int) -> None:
    groups: dict[tuple[DeliveryDay, DeliveryDay], list[int]] = defaultdict(list)
    for key, state in states.items():
        groups[state.tomorrow, state.closed].append(key)
    first = sa.select(sa.func.min(forecasts.c.issued_at)).filter_by(asset_key=assets.c.key, source="live")
    for key, moment in connection.execute(
        sa.select(assets.c.key, first.scalar_subquery()).where(among(assets.c.key, states))
    ):
        states[key].first_issue = moment
    for (tomorrow, closed), keys in groups.items():
        for row in _standing(connection, keys, tomorrow, now):
            state = states[row.asset_key]
            if row.grid == state.asset.grid and not state.scores.get("unfed_members"):
                state.forecast = Issued(row.id, row.issued_at, row.status, reasons_in(row.reasons))
        for row in _standing(connection, keys, closed, closed.gate):
            states[row.asset_key].met_gate = True


def _standing(
    connection: sa.Connection, keys: list[int], day: DeliveryDay, moment: int
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """Of each asset, the forecast of a day that stood at a moment. The sum keeps the search on the index of reach."""
    stored = forecasts.c
    last = last_served(assets.c.key, moment, issued=stored.issued_at + 0).where(covers(day.start, day.end))
    chosen = sa.select(last.correlate(assets).scalar_subquery()).select_from(assets).where(among(assets.c.key, keys))
    query = sa.select(stored.asset_key, stored.id, stored.issued_at, stored.status, stored.grid, stored.reasons)
    return connection.execute(query.where(stored.key.in_(chosen))).all()
