"""The events that a key may see."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import assets_named, find_asset
from meltemi.database import among
from meltemi.events.documents import Event, shown
from meltemi.events.tables import events

MAX_AT_ONCE = 1001


@dataclass(frozen=True)
class EventFilter:
    asset: str | None = None
    types: Collection[str] = ()
    after: int | None = None
    before: int | None = None
    start: int | None = None
    end: int | None = None


def list_events(
    connection: sa.Connection,
    caller: Caller,
    wanted: EventFilter,
    *,
    limit: int,
    offset: int = 0,
    newest_first: bool = False,
) -> list[Event]:
    query = events.select().where(_about(connection, wanted.asset, caller), *_conditions(wanted))
    rows = _in_order(connection, query, newest_first=newest_first, at_once=min(offset + limit, MAX_AT_ONCE))
    readable = filter(None, (shown(row, caller.sees) for row in rows))
    return list(islice(readable, offset, offset + limit))


def _in_order(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], *, newest_first: bool, at_once: int
) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    query = rest = query.order_by(events.c.id.desc() if newest_first else events.c.id).limit(at_once)
    while True:
        yield from (rows := connection.execute(rest).all())
        if len(rows) < at_once:
            return
        rest = query.where(events.c.id < rows[-1].id if newest_first else events.c.id > rows[-1].id)


def _about(connection: sa.Connection, asset_id: str | None, caller: Caller) -> sa.ColumnElement[bool]:
    if asset_id is None:
        if caller.assets is None:
            return sa.true()
        return among(events.c.asset_key, [asset.key for asset in assets_named(connection, caller.assets)])
    if caller.assets is None and not assets_named(connection, [asset_id]):
        of_deleted = events.c.asset_key.is_(None) & (events.c.asset_id == asset_id)
        if connection.scalar(sa.select(sa.exists().where(of_deleted))):
            return of_deleted
    return events.c.asset_key == find_asset(connection, asset_id, caller).key


def _conditions(wanted: EventFilter) -> list[sa.ColumnElement[bool]]:
    conditions: list[sa.ColumnElement[bool]] = [events.c.type.in_(wanted.types)] if wanted.types else []
    if wanted.after is not None:
        conditions.append(events.c.id > wanted.after)
    if wanted.before is not None:
        conditions.append(events.c.id < wanted.before)
    if wanted.start is not None:
        conditions.append(events.c.time >= wanted.start)
    if wanted.end is not None:
        conditions.append(events.c.time < wanted.end)
    return conditions
