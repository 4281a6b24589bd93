"""The answer to dispatch.

Asking again costs one small query, which shows whether anything has changed; and within half a second of that, none.
"""

import time
from dataclasses import dataclass
from datetime import date
from threading import Lock

import sqlalchemy as sa
from cachetools import LRUCache
from starlette.concurrency import run_in_threadpool

from meltemi.access.keys import Caller
from meltemi.assets.guards import visible
from meltemi.assets.tables import assets
from meltemi.deployment import Deployment
from meltemi.forecasts.answers import answer_for_day
from meltemi.forecasts.documents import rendered
from meltemi.forecasts.finding import Found, last_served
from meltemi.forecasts.options import Options
from meltemi.forecasts.overlays import last_change
from meltemi.web import past_instant
from meltemi_models.basics.periods import day_number

# Enough for 1,400 days of quarter-hours.
KEPT_BYTES = 32 * 2**20
TRUSTED_SECONDS = 0.5
_NEWEST = last_served(assets.c.key, sa.bindparam("now"))
_STAMP = sa.select(assets.c.key, assets.c.input_revision, _NEWEST.scalar_subquery(), last_change(assets.c.key))
_STAMP = _STAMP.where(assets.c.id == sa.bindparam("id"))


@dataclass(frozen=True)
class DayAheadQuery:
    asset_id: str
    day: date | None
    as_of: str | None
    options: Options
    csv: bool


@dataclass(frozen=True)
class _Answer:
    """It holds during `times`, for as long as the asset's stamp stays the same."""

    content: bytes
    times: range
    stamp: object
    checked_at: float


class Answers:
    def __init__(self) -> None:
        self._kept: LRUCache[DayAheadQuery, _Answer] = LRUCache(KEPT_BYTES, lambda answer: len(answer.content))
        self._turn, self._trusted_since = Lock(), 0.0

    def end_trust(self) -> None:
        self._trusted_since = time.monotonic()

    async def to(self, query: DayAheadQuery, deployment: Deployment, caller: Caller, now: int) -> bytes:
        with self._turn:
            last = self._kept.get(query)
        if last is None or now not in last.times or not caller.sees(query.asset_id):
            last = None
        elif last.checked_at > max(self._trusted_since, time.monotonic() - TRUSTED_SECONDS):
            return last.content
        return await run_in_threadpool(self._checked, last, query, deployment, caller, now)

    def _checked(
        self, last: _Answer | None, query: DayAheadQuery, deployment: Deployment, caller: Caller, now: int
    ) -> bytes:
        started = time.monotonic()
        with deployment.database.read() as connection:
            stamp = connection.execute(_STAMP, {"id": query.asset_id, "now": now}).first()
        content, times = (
            (last.content, last.times) if last and last.stamp == stamp else _found(query, deployment, caller, now)
        )
        if times:
            with self._turn:
                self._kept[query] = _Answer(content, times, stamp, started)
        return content


answers = Answers()


def _found(query: DayAheadQuery, deployment: Deployment, caller: Caller, now: int) -> tuple[bytes, range]:
    """With the times at which it can be given again."""
    asset = visible(deployment, query.asset_id, caller)
    site = asset.site
    moment = past_instant("as_of", query.as_of, site.clock, now) if query.as_of else None
    day = day_number(query.day) if query.day else None
    found, view = answer_for_day(deployment, asset, day, query.options, now=now, as_of=moment)
    # A portfolio's stamp says nothing of its members.
    until = found.fresh_until if isinstance(found, Found) and moment is None and not asset.parts else now
    midnight = site.market.bounds(site.market.days.number(now))[1]
    return rendered(deployment, asset, found, view, csv=query.csv), range(now, min(until, midnight))
