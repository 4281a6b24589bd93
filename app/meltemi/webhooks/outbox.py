"""From the log of events to each webhook's deliveries. A webhook reads the log as anyone would, so it misses none."""

from typing import Any

import orjson
import sqlalchemy as sa

from meltemi.events.documents import Event, shown
from meltemi.events.tables import events
from meltemi.webhooks.tables import deliveries, webhooks

Hook = sa.Row[*tuple[Any, ...]]
"""A row of `webhooks`."""
EVENTS_AT_ONCE = 500
LAST_EVENT = sa.select(sa.func.coalesce(sa.func.max(events.c.id), 0))


def fill_outbox(connection: sa.Connection, key: int, *, now: int) -> bool:
    """Locks the webhook, and adds a delivery for each of the next events that it takes. Whether there may be more."""
    hook = connection.execute(webhooks.select().filter_by(key=key).with_for_update(key_share=True)).first()
    if hook is None:
        return False
    unread = events.select().where(events.c.id > hook.read_to).order_by(events.c.id).limit(EVENTS_AT_ONCE)
    if not (rows := connection.execute(unread).all()):
        return False
    assets = None if hook.assets is None else dict.fromkeys(hook.assets)

    def sees(asset_id: str) -> bool:
        return assets is None or asset_id in assets

    taken = []
    for row in rows:
        if row.type == "webhook.tested":
            is_wanted = row.data["name"] == hook.name
        else:
            is_wanted = sees(row.asset_id) and (row.type in hook.types or "*" in hook.types)
        if is_wanted and (event := shown(row, sees)):
            taken.append({"event_id": event.id, "body": _body(event)})
        if assets and row.type == "asset.deleted":
            # Another asset may get its id.
            assets.pop(row.asset_id, None)
    if taken:
        connection.execute(deliveries.insert().values(webhook_key=key, created_at=now, next_attempt_at=now), taken)
    left = None if assets is None else list(assets)
    connection.execute(webhooks.update().filter_by(key=key).values(read_to=rows[-1].id, assets=left))
    return len(rows) == EVENTS_AT_ONCE


def _body(event: Event) -> str:
    return orjson.dumps(event.model_dump() | {"timestamp": event.time}).decode()
