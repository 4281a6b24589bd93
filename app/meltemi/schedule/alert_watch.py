"""Alerts are derived and never stored, so the worker looks at them in turn and logs those that began or ended."""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from meltemi.access.keys import OWNER
from meltemi.assets.store import Asset, asset_by_key, list_assets
from meltemi.assets.tables import assets
from meltemi.database import Database
from meltemi.events.log import WORKER, record
from meltemi.forecasts.tables import forecasts
from meltemi.jobs.tables import jobs
from meltemi.metrics.alerts import Alert, alerts_of
from meltemi.metrics.states import states_of
from meltemi.problems import NotFound
from meltemi.schedule.tables import raised_alerts
from meltemi.web import Document

# A look is followed by a rest this many times as long, which bounds the share of a core that it takes.
REST_FACTOR = 20
# With no write, only the passing of time can raise or end an alert, and that is not urgent.
MAX_REST = 30
_WRITES = sa.select(
    sa.select(sa.func.sum(assets.c.revision)).scalar_subquery(),
    sa.select(sa.func.max(forecasts.c.key)).scalar_subquery(),
    sa.select(sa.func.max(jobs.c.finished_at)).scalar_subquery(),
)


@dataclass
class AlertWatch:
    database: Database
    _rests_until: float = 0
    _marks: tuple[object, ...] = ()

    def tick(self, now: int) -> None:
        if (started := time.monotonic()) < self._rests_until:
            return
        with self.database.read() as connection:
            marks = (now // MAX_REST, *connection.execute(_WRITES).one())
        if marks != self._marks:
            log_alerts(self.database, now)
            self._marks, took = marks, time.monotonic() - started
            self._rests_until = started + took + min(REST_FACTOR * took, MAX_REST)


def log_alerts(database: Database, now: int) -> None:
    logged: dict[int, set[str]] = defaultdict(set)
    present: dict[str | None, dict[str, Alert]] = defaultdict(dict)
    with database.read() as connection:
        for row in connection.execute(raised_alerts.select()):
            logged[row.asset_key].add(row.kind)
        fleet = list_assets(connection, OWNER)
        for alert in alerts_of(connection, states_of(connection, fleet, OWNER, now), now):
            present[alert.asset].setdefault(alert.kind, alert)
    for asset in fleet:
        if present[asset.id].keys() != logged[asset.key]:
            with suppress(NotFound), database.write() as connection:
                locked = asset_by_key(connection, asset.key, lock=True)
                _log_difference(connection, locked, logged[asset.key], present[asset.id], now)


def _log_difference(
    connection: sa.Connection, asset: Asset, logged: set[str], present: Mapping[str, Alert], now: int
) -> None:
    own = raised_alerts.c.asset_key == asset.key
    raised_at = dict(connection.execute(sa.select(raised_alerts.c.kind, raised_alerts.c.raised_at).where(own)).all())
    if raised_at.keys() != logged:
        # Another worker has looked meanwhile, perhaps later.
        return
    for kind in sorted(logged - present.keys()):
        connection.execute(raised_alerts.delete().where(own).filter_by(kind=kind))
        ended = {"kind": kind, "raised_at": asset.site.clock.text(raised_at[kind])} | _sources(asset, kind)
        record(connection, "alert.cleared", ended, asset=asset, actor=WORKER, now=now)
    for kind in sorted(present.keys() - logged):
        connection.execute(raised_alerts.insert().values(asset_key=asset.key, kind=kind, raised_at=now))
        begun = present[kind].model_dump(exclude={"asset"}) | _sources(asset, kind)
        record(connection, "alert.raised", begun, asset=asset, actor=WORKER, now=now)


def _sources(asset: Asset, kind: str) -> Document:
    """Stale weather may be a station's, so only those who see the stations are told."""
    return {"stations": asset.site.stations} if kind == "stale_weather" and asset.site.stations else {}
