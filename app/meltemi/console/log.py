"""The log of events, the newest first."""

from typing import Annotated, get_args

import sqlalchemy as sa
from fastapi import Depends, Query

from meltemi.access.keys import Caller
from meltemi.assets.store import assets_named
from meltemi.audit.reading import EventFilter, list_events
from meltemi.console.rendering import Given
from meltemi.events.log import EventType
from meltemi.web import Document

EVENTS_A_PAGE, MAX_DOWNLOADED = 50, 10_000
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)


def _filter(
    type: Annotated[EventType | None, Given] = None, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> EventFilter:
    return EventFilter(types=[type] if type else (), before=before)


Filtered = Annotated[EventFilter, Depends(_filter)]


def log_view(connection: sa.Connection, caller: Caller, wanted: EventFilter) -> Document:
    found = list_events(connection, caller, wanted, limit=EVENTS_A_PAGE + 1, newest_first=True)
    shown = found[:EVENTS_A_PAGE]
    present = {event.asset for event in shown if event.asset and not event.asset_deleted}
    return {
        "events": shown,
        "older_than": shown[-1].id if len(found) > len(shown) else None,
        "sites": {asset.id: asset.site for asset in assets_named(connection, present)},
        "wanted": wanted,
        "types": EVENT_TYPES,
        "most": MAX_DOWNLOADED,
    }
