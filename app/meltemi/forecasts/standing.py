"""The forecasts that stood at a moment, for a whole fleet in a few queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.assets.tables import assets
from meltemi.forecasts import records
from meltemi.forecasts.finding import covers, last_served
from meltemi.forecasts.overlays import lifetimes_of, overlay_at
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.tables import forecasts
from meltemi_models.basics.periods import LATEST, Period

Row = sa.Row[*tuple[Any, ...]]
_stored = forecasts.c
_KEYS = sa.bindparam("keys", expanding=True, literal_execute=True, type_=sa.BigInteger)
# The sum keeps the search on the index of reach.
_LAST = last_served(assets.c.key, sa.bindparam("moment"), _stored.issued_at + 0)
_LAST = _LAST.where(covers(sa.bindparam("start"), sa.bindparam("end"))).correlate(assets)
_STANDING = forecasts.select().where(
    _stored.key.in_(sa.select(_LAST.scalar_subquery()).select_from(assets).where(assets.c.key.in_(_KEYS)))
)
_SUBMITTED = sa.select(_stored.key, _stored.asset_key, _stored.grid, _stored.start_time, _stored.end_time).where(
    _stored.asset_key.in_(_KEYS), _stored.source == "submitted", _stored.end_time > sa.bindparam("start")
)
_BY_KEYS = forecasts.select().where(_stored.key.in_(_KEYS))


@dataclass(frozen=True)
class Wanted:
    """An asset's forecast of a period, as it stood at a moment or else as it stands."""

    asset: Asset
    period: Period
    moment: int | None = None


def standing_rows(connection: sa.Connection, wanted: Sequence[Wanted], *, any_grid: bool = False) -> list[Row | None]:
    """Most assets share their days with many others, and each such group takes one query."""
    groups: dict[tuple[int, int, int], list[int]] = defaultdict(list)
    for place, each in enumerate(wanted):
        groups[each.period.start, each.period.end, each.moment or LATEST].append(place)
    rows: list[Row | None] = [None] * len(wanted)
    for (start, end, moment), places in groups.items():
        asked = {"keys": [wanted[place].asset.key for place in places], "start": start, "end": end, "moment": moment}
        found = {row.asset_key: row for row in connection.execute(_STANDING, asked)}
        for place in places:
            row = found.get(wanted[place].asset.key)
            rows[place] = row if row and (any_grid or row.grid == wanted[place].asset.grid) else None
    return rows


def standing_records(connection: sa.Connection, wanted: Sequence[Wanted]) -> list[IssuedForecast | None]:
    """With their adjustments. They may be outdated."""
    return with_adjustments(connection, wanted, standing_rows(connection, wanted))


def with_adjustments(
    connection: sa.Connection, wanted: Sequence[Wanted], rows: Sequence[Row | None]
) -> list[IssuedForecast | None]:
    if not any(rows):
        return [None] * len(rows)
    start, end = min(each.period.start for each in wanted), max(each.period.end for each in wanted)
    lifetimes = lifetimes_of(connection, (each.asset for each in wanted), start, end)
    return [
        replace(record, adjustments=overlay_at(lifetimes[each.asset.key], each.period.grid, each.moment))
        if record and each.asset.key in lifetimes
        else record
        for each, record in zip(wanted, _records(wanted, rows), strict=True)
    ]


def submitted_records(connection: sa.Connection, wanted: Sequence[Wanted]) -> list[IssuedForecast | None]:
    """As the last submission of each period froze it."""
    earliest = min((each.period.start for each in wanted), default=LATEST)
    asked = {"keys": [each.asset.key for each in wanted], "start": earliest}
    made = defaultdict(list)
    for row in connection.execute(_SUBMITTED, asked):
        made[row.asset_key, row.grid].append(row)

    def last(each: Wanted) -> int:
        start, end, own = each.period.start, each.period.end, made[each.asset.key, each.asset.grid]
        return max((row.key for row in own if row.start_time <= start and row.end_time >= end), default=0)

    keys = [last(each) for each in wanted]
    rows = {row.key: row for row in connection.execute(_BY_KEYS, {"keys": keys})} if any(keys) else {}
    return _records(wanted, [rows.get(key) for key in keys])


def _records(wanted: Iterable[Wanted], rows: Sequence[Row | None]) -> list[IssuedForecast | None]:
    distinct = {row.key: (each.asset, row) for each, row in zip(wanted, rows, strict=True) if row}
    loaded = dict(zip(distinct, records.of_rows(list(distinct.values())), strict=True))
    return [loaded[row.key] if row else None for row in rows]
