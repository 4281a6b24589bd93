"""The answer to dispatch. Asking again costs one small query, which shows whether anything has changed since."""

from dataclasses import dataclass
from datetime import date
from threading import Lock

import sqlalchemy as sa
from cachetools import LRUCache

from meltemi.access.keys import Caller
from meltemi.assets.guards import visible
from meltemi.assets.store import Asset
from meltemi.assets.tables import assets
from meltemi.deployment import Deployment
from meltemi.forecasts.documents import View, rendered
from meltemi.forecasts.records import Found
from meltemi.forecasts.serving import answering
from meltemi.forecasts.tables import forecasts
from meltemi.web import past_instant
from meltemi_models.issuing import check_period
from meltemi_models.periods import day_number

_NEWEST = (
    sa.select(forecasts.c.key)
    .where(forecasts.c.asset_key == assets.c.key, forecasts.c.source == sa.literal_column("'live'"))
    .where(forecasts.c.issued_at <= sa.bindparam("now"))
    .order_by(forecasts.c.issued_at.desc(), forecasts.c.key.desc())
    .limit(sa.literal_column("1"))
)
_STAMP = sa.select(assets.c.key, assets.c.basis, _NEWEST.scalar_subquery()).filter_by(id=sa.bindparam("id"))


@dataclass(frozen=True)
class Question:
    asset_id: str
    day: date | None
    as_of: str | None
    resolution: str | None
    csv: bool


@dataclass(frozen=True)
class _Answer:
    """It holds during `times`, for as long as the asset's stamp stays the same."""

    stamp: object
    times: range
    asset: Asset
    view: View
    found: Found


_answers: LRUCache[Question, _Answer] = LRUCache(10_000)
_turn = Lock()


def day_ahead(deployment: Deployment, caller: Caller, question: Question, now: int) -> bytes:
    with deployment.database.read() as connection:
        stamp = connection.execute(_STAMP, {"id": question.asset_id, "now": now}).first()
    with _turn:
        last = _answers.get(question)
    if last and last.stamp == stamp and now in last.times and caller.sees(question.asset_id):
        return rendered(deployment, last.asset, last.found, last.view)

    asset = visible(deployment, question.asset_id, caller)
    site = asset.site
    moment = past_instant("as_of", question.as_of, site.clock, now) if question.as_of else None
    tomorrow = site.market.days.number(now if moment is None else moment) + 1
    day = day_number(question.day) if question.day else tomorrow
    view = View.of_day(asset, day, question.resolution, csv=question.csv)
    if day > tomorrow and moment is None:
        check_period(site, now, view.own, "date")
    found = answering(deployment, asset, view.own, now=now, as_of=moment, keep=day == tomorrow)
    # A portfolio's stamp says nothing of its members.
    if isinstance(found, Found) and moment is None and not asset.parts:
        times = range(now, min(found.fresh_until, site.market.bounds(tomorrow)[0]))
        with _turn:
            _answers[question] = _Answer(stamp, times, asset, view, found)
    return rendered(deployment, asset, found, view)
