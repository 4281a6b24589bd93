"""The events that a key may see, in the form that the API, the console and webhooks share."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from meltemi.access.keys import Caller
from meltemi.assets.store import assets_named, find_asset
from meltemi.database import among
from meltemi.events.log import EventType
from meltemi.events.tables import events
from meltemi.web import Document
from meltemi_models.basics.periods import clock


class Event(BaseModel):
    id: int = Field(description="Rises by one with each event. Give the last one that you have read as `after`")
    time: str
    type: EventType
    asset: str | None = Field(description="null if it is the whole service's")
    asset_deleted: bool = Field(description="If so, an asset that has that id now is another")
    actor: str = Field(description="A key's name; or `admin`, `command line` or `worker`")
    key_id: str | None = Field(description="Tells keys of one name apart. null for the worker")
    data: dict[str, Any]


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
    query = query.order_by(events.c.id.desc() if newest_first else events.c.id).limit(limit).offset(offset)
    return [_event(row, caller) for row in connection.execute(query)]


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


def _event(row: sa.Row[*tuple[Any, ...]], caller: Caller) -> Event:
    return Event(
        id=row.id,
        time=clock("UTC").text(row.time),
        type=row.type,
        asset=row.asset_id,
        asset_deleted=row.asset_id is not None and row.asset_key is None,
        actor=row.actor,
        key_id=row.key_id,
        data=_visible(row.data, caller),
    )


def _visible(data: Document, caller: Caller) -> Document:
    return data
