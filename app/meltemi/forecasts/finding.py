"""Which of an asset's stored forecasts stood at a moment, and whether it is still current."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.database import among
from meltemi.forecasts.overlays import Overlay, last_change
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.tables import forecasts
from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import EARLIEST, HOUR, LATEST, WEEK, Period

_stored = forecasts.c
SERVED = (_stored.source == sa.literal_column("'live'")) & (_stored.occasion != "named")
_Moment = int | sa.ColumnElement[int]


def last_served(
    asset_key: sa.ColumnElement[int], moment: _Moment, issued: sa.ColumnElement[int] = _stored.issued_at
) -> sa.Select[int]:
    """The key of the forecast that stood at a moment, of those that meet any conditions added to the query."""
    served = sa.select(_stored.key).where(_stored.asset_key == asset_key, SERVED, issued <= moment)
    return served.order_by(issued.desc(), _stored.key.desc()).limit(sa.literal_column("1"))


def covers(start: _Moment, end: _Moment) -> sa.ColumnElement[bool]:
    return (_stored.start_time <= start) & (_stored.end_time >= end)


_NEWEST_COVERING = (
    last_served(sa.bindparam("asset"), sa.bindparam("moment"))
    .add_columns(_stored.id, _stored.issued_at, _stored.occasion, _stored.status)
    .add_columns(_stored.input_revision, _stored.outdated_at, last_change(sa.bindparam("asset")).label("last_change"))
    .where(_stored.grid == sa.bindparam("grid"), covers(sa.bindparam("start"), sa.bindparam("end")))
    # Nothing issued before the longest horizon can reach it, so a miss does not search all history.
    .where(_stored.issued_at >= sa.bindparam("earliest"))
)


def standing_at_gates(stored: Sequence[sa.Row[*tuple[Any, ...]]], starts: Ints, gates: Ints) -> Ints:
    """For each interval, which of some forecasts in order of issue was the last by its gate, or -1."""
    owners = np.full(len(starts), -1)
    for n, row in enumerate(stored):
        first, stop = starts.searchsorted([row.start_time, row.end_time])
        owners[max(first, gates.searchsorted(row.issued_at)) : stop] = n
    return owners


def earlier_than(connection: sa.Connection, asset: Asset, record: IssuedForecast) -> Sequence[str]:
    """The ids of the served forecasts that came before a live one and reach into its period, oldest first."""
    query = sa.select(_stored.id).filter_by(asset_key=asset.key, grid=asset.grid).where(SERVED)
    query = query.where(_stored.end_time > record.forecast.period.start, _stored.issued_at + 0 < record.issued_at)
    return connection.scalars(query.order_by(_stored.key + 0)).all() if record.source == "live" else []


@dataclass(frozen=True)
class Found:
    """A stored forecast that answers a request, before its numbers are loaded."""

    id: str
    routine: bool
    fresh: bool
    fresh_until: int
    by_model: bool = True
    adjustments: Overlay = ()
    ever_adjusted: bool = True
    """False if the asset is known never to have been, which saves looking."""


def row_of(connection: sa.Connection, forecast_id: str) -> sa.Row[*tuple[Any, ...]] | None:
    """Whose it is and what it covers. A submission's copy is no forecast of its own."""
    query = sa.select(_stored.key, _stored.asset_key, _stored.issued_at, _stored.start_time, _stored.end_time)
    return connection.execute(query.where(_stored.id == forecast_id, _stored.source != "submitted")).first()


def is_superseded(connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> bool:
    """Whether a later one is served for the end of its period."""
    later = last_served(sa.literal(row.asset_key), LATEST).where(_stored.issued_at >= row.issued_at)
    return connection.scalar(later.where(_stored.key + 0 > row.key, covers(row.end_time - 1, row.end_time))) is not None


def reach_of(connection: sa.Connection, asset: Asset) -> int:
    """The furthest end of its served forecasts."""
    query = sa.select(sa.func.max(_stored.end_time)).where(_stored.asset_key == asset.key, SERVED)
    return connection.scalar(query) or EARLIEST


def last_key(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(_stored.key))) or 0


def of_members_since(connection: sa.Connection, portfolio: Asset, key: int, moment: int) -> set[str]:
    """The ids of members' forecasts that were stored after a key, which dates from about a moment."""
    members = among(_stored.asset_key, (part.key for part, _ in portfolio.parts))
    newer = (_stored.issued_at >= moment - HOUR) & (_stored.key + 0 > key)
    return set(connection.scalars(sa.select(_stored.id).where(members, SERVED, newer)))


def is_fresh(asset: Asset, row: sa.Row[*tuple[Any, ...]], moment: int) -> bool:
    return bool(row.input_revision >= asset.input_revision and moment < row.outdated_at)


def newest_covering(connection: sa.Connection, asset: Asset, period: Period, moment: int) -> Found | None:
    """The live forecast of a period that stood at a moment."""
    wanted = {"asset": asset.key, "grid": asset.grid, "moment": moment, "start": period.start, "end": period.end}
    wanted["earliest"] = period.start - asset.site.longest_horizon.length - WEEK
    row = connection.execute(_NEWEST_COVERING, wanted).first()
    if row is None:
        return None
    fresh = is_fresh(asset, row, moment)
    if fresh and asset.parts:
        fresh = not of_members_since(connection, asset, row.key, row.issued_at)
    until, by_model = row.outdated_at if fresh else moment, row.status != "fallback"
    return Found(row.id, row.occasion == "routine", fresh, until, by_model, ever_adjusted=row.last_change is not None)
